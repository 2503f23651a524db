package safehttp

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/safehttp/safehttp/internal/canon"
)

// A RedirectMode says which redirects a [Policy] follows.
type RedirectMode int

const (
	// RedirectFollow follows a redirect to any URL that the policy allows.
	RedirectFollow RedirectMode = iota
	// RedirectSameOrigin refuses a redirect to another scheme, host or port,
	// but for a step from http to https on one host's default ports.
	RedirectSameOrigin
	// RedirectNever makes the 3xx the result. A client that lacks
	// [Transport.CheckRedirect] gets a refusal instead.
	RedirectNever
)

// A chain is what a hop inherits from the redirects that led to it.
type chain struct {
	hops     int // 0 for the first request
	first    origin
	left     bool // some hop, this one included, lay outside first
	deadline time.Time
}

// CheckRedirect is for [http.Client.CheckRedirect]. A client is safe without
// it, since RoundTrip makes the same checks. With it, [RedirectNever] returns
// the 3xx, Policy.MaxRedirects replaces net/http's limit of nine, and the jar's
// cookies for another origin go out after a redirect to it.
//
// In that last case, a Cookie header that an outer RoundTripper adds goes out
// too, since it looks like the jar's.
func (t *Transport) CheckRedirect(req *http.Request, _ []*http.Request) error {
	g, err := t.guard()
	if err != nil {
		return err
	}
	if g.Redirects == RedirectNever {
		return http.ErrUseLastResponse
	}
	h := g.newHop(req)
	if err := h.check(); err != nil {
		return h.report(err)
	}
	if h.chain.left {
		maps.DeleteFunc(req.Header, func(key string, _ []string) bool { return !g.crossesOrigins(http.CanonicalHeaderKey(key)) })
		req.Host = "" // The jar picks cookies by it.
		*req = *req.WithContext(context.WithValue(req.Context(), cleanedKey{}, req.Response))
	}
	return nil
}

// cleanedKey marks a hop from which CheckRedirect has removed the caller's
// cookies. Its value is the redirect, so that no other request inherits the mark.
type cleanedKey struct{}

// hasOnlyJarCookies reports whether the jar chose req's cookies, for req's URL.
func hasOnlyJarCookies(req *http.Request) bool {
	redirect, _ := req.Context().Value(cleanedKey{}).(*http.Response)
	return redirect == req.Response && !hasCustomHost(req)
}

// A link is what a redirect leaves for the next hop. http.Client gives every
// hop the caller's own context, so only the response can carry it.
type link struct {
	chain  chain
	scheme string
	req    *http.Request
	resp   *http.Response
}

type linkKey struct{}

// link shows the caller's request in resp, as net/http does. For a redirect,
// that is a copy with the link in its context.
func (h *hop) link(resp *http.Response) {
	resp.Request = h.req
	if resp.StatusCode/100 == 3 {
		l := &link{chain: h.chain, scheme: h.target.scheme, resp: resp}
		l.req = h.req.WithContext(context.WithValue(h.req.Context(), linkKey{}, l))
		resp.Request = l.req
	}
}

// linkTo returns the link that led to req, or nil if req is a first request.
// It reports false if the link has been lost.
func linkTo(req *http.Request) (*link, bool) {
	resp := req.Response
	if resp == nil || resp.Request == nil {
		return nil, resp == nil
	}
	// The context may descend from that of an unrelated redirect.
	if l, ok := resp.Request.Context().Value(linkKey{}).(*link); ok && (l.req == resp.Request || l.resp == resp) {
		return l, true
	}
	return nil, false
}

func brokenChain() *Error {
	return refusal(ReasonBrokenRedirectChain, "the redirect could not be traced to its first request",
		"keep Response.Request in the RoundTrippers around the guard, and clear Request.Response to send a request afresh")
}

func (g *guard) chainAfter(prev *link) chain {
	if prev == nil {
		return chain{deadline: g.deadline()}
	}
	c := prev.chain
	c.hops++
	return c
}

// checkRedirect adds the hop's origin to its chain, and applies the rules for a step from prev.
func (h *hop) checkRedirect(prev *link) error {
	c := &h.chain
	if prev == nil {
		c.first = h.target.origin
		return nil
	}
	c.left = c.left || !c.first.contains(h.target.origin)

	// req.URL has had its dot segments resolved, and may have inherited its userinfo.
	location, err := canon.ParseLocation(h.req.Response.Header.Get("Location"))
	switch {
	case h.Redirects == RedirectNever:
		return refusal(ReasonRedirect, "redirects are not followed", "change Policy.Redirects")
	case c.hops > h.MaxRedirects:
		return refusal(ReasonTooManyRedirects, fmt.Sprintf("stopped after %d redirects", h.MaxRedirects), "raise Policy.MaxRedirects")
	case err != nil:
		return invalidURL(err.Error())
	case location.User != nil, c.left && h.req.URL.User != nil:
		return refusal(ReasonUserinfo, "a redirect must not have a user name or password", "")
	case prev.scheme == "https" && h.target.scheme == "http" && !h.AllowDowngrade:
		return refusal(ReasonDowngrade, "a redirect from https to http is not allowed", "set Policy.AllowDowngrade")
	case c.left && h.Redirects == RedirectSameOrigin:
		return refusal(ReasonRedirect, "a redirect to another origin is not allowed", "change Policy.Redirects")
	case c.left && hasBody(h.req) && !h.AllowCrossOriginBody:
		return refusal(ReasonCrossOriginBody, "a redirect would send the request's body to another origin", "set Policy.AllowCrossOriginBody")
	}
	return h.checkStrict(location)
}
