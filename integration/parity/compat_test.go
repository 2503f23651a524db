package parity

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/safehttp/safehttp"
)

// noResumption removes the one listed difference that any second connection shows.
func noResumption(s scene) scene {
	change := s.client
	s.client = func(c *http.Client, base *http.Transport) {
		base.TLSClientConfig.SessionTicketsDisabled = true
		if change != nil {
			change(c, base)
		}
	}
	return s
}

// wantNoDifference also looks for proof, a text which shows that the scene did
// what it is there for, and did not fail alike for both clients.
func wantNoDifference(t *testing.T, s scene, proof string) {
	for _, p := range protocols {
		t.Run(s.name+"/"+p.name, func(t *testing.T) {
			plain, guarded := noResumption(s).play(t, p, false), noResumption(s).play(t, p, true)
			if !plain.has(proof) {
				t.Fatalf("no %q in:\n%.2000s", proof, plain)
			}
			wantSame(t, plain.lines, guarded.lines)
		})
	}
}

const reachedTheEnd = `got 200 "the end"`

func TestCompatRedirects(t *testing.T) {
	credentials := header(
		"Authorization", "Bearer t", "Cookie", "own=1", "X-Api-Key", "k", "X-Twice", "1", "X-Twice", "2",
		"Via", "1.1 camo", "Content-Type", "text/plain", "If-Match", `"x"`, "User-Agent", "product/1",
	)
	callers := []scene{
		{name: "bare"},
		{name: "headers and a body", method: "POST", header: credentials, body: "payload"},
		{name: "a jar", header: credentials, client: withJar, repeat: 1},
		{name: "userinfo", url: "bob:pw@"},
		{name: "its own Referer", method: "DELETE", header: header("Referer", "https://app.test/page")},
		{name: "a custom Host", client: withJar, repeat: 1, request: func(r *http.Request) { r.Host = "virtual.test" }},
	}
	routes := []struct{ name, from, location string }{
		{"same origin", "//", "/end?q=1"},
		{"same origin, in full", "https://", "https://a.test/end"},
		{"subdomain", "//", "//sub.a.test/end"},
		{"other domain", "//", "//b.test/end"},
		{"other domain, in full", "https://", "https://b.test/end"},
		{"there and back", "//", "//b.test/307?//a.test/end"},
		{"bad port", "//", "//a.test:10080/end"},
		{"downgrade", "https://", "http://a.test/end"},
		{"to https", "http://", "https://a.test/end"},
	}
	for _, status := range []int{301, 302, 303, 307, 308} {
		for _, route := range routes {
			for _, s := range callers {
				s.name = fmt.Sprintf("%d/%s/%s", status, route.name, s.name)
				s.url = fmt.Sprintf("%s%sa.test/%d?%s", route.from, s.url, status, route.location)
				wantNoDifference(t, s, reachedTheEnd)
			}
		}
	}
}

func stream(r *http.Request) { r.ContentLength, r.GetBody = -1, nil }

// A lateTrailer sets a trailer once the body has been read.
type lateTrailer struct{ trailer http.Header }

func (l lateTrailer) Read([]byte) (int, error) {
	l.trailer.Set("X-Sum", "42")
	return 0, io.EOF
}

func TestCompatRequests(t *testing.T) {
	big := strings.Repeat("x", 21<<20)
	for proof, scenes := range map[string][]scene{
		reachedTheEnd: {
			{name: "bad port", url: "//a.test:25/"},
			{name: "default port spelled out", url: "https://a.test:443/"},
			{name: "final dot", url: "//a.test./"},
			{name: "one private answer", url: "//mixed.test/"},
			{name: "odd path and query", url: "//a.test/a/../b//%2e%2E/c%2Fd;e?x=%zz&&y=[1]|#fragment"},
			{name: "long URL", url: "//a.test/?" + big[:100_000]},
			{name: "userinfo and Authorization", url: "//bob:pw@a.test/", header: header("Authorization", "Bearer t")},
			{name: "keys in lower case", header: http.Header{"x-api-key": {"k"}, "SOAPAction": {"a"}}},
			{name: "own Accept-Encoding", header: header("Accept-Encoding", "br")},
			{name: "no compression", client: func(_ *http.Client, base *http.Transport) { base.DisableCompression = true }},
			{name: "Close", request: func(r *http.Request) { r.Close = true }, repeat: 1},
			{name: "method in lower case", method: "purge"},
			{name: "GET with a body", body: "payload"},
			{name: "empty POST", method: "POST"},
			{name: "streamed body", method: "PUT", body: "payload", request: stream},
			{name: "large body", method: "PUT", body: big},
			{name: "Expect", method: "PUT", body: "payload", header: header("Expect", "100-continue")},
			{name: "nine redirects", url: "//a.test/hops/9"},
			{name: "slow connection", client: dialAfter(29 * time.Second)},
			{name: "slow answer", handler: func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Hour)
				site(w, r)
			}},
			{name: "large response headers", handler: func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Large", big[:2<<20])
				site(w, r)
			}},
		},
		`trailer X-Sum: ["42"]`: {{name: "trailer", method: "POST", body: "payload", request: func(r *http.Request) {
			stream(r)
			r.Trailer = http.Header{"X-Sum": nil}
			r.Body = io.NopCloser(io.MultiReader(r.Body, lateTrailer{r.Trailer}))
		}}},
		`got 101 "switched"`: {
			{name: "WebSocket", header: upgrade},
			{name: "WebSocket after a redirect", url: "//a.test/307?//b.test/", header: upgrade},
		},
		"got 307": {{name: "body that cannot be sent again", method: "POST", url: "//a.test/307?/end", body: "payload", request: stream}},
		"got 302": {
			{name: "no Location", url: "//a.test/302"},
			{name: "own CheckRedirect", url: "//a.test/302?/end", client: func(c *http.Client, _ *http.Transport) {
				c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
			}},
		},
		`header Authorization: ["Bearer t"]`: {{name: "CheckRedirect adds credentials", url: "//a.test/302?//b.test/", client: func(c *http.Client, _ *http.Transport) {
			c.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
				r.Header.Set("Authorization", "Bearer t")
				return nil
			}
		}}},
		"of 22020096 bytes, <nil>": {{name: "large response", handler: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, big) }}},
	} {
		for _, s := range scenes {
			wantNoDifference(t, s, proof)
		}
	}
}

// Only the proxy knows the name. It answers a plain request itself, and refuses a tunnel.
func TestCompatThroughAProxy(t *testing.T) {
	proxy := http.ProxyURL(&url.URL{Scheme: "http", User: url.UserPassword("u", "p"), Host: "b.test:3128"})
	s := scene{
		url:     "//elsewhere.test/",
		client:  func(_ *http.Client, base *http.Transport) { base.Proxy = proxy },
		guard:   func(g *safehttp.Transport) { g.Proxy, g.ProxyMode = proxy, safehttp.InsecureProxyResolves },
		handler: http.NotFound,
	}
	for _, p := range protocols {
		plain, guarded := s.play(t, p, false), s.play(t, p, true)
		if !plain.has("header Proxy-Authorization") {
			t.Fatalf("%s: the proxy got nothing:\n%s", p.name, plain)
		}
		isError := func(line string) bool { return strings.HasPrefix(line, "failed") } // Its text differs.
		wantSame(t, slices.DeleteFunc(plain.lines, isError), slices.DeleteFunc(guarded.lines, isError))
	}
}

// Programs recognize this timeout by its text.
func TestCompatKeepsClientTimeout(t *testing.T) {
	s := scene{
		client:  func(c *http.Client, _ *http.Transport) { c.Timeout = time.Second },
		handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	}
	for _, p := range protocols {
		if guarded := s.play(t, p, true); !guarded.has("(Client.Timeout exceeded while awaiting headers)") {
			t.Errorf("%s:\n%s", p.name, guarded)
		}
	}
}

func TestCompatOnHTTPBin(t *testing.T) {
	for _, p := range protocols {
		for _, c := range calls {
			t.Run(p.name+"/"+c.line, func(t *testing.T) {
				plain, guarded := run(t, p, nil, c), run(t, p, new(safehttp.CompatPolicy()), c)
				if plain.err != nil || guarded.err != nil || guarded.status != c.status {
					t.Fatalf("plain: %v; guarded: %d, %v", plain.err, guarded.status, guarded.err)
				}
				wantSame(t, plain.facts, guarded.facts)
			})
		}
	}
}
