package safehttp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"

	"github.com/safehttp/safehttp/internal/canon"
)

// DialContext makes a bare tcp, tcp4 or tcp6 connection under the policy's
// host, port and address rules, for libraries that take only a dialer. It must
// be given the host's name, not an address that the library has resolved.
//
// An Allow entry with no port grants its schemes' default ports, and one with a
// path grants nothing. Policy.Timeout bounds the dial alone, and nothing bounds
// or filters the traffic. With Proxy set, DialContext is a configuration error.
func (t *Transport) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	g, err := t.guard()
	if err != nil {
		return nil, err
	}
	if g.proxy != nil {
		return nil, configError("Transport.Proxy", "DialContext cannot use a proxy; dial through a Transport that has none")
	}
	v := verdict{reportOnly: g.reportOnly}
	var conn net.Conn
	o, err := parseDialAddress(network, address)
	if err == nil {
		conn, err = g.dialBare(ctx, &v, network, o)
	}
	if g.onDecision != nil {
		g.onDecision(ctx, v.decision(o, err))
	}
	return conn, at(o.host, err)
}

func parseDialAddress(network, address string) (origin, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return origin{}, refusal(ReasonInvalidArgument, "the network must be tcp, tcp4 or tcp6", "")
	}
	host, port, err := canon.ParseAuthority(address)
	if err == nil && port == 0 {
		err = errors.New("the port is missing")
	}
	if err != nil {
		return origin{}, refusal(ReasonInvalidURL, "the address is not valid: "+err.Error(), "")
	}
	return origin{"tcp", host, port}, nil
}

func (g *guard) dialBare(ctx context.Context, v *verdict, network string, o origin) (net.Conn, error) {
	if err := g.checkEndpoint(v, o, ""); err != nil {
		return nil, err
	}
	deadline := g.deadline()
	ctx, cancel := withDeadline(ctx, deadline)
	defer cancel()

	// Where Base would have used a proxy, this must not go direct either.
	u := &url.URL{Scheme: "https", Host: authority(o.host, o.port, "")}
	if _, err := g.pickProxy((&http.Request{URL: u, Header: http.Header{}}).WithContext(ctx)); err != nil {
		return nil, err
	}
	var conn net.Conn
	addrs, err := g.vet(ctx, v, network, o, false)
	if err == nil {
		conn, err = g.connect(ctx, v, network, o, addrs, nil)
	}
	if err != nil {
		return nil, explain(ctx, deadline, err)
	}
	return conn, nil
}

// dialHop is the dialer of every pool. It connects to the target of the hop
// that asked, which is checked and parsed, and ignores net/http's text for it.
func dialHop(ctx context.Context, network, _ string) (net.Conn, error) {
	h := hopOf(ctx)
	ctx, cancel := h.dialContext(ctx)
	conn, err := h.dialTarget(ctx, network)
	if err != nil || h.target.scheme != "https" {
		cancel()
		return conn, err
	}
	h.events.watchHandshake(ctx, conn, cancel)
	return conn, nil
}

// dialContext ties a dial to its request, from which net/http has cut it loose.
// If the request gets another connection first, the dial goes on until the
// request's deadline, to serve a later one.
func (h *hop) dialContext(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := h.ctx.Deadline()
	ctx, cancel := withDeadline(ctx, deadline)
	stop := context.AfterFunc(h.ctx, func() {
		if !h.events.answered.Load() {
			cancel()
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

func (h *hop) dialTarget(ctx context.Context, network string) (net.Conn, error) {
	if h.forward {
		ctx, cancel := withConnectTimeout(ctx)
		defer cancel()
		return h.dialProxy(ctx, h.proxyURL)
	}
	v := verdict{reportOnly: h.reportOnly}
	addrs, err := h.vet(ctx, &v, network, h.target.origin, h.proxyURL != nil)
	if err != nil {
		return nil, err
	}
	h.events.setVetted(v)
	conn, err := h.connect(ctx, &v, network, h.target.origin, addrs, h.proxyURL)
	if err != nil || h.onDecision == nil {
		return conn, err
	}
	return &vettedConn{conn, v}, nil
}

// vet resolves o once, judges every answer, and returns the addresses that may
// be dialed. It returns none for a name that only the proxy can resolve.
func (g *guard) vet(ctx context.Context, v *verdict, network string, o origin, proxied bool) ([]netip.Addr, error) {
	if addrs := fixedAddrs(o.host); addrs != nil {
		return g.checkAnswers(v, o, addrs, o.host.IsLocalhost())
	}
	if proxied && g.proxyMode == InsecureProxyResolves {
		return nil, nil
	}
	answers, err := g.lookups.lookup(ctx, network, o.host.Lookup())
	if err != nil {
		return nil, err
	}
	// A proxy that is given the name may pick the very answer that was skipped.
	pinned := !proxied || g.proxyMode == ProxyPinned
	return g.checkAnswers(v, o, answers, g.SkipBlockedAnswers && pinned)
}

// connect reaches o at one of the addresses from vet, through proxy unless that is nil.
func (g *guard) connect(ctx context.Context, v *verdict, network string, o origin, addrs []netip.Addr, proxy *url.URL) (net.Conn, error) {
	ctx, cancel := withConnectTimeout(ctx)
	defer cancel()
	if proxy != nil && g.proxyMode != ProxyPinned {
		return g.tunnel(ctx, proxy, net.JoinHostPort(o.host.Lookup(), strconv.Itoa(int(o.port))))
	}
	conn, addr, err := connectFirst(ctx, network, addrs, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		address := netip.AddrPortFrom(addr, o.port).String()
		if proxy != nil {
			return g.tunnel(ctx, proxy, address)
		}
		return g.socket(ctx, network, address)
	})
	if err == nil {
		rule, _ := g.judge(o, addr)
		v.addr, v.rule = addr, cmp.Or(rule, v.rule)
	}
	return conn, err
}

// socket connects to a vetted address or to a proxy.
func (g *guard) socket(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := g.base.DialContext(ctx, network, address)
	if conn == nil && err == nil {
		return nil, configError("Transport.Base.DialContext", "it returned neither a connection nor an error")
	}
	return conn, err
}
