package clients

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/safehttp/safehttp"
)

func healthServer(t *testing.T) *grpc.Server {
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	t.Cleanup(server.Stop)
	return server
}

// checkHealth makes one call, and returns the guard's refusal if there is one.
// grpc keeps only the text of a dialer's error, so that comes from OnDecision.
//
//safehttp:trusted some callers show the trap on purpose
func checkHealth(t *testing.T, guard *safehttp.Transport, target string, opts ...grpc.DialOption) error {
	t.Helper()
	var decision atomic.Pointer[safehttp.Decision]
	guard.OnDecision = func(_ context.Context, d safehttp.Decision) { decision.Store(&d) }

	conn, err := grpc.NewClient(target, append(opts,
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return guard.DialContext(ctx, "tcp", address)
		}),
		grpc.WithTransportCredentials(credentials.NewTLS(guard.Base.TLSClientConfig)),
	)...)
	must(t, err)
	defer conn.Close()

	resp, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	if d := decision.Load(); d != nil && d.Err != nil && status.Code(err) == codes.Unavailable {
		return d.Err
	}
	if err != nil || resp.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Fatalf("%s: got %v, %v", target, resp, err)
	}
	return nil
}

func TestGRPC(t *testing.T) {
	n := newNetwork(t, healthServer(t))

	must(t, checkHealth(t, n.Transport(safehttp.Policy{}), "passthrough:///api.test:443"))
	wantReason(t, checkHealth(t, n.Transport(safehttp.Policy{}), "passthrough:///internal.test:443"), safehttp.ReasonPrivateAddress)
}

func TestGRPCResolvesNamesItself(t *testing.T) {
	const publicAddr = "93.184.216.34"
	n := newNetwork(t, healthServer(t))
	n.Resolve("api.test", publicAddr)
	// This stands in for grpc's DNS resolver, which a target with no scheme selects.
	dns := func(addr string) grpc.DialOption {
		r := manual.NewBuilderWithScheme("dns")
		r.InitialState(resolver.State{Addresses: []resolver.Address{{Addr: addr + ":443"}}})
		return grpc.WithResolvers(r)
	}

	t.Run("Deny misses the name", func(t *testing.T) {
		policy := safehttp.Policy{Deny: []string{"api.test"}}
		must(t, checkHealth(t, n.Transport(policy), "api.test:443", dns(publicAddr)))
		wantReason(t, checkHealth(t, n.Transport(policy), "passthrough:///api.test:443"), safehttp.ReasonDenied)
	})
	t.Run("Allow misses the name", func(t *testing.T) {
		policy := safehttp.Policy{Allow: []string{"api.test"}}
		wantReason(t, checkHealth(t, n.Transport(policy), "api.test:443", dns(publicAddr)), safehttp.ReasonNotAllowed)
		must(t, checkHealth(t, n.Transport(policy), "passthrough:///api.test:443"))
	})
	t.Run("address rules hold", func(t *testing.T) {
		err := checkHealth(t, n.Transport(safehttp.Policy{}), "internal.test:443", dns(privateAddr))
		wantReason(t, err, safehttp.ReasonPrivateAddress)
	})
}
