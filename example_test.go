package safehttp_test

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/safehttp/safehttp"
)

// An example that could use the network has no Output comment, so that go test
// compiles it but never runs it. Each example stands alone, without helpers, so
// that it can be pasted into a program.

func ExampleNewClient() {
	// Create one client and reuse it, because it owns a connection pool.
	client, err := safehttp.NewClient(safehttp.Policy{Timeout: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}

	resp, err := client.Get("https://example.com/")
	if errors.Is(err, safehttp.ErrBlocked) {
		fmt.Println("refused, so do not retry:", safehttp.Redact(err))
		return
	}
	if err != nil {
		fmt.Println("failed:", safehttp.Redact(err))
		return
	}
	defer resp.Body.Close()

	// Policy.MaxResponseBytes and Policy.Timeout limit this read.
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		fmt.Println("failed:", safehttp.Redact(err))
		return
	}
	fmt.Println(resp.Status, len(body))
}

// A mistake in the policy is reported at once, with the way to fix it.
//
//safehttp:trusted a policy here is invalid on purpose
func ExampleNewClient_invalidPolicy() {
	policy := safehttp.WebhookPolicy()
	policy.Deny = []string{"a.example, b.example"}

	_, err := safehttp.NewClient(policy)
	fmt.Println(err)
	// Output: safehttp: Policy.Deny entry "a.example, b.example": write each host as an entry of its own
}

func ExampleWrap() {
	existing := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxConnsPerHost: 8}}

	// Use the returned client from now on. The existing one stays unguarded.
	client, err := safehttp.Wrap(existing, safehttp.Policy{Allow: []string{"*.example.com"}})
	if err != nil {
		log.Fatal(err)
	}

	// The existing client's timeout has become the policy's.
	policy, err := client.Transport.(*safehttp.Transport).EffectivePolicy()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Allow, policy.Timeout)
	// Output: [*.example.com] 5s
}

func ExamplePolicy() {
	guard := &safehttp.Transport{Policy: safehttp.Policy{
		Deny:         []string{"*.corp.example"},
		AllowPrivate: []string{"10.0.0.5:8443"},
	}}

	fmt.Println(guard.CheckURL("https://example.com/"))
	fmt.Println(guard.CheckURL("https://wiki.corp.example/"))
	fmt.Println(guard.CheckURL("https://10.0.0.5:8443/"))
	fmt.Println(guard.CheckURL("https://10.0.0.5/"))
	// Output:
	// <nil>
	// the destination is on the list of refused ones
	// <nil>
	// the destination is not a public address
}

func ExampleWebhookPolicy() {
	client, err := safehttp.NewClient(safehttp.WebhookPolicy())
	if err != nil {
		log.Fatal(err)
	}

	// Package retry adds retries to this.
	event := strings.NewReader(`{"type":"invoice.paid"}`)
	resp, err := client.Post("https://hooks.example.com/in", "application/json", event)
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()

	// Redirects are not followed, so a 3xx means that the event was not delivered.
	fmt.Println("delivered:", resp.StatusCode/100 == 2)
}

func ExamplePreviewPolicy() {
	client, err := safehttp.NewClient(safehttp.PreviewPolicy())
	if err != nil {
		log.Fatal(err)
	}

	resp, err := client.Get("https://example.com/article")
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()

	// The start of a page that is over the limit is still enough for a preview.
	page, err := io.ReadAll(resp.Body)
	if err != nil && !errors.Is(err, safehttp.ErrTooLarge) {
		fmt.Println(safehttp.Redact(err))
		return
	}
	fmt.Println("read", len(page), "bytes")
}

func ExampleMediaPolicy() {
	// A preset is an ordinary Policy, so any field can be changed.
	policy := safehttp.MediaPolicy()
	policy.MaxResponseBytes = 5 << 20
	client, err := safehttp.NewClient(policy)
	if err != nil {
		log.Fatal(err)
	}

	// Package media also checks the status and the file's type.
	resp, err := client.Get("https://example.com/photo.png")
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()

	data, err := io.ReadAll(resp.Body)
	if err != nil {
		fmt.Println(safehttp.Redact(err))
		return
	}
	fmt.Println(resp.Status, len(data))
}

func ExampleAgentPolicy() {
	// Package fetch turns this guard into a tool for a language model.
	guard := &safehttp.Transport{Policy: safehttp.AgentPolicy("docs.example.com", "api.example.com/v1")}

	fmt.Println(guard.CheckURL("https://api.example.com/v1/users"))
	fmt.Println(guard.CheckURL("http://docs.example.com/"))
	fmt.Println(guard.CheckURL("https://other.example.com/"))
	// Output:
	// <nil>
	// the URL must begin with https://
	// the destination is not on the list of allowed ones
}

// The zero Transport applies the default policy.
func ExampleTransport() {
	client := &http.Client{Transport: &safehttp.Transport{}}

	resp, err := client.Get("https://example.com/")
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

// Report-only mode logs what the policy would refuse, but lets it through. It
// does not protect against SSRF, so turn it off once the policy is right.
func ExampleTransport_rollout() {
	refusals := expvar.NewMap("egress_refusals")
	guard := &safehttp.Transport{
		Policy:             safehttp.WebhookPolicy(),
		InsecureReportOnly: true,
		OnDecision: func(ctx context.Context, d safehttp.Decision) {
			if e, ok := errors.AsType[*safehttp.Error](d.Err); ok {
				refusals.Add(string(e.Reason), 1)
				slog.WarnContext(ctx, "egress", "d", d)
			}
		},
	}

	resp, err := guard.Client().Get("https://ci.example.com/hook")
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func ExampleTransport_Client() {
	// A Transport has settings that NewClient does not offer, such as a proxy.
	guard := &safehttp.Transport{
		Policy: safehttp.PreviewPolicy(),
		Proxy:  http.ProxyFromEnvironment,
	}
	client := guard.Client()
	defer client.CloseIdleConnections()

	resp, err := client.Get("https://example.com/")
	if err != nil {
		fmt.Println(safehttp.Redact(err))
		return
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func ExampleTransport_CheckRedirect() {
	guard := &safehttp.Transport{Policy: safehttp.Policy{Redirects: safehttp.RedirectNever}}

	// With CheckRedirect, the client returns the 3xx instead of a refusal.
	client := &http.Client{Transport: guard, CheckRedirect: guard.CheckRedirect}

	resp, err := client.Get("https://example.com/moved")
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, resp.Header.Get("Location"))
}

//safehttp:trusted a policy here is invalid on purpose
func ExampleTransport_Validate() {
	guard := &safehttp.Transport{Policy: safehttp.Policy{AllowPrivate: []string{"private"}}}

	// Validate at start-up. Otherwise the mistake shows only when requests fail.
	if err := guard.Validate(); err != nil {
		fmt.Println(err)
	}
	// Output: safehttp: Policy.AllowPrivate entry "private": write "@private" for the addresses
}

// Code that receives a Transport from elsewhere can insist that it enforces its policy.
func ExampleTransport_ValidateEnforcing() {
	guard := &safehttp.Transport{InsecureReportOnly: true}

	fmt.Println("valid:", guard.Validate() == nil)
	fmt.Println("enforcing:", guard.ValidateEnforcing() == nil)
	// Output:
	// valid: true
	// enforcing: false
}

func ExampleTransport_EffectivePolicy() {
	guard := &safehttp.Transport{Policy: safehttp.Policy{MaxRedirects: 2}}

	policy, err := guard.EffectivePolicy()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.MaxRedirects, policy.Timeout, policy.Schemes)
	// Output: 2 30s [https http]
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
	guard := &safehttp.Transport{Policy: safehttp.WebhookPolicy()}

	// Check the URL when a user saves it. DNS can change afterwards, so send
	// every request through the guard as well.
	decision, err := guard.CheckDestination(context.Background(), "https://hooks.example.com/in")
	if err != nil {
		slog.Warn("webhook URL rejected", "decision", decision, "err", err)
		fmt.Println("cannot use this URL:", err) // The text is safe to show to the user.
		return
	}
	fmt.Println("saved")
}

func ExampleTransport_DialContext() {
	guard := &safehttp.Transport{Policy: safehttp.Policy{Ports: []int{5432}}}

	// Pass the host's name, not a resolved address, so that rules for names apply.
	conn, err := guard.DialContext(context.Background(), "tcp", "db.example.com:5432")
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer conn.Close()

	// The policy limits only the dial, so the connection needs its own deadline.
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		fmt.Println(safehttp.Redact(err))
		return
	}
	fmt.Println("connected to", conn.RemoteAddr())
}

func ExampleError() {
	guard := &safehttp.Transport{}

	err := guard.CheckURL("http://10.0.0.5/admin")
	if e, ok := errors.AsType[*safehttp.Error](err); ok {
		fmt.Println("for the user:", e)
		fmt.Println("for the operator:", e.Reason, e.Addr, e.Rule)
	}
	// Output:
	// for the user: the destination is not a public address
	// for the operator: private_address 10.0.0.5 10.0.0.0/8
}

func ExampleRedact() {
	// An error from an http.Client can reveal a URL's secret and an internal address.
	err := &url.Error{
		Op:  "Get",
		URL: "https://hooks.example/T1/SECRET",
		Err: &net.DNSError{Name: "hooks.example", Server: "10.0.0.2:53", Err: "no such host"},
	}

	fmt.Println(err)
	fmt.Println(safehttp.Redact(err))
	// Output:
	// Get "https://hooks.example/T1/SECRET": lookup hooks.example on 10.0.0.2:53: no such host
	// the host name could not be resolved
}

func ExampleIsPublic() {
	fmt.Println(safehttp.IsPublic(netip.MustParseAddr("93.184.216.34")))
	fmt.Println(safehttp.IsPublic(netip.MustParseAddr("64:ff9b::10.0.0.1"))) // 10.0.0.1 through NAT64
	// Output:
	// true
	// false
}
