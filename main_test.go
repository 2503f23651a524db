package safehttp_test

import (
	"context"
	"net"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/safehttp/safehttp"
)

func TestMain(m *testing.M) {
	// No result may depend on the addresses of the machine that runs the tests.
	safehttp.FakeInterfaces(nil, func() ([]net.Addr, error) { return nil, nil })
	// No test may use real DNS, even if the guard makes a lookup that it should not.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		panic("a test used the default resolver")
	}}
	// So that every test shows that the guard ignores them. net/http reads them only once.
	for name, value := range map[string]string{"HTTP_PROXY": "http://127.0.0.1:9", "HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": "", "no_proxy": ""} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}
