package unguarded

import (
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"golang.org/x/oauth2"
)

type logging struct{ next http.RoundTripper }

func (l logging) RoundTrip(r *http.Request) (*http.Response, error) { return l.next.RoundTrip(r) }

type overDefault struct{}

func (overDefault) RoundTrip(r *http.Request) (*http.Response, error) {
	return http.DefaultTransport.RoundTrip(r)
}

type mock struct{}

func (mock) RoundTrip(*http.Request) (*http.Response, error) { return &http.Response{}, nil }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func layer(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) { return next.RoundTrip(r) })
}

func Layers(u string, unknown http.RoundTripper) {
	(&http.Client{Transport: logging{http.DefaultTransport}}).Get(u) // want `has no guard`
	(&http.Client{Transport: logging{guard}}).Get(u)
	(&http.Client{Transport: logging{unknown}}).Get(u)

	(&http.Client{Transport: layer(layer(&http.Transport{}))}).Get(u) // want `has no guard`
	(&http.Client{Transport: layer(layer(guard))}).Get(u)

	(&http.Client{Transport: overDefault{}}).Get(u) // want `has no guard`
	(&http.Client{Transport: mock{}}).Get(u)

	(&http.Client{Transport: otelhttp.NewTransport(nil)}).Get(u) // want `has no guard`
	(&http.Client{Transport: otelhttp.NewTransport(&logging{guard})}).Get(u)
	(&http.Client{Transport: otelhttp.NewTransport(unknown)}).Get(u)

	(&http.Client{Transport: &oauth2.Transport{}}).Get(u) // want `has no guard`
	(&http.Client{Transport: &oauth2.Transport{Base: guard}}).Get(u)
}

func Borrowed(u string) {
	inner := &http.Client{} // want `has no guard`
	(&http.Client{Transport: logging{inner.Transport}}).Get(u)
	(&http.Client{Transport: logging{guard.Client().Transport}}).Get(u)
}
