package safehttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/safehttp/safehttp/internal/dest"
)

// A hop is one request on its way through the guard. Each redirect is a new hop.
// It holds its parts by value, so that together they cost one allocation.
type hop struct {
	guard *guard
	req   *http.Request // the caller's; never changed

	// Set by check.
	chain   chain
	target  dest.Target
	host    string // the Host header
	verdict dest.Verdict
	filter  headerFilter

	// Set by prepare.
	life     lifetime
	trace    hopTrace
	route    route
	out      http.Request // what is sent
	decode   bool         // the guard asked for compression, so it decodes
	streamed bool         // reading the request's body may block

	body responseBody // what the caller reads
}

func newHop(g *guard, req *http.Request) *hop {
	return &hop{guard: g, req: req, verdict: g.newVerdict()}
}

func (h *hop) roundTrip() (*http.Response, error) {
	// 1. Apply every rule that needs no network.
	if err := h.check(); err != nil {
		closeBody(h.req)
		return nil, err
	}

	// 2. Make the outgoing request: a copy, with filtered headers and a deadline.
	h.prepare()

	// 3. Send it. If it needs a new connection, net/http calls dialRoute, which
	// resolves the host once, checks every answer, and connects to those only.
	resp, err := h.send()
	if err != nil {
		return nil, h.life.fail(err)
	}

	// 4. Check the response, limit its body and filter its headers.
	if err := h.checkResponse(resp); err != nil {
		_ = resp.Body.Close()
		return nil, h.life.fail(err)
	}
	h.limitBody(resp)
	h.filter.filterResponse(resp)
	linkResponse(resp, h.req, h.chain)
	return resp, nil
}

// check applies every rule that needs no network, so that a name which it
// refuses is never looked up.
func (h *hop) check() error {
	req, policy, rules := h.req, &h.guard.policy, h.guard.rules

	var linked bool
	h.chain, linked = chainOf(req, policy)
	var refusal *dest.Refusal
	if h.target, refusal = dest.ParseTarget(req.URL); refusal != nil {
		return refusalError(refusal)
	}
	if !linked {
		return brokenChain()
	}
	if err := h.chain.extend(req, h.target.Origin, policy, rules); err != nil {
		return err
	}
	if refusal := rules.CheckURL(&h.verdict, &h.target); refusal != nil {
		return refusalError(refusal)
	}
	if err := h.checkHost(); err != nil {
		return err
	}
	if err := h.checkMethod(); err != nil {
		return err
	}
	h.filter = headerFilter{policy: policy, req: req, crossOrigin: h.chain.leftOrigin}
	if err := h.checkUpgrade(); err != nil {
		return err
	}
	if exceeds(req.ContentLength, policy.MaxRequestBytes) {
		return requestTooLarge(policy.MaxRequestBytes)
	}
	return nil
}

// checkHost chooses the Host header. A custom one was meant for the first
// origin, so it is dropped once a redirect has left that.
func (h *hop) checkHost() error {
	if !hasCustomHost(h.req) || h.chain.leftOrigin {
		h.host = h.target.Authority
		return nil
	}
	var refusal *dest.Refusal
	h.host, refusal = h.guard.rules.CheckHostHeader(&h.verdict, &h.target, h.req.Host)
	return refusalError(refusal)
}

func (h *hop) method() string { return cmp.Or(h.req.Method, http.MethodGet) }

func (h *hop) checkMethod() error {
	method, methods := h.method(), h.guard.policy.Methods
	allowed := slices.Contains(methods, method)
	if methods == nil {
		// Some servers ignore the case of a method.
		allowed = !strings.EqualFold(method, http.MethodConnect) && !strings.EqualFold(method, http.MethodTrace)
	}
	if !allowed {
		return newError(ReasonMethod, "the method is not allowed", fmt.Sprintf("list %q in Policy.Methods", method))
	}
	return nil
}

func (h *hop) checkUpgrade() error {
	for key, values := range h.req.Header {
		if !strings.EqualFold(key, "Upgrade") || len(values) == 0 {
			continue
		}
		// After an upgrade to h2c, further requests would not be checked.
		if !isWebSocket(values) {
			return newError(ReasonUpgrade, "an upgrade to that protocol is not allowed", "")
		}
		if !h.guard.policy.AllowUpgrade {
			return newError(ReasonUpgrade, "WebSockets are not allowed", "set Policy.AllowUpgrade")
		}
		h.filter.upgrade = true
	}
	return nil
}

func isWebSocket(upgrade []string) bool {
	return len(upgrade) == 1 && strings.EqualFold(upgrade[0], "websocket")
}

// prepare makes the outgoing request. From here on, h.life must be released.
func (h *hop) prepare() {
	g := h.guard
	h.route = route{dialer: g.dialer, origin: h.target.Origin, life: &h.life, trace: &h.trace}
	h.life.begin(withRoute(h.req.Context(), &h.route), h.chain.deadline)

	h.trace.life, h.trace.filter, h.trace.headerLimit = &h.life, &h.filter, g.base.MaxResponseHeaderBytes
	ctx := h.trace.attach(h.life.ctx, h.target.Origin.Scheme == "https", g.settings.onDecision != nil)

	h.out = *h.req.WithContext(ctx)
	h.out.URL, h.out.Host = h.target.URL(), h.host
	h.filter.filterRequest(&h.out)
	h.decode = !g.base.DisableCompression && askForGzip(&h.out)
	h.streamed = limitRequestBody(&h.out, &h.life, &h.filter, g.policy.MaxRequestBytes)
}

// send hands the outgoing request to net/http.
func (h *hop) send() (*http.Response, error) {
	if err := h.route.choose(&h.out, &h.verdict, h.filter.upgrade); err != nil {
		closeBody(&h.out)
		return nil, err
	}
	pool := h.guard.pools.Get(h.route.proxy)
	h.life.pool = pool
	if h.streamed {
		return sendStreamed(h.life.ctx, pool, &h.out)
	}
	return pool.RoundTrip(&h.out)
}

func (h *hop) checkResponse(resp *http.Response) error {
	h.trace.answered.Store(true)
	// net/http accepts a 101 that nobody asked for, and no deadline applies to
	// the stream that follows.
	asked := h.filter.upgrade && isWebSocket(resp.Header["Upgrade"])
	if resp.StatusCode == http.StatusSwitchingProtocols && !asked {
		return newError(ReasonUpgrade, "the server switched to a protocol that was not asked for", "")
	}
	if h.trace.headerBytes.Load() > 0 {
		return h.trace.countHeaders(resp.Header)
	}
	return nil
}

// limitBody puts the size limit and the deadline on resp's body, which then
// releases h.life.
func (h *hop) limitBody(resp *http.Response) {
	// After a 101, the stream belongs to the caller. Otherwise, a request's
	// body may still be going out when the response is complete.
	uploading := hasBody(h.req)
	if resp.StatusCode == http.StatusSwitchingProtocols || resp.Body == http.NoBody && !uploading {
		h.life.release()
		return
	}
	h.body.life, h.body.filter, h.body.origin, h.body.uploading = &h.life, &h.filter, &h.target.Origin, uploading
	h.body.wrap(resp, h.guard.policy.MaxResponseBytes, h.decode)
}

// checkRedirect does the work of Transport.CheckRedirect.
func (h *hop) checkRedirect() error {
	if h.guard.policy.Redirects == RedirectNever {
		return http.ErrUseLastResponse
	}
	if err := h.check(); err != nil {
		return h.report(err)
	}
	h.filter.clearForJar()
	return nil
}

// report tells OnDecision about a hop that ended in err, and returns err.
func (h *hop) report(err error) error {
	if onDecision := h.guard.settings.onDecision; onDecision != nil {
		ctx, outcome := h.req.Context(), err
		if errors.Is(err, context.Cause(ctx)) {
			outcome = nil // The caller gave up, perhaps because another request was refused.
		}
		h.verdict.Merge(h.trace.verdict())
		d := newDecision(h.verdict, h.target.Origin, outcome)
		d.Method, d.Hop = h.method(), h.chain.redirects
		onDecision(ctx, d)
	}
	return withHost(err, h.target.Origin)
}
