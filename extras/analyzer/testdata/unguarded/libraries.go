package unguarded

import (
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/retry"
)

func Retryable(u string) {
	retryablehttp.NewClient().Get(u)                  // want `this retryablehttp client has no guard.*use retry.NewClient`
	retryablehttp.NewClient().StandardClient().Get(u) // want `this retryablehttp client`
	retryablehttp.Get(u)                              // want `retryablehttp.Get has no guard`
	retryablehttp.NewClient().Get("https://api.example.com/")
	retry.NewClient(nil).Get(u)
	retry.NewClient(guard).StandardClient().Get(u)

	a := retryablehttp.NewClient()
	a.HTTPClient = guard.Client()
	a.Get(u)

	b := retryablehttp.NewClient()
	b.HTTPClient.Transport = guard
	b.Get(u)

	c := retryablehttp.NewClient()
	c.HTTPClient, _ = safehttp.Wrap(c.HTTPClient, safehttp.Policy{})
	c.Get(u)

	d := retryablehttp.NewClient()
	d.HTTPClient = &http.Client{} // want `this http.Client has no guard`
	d.Get(u)
}

func Resty(u, id string) {
	resty.New().R().Get(u)                         // want `this resty client has no guard.*resty.NewWithClient`
	resty.NewWithClient(&http.Client{}).R().Get(u) // want `this http.Client`
	resty.New().SetBaseURL(u).R().Get("/users")    // want `this resty client`
	resty.New().SetBaseURL("https://api.example.com").R().SetBody(1).Post("/users/" + id)
	resty.New().SetBaseURL("https://api.example.com").R().Get("/" + id)
	resty.New().SetTransport(guard).R().Get(u)
	resty.NewWithClient(guard.Client()).R().Get(u)
}

func Dependency(u string) {
	cleanhttp.DefaultClient().Get(u)                               // want `the client from cleanhttp.DefaultClient has no guard`
	(&http.Client{Transport: cleanhttp.DefaultTransport()}).Get(u) // want `this http.Client`
	c, _ := safehttp.Wrap(cleanhttp.DefaultClient(), safehttp.Policy{})
	c.Get(u)
}

func Proxies(target *url.URL) []http.Handler {
	fixed, _ := url.Parse("http://backend.internal:8080")
	guarded := httputil.NewSingleHostReverseProxy(target)
	guarded.Transport = guard
	return []http.Handler{
		httputil.NewSingleHostReverseProxy(target), // want `this ReverseProxy has no guard.*set its Transport`
		httputil.NewSingleHostReverseProxy(fixed),
		guarded,
		&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}, // want `this ReverseProxy`
		&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(fixed) }},
		&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: guard},
		&httputil.ReverseProxy{Director: func(r *http.Request) { r.URL.Host = r.Host }}, // want `this ReverseProxy`
		&httputil.ReverseProxy{Director: func(r *http.Request) { r.URL.Host = fixed.Host }},
	}
}
