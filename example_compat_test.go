package safehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

// The first step of a migration keeps the client's behavior, and only reports
// what the address rules would refuse.
func ExampleCompatPolicy() {
	existing := &http.Client{Timeout: 10 * time.Second}

	client, err := safehttp.Wrap(existing, safehttp.CompatPolicy())
	if err != nil {
		log.Fatal(err)
	}
	guard := client.Transport.(*safehttp.Transport)
	guard.Proxy, guard.ProxyMode = http.ProxyFromEnvironment, safehttp.InsecureProxyResolves // as net/http does
	guard.InsecureReportOnly = true                                                          // Remove this line to enforce.
	guard.OnDecision = func(ctx context.Context, d safehttp.Decision) {
		if d.Err != nil {
			slog.WarnContext(ctx, "egress", "d", d)
		}
	}

	fmt.Println(guard.CheckURL("http://bob:secret@example.com:10080/"))
	fmt.Println(guard.CheckURL("http://10.0.0.5/"))
	// Output:
	// <nil>
	// the destination is not a public address
}

//safehttp:trusted a policy here is invalid on purpose
func ExampleTransport_SetPolicy() {
	guard := &safehttp.Transport{}
	fmt.Println(guard.CheckURL("https://abuse.example/"))

	// Requests may be running meanwhile.
	if err := guard.SetPolicy(safehttp.Policy{Deny: []string{"abuse.example"}}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(guard.CheckURL("https://abuse.example/"))

	// An invalid policy changes nothing.
	err := guard.SetPolicy(safehttp.Policy{Deny: []string{"*"}})
	fmt.Println(errors.Is(err, safehttp.ErrConfig))
	fmt.Println(guard.CheckURL("https://abuse.example/"))
	// Output:
	// <nil>
	// the destination is on the list of refused ones
	// true
	// the destination is on the list of refused ones
}

// One Transport serves every tenant, and the context says whose list applies.
func ExampleTransport_refuseURL() {
	type tenantKey struct{}
	lists := map[string][]string{"acme": {"hooks.acme.example"}}
	errNotListed := errors.New("the host is not on this tenant's list")

	guard := &safehttp.Transport{
		RefuseURL: func(ctx context.Context, u *url.URL) error {
			tenant, _ := ctx.Value(tenantKey{}).(string)
			if !slices.Contains(lists[tenant], u.Hostname()) {
				return errNotListed
			}
			return nil
		},
	}

	// A fake network stands in for the internet.
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Attach(guard)
	n.Handle("hooks.acme.example", http.NotFoundHandler())

	for _, tenant := range []string{"acme", "globex"} {
		ctx := context.WithValue(context.Background(), tenantKey{}, tenant)
		_, err := guard.CheckDestination(ctx, "https://HOOKS.acme.example/in")
		fmt.Println(tenant, err, errors.Is(err, errNotListed))
	}
	// Output:
	// acme <nil> false
	// globex the destination is not allowed true
}

// RefuseAddr takes a rule that no list can express, here one about both the
// address and the port. It sees DNS answers as well as literals.
func ExampleTransport_refuseAddr() {
	partners := netip.MustParsePrefix("10.20.0.0/16")
	guard := &safehttp.Transport{
		Policy: safehttp.Policy{AllowPrivate: []string{partners.String()}},
		RefuseAddr: func(_ string, addr netip.AddrPort) error {
			if partners.Contains(addr.Addr()) && addr.Port() != 443 {
				return errors.New("partners are reached only on port 443")
			}
			return nil
		},
	}

	fmt.Println(guard.CheckURL("https://10.20.0.7/"))
	fmt.Println(guard.CheckURL("https://10.20.0.7:8443/"))
	// Output:
	// <nil>
	// the destination is not allowed
}

func ExampleWithLimits() {
	guard := &safehttp.Transport{} // 30 seconds and 20 MiB

	// A fake network stands in for the internet.
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Attach(guard)
	n.Handle("example.com", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 1<<20))
	}))

	// An icon gets less than other downloads, and shares their connections.
	ctx := safehttp.WithLimits(context.Background(), safehttp.Limits{Timeout: 20 * time.Second, MaxResponseBytes: 64 << 10})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://example.com/favicon.ico", nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := guard.Client().Do(req)
	if err != nil {
		log.Fatal(safehttp.Redact(err))
	}
	defer resp.Body.Close()
	icon, err := io.ReadAll(resp.Body)
	fmt.Println(len(icon), err)
	// Output: 65536 the response is larger than 65536 bytes
}

func ExampleCleanURL() {
	for _, pasted := range []string{
		" HTTPS://Bücher.example:443/a/../sale-30%-off?q=é#top\n",
		"javascript:alert(1)",
	} {
		cleaned, err := safehttp.CleanURL(pasted)
		if err != nil {
			fmt.Println("refused:", err)
			continue
		}
		fmt.Println(cleaned)
	}
	// Output:
	// https://xn--bcher-kva.example/sale-30%25-off?q=%C3%A9
	// refused: the URL must begin with https:// or http://
}

// There are few reasons and they never change, so they suit a metric's label.
func ExampleReasonOf() {
	guard := &safehttp.Transport{}
	for _, err := range []error{
		guard.CheckURL("http://10.0.0.5/"),
		context.DeadlineExceeded, // not made by the guard
		nil,
	} {
		fmt.Printf("%q\n", safehttp.ReasonOf(err))
	}
	// Output:
	// "private_address"
	// "timeout"
	// ""
}

func ExampleConceal() {
	guard := &safehttp.Transport{}

	// A fake network stands in for the company's DNS.
	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Attach(guard)
	n.Resolve("payroll.corp.example", "10.0.0.5")

	for _, rawURL := range []string{"https://payroll.corp.example/", "https://nothing.corp.example/"} {
		_, err := guard.CheckDestination(context.Background(), rawURL)
		fmt.Printf("log: %s; show: %v\n", safehttp.ReasonOf(err), safehttp.Conceal(err))
	}
	// Output:
	// log: private_address; show: the host name could not be resolved
	// log: dns; show: the host name could not be resolved
}
