package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/safehttp/safehttp"
)

// A call is a request whose arguments have been checked.
type call struct {
	method, url  string
	header       http.Header // the fixed headers included
	body         []byte
	maxBytes     int64
	timeout      time.Duration // 0 leaves it to the policy
	follow       bool
	maxRedirects int
}

// get returns a call that only the policy limits.
func (c *config) get(url string) call {
	return call{
		method: http.MethodGet, url: url, header: c.fixed.Clone(),
		maxBytes: math.MaxInt64, follow: true, maxRedirects: c.policy.MaxRedirects,
	}
}

// send returns the response of the hop that answered, and the redirects that led to it.
func (c *config) send(ctx context.Context, call call) (*http.Response, []Redirect, error) {
	if call.url == "" {
		return nil, nil, badArgument("url is required")
	}
	req, err := http.NewRequestWithContext(ctx, call.method, call.url, bytes.NewReader(call.body))
	if err != nil {
		return nil, nil, err
	}
	req.Header = call.header
	// net/http turns a userinfo into an Authorization header.
	if req.URL.User != nil && (c.hasSecret() || c.isFixed("Authorization")) {
		return nil, nil, &safehttp.Error{Reason: safehttp.ReasonUserinfo, Message: "the URL must not have a user name or password"}
	}
	if err := c.checkScheme(req.URL); err != nil {
		return nil, nil, err
	}

	redirects := []Redirect{}
	client := http.Client{Transport: c.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if !call.follow || c.policy.Redirects == safehttp.RedirectNever {
			return http.ErrUseLastResponse
		}
		if len(via) > call.maxRedirects {
			return &safehttp.Error{Reason: safehttp.ReasonTooManyRedirects, Message: fmt.Sprintf("stopped after %d redirects", call.maxRedirects)}
		}
		if err := c.checkScheme(next.URL); err != nil {
			return err
		}
		c.dropCredentials(next)
		redirects = append(redirects, Redirect{From: show(via[len(via)-1].URL), To: show(next.URL), Status: next.Response.StatusCode})
		return c.transport.CheckRedirect(next, via)
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, nil, withContextError(ctx, err)
	}
	return resp, redirects, nil
}

func (c *config) checkScheme(u *url.URL) error {
	if c.httpsOnly && u.Scheme != "https" {
		return &safehttp.Error{
			Reason:  safehttp.ReasonScheme,
			Message: "the URL must begin with https://",
			Hint:    `Tool.Header holds a secret; to send it in the clear, list "http" in Policy.Schemes`,
		}
	}
	return nil
}

// dropCredentials removes the caller's credentials from a redirect. The host's
// are left to the transport, which keeps them inside the first origin.
func (c *config) dropCredentials(next *http.Request) {
	next.URL.User = nil // A relative Location inherits it.
	for _, name := range []string{"Authorization", "Cookie"} {
		if !c.isFixed(name) {
			next.Header.Del(name)
		}
	}
}

// readBody returns at most limit bytes of resp's body, and whether it is incomplete.
func readBody(ctx context.Context, resp *http.Response, limit int64) (raw []byte, truncated bool, err error) {
	raw, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit))
	if err == nil {
		return raw, false, nil
	}
	if _, capped := errors.AsType[*http.MaxBytesError](err); capped {
		return raw, true, nil
	}
	// A server that stops early may close, reset the connection, or reset an HTTP/2 stream.
	short := errors.Is(err, io.ErrUnexpectedEOF) || int64(len(raw)) < resp.ContentLength
	if short && ctx.Err() == nil && errors.Is(safehttp.Redact(err), safehttp.ErrFailed) {
		return raw, true, nil
	}
	return nil, false, withContextError(ctx, err)
}

// withContextError keeps err's class where net/http has returned a context's
// own cause, which may be any error.
func withContextError(ctx context.Context, err error) error {
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}

// show returns u as the caller may see it: with no userinfo, and fit for JSON.
func show(u *url.URL) string {
	shown := *u
	shown.User = nil
	return validUTF8(shown.String())
}

func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
