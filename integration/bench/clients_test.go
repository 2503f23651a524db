package bench

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"code.dny.dev/ssrf"
	"github.com/doyensec/safeurl"

	"github.com/safehttp/safehttp"
)

const timeout = 30 * time.Second

type doer interface {
	Do(*http.Request) (*http.Response, error)
	CloseIdleConnections()
}

// A protocol is how a server on loopback is spoken to.
type protocol string

const (
	cleartext protocol = "h1"
	http1TLS  protocol = "h1tls"
	http2TLS  protocol = "h2"
)

func serve(b *testing.B, p protocol, handler http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Listener = countingListener{s.Listener}
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if s.EnableHTTP2 = p == http2TLS; p == cleartext {
		s.Start()
	} else {
		s.StartTLS()
	}
	b.Cleanup(s.Close)
	return s
}

// accepted counts the connections to every server.
var accepted atomic.Int64

type countingListener struct{ net.Listener }

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	accepted.Add(1)
	return conn, err
}

type library struct {
	name   string
	client doer
}

// The benchmarks fetch this name, which httptest's certificate covers. It is never
// looked up: every dialer connects to the server's own listener.
const hostName = "example.com"

func TestMain(m *testing.M) {
	// A client that was built without one of those dialers must not reach real DNS.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		panic("a benchmark used the default resolver")
	}}
	m.Run()
}

func urlOf(s *httptest.Server) string { return strings.Replace(s.URL, "127.0.0.1", hostName, 1) }

type loopbackResolver struct{}

func (loopbackResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
}

func trust(s *httptest.Server) *tls.Config {
	roots := x509.NewCertPool()
	if cert := s.Certificate(); cert != nil {
		roots.AddCert(cert)
	}
	return &tls.Config{RootCAs: roots}
}

// plainTransport has the settings of http.DefaultTransport, and reaches only s.
func plainTransport(s *httptest.Server, dialer *net.Dialer) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.Proxy, t.TLSClientConfig = nil, trust(s)
	address := s.Listener.Addr().String()
	t.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, address)
	}
	return t
}

func guardFor(s *httptest.Server) *safehttp.Transport {
	return &safehttp.Transport{
		Policy:   safehttp.Policy{AllowPrivate: []string{hostName}, Timeout: timeout, MaxResponseBytes: 64 << 20},
		Resolver: loopbackResolver{},
		Base:     &http.Transport{TLSClientConfig: trust(s), DialContext: plainTransport(s, new(net.Dialer)).DialContext},
	}
}

// libraries returns a client of each library for s, with its default pool and a
// timeout of 30 seconds. The first is net/http, and the second is safehttp.
func libraries(b *testing.B, s *httptest.Server) []library {
	control := ssrf.New(ssrf.WithAnyPort(), ssrf.WithAllowedV4Prefixes(netip.MustParsePrefix("127.0.0.1/32"))).Safe
	// This one shows which of the guard's gains net/http can have by its settings alone.
	tuned := plainTransport(s, new(net.Dialer))
	tuned.TLSClientConfig.ClientSessionCache, tuned.MaxIdleConnsPerHost = tls.NewLRUClientSessionCache(0), 100
	if s.EnableHTTP2 {
		tuned.MaxConnsPerHost = 1
	}
	all := []library{
		{"nethttp", &http.Client{Timeout: timeout, Transport: plainTransport(s, new(net.Dialer))}},
		{"safehttp", guardFor(s).Client()},
		{"tuned", &http.Client{Timeout: timeout, Transport: tuned}},
		{"ssrf", &http.Client{Timeout: timeout, Transport: plainTransport(s, &net.Dialer{Control: control})}},
	}
	if !s.EnableHTTP2 { // safeurl does not speak it.
		port := s.Listener.Addr().(*net.TCPAddr).Port
		config := safeurl.GetConfigBuilder().SetTimeout(timeout).SetAllowedIPs("127.0.0.1").SetAllowedPorts(port).SetTlsConfig(trust(s)).Build()
		all = append(all, library{"safeurl", byAddress{safeurl.Client(config), s.Listener.Addr().String()}})
	}
	for _, l := range all {
		b.Cleanup(l.client.CloseIdleConnections)
	}
	return all
}

// byAddress is for a library that takes no dialer, and so must not be given a name.
type byAddress struct {
	doer
	address string
}

func (c byAddress) Do(req *http.Request) (*http.Response, error) {
	req.URL.Host = c.address
	return c.doer.Do(req)
}

// get fetches s and checks that it got size bytes, over the right protocol.
func get(b *testing.B, c doer, s *httptest.Server, size int) {
	req, err := http.NewRequest(http.MethodGet, urlOf(s), nil)
	if err != nil {
		b.Error(err)
		return
	}
	resp, err := c.Do(req)
	if err != nil {
		b.Error(err)
		return
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); err != nil || n != int64(size) || s.EnableHTTP2 != (resp.ProtoMajor == 2) {
		b.Errorf("read %d of %d bytes over %s: %v", n, size, resp.Proto, err)
	}
}
