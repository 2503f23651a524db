package safehttp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
)

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}

func requestTooLarge(limit int64) *Error {
	return newError(ReasonRequestTooLarge, fmt.Sprintf("the request is larger than %d bytes", limit), "raise Policy.MaxRequestBytes")
}

// limitRequestBody puts the size limit and the deadline on out's body, and
// reports whether it had to. A body in memory, of known length, needs neither,
// and if it is not wrapped, net/http can send it in one packet with the headers.
func limitRequestBody(out *http.Request, life *lifetime, filter *headerFilter, limit int64) bool {
	sized := out.ContentLength > 0 && len(out.TransferEncoding) == 0 && out.Trailer == nil
	if !hasBody(out) || sized && inMemory(out.Body) {
		return false
	}
	wrap := func(body io.ReadCloser) io.ReadCloser {
		b := &requestBody{life: life, filter: filter, content: body, trailer: out.Trailer, limit: limit, close: sync.OnceValue(body.Close)}
		context.AfterFunc(life.ctx, func() { _ = b.close() }) // This wakes a Read that waits on a pipe.
		return b
	}
	out.Body = wrap(out.Body)
	if getBody := out.GetBody; getBody != nil {
		// net/http calls GetBody to try again on another connection.
		out.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return wrap(body), nil
		}
	}
	return true
}

var nopCloserType = reflect.TypeOf(io.NopCloser(new(bytes.Reader)))

// inMemory recognizes the bodies that http.NewRequest makes from bytes and strings.
func inMemory(body io.ReadCloser) bool {
	v := reflect.ValueOf(body)
	if v.Type() != nopCloserType {
		return false
	}
	switch v.Field(0).Interface().(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return true
	}
	return false
}

// A requestBody is the body that net/http reads.
type requestBody struct {
	life    *lifetime
	filter  *headerFilter
	content io.Reader
	trailer http.Header // the outgoing request's
	limit   int64
	sent    int64
	close   func() error
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	b.sent += int64(n)
	if exceeds(b.sent, b.limit) {
		return 0, b.life.abort(requestTooLarge(b.limit))
	}
	if err == io.EOF {
		b.filter.copyTrailer(b.trailer) // The caller sets their values while the body is read.
	}
	return n, err
}

func (b *requestBody) Close() error { return b.close() }

// sendStreamed sends out from another goroutine, because net/http waits for a
// body that is stuck in Read, whatever the deadline.
func sendStreamed(ctx context.Context, via http.RoundTripper, out *http.Request) (*http.Response, error) {
	type result struct {
		resp *http.Response
		err  error
	}
	done := make(chan result)
	go func() {
		resp, err := via.RoundTrip(out)
		select {
		case done <- result{resp, err}:
		case <-ctx.Done():
			if err == nil {
				_ = resp.Body.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.resp, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
