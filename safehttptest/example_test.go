package safehttptest_test

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/jarcoal/httpmock"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

func Example() {
	n := safehttptest.NewNetwork(nil) // In a test, pass t and leave out Close.
	defer n.Close()
	n.Handle("api.example.com", http.RedirectHandler("https://db.example.com/", http.StatusFound))
	n.Resolve("db.example.com", "10.0.0.5")

	resp, err := n.Transport(safehttp.Policy{}).Client().Get("https://api.example.com/")
	if err == nil {
		resp.Body.Close()
	}
	fmt.Println("refused:", errors.Is(err, safehttp.ErrBlocked))
	fmt.Println("lookups:", n.Lookups())
	fmt.Println("dials:", len(n.Dials()))
	// Output:
	// refused: true
	// lookups: [api.example.com db.example.com]
	// dials: 1
}

// Existing httpmock responders run unchanged, under the real guard.
func ExampleNetwork_Mock() {
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder("GET", "https://hooks.example.com/ping", httpmock.NewStringResponder(200, "pong"))
	mock.RegisterResponder("GET", "https://db.example.com/ping", httpmock.NewStringResponder(200, "pong"))

	n := safehttptest.NewNetwork(nil)
	defer n.Close()
	n.Mock("hooks.example.com", mock)
	n.Mock("db.example.com", mock)
	n.Resolve("db.example.com", "10.0.0.5")
	client := n.Transport(safehttp.WebhookPolicy()).Client()

	for _, url := range []string{"https://hooks.example.com/ping", "https://db.example.com/ping"} {
		resp, err := client.Get(url)
		if err != nil {
			fmt.Println("refused:", errors.Is(err, safehttp.ErrBlocked))
			continue
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	fmt.Println("calls:", mock.GetTotalCallCount())
	// Output:
	// 200 OK
	// refused: true
	// calls: 1
}

// Attach tests the Transport that your own code builds, with all its settings.
func ExampleNetwork_Attach() {
	guard := &safehttp.Transport{Policy: safehttp.Policy{AllowPrivate: []string{"billing.internal"}}}

	n := safehttptest.NewNetwork(nil) // In a test, pass t and leave out Close.
	defer n.Close()
	n.Attach(guard) // before its first use
	n.Resolve("billing.internal", "10.0.0.4")
	n.Resolve("db.internal", "10.0.0.5")
	n.Handle("billing.internal", http.RedirectHandler("https://db.internal/", http.StatusFound))

	resp, err := guard.Client().Get("https://billing.internal/")
	if err == nil {
		resp.Body.Close()
	}
	fmt.Println("reason:", safehttp.ReasonOf(err))
	fmt.Println("dials:", n.Dials())
	// Output:
	// reason: private_address
	// dials: [10.0.0.4:443]
}
