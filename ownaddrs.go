package safehttp

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// ownAddrs knows the addresses of this machine's interfaces. A connection to
// one of them, even a public one, bypasses the machine's firewall.
var ownAddrs = &addrCache{read: net.InterfaceAddrs}

// An addrCache reads a set of addresses at most once a minute.
type addrCache struct {
	read func() ([]net.Addr, error)

	refreshing sync.Mutex
	current    atomic.Pointer[addrSnapshot]
}

type addrSnapshot struct {
	addrs map[netip.Addr]bool
	taken time.Time
}

// fresh uses the absolute age, because a test's fake clock may be far in the past.
func (s *addrSnapshot) fresh() bool { return s != nil && time.Since(s.taken).Abs() < time.Minute }

func (c *addrCache) contains(addr netip.Addr) bool {
	s := c.current.Load()
	if !s.fresh() {
		s = c.refresh()
	}
	return s.addrs[addr]
}

func (c *addrCache) refresh() *addrSnapshot {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	last := c.current.Load()
	if last.fresh() {
		return last
	}
	next := &addrSnapshot{map[netip.Addr]bool{}, time.Now()}
	list, err := c.read()
	for _, a := range list {
		if network, ok := a.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(network.IP)
			next.addrs[addr.Unmap()] = true
		}
	}
	if err != nil && last != nil {
		next.addrs = last.addrs // A failed read must not open what was closed.
	}
	c.current.Store(next)
	return next
}
