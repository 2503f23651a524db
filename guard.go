package safehttp

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/safehttp/safehttp/internal/coding"
	"github.com/safehttp/safehttp/internal/dest"
	"github.com/safehttp/safehttp/internal/dial"
)

// settings holds the fields of a Transport other than its Policy.
type settings struct {
	base       *http.Transport
	resolver   Resolver
	nat64      []netip.Prefix
	proxy      func(*http.Request) (*url.URL, error)
	proxyMode  ProxyMode
	onDecision func(context.Context, Decision)
	reportOnly bool
}

// A guard is a Transport's frozen configuration, with the state that its
// requests share.
type guard struct {
	settings settings
	policy   Policy // with the defaults filled in
	rules    *dest.Rules
	base     *http.Transport // a private copy; never used to send
	dialer   *dialer
	pool     *dial.Pool
	decoders *coding.Set
}

func newGuard(p Policy, s settings) (*guard, error) {
	p, err := p.effective()
	if err != nil {
		return nil, err
	}
	rules, err := p.compile(s.nat64, ownAddrs.contains)
	if err != nil {
		return nil, err
	}
	base, err := copyBase(s.base, &p)
	if err != nil {
		return nil, err
	}
	if s.proxyMode < ProxyPinned || s.proxyMode > InsecureProxyResolves {
		return nil, configError("Transport.ProxyMode", "write ProxyPinned, InsecureProxyByName or InsecureProxyResolves")
	}
	if s.resolver == nil {
		s.resolver = net.DefaultResolver
	}

	g := &guard{settings: s, policy: p, rules: rules, base: base, pool: dial.NewPool(base), decoders: coding.NewSet(nil)}
	g.dialer = &dialer{
		policy:     &g.policy,
		rules:      rules,
		lookups:    dial.NewLookups(s.resolver.LookupNetIP),
		connector:  dial.Connector{Base: base},
		proxy:      s.proxy,
		proxyMode:  s.proxyMode,
		reportOnly: s.reportOnly,
	}
	return g, nil
}

func (g *guard) newVerdict() dest.Verdict { return dest.Verdict{ReportOnly: g.settings.reportOnly} }

// dialTimeout returns the limit on a dial for a request with this context, or 0 to
// limit each of its steps. A dial may outlive its request, so the caller's
// deadline never shortens it.
func (g *guard) dialTimeout(ctx context.Context) time.Duration {
	if g.policy.Timeout != NoLimit {
		return g.policy.Timeout
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > dial.StepTimeout {
		return time.Until(deadline)
	}
	return 0
}

// checkRawURL does the work of Transport.CheckURL.
func (g *guard) checkRawURL(v *dest.Verdict, rawURL string) (dest.Target, error) {
	if refusal := g.rules.CheckText(rawURL); refusal != nil {
		return dest.Target{}, refusalError(refusal)
	}
	u, err := url.Parse(rawURL)
	if err != nil {
		return dest.Target{}, Redact(err)
	}
	target, refusal := g.rules.ParseTarget(u)
	if refusal == nil {
		refusal = g.rules.CheckURL(v, &target)
	}
	return target, refusalError(refusal)
}

// checkDestination does the work of Transport.CheckDestination.
func (g *guard) checkDestination(ctx context.Context, rawURL string) (Decision, error) {
	var v dest.Verdict
	target, err := g.checkRawURL(&v, rawURL)
	if err == nil {
		err = g.checkAnswers(ctx, &v, &target)
	}
	return newDecision(v, target.Origin, err), withHost(Redact(err), target.Origin)
}

// checkAnswers checks the addresses of target's host as a GET request would.
func (g *guard) checkAnswers(ctx context.Context, v *dest.Verdict, target *dest.Target) error {
	var life lifetime
	life.begin(ctx, g.policy.deadline())
	defer life.release()
	ctx, cancel := life.withDeadline()
	defer cancel()

	var proxy *url.URL
	if g.settings.proxy != nil {
		var err error
		if proxy, err = g.dialer.pickProxyFor(ctx, target.URL()); err != nil {
			return err
		}
	}
	if _, err := g.dialer.vet(ctx, v, "tcp", target.Origin, proxy); err != nil {
		return life.fail(err)
	}
	return nil
}

// dialContext does the work of Transport.DialContext.
func (g *guard) dialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if g.settings.proxy != nil {
		return nil, configError("Transport.Proxy", "DialContext cannot use a proxy; dial through a Transport that has none")
	}
	v := g.newVerdict()
	origin, refusal := dest.ParseDialAddress(network, address)
	if refusal == nil {
		refusal = g.rules.CheckOrigin(&v, origin)
	}
	var conn net.Conn
	err := refusalError(refusal)
	if err == nil {
		conn, err = g.dialOrigin(ctx, &v, network, origin)
	}
	if g.settings.onDecision != nil {
		g.settings.onDecision(ctx, newDecision(v, origin, err))
	}
	return conn, withHost(err, origin)
}

func (g *guard) dialOrigin(ctx context.Context, v *dest.Verdict, network string, origin dest.Origin) (net.Conn, error) {
	var life lifetime
	life.begin(ctx, g.policy.deadline())
	defer life.release()
	ctx, cancel := life.withDeadline()
	defer cancel()

	// If Base would have used a proxy, this must not connect directly.
	if _, err := g.dialer.pickProxyFor(ctx, &url.URL{Scheme: "https", Host: origin.HostPort()}); err != nil {
		return nil, err
	}
	vetted, err := g.dialer.vet(ctx, v, network, origin, nil)
	if err != nil {
		return nil, life.fail(err)
	}
	conn, err := g.dialer.connect(ctx, v, network, origin, vetted, nil)
	if err != nil {
		return nil, life.fail(err)
	}
	return conn, nil
}
