package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/safehttp/safehttp"
)

// A hopLog is a RoundTripper that notes what the guard does with each hop of one download.
type hopLog struct {
	guard  *safehttp.Transport
	policy safehttp.Policy
	url    string    // as typed, since parsing can drop the colon that marks a password
	live   io.Writer // if not nil, gets a line for each hop

	last attempt
	hops []report
}

// newHopLog takes a guard and its effective policy. The guard must not have
// been used, because newHopLog sets its OnDecision.
func newHopLog(guard *safehttp.Transport, policy safehttp.Policy, url string) *hopLog {
	l := &hopLog{guard: guard, policy: policy, url: url, last: attempt{url: url}}
	guard.OnDecision = func(_ context.Context, d safehttp.Decision) { l.last.decision = d }
	return l
}

// client leaves every redirect to the guard's RoundTrip, which makes the same
// checks as its CheckRedirect. So a refused hop is seen here like any other,
// and under RedirectNever a 3xx is a refusal and not the file.
func (l *hopLog) client() *http.Client {
	return &http.Client{Transport: l, CheckRedirect: func(*http.Request, []*http.Request) error { return nil }}
}

func (l *hopLog) RoundTrip(req *http.Request) (*http.Response, error) {
	if len(l.hops) > 0 {
		l.last = attempt{url: req.URL.String()}
	}
	resp, err := l.guard.RoundTrip(req)
	l.last.err = err

	hop := l.last.report(l.policy)
	outcome := string(hop.Verdict)
	if err == nil {
		hop.Status, outcome = resp.StatusCode, strconv.Itoa(resp.StatusCode)
	}
	if l.live != nil {
		_, _ = fmt.Fprintf(l.live, "hop %d: %s  %s%s\n", len(l.hops), outcome, shorten(hop.URL), inParentheses(hop.addressAndRule()))
	}
	l.hops = append(l.hops, hop)
	return resp, err
}

// finalReport describes the whole download, which ended in err.
func (l *hopLog) finalReport(err error) report {
	l.last.err = err
	r := l.last.report(l.policy)
	if len(l.hops) > 0 {
		r.Status = l.hops[len(l.hops)-1].Status
	}
	if len(l.hops) > 1 {
		r.FinalURL = r.URL
	}
	r.URL, r.Hops = hideUserinfo(l.url), l.hops
	return r
}
