// Package retry sets up [github.com/hashicorp/go-retryablehttp] with the guard
// innermost, so that every attempt and every redirect is checked.
//
//	client := retry.NewClient(&safehttp.Transport{Policy: safehttp.WebhookPolicy()})
//
// Left at its defaults, retryablehttp tries a refused URL five times, waits as
// long as a server tells it to, and puts whole URLs in its log and its errors.
// The client from [NewClient] does none of these.
package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/safehttp/safehttp"
)

// NewClient returns a client that sends through t, or under the default policy
// if t is nil. It retries what [Policy] says, honors Retry-After up to
// RetryWaitMax, and logs nothing. Its fields can be changed until its first use.
//
// Each attempt has a Policy.Timeout of its own; the request's context bounds
// them all. When the client gives up, its error has been through
// [safehttp.Redact], and a last 429 or 5xx is [safehttp.ErrFailed]. A context
// that ends between attempts gives its own error.
//
// The connections belong to t, so a client is cheap to make, and only
// t.CloseIdleConnections closes them.
//
// The client's StandardClient follows no redirect that the policy would not.
// Under [safehttp.RedirectNever] it gives a refusal where Do gives the 3xx.
// Like any http.Client, it adds the URL to its errors.
func NewClient(t *safehttp.Transport) *retryablehttp.Client {
	if t == nil {
		t = new(safehttp.Transport)
	}
	c := retryablehttp.NewClient()
	c.HTTPClient = &http.Client{Transport: sharedPool{t}, CheckRedirect: t.CheckRedirect}
	c.Logger = nil
	c.CheckRetry = Policy
	c.Backoff = backoff
	c.ErrorHandler = giveUp
	return c
}

// sharedPool hides CloseIdleConnections. retryablehttp calls it after every
// failure, so one bad URL would cost all other hosts their connections.
type sharedPool struct{ http.RoundTripper }

// Policy is a [retryablehttp.CheckRetry]. It retries DNS and connection
// failures, timeouts, 429 and 5xx. A refusal, an oversized body, a
// configuration error and a TLS error get one attempt, and nothing is retried
// once ctx is done.
//
// It does not look at the method, so a server may get a POST twice.
func Policy(ctx context.Context, resp *http.Response, err error) (bool, error) {
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err != nil:
		return redact(err).RetryableError(), nil
	}
	return resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode/100 == 5, nil
}

// giveUp replaces retryablehttp's last error, which holds the URL.
func giveUp(resp *http.Response, err error, attempts int) (*http.Response, error) {
	if resp != nil {
		// A short body that is read to its end leaves the connection usable.
		_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
		_ = resp.Body.Close()
		if err == nil {
			err = &safehttp.Error{
				Reason:  safehttp.ReasonStatus,
				Message: fmt.Sprintf("the server answered with status %d", resp.StatusCode),
			}
		}
	}
	e := redact(err)
	if attempts > 1 {
		e.Message = fmt.Sprintf("giving up after %d attempts: %s", attempts, e.Message)
	}
	return nil, e
}

// redact returns a new Error for err, which must not be nil.
func redact(err error) *safehttp.Error {
	e, _ := errors.AsType[*safehttp.Error](safehttp.Redact(err))
	return e
}
