package clients

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

const privateAddr = "10.0.0.5"

// TestMain cuts off what a library would use if it ignored the guard: no name
// resolves, and no proxy comes from the environment.
func TestMain(m *testing.M) {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("these tests use no DNS")
	}}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		_ = os.Unsetenv(name)
	}
	m.Run()
}

// newNetwork serves h as api.test, other.test and, at privateAddr, internal.test.
// The test fails if that address is ever dialed.
func newNetwork(t *testing.T, h http.Handler) *safehttptest.Network {
	n := safehttptest.NewNetwork(t)
	n.Resolve("internal.test", privateAddr)
	for _, host := range []string{"api.test", "other.test", "internal.test"} {
		n.Handle(host, h)
	}
	t.Cleanup(func() {
		if dials := n.Dials(); slices.ContainsFunc(dials, func(d string) bool { return strings.HasPrefix(d, privateAddr+":") }) {
			t.Errorf("the private address was dialed: %v", dials)
		}
	})
	return n
}

// site redirects to the "to" parameter, or answers with the request header that
// the "echo" parameter names, or says hello.
var site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case query.Has("to"):
		w.Header().Set("Location", query.Get("to"))
		w.WriteHeader(http.StatusFound)
	case query.Has("echo"):
		reply(r.Header.Get(query.Get("echo")))(w, r)
	default:
		reply("hello")(w, r)
	}
})

// inwardURLs lead to the private address, directly and by a redirect of site's.
var inwardURLs = []string{"https://internal.test/", "https://api.test/?to=https://internal.test/"}

func reply(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

// handleProxy makes proxy.test a proxy that answers every tunnel itself, with h.
// It returns a function that gives the last tunnel's target.
func handleProxy(t *testing.T, n *safehttptest.Network, h http.Handler) (target func() string) {
	farEnd := n.Handle("far-end.test", h)
	dial := n.Transport(safehttp.Policy{}).Base.DialContext
	var last atomic.Value
	last.Store("")
	n.Handle("proxy.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last.Store(r.Host)
		server, err := dial(r.Context(), "tcp", farEnd.String()+":80")
		if err != nil {
			t.Error(err)
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		_, _ = io.Copy(client, server)
	}))
	return func() string { return last.Load().(string) }
}

// loopbackServer returns the URL of a real server, and a count of its requests.
func loopbackServer(t *testing.T, h http.Handler) (string, *atomic.Int32) {
	var hits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits.Add(1)
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, &hits
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func wantBody(t *testing.T, client *http.Client, url, want string) {
	t.Helper()
	if got, err := get(t.Context(), client, url); err != nil || got != want {
		t.Errorf("%s: got %q, %v; want %q", url, got, err, want)
	}
}

func wantInwardRefused(t *testing.T, client *http.Client) {
	t.Helper()
	for _, url := range inwardURLs {
		_, err := get(t.Context(), client, url)
		wantReason(t, err, safehttp.ReasonPrivateAddress)
	}
}

func wantReason(t *testing.T, err error, want safehttp.Reason) {
	t.Helper()
	if e, ok := errors.AsType[*safehttp.Error](err); !ok || e.Reason != want {
		t.Errorf("got error %v, want reason %s", err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
