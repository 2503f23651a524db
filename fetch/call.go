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
	"github.com/safehttp/safehttp/internal/coding"
)

// A Redirect is a redirect that was followed.
type Redirect struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Status int    `json:"status"`
}

// A call is one request whose arguments have been checked.
type call struct {
	config       *config
	method, url  string
	header       http.Header // includes the fixed headers
	body         []byte
	maxBytes     int64
	timeout      time.Duration // 0 means that only the policy's applies
	follow       bool
	maxRedirects int

	redirects []Redirect // those followed so far
}

// newGet returns a GET that only the policy limits.
func newGet(c *config, url string) *call {
	return &call{
		config:       c,
		method:       http.MethodGet,
		url:          url,
		header:       c.fixed.Clone(),
		maxBytes:     math.MaxInt64,
		follow:       true,
		maxRedirects: c.policy.MaxRedirects,
	}
}

// send makes the request and returns the final response.
func (c *call) send(ctx context.Context) (*http.Response, error) {
	if c.url == "" {
		return nil, badArgument("url is required")
	}
	// Parsing a URL can take several times its size in memory.
	if limit := c.config.policy.MaxURLLength; limit != safehttp.NoLimit && len(c.url) > limit {
		return nil, &safehttp.Error{
			Reason:  safehttp.ReasonURLTooLong,
			Message: fmt.Sprintf("the URL is longer than %d bytes", limit),
			Hint:    "raise Policy.MaxURLLength",
		}
	}
	// Otherwise a caller that sets Accept-Encoding or Range would get encoded bytes as content.
	req, err := http.NewRequestWithContext(coding.Require(ctx), c.method, c.url, bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	req.Header = c.header
	if err := c.config.fixed.CheckFirstURL(req.URL); err != nil {
		return nil, err
	}
	c.config.checked.WithholdSecrets(req)
	c.redirects = []Redirect{} // In JSON, that is [] and not null.
	client := http.Client{Transport: c.config.binding.Transport(), CheckRedirect: c.checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		return nil, withContextError(ctx, err)
	}
	return resp, nil
}

func (c *call) checkRedirect(next *http.Request, via []*http.Request) error {
	if !c.follow || c.config.policy.Redirects == safehttp.RedirectNever {
		return http.ErrUseLastResponse
	}
	if len(via) > c.maxRedirects {
		return &safehttp.Error{Reason: safehttp.ReasonTooManyRedirects, Message: fmt.Sprintf("stopped after %d redirects", c.maxRedirects)}
	}
	c.dropCredentials(next)
	from := via[len(via)-1].URL
	c.redirects = append(c.redirects, Redirect{From: displayURL(from), To: displayURL(next.URL), Status: next.Response.StatusCode})
	return c.config.binding.CheckRedirect(next, via)
}

// dropCredentials removes the caller's credentials from a redirect. Fixed
// headers are left to the transport, which keeps them inside the first origin.
func (c *call) dropCredentials(next *http.Request) {
	next.URL.User = nil // A relative Location inherits the userinfo.
	for _, name := range []string{"Authorization", "Cookie"} {
		if !c.config.fixed.Has(name) {
			next.Header.Del(name)
		}
	}
}

// readBody returns at most limit bytes of resp's body, and reports whether they are incomplete.
func readBody(ctx context.Context, resp *http.Response, limit int64) (raw []byte, truncated bool, err error) {
	raw, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit))
	if err == nil {
		return raw, false, nil
	}
	if _, capped := errors.AsType[*http.MaxBytesError](err); capped {
		return raw, true, nil
	}
	if e, ok := errors.AsType[*safehttp.Error](err); ok && e.Reason == safehttp.ReasonInvalidResponse {
		return nil, false, err // The body cannot be decoded.
	}
	// A server that stops early may close the connection, reset it, or reset an HTTP/2 stream.
	short := errors.Is(err, io.ErrUnexpectedEOF) || int64(len(raw)) < resp.ContentLength
	if short && ctx.Err() == nil && errors.Is(safehttp.Redact(err), safehttp.ErrFailed) {
		return raw, true, nil
	}
	return nil, false, withContextError(ctx, err)
}

// withContextError adds ctx.Err() to err. net/http may return the context's
// cause instead, which can be any error and so would lose the class.
func withContextError(ctx context.Context, err error) error {
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}

// displayURL returns u as the caller may see it: without its userinfo, and in valid UTF-8.
func displayURL(u *url.URL) string {
	shown := *u
	shown.User = nil
	return validUTF8(shown.String())
}

func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
