package safehttptest_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// get returns the body at url.
func get(client *http.Client, url string) (string, error) {
	resp, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func wantBody(t *testing.T, client *http.Client, url, want string) {
	t.Helper()
	if got, err := get(client, url); got != want || err != nil {
		t.Errorf("GET %s = %q, %v, want %q", url, got, err, want)
	}
}

func wantReason(t *testing.T, client *http.Client, url string, want safehttp.Reason) {
	t.Helper()
	_, err := get(client, url)
	if e, ok := errors.AsType[*safehttp.Error](safehttp.Redact(err)); !ok || e.Reason != want {
		t.Errorf("GET %s: error = %v, want reason %s", url, err, want)
	}
}

func newClient(n *safehttptest.Network) *http.Client { return n.Transport(safehttp.Policy{}).Client() }

// A recorder is a test that keeps its cleanups and failures for another test to inspect.
type recorder struct {
	testing.TB
	cleanups []func()
	failures []string
}

func (r *recorder) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestHandleServesEverySchemeProtocolAndPort(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	addr := n.Handle("api.example.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.ProtoMajor, r.TLS != nil, r.Context().Value(http.LocalAddrContextKey))
	}))
	if !safehttp.IsPublic(addr) {
		t.Errorf("the host got %v, which is not public", addr)
	}
	at := " " + addr.String()
	client := newClient(n)
	wantBody(t, client, "http://api.example.com/", "1 false"+at+":80")
	wantBody(t, client, "https://api.example.com/", "2 true"+at+":443")
	wantBody(t, client, "http://api.example.com:8443/", "1 false"+at+":8443")
	wantBody(t, client, "https://api.example.com:8443/", "2 true"+at+":8443")
	wantBody(t, client, "https://"+addr.String(), "2 true"+at+":443")

	h1 := n.Transport(safehttp.Policy{})
	h1.Base.Protocols = new(http.Protocols)
	h1.Base.Protocols.SetHTTP1(true)
	wantBody(t, h1.Client(), "https://api.example.com/", "1 true"+at+":443")
}

func TestHandleTakesAnySpellingOfAHost(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	client := n.Transport(safehttp.Policy{AllowPrivate: []string{"@loopback"}}).Client()
	for host, inURL := range map[string]string{
		"API.example.com.":   "api.example.com",
		"b.example.com":      "B.example.com.",
		"bücher.example":     "xn--bcher-kva.example",
		"My_App.example":     "my_app.example",
		"93.184.216.34":      "93.184.216.34",
		"[2606:2800:220::1]": "[2606:2800:220::1]",
		"localhost":          "localhost",
	} {
		n.Handle(host, say(host))
		wantBody(t, client, "https://"+inURL, host)
	}
}

func TestHostsAreDistinct(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	a := n.Handle("a.example.com", say("a"))
	if b := n.Handle("b.example.com", say("b")); a == b {
		t.Errorf("both hosts got %v", a)
	}
	n.Resolve("c.example.com", a.String())
	if c := n.Handle("c.example.com", say("c")); c != a {
		t.Errorf("Handle moved a resolved host from %v to %v", a, c)
	}
	n.Resolve("alias.example.com", a.String())
	for name, want := range map[string]string{"a": "a", "b": "b", "c": "c", "alias": "a"} {
		wantBody(t, newClient(n), "https://"+name+".example.com/", want)
	}
}

func TestResolveRebinds(t *testing.T) {
	const url = "https://api.example.com/"
	n := safehttptest.NewNetwork(t)
	first := n.Handle("api.example.com", say("ok"))
	wantBody(t, newClient(n), url, "ok")

	n.Resolve("api.example.com", "10.0.0.5")
	wantReason(t, newClient(n), url, safehttp.ReasonPrivateAddress)
	// The handler is there, so it was the guard that refused.
	wantBody(t, n.Transport(safehttp.Policy{AllowPrivate: []string{"@private"}}).Client(), url, "ok")

	n.Resolve("api.example.com")
	wantReason(t, newClient(n), url, safehttp.ReasonDNS)

	if got, want := n.Lookups(), slices.Repeat([]string{"api.example.com"}, 4); !slices.Equal(got, want) {
		t.Errorf("Lookups = %q, want %q", got, want)
	}
	if got, want := n.Dials(), []string{first.String() + ":443", "10.0.0.5:443"}; !slices.Equal(got, want) {
		t.Errorf("Dials = %q, want %q", got, want)
	}
}

func TestResolverAnswersByFamily(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	n.Resolve("api.example.com", "93.184.216.34", "2606:2800:220::1")
	for network, want := range map[string]string{
		"ip":  "[93.184.216.34 2606:2800:220::1]",
		"ip4": "[93.184.216.34]",
		"ip6": "[2606:2800:220::1]",
	} {
		got, err := n.Transport(safehttp.Policy{}).Resolver.LookupNetIP(t.Context(), network, "api.example.com")
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v, want %s", network, got, err, want)
		}
	}
}

func TestNothingElseExists(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	n.Resolve("empty.example.com", "93.184.216.34")
	wantReason(t, newClient(n), "https://example.com/", safehttp.ReasonDNS)
	wantReason(t, newClient(n), "https://empty.example.com/", safehttp.ReasonConnection)
	if got := n.Dials(); !slices.Equal(got, []string{"93.184.216.34:443"}) {
		t.Errorf("Dials = %q, want the one that nothing answered", got)
	}
}

func TestTransportIsTheRealGuard(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	n.Handle("api.example.com", say("hello"))
	tr := n.Transport(safehttp.Policy{Allow: []string{"api.example.com"}, MaxResponseBytes: 4})
	if err := tr.ValidateEnforcing(); err != nil {
		t.Error(err)
	}
	wantReason(t, tr.Client(), "https://other.example.com/", safehttp.ReasonNotAllowed)
	if len(n.Lookups())+len(n.Dials()) > 0 {
		t.Errorf("a refused name gave lookups %q and dials %q", n.Lookups(), n.Dials())
	}
	wantReason(t, tr.Client(), "https://api.example.com/", safehttp.ReasonResponseTooLarge)
}

func TestCertificatesAreChecked(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	n.Handle("api.example.com", say("ok"))
	tr := n.Transport(safehttp.Policy{})
	tr.Base.TLSClientConfig = safehttptest.NewNetwork(t).Transport(safehttp.Policy{}).Base.TLSClientConfig
	_, err := get(tr.Client(), "https://api.example.com/")
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("under another network's CA, error = %v", err)
	}
}

func TestBaseWorksAlone(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	n.Resolve("db.example.com", "10.0.0.5")
	n.Handle("db.example.com", say("ok"))
	plain := &http.Client{Transport: n.Transport(safehttp.Policy{}).Base}
	wantBody(t, plain, "https://db.example.com/", "ok")
	wantReason(t, plain, "https://gone.example.com/", safehttp.ReasonDNS)
}

// The fake clock stands still while a goroutine waits on a socket, so this also shows that none is opened.
func TestInsideSynctest(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		synctest.Test(t, func(t *testing.T) {
			n := safehttptest.NewNetwork(t)
			n.Handle("slow.example.com", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
			start := time.Now()
			wantReason(t, newClient(n), scheme+"://slow.example.com/", safehttp.ReasonTimeout)
			if took := time.Since(start); took != 30*time.Second {
				t.Errorf("%s: took %v, want 30s", scheme, took)
			}
		})
	}
}

func TestCleanupCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		test := &recorder{TB: t}
		n := safehttptest.NewNetwork(test)
		returned := false
		n.Handle("api.example.com", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			time.Sleep(time.Second)
			returned = true
		}))
		var err error
		go func() { _, err = get(newClient(n), "https://api.example.com/") }()
		synctest.Wait()

		for _, cleanup := range test.cleanups {
			cleanup()
		}
		if synctest.Wait(); !returned || err == nil {
			t.Errorf("after cleanup, handler returned: %v; client's error: %v", returned, err)
		}
		wantReason(t, newClient(n), "https://api.example.com/", safehttp.ReasonConnection)
		n.Close() // A second time does no harm.
	})
}

func TestMisuseFailsTheTest(t *testing.T) {
	test := &recorder{TB: t}
	n := safehttptest.NewNetwork(test)
	n.Resolve("db.example.com", "10.0.0")
	n.Handle("api.example.com", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("oops") }))
	_, err := get(newClient(n), "https://api.example.com/")
	n.Close()
	if f := test.failures; err == nil || len(f) != 2 || !strings.Contains(f[0], `"10.0.0"`) || !strings.Contains(f[1], "oops") {
		t.Errorf("error = %v; failures = %q, want the bad address and the panic", err, f)
	}
}

func TestConcurrentLargeBodies(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	client := newClient(n)
	sent := strings.Repeat("0123456789", 30_000)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			host := fmt.Sprintf("h%d.example.com", i)
			n.Handle(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				_, _ = w.Write(body)
			}))
			resp, err := client.Post([]string{"http://", "https://"}[i%2]+host, "text/plain", strings.NewReader(sent))
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if got, err := io.ReadAll(resp.Body); string(got) != sent {
				t.Errorf("%s echoed %d bytes, %v", host, len(got), err)
			}
		})
	}
	group.Wait()
}

func TestConnectionsActAsSockets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := safehttptest.NewNetwork(t)
		address := n.Handle("api.example.com", say("ok")).String() + ":80"
		dial := n.Transport(safehttp.Policy{}).Base.DialContext

		canceled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := dial(canceled, "tcp", address); !errors.Is(err, context.Canceled) {
			t.Errorf("a canceled dial gave %v", err)
		}

		conn, err := dial(t.Context(), "tcp", address)
		if err != nil || conn.RemoteAddr().String() != address {
			t.Fatalf("dial = %v, %v", conn, err)
		}
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("past the deadline, Read gave %v", err)
		}
		_ = conn.SetDeadline(time.Time{})
		_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		if got, err := io.ReadAll(conn); !strings.HasSuffix(string(got), "\r\n\r\nok") || err != nil {
			t.Errorf("with the deadline lifted, read %q, %v", got, err)
		}
		conn.Close()
		if _, err := conn.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
			t.Errorf("after Close, Write gave %v", err)
		}
	})
}
