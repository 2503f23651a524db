package safehttp

import (
	"net"
	"testing"
)

// FakeInterfaces replaces the machine's interface addresses until the test
// ends. With a nil tb it replaces them for good.
func FakeInterfaces(tb testing.TB, read func() ([]net.Addr, error)) {
	swap := func(read func() ([]net.Addr, error)) func() ([]net.Addr, error) {
		ownAddrs.refreshing.Lock()
		defer ownAddrs.refreshing.Unlock()
		read, ownAddrs.read = ownAddrs.read, read
		ownAddrs.current.Store(nil)
		return read
	}
	previous := swap(read)
	if tb != nil {
		tb.Cleanup(func() { swap(previous) })
	}
}
