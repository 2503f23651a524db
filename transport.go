package safehttp

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
)

// A Transport is an [http.RoundTripper] that sends only what its [Policy]
// allows. The zero value is ready to use, with the default policy.
//
// Every check lives in RoundTrip and its dialer, so a client is safe with any
// CheckRedirect or none. The Transport must be the innermost RoundTripper: it
// cannot see a hop that something beneath it follows.
//
// A Transport takes a private copy of its fields at first use, and is then safe
// for concurrent use. If they are invalid, every call fails with [ErrConfig].
// Each Transport has its own pool of connections, so make one and reuse it.
type Transport struct {
	Policy Policy

	// Base holds settings to copy, and is never used to send: the TLS
	// configuration, pool sizes, timeouts, buffer sizes, HTTP/2 settings, the
	// hooks for CONNECT, DisableCompression, DisableKeepAlives and DialContext.
	//
	// Its DialContext makes the socket. It is called only with a vetted
	// "ip:port" or the proxy's address, and its connection is trusted.
	// A TLS dialer or cleartext HTTP/2 is a configuration error, and so is a
	// proxy that Base.Proxy picks while Proxy below is nil.
	//
	// net/http writes to a transport at its first request, so if Base also
	// sends elsewhere and may not have yet, use a Clone of it. A client
	// certificate is shown to every host that asks, after a redirect too.
	//
	// What Base leaves at zero defaults to HTTP/2 and to 100 idle connections
	// a host, 1,000 in all, kept for 90 seconds.
	Base *http.Transport

	// Resolver looks up the hosts of URLs. Default: [net.DefaultResolver].
	Resolver Resolver

	// NAT64Prefixes lists this network's own translation prefixes (RFC 6052),
	// beside 64:ff9b::/96. An address in one is judged as the IPv4 address inside.
	NAT64Prefixes []netip.Prefix

	// Proxy picks an http, https or socks5 proxy for a request, as
	// [http.Transport.Proxy] does. The proxy is trusted: its address needs no
	// AllowPrivate entry, and is not opened as a target. If Proxy is nil, no
	// proxy is used, whatever the environment says. Proxy sees the request as
	// it goes out, so it should choose by URL or context and not by header.
	Proxy func(*http.Request) (*url.URL, error)
	// ProxyMode says what the proxy is told about the target.
	ProxyMode ProxyMode

	// OnDecision hears of every hop once, allowed or refused, when its
	// response headers have arrived or it has failed. It runs on the caller's
	// goroutine, so calls may be concurrent. The package logs nothing itself.
	OnDecision func(context.Context, Decision)

	// InsecureReportOnly is for rolling the guard out. It lets through what
	// Allow, Deny, Ports and the address classes refuse, and tells OnDecision.
	// All else is still enforced, metadata endpoints included.
	InsecureReportOnly bool

	once   sync.Once
	used   atomic.Bool // set once frozen and err are
	frozen *guard
	err    error
}

// A Resolver looks up the addresses of a host, as [net.Resolver] does. Callers
// share a lookup, so its context has none of their values.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// RoundTrip implements [http.RoundTripper]. It does not change req, and it
// always closes req's body.
//
// Network and TLS errors, and the caller's own cancellation, come back as
// net/http gives them. See [Redact].
//
// A request with a Response is a later hop of that response's chain, and has
// its deadline. To send such a request afresh, set Response to nil.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	g, err := t.guard()
	if err != nil {
		closeBody(req)
		return nil, err
	}
	h := g.newHop(req)
	resp, err := h.roundTrip()
	return resp, h.report(err)
}

func (h *hop) roundTrip() (*http.Response, error) {
	// 1 and 2. Find the chain, then check the URL, the method and the redirect rules.
	if err := h.check(); err != nil {
		closeBody(h.req)
		return nil, err
	}

	// 3. Make the request that goes out: a copy, with filtered headers and the deadline.
	h.prepare()

	// 4. Send it. For a new connection, net/http calls dialHop, which
	// resolves once, vets every answer and connects to what it vetted.
	resp, err := h.send()
	if err != nil {
		return nil, h.fail(err)
	}

	// 5. Check the response's status, filter its headers and bound its body.
	if err := h.checkResponse(resp); err != nil {
		_ = resp.Body.Close()
		return nil, h.fail(err)
	}
	h.boundBody(resp)
	h.filterResponse(resp)
	h.link(resp)
	return resp, nil
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	if t.used.Load() && t.err == nil {
		t.frozen.pools.closeIdle()
	}
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}
