package safehttp

import (
	"context"
	"net"
	"net/http"
	"net/url"
)

// A guard is a Transport's private copy of its configuration, with the state
// that its requests share.
type guard struct {
	*rulebook
	base       *http.Transport // a template for the pools; never used to send
	lookups    *lookupGroup
	pools      *poolSet
	proxy      func(*http.Request) (*url.URL, error)
	proxyMode  ProxyMode
	onDecision func(context.Context, Decision)
	reportOnly bool
}

// guard returns t's configuration, which the first call freezes.
func (t *Transport) guard() (*guard, error) {
	t.once.Do(func() {
		t.frozen, t.err = t.newGuard()
		t.used.Store(true)
	})
	return t.frozen, t.err
}

// peek is guard, but freezes nothing.
func (t *Transport) peek() (*guard, error) {
	if t.used.Load() {
		return t.guard()
	}
	return t.newGuard()
}

func (t *Transport) newGuard() (*guard, error) {
	rules, err := newRulebook(t.Policy, t.NAT64Prefixes)
	if err != nil {
		return nil, err
	}
	base, err := copyBase(t.Base, &rules.Policy)
	if err != nil {
		return nil, err
	}
	if t.ProxyMode < ProxyPinned || t.ProxyMode > InsecureProxyResolves {
		return nil, configError("Transport.ProxyMode", "write ProxyPinned, InsecureProxyByName or InsecureProxyResolves")
	}
	resolver := t.Resolver
	if resolver == nil {
		resolver = net.DefaultResolver
	}
	return &guard{
		rulebook:   rules,
		base:       base,
		lookups:    &lookupGroup{resolver: resolver, limit: rules.MaxLookups, joinable: map[question]*lookup{}},
		pools:      newPoolSet(base),
		proxy:      t.Proxy,
		proxyMode:  t.ProxyMode,
		onDecision: t.OnDecision,
		reportOnly: t.InsecureReportOnly,
	}, nil
}

// Validate returns the configuration error, if there is one, so that a program
// can fail at start-up. It is not a use: the fields can still be changed.
func (t *Transport) Validate() error {
	_, err := t.peek()
	return err
}

// ValidateEnforcing is [Transport.Validate] with two more errors: a Transport
// that is report-only, and one that skips certificate checks. Packages fetch
// and media refuse to run under either. After the first use, it judges the
// copy in force and not the fields.
func (t *Transport) ValidateEnforcing() error {
	g, err := t.peek()
	switch {
	case err != nil:
		return err
	case g.reportOnly:
		return configError("Transport.InsecureReportOnly", "this use needs a guard that enforces its policy; turn it off")
	case g.base.TLSClientConfig.InsecureSkipVerify:
		return configError("Transport.Base.TLSClientConfig.InsecureSkipVerify", "this use needs certificate checks; turn it off, and add a private CA to RootCAs")
	}
	return nil
}

// EffectivePolicy returns a copy of the policy in force, with the defaults and
// the whole cross-origin header list filled in. A list whose default is "all",
// or all but a few, stays nil. It is a use: later changes to t have no effect.
func (t *Transport) EffectivePolicy() (Policy, error) {
	g, err := t.guard()
	if err != nil {
		return Policy{}, err
	}
	return g.clone(), nil
}
