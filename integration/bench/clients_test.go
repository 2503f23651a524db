package bench

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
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
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if s.EnableHTTP2 = p == http2TLS; p == cleartext {
		s.Start()
	} else {
		s.StartTLS()
	}
	b.Cleanup(s.Close)
	return s
}

type library struct {
	name   string
	client doer
}

// libraries returns a client of each library for s, with its default pool and
// a timeout of 30 seconds. The first is net/http with the settings of its DefaultTransport.
func libraries(b *testing.B, s *httptest.Server) []library {
	trust := func() *tls.Config {
		roots := x509.NewCertPool()
		if cert := s.Certificate(); cert != nil {
			roots.AddCert(cert)
		}
		return &tls.Config{RootCAs: roots}
	}
	plain := func(dialer *net.Dialer) *http.Client {
		t := http.DefaultTransport.(*http.Transport).Clone()
		t.Proxy, t.DialContext, t.TLSClientConfig = nil, dialer.DialContext, trust()
		return &http.Client{Timeout: timeout, Transport: t}
	}
	guard := &safehttp.Transport{
		Policy: safehttp.Policy{AllowPrivate: []string{"127.0.0.1"}, Timeout: timeout, MaxResponseBytes: 64 << 20},
		Base:   &http.Transport{TLSClientConfig: trust()},
	}
	control := ssrf.New(ssrf.WithAnyPort(), ssrf.WithAllowedV4Prefixes(netip.MustParsePrefix("127.0.0.1/32"))).Safe
	all := []library{{"nethttp", plain(new(net.Dialer))}, {"safehttp", guard.Client()}, {"ssrf", plain(&net.Dialer{Control: control})}}
	if !s.EnableHTTP2 { // safeurl does not speak it.
		port := s.Listener.Addr().(*net.TCPAddr).Port
		config := safeurl.GetConfigBuilder().SetTimeout(timeout).SetAllowedIPs("127.0.0.1").SetAllowedPorts(port).SetTlsConfig(trust()).Build()
		all = append(all, library{"safeurl", safeurl.Client(config)})
	}
	for _, l := range all {
		b.Cleanup(l.client.CloseIdleConnections)
	}
	return all
}

// get fetches s and checks that it got size bytes, over the right protocol.
func get(b *testing.B, c doer, s *httptest.Server, size int) {
	req, err := http.NewRequest(http.MethodGet, s.URL, nil)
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
