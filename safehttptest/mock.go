package safehttptest

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/netip"
)

// Mock is [Network.Handle] for a RoundTripper, such as an
// *httpmock.MockTransport: rt answers as host, and sees each request with its
// whole URL. If rt returns an error, the connection breaks.
//
// This keeps the guard in place, where httpmock.ActivateNonDefault would
// replace it.
func (n *Network) Mock(host string, rt http.RoundTripper) netip.Addr {
	proxy := &httputil.ReverseProxy{
		Transport:     serverAdapter{rt},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		Rewrite: func(r *httputil.ProxyRequest) {
			// Undo what ReverseProxy does for safety: rt must see what was sent.
			r.Out.Header, r.Out.URL.RawQuery, r.Out.RequestURI = r.In.Header, r.In.URL.RawQuery, ""
			r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host
			if r.In.TLS != nil {
				r.Out.URL.Scheme = "https"
			}
		},
	}
	return n.Handle(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil // If rt sets none, the server must not guess one.
		proxy.ServeHTTP(w, r)
	}))
}

// A serverAdapter fits a mock's responses for serving.
type serverAdapter struct{ http.RoundTripper }

func (a serverAdapter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := a.RoundTripper.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// Mocks share one header map among their responses, and leave fields out.
	served := *resp
	served.Header, served.Request = resp.Header.Clone(), req
	if served.Body == nil {
		served.Body = http.NoBody
	}
	if served.StatusCode == http.StatusNoContent || served.StatusCode == http.StatusNotModified {
		// A mock may give these a body, and writing it would break the connection.
		_ = served.Body.Close()
		served.Body = http.NoBody
	}
	return &served, nil
}
