package traps

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"github.com/go-resty/resty/v2"
	"github.com/gocolly/colly/v2"
	"github.com/gorilla/websocket"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"google.golang.org/grpc"

	"github.com/safehttp/safehttp"
)

var guard = &safehttp.Transport{}

func newCollector() *colly.Collector {
	c := colly.NewCollector()
	c.WithTransport(guard)
	return c
}

func Colly(proxy string) {
	newCollector().SetProxy(proxy)                         // want `SetProxy replaces the collector's guard; set the guard's Proxy`
	newCollector().SetProxyFunc(http.ProxyFromEnvironment) // want `SetProxyFunc replaces`
	newCollector().WithTransport(&http.Transport{})        // want `WithTransport replaces`
	colly.NewCollector().SetProxy(proxy)

	c := colly.NewCollector()
	c.SetProxy(proxy)
	c.WithTransport(guard)
}

func Resty(proxy string) {
	resty.NewWithClient(guard.Client()).SetDebug(true).SetProxy(proxy)    // want `SetProxy does nothing`
	resty.NewWithClient(guard.Client()).SetTLSClientConfig(&tls.Config{}) // want `SetTLSClientConfig does nothing`
	resty.New().SetProxy(proxy).R().Get("https://api.example.com/")
}

func Gorilla() []*websocket.Dialer {
	copied := *websocket.DefaultDialer
	copied.NetDialContext = guard.DialContext // want `the default dialer or a copy of it.*set Proxy to nil`

	cleared := *websocket.DefaultDialer
	cleared.NetDialContext = guard.DialContext
	cleared.Proxy = nil

	return []*websocket.Dialer{
		&copied,
		&cleared,
		{NetDialContext: guard.DialContext, Proxy: http.ProxyFromEnvironment}, // want `the guard judges the proxy and never sees the target`
		{NetDialContext: guard.DialContext},
		{NetDialContext: new(net.Dialer).DialContext, Proxy: http.ProxyFromEnvironment},
	}
}

func Transports() []*http.Transport {
	cloned := http.DefaultTransport.(*http.Transport).Clone()
	cloned.DialContext = guard.DialContext // want `set Proxy to nil`
	return []*http.Transport{
		cloned,
		{DialContext: guard.DialContext, Proxy: http.ProxyFromEnvironment}, // want `the guard judges the proxy`
		{DialContext: guard.DialContext},
	}
}

func OAuth2(ctx context.Context, tokenURL string, unknown oauth2.TokenSource) []*oauth2.Transport {
	config := clientcredentials.Config{TokenURL: tokenURL}
	guarded := context.WithValue(ctx, oauth2.HTTPClient, guard.Client())
	return []*oauth2.Transport{
		{Base: guard, Source: config.TokenSource(ctx)},                                                // want `Base does not guard the request for a token`
		{Base: guard, Source: oauth2.ReuseTokenSource(nil, config.TokenSource(context.Background()))}, // want `Base does not guard`
		{Base: guard, Source: config.TokenSource(guarded)},
		{Base: guard, Source: config.TokenSource(context.WithoutCancel(guarded))},
		{Base: guard, Source: oauth2.StaticTokenSource(&oauth2.Token{})},
		{Base: guard, Source: unknown},
	}
}

func GRPC(hostPort string) {
	guarded := grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		return guard.DialContext(ctx, "tcp", address)
	})
	grpc.NewClient(hostPort, guarded) // want `grpc resolves this target itself`
	grpc.NewClient("passthrough:///"+hostPort, guarded)
	grpc.NewClient(hostPort)

	options := append([]grpc.DialOption{grpc.WithUserAgent("a")}, guarded)
	grpc.Dial("dns:///"+hostPort, options...) // want `grpc resolves`
	grpc.Dial(hostPort, options...)
}
