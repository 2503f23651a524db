package clients

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/safehttp/safehttp"
)

func newReverseProxy(guard *safehttp.Transport, host string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: guard,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: host}) },
	}
}

// forward sends one request through proxy, and returns what its ErrorHandler got.
func forward(proxy *httputil.ReverseProxy, path string) (w *httptest.ResponseRecorder, err error) {
	proxy.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, e error) { err = e }
	w = httptest.NewRecorder()
	proxy.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://front.test"+path, nil))
	return w, err
}

func TestReverseProxy(t *testing.T) {
	guard := newNetwork(t, site).Transport(safehttp.Policy{})

	if w, err := forward(newReverseProxy(guard, "api.test"), "/"); err != nil || w.Body.String() != "hello" {
		t.Errorf("got %q, %v", w.Body, err)
	}
	_, err := forward(newReverseProxy(guard, "internal.test"), "/")
	wantReason(t, err, safehttp.ReasonPrivateAddress)
}

func TestReverseProxyRelaysARedirectUnchecked(t *testing.T) {
	guard := newNetwork(t, site).Transport(safehttp.Policy{})

	w, err := forward(newReverseProxy(guard, "api.test"), "/?to=https://internal.test/")

	if err != nil || w.Code != http.StatusFound || w.Header().Get("Location") != "https://internal.test/" {
		t.Errorf("got %d %v, %v", w.Code, w.Header(), err)
	}
}

func TestSingleHostReverseProxyKeepsTheInboundHost(t *testing.T) {
	guard := newNetwork(t, site).Transport(safehttp.Policy{Allow: []string{"api.test"}})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: "api.test"})
	proxy.Transport = guard

	_, err := forward(proxy, "/")
	wantReason(t, err, safehttp.ReasonNotAllowed)

	_, err = forward(newReverseProxy(guard, "api.test"), "/")
	must(t, err)
}
