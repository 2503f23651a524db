package clients

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/url"
	"testing"

	"github.com/gocolly/colly/v2"

	"github.com/safehttp/safehttp"
)

func newCollector(guard *safehttp.Transport) *colly.Collector {
	c := colly.NewCollector(colly.AllowURLRevisit())
	c.WithTransport(guard)
	c.SetRedirectHandler(guard.CheckRedirect)
	return c
}

func visit(t *testing.T, c *colly.Collector, url string) (body string) {
	t.Helper()
	c.OnResponse(func(r *colly.Response) { body = string(r.Body) })
	must(t, c.Visit(url))
	return body
}

func TestColly(t *testing.T) {
	c := newCollector(newNetwork(t, site).Transport(safehttp.Policy{}))

	if got := visit(t, c, "https://api.test/?to=https://other.test/"); got != "hello" {
		t.Errorf("got %q", got)
	}
	for _, url := range inwardURLs {
		wantReason(t, c.Visit(url), safehttp.ReasonPrivateAddress)
	}
}

func TestCollyProxySettersRemoveTheGuard(t *testing.T) {
	for name, set := range map[string]func(c *colly.Collector, proxy string) error{
		"SetProxy": (*colly.Collector).SetProxy,
		"SetProxyFunc": func(c *colly.Collector, _ string) error {
			c.SetProxyFunc(func(*http.Request) (*url.URL, error) { return nil, nil })
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			loopback, hits := loopbackServer(t, reply("hello"))
			c := newCollector(&safehttp.Transport{})
			wantReason(t, c.Visit(loopback), safehttp.ReasonPrivateAddress)

			must(t, set(c, loopback))

			if got := visit(t, c, loopback); got != "hello" || hits.Load() != 1 {
				t.Errorf("got %q and %d requests, want one that the guard never saw", got, hits.Load())
			}
		})
	}
}

func TestCollyWithTheProxyOnTheGuard(t *testing.T) {
	n := newNetwork(t, site)
	target := handleProxy(t, n, reply("by proxy"))
	n.Resolve("api.test", "93.184.216.34")
	guard := n.Transport(safehttp.Policy{})
	guard.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"})
	c := newCollector(guard)

	if got := visit(t, c, "http://api.test/"); got != "by proxy" {
		t.Errorf("got %q", got)
	}
	wantReason(t, c.Visit("http://internal.test/"), safehttp.ReasonPrivateAddress)
	if got := target(); got != "93.184.216.34:80" {
		t.Errorf("the last tunnel went to %q", got)
	}
}

func TestCollyInflatesGzipFilesPastBothCaps(t *testing.T) {
	const limit, size = 4 << 10, 1 << 20
	var file bytes.Buffer
	zw := gzip.NewWriter(&file)
	_, err := zw.Write(make([]byte, size))
	must(t, err)
	must(t, zw.Close())
	c := newCollector(newNetwork(t, reply(file.String())).Transport(safehttp.Policy{MaxResponseBytes: limit}))
	c.MaxBodySize = limit

	if got := len(visit(t, c, "https://api.test/sitemap.xml.gz")); got != size {
		t.Errorf("got %d bytes, want all %d", got, size)
	}
}
