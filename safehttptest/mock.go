package safehttptest

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
)

// mockHandler returns a handler that passes each request to rt and serves rt's response.
func mockHandler(rt http.RoundTripper) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport:     mockAdapter{rt},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy removes some headers and query parameters for safety.
			// Restore them, because rt must see exactly what the client sent.
			r.Out.Header = r.In.Header
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			r.Out.RequestURI = ""
			r.Out.URL.Host = r.In.Host
			r.Out.URL.Scheme = "http"
			if r.In.TLS != nil {
				r.Out.URL.Scheme = "https"
			}
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil // If rt sets none, the server must not guess one.
		proxy.ServeHTTP(w, r)
	})
}

// A mockAdapter completes a mock's responses so that a real server can send them.
type mockAdapter struct{ mock http.RoundTripper }

func (a mockAdapter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := a.mock.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// Work on a copy, because mocks share one header map among their responses.
	// They also leave some fields unset.
	served := *resp
	served.Header = resp.Header.Clone()
	served.Request = req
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
