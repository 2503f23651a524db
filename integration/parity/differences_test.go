package parity

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

// A difference is a scene with a text that only the plain client's transcript has,
// and one that only the guarded client's has. Either may be empty.
type difference struct {
	scene          scene
	plain, guarded string
}

// differences has the cases for each row of the table in docs/transport.md. They
// are played over HTTP/1, with TLS unless the URL says otherwise.
var differences = map[string][]difference{
	"Addresses": {
		{scene{url: "//private.test/"}, reachedTheEnd, "failed, private_address"},
		{scene{url: "//a.test/302?//private.test/"}, reachedTheEnd, "failed, private_address"},
		{scene{request: func(r *http.Request) { r.Host = "metadata.google.internal" }}, reachedTheEnd, "failed, metadata_endpoint"},
	},
	"Malformed hosts": {
		{scene{url: "//0x7f.1/"}, "failed, dns", "failed, invalid_url"},
		{scene{request: func(r *http.Request) { r.Host = "a!b.test" }}, reachedTheEnd, "failed, invalid_url"},
	},
	"Request targets": {
		{scene{request: func(r *http.Request) { r.URL.Opaque = "/raw" }}, "request GET a.test /raw", "failed, invalid_url"},
		{scene{method: "OPTIONS", request: func(r *http.Request) { r.URL.Path = "*" }}, "got 200", "failed, invalid_url"},
	},
	"Methods": {
		{scene{method: "TRACE"}, reachedTheEnd, "failed, method"},
		{scene{method: "CONNECT"}, "request CONNECT", "failed, method"},
	},
	"Upgrades": {
		{scene{header: header("Connection", "Upgrade", "Upgrade", "SPDY/3.1")}, "got 101", "failed, upgrade"},
		{scene{handler: func(w http.ResponseWriter, _ *http.Request) { switchTo(w, "websocket") }}, "got 101", "failed, upgrade"},
	},
	"Userinfo in a redirect": {
		{scene{url: "//a.test/302?//bob:pw@b.test/"}, `Authorization: ["Basic Ym9iOnB3"]`, "failed, userinfo"},
	},
	"Number of redirects": {
		{scene{url: "//a.test/hops/10"}, "stopped after 10 redirects", reachedTheEnd},
		{scene{url: "//a.test/hops/11", client: func(c *http.Client, _ *http.Transport) {
			c.CheckRedirect = func(*http.Request, []*http.Request) error { return nil }
		}}, reachedTheEnd, "failed, too_many_redirects"},
	},
	"Location": {
		{scene{handler: redirectTo("/sale-30%-off")}, "failed to parse Location", "a.test /sale-30%25-off"},
		{scene{handler: redirectTo("/o/a%2Fb c")}, "a.test /o/a/b%20c", "a.test /o/a%2Fb%20c"},
		{scene{handler: redirectTo(`/a\b`)}, "a.test /a%5Cb", "a.test /a/b"},
		{scene{handler: redirectTo("///b.test/")}, reachedTheEnd, "failed, invalid_url"},
	},
	"Reused requests": {
		{scene{request: func(r *http.Request) { r.Response = new(http.Response) }}, reachedTheEnd, "failed, broken_redirect_chain"},
	},
	"Host header": {
		{scene{url: "//A.Test/"}, "request GET A.Test ", "request GET a.test "},
		{scene{url: "//a.test:0443/"}, "request GET a.test:0443 ", "request GET a.test:443 "},
		{scene{request: func(r *http.Request) { r.Host = "Virtual.test" }}, "GET Virtual.test ", "GET virtual.test "},
	},
	"Query": {
		{scene{url: "//a.test/?q=é"}, "/?q=é", "/?q=%C3%A9"},
		{scene{url: "//a.test/?q=a b"}, "got 400", "/?q=a%20b"},
	},
	"Headers that are not sent": {
		{scene{header: header("Proxy-Authorization", "Basic dTpw")}, "header Proxy-Authorization", ""},
		{scene{header: http.Header{"host": {"b.test"}}}, "got 400", reachedTheEnd},
		{scene{header: http.Header{"content-length": {"0"}}}, "header Content-Length", ""},
		{scene{header: http.Header{"transfer-encoding": {"other"}}}, "got 501", reachedTheEnd},
	},
	"Accept-Encoding": {
		{scene{header: http.Header{"accept-encoding": {"br"}}}, `["br" "gzip"]`, `Accept-Encoding: ["br"]`},
		{scene{header: http.Header{"range": {"bytes=0-"}}}, "header Accept-Encoding", ""},
		{scene{header: header("Accept-Encoding", "")}, `["" "gzip"]`, `Accept-Encoding: ["gzip"]`},
		{scene{url: "http://a.test/", header: header("X-A", "1"), client: failWithFirstWrite}, "X-A: 1\r\nAccept-Encoding", "gzip\r\nX-A: 1"},
	},
	"Content codings": {
		{scene{handler: encoded("deflate", compress(zlib.NewWriter, "the end"))}, "", reachedTheEnd},
		{scene{handler: encoded("x-gzip", compress(gzip.NewWriter, "the end"))}, "", reachedTheEnd},
		{scene{handler: encoded("gzip, gzip", compress(gzip.NewWriter, compress(gzip.NewWriter, "the end")))}, "", reachedTheEnd},
		{scene{handler: encoded("gzip", compress(gzip.NewWriter, "the end")+"\n")}, "unexpected EOF", "7 bytes, <nil>"},
	},
	"HTTP/2": {
		{scene{client: func(_ *http.Client, base *http.Transport) { base.Protocols, base.ForceAttemptHTTP2 = nil, false }}, "HTTP/1.1", "HTTP/2.0"},
	},
	"TLS sessions": {
		{scene{request: func(r *http.Request) { r.Close = true }, repeat: 1}, "", "resumed true"},
	},
	"Slow connections": {
		{scene{client: dialAfter(31 * time.Second)}, reachedTheEnd, "failed, timeout"},
	},
	"Proxies": {
		{scene{url: "http://a.test/", client: func(_ *http.Client, base *http.Transport) {
			base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "b.test:3128"})
		}}, "request GET a.test http://a.test/", "failed, config"},
	},
	"Transport settings": {
		{scene{url: "other://a.test/", client: func(_ *http.Client, base *http.Transport) {
			base.RegisterProtocol("other", http.NewFileTransport(http.Dir("no such directory")))
		}}, "got 404", "failed, scheme"},
	},
	"Errors": {
		{scene{header: header("X-Bad", "a\n")}, "net/http: invalid header field value", "failed, invalid_argument"},
		{scene{url: "ftp://a.test/"}, "unsupported protocol scheme", "must begin with https://"},
		{scene{request: func(r *http.Request) {
			ctx, cancel := context.WithCancelCause(r.Context())
			cancel(errors.New("own cause"))
			*r = *r.WithContext(ctx)
		}}, `": own cause`, "failed, canceled"},
	},
	"Idle connections": nil, // TestIdleConnectionsDiffer
}

func TestListedDifferences(t *testing.T) {
	for row, cases := range differences {
		for _, c := range cases {
			t.Run(row, func(t *testing.T) {
				plain, guarded := c.scene.play(t, protocols[1], false), c.scene.play(t, protocols[1], true)
				only := func(text string, in, notIn *transcript) bool { return text == "" || in.has(text) && !notIn.has(text) }
				if !only(c.plain, plain, guarded) || !only(c.guarded, guarded, plain) {
					t.Errorf("want %q only from net/http:\n%s\nand %q only from the guard:\n%s", c.plain, plain, c.guarded, guarded)
				}
			})
		}
	}
}

func TestTheDocsListTheseDifferences(t *testing.T) {
	page, err := os.ReadFile("../../docs/transport.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Differences from net/http\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var rows []string
	for _, row := range regexp.MustCompile(`(?m)^\| (\w[^|]*) \|`).FindAllStringSubmatch(section, -1) {
		if row[1] != "Subject" {
			rows = append(rows, row[1])
		}
	}
	slices.Sort(rows)
	if tested := slices.Sorted(maps.Keys(differences)); !slices.Equal(rows, tested) {
		t.Errorf("the docs list\n%q\nand the tests have\n%q", rows, tested)
	}
}

// Two bursts of ten requests, and one more request after two minutes.
func TestIdleConnectionsDiffer(t *testing.T) {
	for guarded, want := range map[bool][]int{false: {10, 18, 18}, true: {10, 10, 11}} {
		synctest.Test(t, func(t *testing.T) {
			n := safehttptest.NewNetwork(t)
			n.Handle("a.test", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }))
			client := scene{}.newClient(t, n, protocols[0], guarded)
			var dials []int
			for _, burst := range []int{10, 10, 1} {
				var wg sync.WaitGroup
				for range burst {
					req := scene{}.newRequest(t, protocols[0])
					wg.Go(func() { outcome(client, req) })
				}
				wg.Wait()
				dials = append(dials, len(n.Dials()))
				time.Sleep(time.Duration(len(dials)) * time.Minute)
			}
			if !slices.Equal(dials, want) {
				t.Errorf("guarded %t: dials %v, want %v", guarded, dials, want)
			}
		})
	}
}

func TestTransportSettingsThatWrapRefuses(t *testing.T) {
	cleartextHTTP2 := new(http.Protocols)
	cleartextHTTP2.SetUnencryptedHTTP2(true)
	for _, base := range []*http.Transport{{DialTLSContext: new(tls.Dialer).DialContext}, {Protocols: cleartextHTTP2}} {
		if _, err := safehttp.Wrap(&http.Client{Transport: base}, safehttp.CompatPolicy()); !errors.Is(err, safehttp.ErrConfig) {
			t.Errorf("got %v, want a configuration error", err)
		}
	}
}

func redirectTo(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			site(w, r)
			return
		}
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusFound)
	}
}

func encoded(coding, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", coding)
		_, _ = io.WriteString(w, body)
	}
}

func compress[W io.WriteCloser](newWriter func(io.Writer) W, content string) string {
	var compressed bytes.Buffer
	w := newWriter(&compressed)
	_, _ = io.WriteString(w, content)
	w.Close()
	return compressed.String()
}

// failWithFirstWrite puts the bytes of a request into its error, and so into the
// transcript. A handler cannot see the order of headers.
func failWithFirstWrite(_ *http.Client, base *http.Transport) {
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return tellingConn{conn}, err
	}
}

type tellingConn struct{ net.Conn }

func (tellingConn) Write(p []byte) (int, error) { return 0, errors.New(string(p)) }
