package safehttp

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
)

// A hop is one request on its way through the guard. It holds its parts by
// value, so that they cost one allocation together.
type hop struct {
	*guard
	req *http.Request // the caller's; never changed

	// What check finds.
	chain   chain
	target  target
	host    string // the Host header
	verdict verdict

	// What prepare makes.
	out     http.Request
	ctx     context.Context
	cancel  context.CancelFunc
	gzip    bool // the guard asked for gzip, and decodes it
	upgrade bool // the request asks for a WebSocket
	stream  bool // the request's body may block

	// What send picks.
	proxyURL *url.URL
	forward  bool // the proxy gets the request itself, not a tunnel
	pool     *pool

	events  events
	aborted atomic.Pointer[Error]

	body responseBody // what the caller reads
}

// hopKey finds the hop in the context of its outgoing request, for the dialer.
type hopKey struct{}

func hopOf(ctx context.Context) *hop {
	h, _ := ctx.Value(hopKey{}).(*hop)
	return h
}

func (g *guard) newHop(req *http.Request) *hop {
	return &hop{guard: g, req: req, verdict: verdict{reportOnly: g.reportOnly}}
}

// prepare makes the outgoing request. From here on, the hop must be released.
func (h *hop) prepare() {
	h.ctx, h.cancel = withDeadline(context.WithValue(h.req.Context(), hopKey{}, h), h.chain.deadline)
	h.out = *h.req.WithContext(h.withTrace(h.ctx))
	h.out.URL, h.out.Host = h.target.url(h.req.URL), h.host
	h.filterRequest()
	h.askForGzip()
	h.boundRequestBody()
}

// send hands the outgoing request to net/http.
func (h *hop) send() (*http.Response, error) {
	if err := h.route(); err != nil {
		closeBody(&h.out)
		return nil, err
	}
	if h.stream {
		return h.sendStream()
	}
	return h.pool.RoundTrip(&h.out)
}

func (h *hop) checkResponse(resp *http.Response) error {
	h.events.answered.Store(true)
	if resp.StatusCode == http.StatusSwitchingProtocols && (!h.upgrade || !isWebSocket(resp.Header["Upgrade"])) {
		return refusal(ReasonUpgrade, "the server switched to a protocol that was not asked for", "")
	}
	if h.events.headerBytes.Load() > 0 {
		return h.countHeaders(resp.Header)
	}
	return nil
}

// abort ends the hop from any goroutine. e becomes its error.
func (h *hop) abort(e *Error) error {
	h.aborted.CompareAndSwap(nil, e)
	h.cancel()
	return e
}

// fail releases the hop and returns the error that the caller should see for err.
func (h *hop) fail(err error) error {
	if e := h.aborted.Load(); e != nil {
		err = e
	} else {
		err = explain(h.ctx, h.chain.deadline, err)
	}
	h.release()
	return at(h.target.host, err)
}

// release frees what the hop holds. It may be called more than once.
func (h *hop) release() {
	h.cancel()
	if h.pool != nil {
		h.pool.tidy()
	}
}

// report tells OnDecision of a hop that ended in err, and returns err.
func (h *hop) report(err error) error {
	if ctx := h.req.Context(); h.onDecision != nil {
		outcome := err
		if errors.Is(err, context.Cause(ctx)) {
			outcome = nil // The caller gave up, perhaps over the refusal of another request.
		}
		d := h.verdict.merge(h.events.verdict()).decision(h.target.origin, outcome)
		d.Method, d.Hop = h.method(), h.chain.hops
		h.onDecision(ctx, d)
	}
	return at(h.target.host, err)
}
