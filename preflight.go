package safehttp

import (
	"context"
	"net/http"
	"net/url"
)

// CheckURL applies every rule that needs no network, so that a bad URL can be
// refused when it is submitted. A URL that passes may still be refused when it
// is fetched, for its DNS answers or its redirects. CheckURL ignores
// InsecureReportOnly, and its error is an [*Error].
func (t *Transport) CheckURL(rawURL string) error {
	g, err := t.guard()
	if err != nil {
		return err
	}
	_, target, err := g.checkRawURL(new(verdict), rawURL)
	return at(target.host, err)
}

// CheckDestination is [Transport.CheckURL] followed by a lookup, within
// Policy.Timeout. It makes no connection. Its error is an [*Error]: the refusal
// that the Decision also holds, or the failure of the lookup.
//
// It is advice for whoever entered the URL, and no substitute for fetching
// through the Transport: the next lookup may get other answers.
func (t *Transport) CheckDestination(ctx context.Context, rawURL string) (Decision, error) {
	g, err := t.guard()
	if err != nil {
		return Decision{}, err
	}
	var v verdict
	u, target, err := g.checkRawURL(&v, rawURL)
	if err == nil {
		err = g.checkAnswersFor(ctx, &v, u, target.origin)
	}
	return v.decision(target.origin, err), at(target.host, Redact(err))
}

func (g *guard) checkRawURL(v *verdict, rawURL string) (*url.URL, target, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, target{}, Redact(err)
	}
	t, err := parseTarget(u)
	if err != nil {
		return nil, t, err
	}
	return u, t, g.checkURL(v, u, &t)
}

// checkAnswersFor vets the addresses of u's host as a GET of u would.
func (g *guard) checkAnswersFor(ctx context.Context, v *verdict, u *url.URL, o origin) error {
	ctx, cancel := withDeadline(ctx, g.deadline())
	defer cancel()
	var proxy *url.URL
	if g.proxy != nil {
		var err error
		req := &http.Request{Method: http.MethodGet, URL: u, Host: u.Host, Header: http.Header{}}
		if proxy, err = g.pickProxy(req.WithContext(ctx)); err != nil {
			return err
		}
	}
	_, err := g.vet(ctx, v, "tcp", o, proxy != nil)
	return err
}
