package safehttp_test

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

func ExampleTransport() {
	client := &http.Client{Transport: &safehttp.Transport{}}

	resp, err := client.Get("http://localhost:9/admin")
	if err != nil {
		fmt.Println(errors.Is(err, safehttp.ErrBlocked))
		return
	}
	defer resp.Body.Close()
	// Output: true
}

func ExampleNewClient() {
	policy := safehttp.WebhookPolicy()
	policy.Deny = []string{"a.example, b.example"}

	_, err := safehttp.NewClient(policy)
	fmt.Println(err)
	// Output: safehttp: Policy.Deny entry "a.example, b.example": write each host as an entry of its own
}

func ExampleWrap() {
	existing := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxConnsPerHost: 8}}

	client, err := safehttp.Wrap(existing, safehttp.Policy{Allow: []string{"*.example.com"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	policy, _ := client.Transport.(*safehttp.Transport).EffectivePolicy()
	fmt.Println(policy.Allow, policy.Timeout)
	// Output: [*.example.com] 5s
}

func ExampleTransport_CheckURL() {
	guard := &safehttp.Transport{Policy: safehttp.AgentPolicy("docs.example/v1")}

	fmt.Println(guard.CheckURL("https://docs.example/v1/intro"))
	fmt.Println(guard.CheckURL("https://docs.example/admin"))
	fmt.Println(guard.CheckURL("https://docs.example/v1/../admin"))
	// Output:
	// <nil>
	// the destination is not on the list of allowed ones
	// the URL's path has a dot segment
}

func ExampleTransport_CheckDestination() {
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Resolve("hooks.example", "10.0.0.5")
	guard := n.Transport(safehttp.WebhookPolicy())

	decision, err := guard.CheckDestination(context.Background(), "https://hooks.example/in")
	fmt.Println("to the user:", err)
	fmt.Println("to the operator:", decision.Addr, decision.Rule)
	// Output:
	// to the user: the destination is not a public address
	// to the operator: 10.0.0.5 10.0.0.0/8
}

func ExampleTransport_DialContext() {
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	guard := n.Transport(safehttp.Policy{})

	_, err := guard.DialContext(context.Background(), "tcp", "mail.example:25")
	fmt.Println(err)
	// Output: the port is not allowed
}

func ExampleTransport_rollout() {
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Resolve("ci.example", "10.0.0.5")
	n.Handle("ci.example", http.NotFoundHandler())
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTimeAndHint}))
	refusals := new(expvar.Map)

	guard := n.Transport(safehttp.WebhookPolicy())
	guard.InsecureReportOnly = true
	guard.OnDecision = func(ctx context.Context, d safehttp.Decision) {
		if e, ok := errors.AsType[*safehttp.Error](d.Err); ok {
			refusals.Add(string(e.Reason), 1)
			logger.WarnContext(ctx, "egress", "d", d)
		}
	}

	if resp, err := guard.Client().Get("https://ci.example/hook?token=secret"); err == nil {
		resp.Body.Close()
	}
	fmt.Println(refusals)
	// Output:
	// level=WARN msg=egress d.verdict=waived d.method=GET d.origin=https://ci.example d.hop=0 d.addr=10.0.0.5 d.rule=10.0.0.0/8 d.reason=private_address
	// {"private_address": 1}
}

func withoutTimeAndHint(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey || a.Key == "hint" {
		return slog.Attr{}
	}
	return a
}

func ExampleRedact() {
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	client := n.Transport(safehttp.Policy{}).Client()

	resp, err := client.Get("https://hooks.example/T1/SECRET")
	if err != nil {
		fmt.Println(err)
		fmt.Println(safehttp.Redact(err))
		return
	}
	defer resp.Body.Close()
	// Output:
	// Get "https://hooks.example/T1/SECRET": dial tcp: lookup hooks.example: no such host
	// the host name could not be resolved
}

func ExampleIsPublic() {
	fmt.Println(safehttp.IsPublic(netip.MustParseAddr("93.184.216.34")))
	fmt.Println(safehttp.IsPublic(netip.MustParseAddr("64:ff9b::10.0.0.1")))
	// Output:
	// true
	// false
}
