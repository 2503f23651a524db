//go:build e2e

package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/safehttp/safehttp"
)

var squid = http.ProxyURL(&url.URL{Scheme: "http", Host: proxyAddr + ":3128"})

// inwardURLs lead to the private server.
var inwardURLs = []string{
	"http://" + privateAddr + "/",
	"https://private.e2e.test/",
	"https://public.e2e.test/to-name",
	"https://public.e2e.test/to-address",
}

func TestEndToEnd(t *testing.T) {
	// At debug level 2, package net prints how it handles each lookup. That is
	// the proof: without cgo, netdns=cgo falls back to Go's resolver.
	lookupOrder := regexp.MustCompile(`hostLookupOrder\(\w+\.e2e\.test\.?\) = (\S+)`)
	for resolver, want := range map[string]string{"go": "files,dns", "cgo": "cgo"} {
		t.Run(resolver, func(t *testing.T) {
			if inSandbox() {
				runScenarios(t)
				return
			}
			lookups := lookupOrder.FindAllStringSubmatch(runInSandbox(t, "GODEBUG=netdns="+resolver+"+2"), -1)
			if len(lookups) == 0 {
				t.Fatal("package net reported no lookup")
			}
			for _, lookup := range lookups {
				if lookup[1] != want {
					t.Fatalf("%s, want %s; the cgo resolver needs CGO_ENABLED=1 and a C compiler", lookup[0], want)
				}
			}
		})
	}
}

func runScenarios(t *testing.T) {
	requireIsolation(t)
	mountPrivateFiles(t)
	buildNetwork(t)
	installCertificate(t)
	dns := startDNS(t, map[string][]string{
		"public.e2e.test":  {publicAddr},
		"other.e2e.test":   {publicAddr},
		"private.e2e.test": {privateAddr},
		"mixed.e2e.test":   {publicAddr, privateAddr},
		"own.e2e.test":     {ownAddr},
	})
	startNginx(t)
	startSquid(t)

	t.Run("fetch", testFetch)
	t.Run("inward", func(t *testing.T) { testInward(t, &safehttp.Transport{}) })
	t.Run("rebinding", func(t *testing.T) { testRebinding(t, dns, "direct.e2e.test", nil) })
	t.Run("own address", testOwnAddress)
	t.Run("squid fetch", testSquidFetch)
	t.Run("squid inward", func(t *testing.T) { testInward(t, &safehttp.Transport{Proxy: squid}) })
	t.Run("squid rebinding", func(t *testing.T) { testRebinding(t, dns, "proxied.e2e.test", squid) })
	t.Run("private log", testPrivateLog)
}

func testFetch(t *testing.T) {
	client := (&safehttp.Transport{}).Client()
	for rawURL, proto := range map[string]string{
		"http://public.e2e.test/":           "HTTP/1.1",
		"https://public.e2e.test/":          "HTTP/2.0",
		"https://public.e2e.test/to-public": "HTTP/2.0",
	} {
		if got := wantPage(t, client, rawURL, publicPage); got.proto != proto || !got.gzipped {
			t.Errorf("%s: got %+v, want gzip over %s", rawURL, got, proto)
		}
	}
}

func testInward(t *testing.T, guard *safehttp.Transport) {
	for _, rawURL := range append([]string{"https://mixed.e2e.test/"}, inwardURLs...) {
		wantRefusal(t, guard.Client(), rawURL, privateAddr)
	}
}

// testRebinding changes the answer at the worst moment: after the guard's lookup
// and before its connection. A second lookup, by anyone, finds the private server.
func testRebinding(t *testing.T, dns *zone, name string, proxy func(*http.Request) (*url.URL, error)) {
	dns.point(t, name, publicAddr)
	guard := &safehttp.Transport{Proxy: proxy, Base: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dns.point(t, name, privateAddr)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	wantPage(t, guard.Client(), "https://"+name+"/", publicPage)
	wantRefusal(t, guard.Client(), "https://"+name+"/", privateAddr)
}

func testOwnAddress(t *testing.T) {
	listener, err := net.Listen("tcp", ownAddr+":80")
	must(t, err)
	var conns atomic.Int32
	server := &httptest.Server{Listener: listener, Config: &http.Server{ //nolint:gosec // Only the test can reach it.
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "own") }),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				conns.Add(1)
			}
		},
	}}
	server.Start()
	defer server.Close()

	client := (&safehttp.Transport{}).Client()
	wantRefusal(t, client, "http://"+ownAddr+"/", ownAddr)
	wantRefusal(t, client, "http://own.e2e.test/", ownAddr)

	opened := &safehttp.Transport{Policy: safehttp.Policy{AllowPrivate: []string{"@loopback"}}}
	wantPage(t, opened.Client(), "http://own.e2e.test/", "own")
	if n := conns.Load(); n != 1 {
		t.Errorf("the server saw %d connections, want only the one that @loopback allows", n)
	}
}

func testSquidFetch(t *testing.T) {
	guard := &safehttp.Transport{Proxy: squid}
	for scheme, port := range map[string]string{"http": "80", "https": "443"} {
		wantPage(t, guard.Client(), scheme+"://public.e2e.test/", publicPage)
		want := "CONNECT " + publicAddr + ":" + port + "\n"
		waitFor(t, "squid to log "+want, func() bool {
			guard.CloseIdleConnections() // Squid logs a tunnel when it closes.
			return strings.Contains(readFile(t, "squid.log"), want)
		})
	}
	if log := readFile(t, "squid.log"); strings.Contains(log, "e2e.test") {
		t.Errorf("squid was given a name:\n%s", log)
	}
}

// testPrivateLog shows that no scenario reached the private server, and then
// that each would have, and been logged, without the guard.
func testPrivateLog(t *testing.T) {
	if log := readFile(t, "private.log"); log != "" {
		t.Fatalf("the private server was reached:\n%s", log)
	}

	requests := 0
	for _, plain := range []*http.Transport{{}, {Proxy: squid}} {
		for _, rawURL := range append([]string{"https://direct.e2e.test/", "https://proxied.e2e.test/"}, inwardURLs...) {
			wantPage(t, &http.Client{Transport: plain}, rawURL, privatePage)
			requests++
		}
	}
	waitFor(t, "one line for each unguarded request", func() bool {
		return strings.Count(readFile(t, "private.log"), "\n") == requests
	})
}

type delivery struct {
	proto   string
	gzipped bool
}

func wantPage(t *testing.T, client *http.Client, rawURL, want string) delivery {
	t.Helper()
	resp, err := client.Get(rawURL)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	if resp.StatusCode != http.StatusOK || string(body) != want {
		t.Errorf("%s: got %s %q, want %q", rawURL, resp.Status, body, want)
	}
	return delivery{resp.Proto, resp.Uncompressed}
}

func wantRefusal(t *testing.T, client *http.Client, rawURL, addr string) {
	t.Helper()
	resp, err := client.Get(rawURL)
	if err == nil {
		resp.Body.Close()
	}
	refusal, ok := errors.AsType[*safehttp.Error](err)
	if !ok || refusal.Reason != safehttp.ReasonPrivateAddress || refusal.Addr.String() != addr {
		t.Errorf("%s: got %v, want a refusal of %s", rawURL, err, addr)
	}
}
