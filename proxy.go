package safehttp

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
)

// A ProxyMode says what a proxy is told about the target.
type ProxyMode int

const (
	// ProxyPinned vets the target and asks the proxy for a tunnel to the vetted
	// address, for http URLs too. The proxy resolves nothing.
	ProxyPinned ProxyMode = iota
	// InsecureProxyByName vets the target but gives the proxy its name, for
	// proxies that refuse tunnels by address or to port 80. The proxy's own
	// lookup is open to DNS rebinding, and SkipBlockedAnswers has no effect.
	InsecureProxyByName
	// InsecureProxyResolves makes no lookup and gives the proxy the name, for
	// networks where only the proxy has DNS. The address rules, those for
	// metadata endpoints included, then hold for IP literals alone.
	InsecureProxyResolves
)

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// route picks the hop's proxy, if it has one, and its pool.
func (h *hop) route() (err error) {
	if h.proxyURL, err = h.pickProxy(&h.out); err != nil {
		return err
	}
	h.pool = h.pools.get(h.proxyURL)

	// A proxy connects to the Host of a request that it forwards, and may drop an
	// upgrade. So an upgrade, or a Host that is not what was vetted, gets a tunnel.
	h.forward = h.proxyURL != nil && isHTTP(h.proxyURL.Scheme) && h.proxyMode != ProxyPinned &&
		h.target.scheme == "http" && h.out.Host == h.out.URL.Host && !h.upgrade
	if !h.forward {
		return nil
	}
	// One connection to the proxy then serves many hosts, so each request is vetted.
	_, err = h.vet(h.ctx, &h.verdict, "tcp", h.target.origin, true)
	return err
}

// pickProxy returns the proxy for req, with its port filled in, or nil for none.
func (g *guard) pickProxy(req *http.Request) (*url.URL, error) {
	pick := g.proxy
	if pick == nil {
		pick = g.base.Proxy
	}
	if pick == nil {
		return nil, nil
	}
	u, err := pick(req)
	switch {
	case err != nil:
		return nil, &Error{Reason: ReasonProxy, Message: "no proxy could be chosen", Err: err}
	case u == nil:
		return nil, nil
	case g.proxy == nil:
		return nil, configError("Transport.Base.Proxy", "it picks a proxy, which the guard does not take from Base; set Transport.Proxy to use it")
	case proxyPorts[u.Scheme] == "" || u.Hostname() == "":
		return nil, configError("Transport.Proxy", "return a URL of the form http://host:port, https://host:port or socks5://host:port")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), proxyPorts[u.Scheme]))}, nil
}

// forwardProxy tells net/http which requests to write in a proxy's form. The
// scheme is always http, since dialProxy does the TLS of an https proxy.
func forwardProxy(req *http.Request) (*url.URL, error) {
	if h := hopOf(req.Context()); h.forward {
		return &url.URL{Scheme: "http", User: h.proxyURL.User, Host: h.proxyURL.Host}, nil
	}
	return nil, nil
}
