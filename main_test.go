package safehttp_test

import (
	"net"
	"testing"

	"go.uber.org/goleak"

	"github.com/safehttp/safehttp"
)

func TestMain(m *testing.M) {
	// No result may depend on the addresses of the machine that runs the tests.
	safehttp.FakeInterfaces(nil, func() ([]net.Addr, error) { return nil, nil })
	goleak.VerifyTestMain(m)
}
