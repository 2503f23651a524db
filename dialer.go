package safehttp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/safehttp/safehttp/internal/dest"
	"github.com/safehttp/safehttp/internal/dial"
)

// A Resolver looks up the addresses of a host, as [net.Resolver] does. Requests
// for the same host share a lookup, so its context has none of their values.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A ProxyMode says whether a proxy is given the destination's address or its name.
type ProxyMode int

const (
	// ProxyPinned checks the destination, and asks the proxy for a tunnel to the
	// checked address, even for http URLs. The proxy resolves nothing.
	ProxyPinned ProxyMode = iota

	// InsecureProxyByName checks the destination, but gives the proxy its name.
	// It is for proxies that refuse tunnels to an address or to port 80. The
	// proxy's own lookup is open to DNS rebinding, and SkipBlockedAnswers has
	// no effect.
	InsecureProxyByName

	// InsecureProxyResolves makes no lookup, and gives the proxy the name. It is
	// for networks where only the proxy has DNS. The address rules, including
	// those for metadata endpoints, then apply only to IP literals.
	InsecureProxyResolves
)

// A dialer resolves a host, checks the answers and connects.
//
// The addresses are checked here, and not before the request, because this
// leaves no gap between check and use: DNS is asked once for each connection,
// so a second answer (DNS rebinding) has nothing to change.
type dialer struct {
	policy     *Policy
	rules      *dest.Rules
	lookups    *dial.Lookups
	connector  dial.Connector
	proxy      func(*http.Request) (*url.URL, error)
	proxyMode  ProxyMode
	reportOnly bool
	remember   bool // connections remember their verdict, for OnDecision
}

// vet resolves o's host once, judges every answer, and returns the addresses
// that may be dialed. It returns none for a name that only the proxy resolves.
func (d *dialer) vet(ctx context.Context, v *dest.Verdict, network string, o dest.Origin, proxy *url.URL) (dest.Vetted, error) {
	answers, skip := o.FixedAddrs(), o.Host.IsLocalhost()
	if answers == nil {
		if proxy != nil && d.proxyMode == InsecureProxyResolves {
			return dest.Vetted{}, nil
		}
		var err error
		if answers, err = d.lookups.Lookup(ctx, network, o.Host.Lookup(), d.policy.MaxLookups); err != nil {
			return dest.Vetted{}, d.convertError(err)
		}
		// A proxy that is given the name could pick the answer that was skipped.
		skip = d.policy.SkipBlockedAnswers && !d.byName(proxy)
	}
	vetted, refusal := d.rules.Vet(v, o, answers, skip)
	return vetted, refusalError(refusal)
}

// connect connects to o at one of the addresses from vet. It goes through proxy
// unless that is nil.
func (d *dialer) connect(ctx context.Context, v *dest.Verdict, network string, o dest.Origin, vetted dest.Vetted, proxy *url.URL) (net.Conn, error) {
	if d.byName(proxy) {
		conn, err := d.connector.InsecureConnectByName(ctx, o, proxy)
		return conn, d.convertError(err)
	}
	conn, addr, err := d.connector.Connect(ctx, network, vetted, proxy)
	if err != nil {
		return nil, d.convertError(err)
	}
	d.rules.NoteConnected(v, o, addr)
	return conn, nil
}

// byName reports whether proxy is given the destination's name.
func (d *dialer) byName(proxy *url.URL) bool { return proxy != nil && d.proxyMode != ProxyPinned }

// convertError turns the errors that package dial defines into an *Error.
// Network errors stay as they are.
func (d *dialer) convertError(err error) error {
	if errors.Is(err, dial.ErrTooManyLookups) {
		return newError(ReasonTooManyLookups, err.Error(), "raise Policy.MaxLookups")
	}
	if errors.Is(err, dial.ErrNilConn) {
		return configError("Transport.Base.DialContext", dial.ErrNilConn.Error())
	}
	if tunnel, ok := errors.AsType[*dial.TunnelError](err); ok {
		hint := "check the proxy's rules and credentials"
		if d.proxyMode == ProxyPinned {
			hint += "; if it refuses tunnels by address or to port 80, set Transport.ProxyMode to InsecureProxyByName, " +
				"or to InsecureProxyResolves if only the proxy has DNS"
		}
		return &Error{Reason: ReasonProxy, Message: "the proxy did not open a tunnel", Hint: hint, Err: tunnel.Err}
	}
	return err
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// pickProxy returns the proxy for req, with its port filled in, or nil for none.
func (d *dialer) pickProxy(req *http.Request) (*url.URL, error) {
	pick := d.proxy
	if pick == nil {
		// Base.Proxy is asked only to notice that the program expects a proxy.
		pick = d.connector.Base.Proxy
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
	case d.proxy == nil:
		return nil, configError("Transport.Base.Proxy", "it picks a proxy, which the guard does not take from Base; set Transport.Proxy to use it")
	case proxyPorts[u.Scheme] == "" || u.Hostname() == "":
		return nil, configError("Transport.Proxy", "return a URL of the form http://host:port, https://host:port or socks5://host:port")
	}
	port := cmp.Or(u.Port(), proxyPorts[u.Scheme])
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: net.JoinHostPort(u.Hostname(), port)}, nil
}

// pickProxyFor returns the proxy for a GET of u.
func (d *dialer) pickProxyFor(ctx context.Context, u *url.URL) (*url.URL, error) {
	req := &http.Request{Method: http.MethodGet, URL: u, Host: u.Host, Header: http.Header{}}
	return d.pickProxy(req.WithContext(ctx))
}

// A route says how one request reaches its origin. It travels in the request's
// context, which is how dialRoute finds it.
type route struct {
	dialer *dialer
	origin dest.Origin
	life   *lifetime
	trace  *hopTrace

	proxy   *url.URL // nil for a direct connection
	forward bool     // the proxy is sent the request itself, not asked for a tunnel
}

type routeKey struct{}

func withRoute(ctx context.Context, r *route) context.Context {
	return context.WithValue(ctx, routeKey{}, r)
}

// choose picks the proxy for out, if it has one.
func (r *route) choose(out *http.Request, v *dest.Verdict, upgrade bool) (err error) {
	if r.proxy, err = r.dialer.pickProxy(out); err != nil {
		return err
	}
	canForward := r.dialer.byName(r.proxy) && dest.IsHTTP(r.proxy.Scheme) && r.origin.Scheme == "http"
	// A proxy connects to the Host of a request that it forwards, and may drop
	// an upgrade. So a Host that was not checked, or an upgrade, gets a tunnel.
	r.forward = canForward && out.Host == out.URL.Host && !upgrade
	if !r.forward {
		return nil
	}
	// One connection to the proxy serves many hosts, so each request is checked.
	_, err = r.dialer.vet(r.life.ctx, v, "tcp", r.origin, r.proxy)
	return err
}

func (r *route) dial(ctx context.Context, network string) (net.Conn, error) {
	d := r.dialer
	if r.forward {
		conn, err := d.connector.ConnectProxy(ctx, r.proxy)
		return conn, d.convertError(err)
	}
	v := dest.Verdict{ReportOnly: d.reportOnly}
	vetted, err := d.vet(ctx, &v, network, r.origin, r.proxy)
	if err != nil {
		return nil, err
	}
	r.trace.setVetted(v)
	conn, err := d.connect(ctx, &v, network, r.origin, vetted, r.proxy)
	if err != nil || !d.remember {
		return conn, err
	}
	return &vettedConn{conn, v}, nil
}

// dialContext ties a dial to its request, from which net/http has detached it.
// If the request gets another connection first, the dial continues until the
// request's deadline, so that it can serve a later request.
func (r *route) dialContext(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := r.life.ctx.Deadline()
	ctx, cancel := withDeadline(ctx, deadline)
	stop := context.AfterFunc(r.life.ctx, func() {
		if !r.trace.answered.Load() {
			cancel()
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// dialRoute is the dial function of every pool. It ignores the address that
// net/http passes, and connects to the parsed origin that was checked.
func dialRoute(ctx context.Context, network, _ string) (net.Conn, error) {
	r := ctx.Value(routeKey{}).(*route)
	ctx, cancel := r.dialContext(ctx)
	conn, err := r.dial(ctx, network)
	if err != nil || r.origin.Scheme != "https" {
		cancel()
		return conn, err
	}
	r.trace.watchHandshake(ctx, conn, cancel)
	return conn, nil
}

// forwardProxy tells net/http which requests to write in a proxy's form. The
// scheme is always http, because package dial does the TLS of an https proxy.
func forwardProxy(req *http.Request) (*url.URL, error) {
	if r := req.Context().Value(routeKey{}).(*route); r.forward {
		return &url.URL{Scheme: "http", User: r.proxy.User, Host: r.proxy.Host}, nil
	}
	return nil, nil
}
