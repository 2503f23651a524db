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

func (h *hop) checkRequestSize() error {
	if exceeds(h.req.ContentLength, h.MaxRequestBytes) {
		return h.requestTooLarge()
	}
	return nil
}

func (p *Policy) requestTooLarge() *Error {
	return refusal(ReasonRequestTooLarge, fmt.Sprintf("the request is larger than %d bytes", p.MaxRequestBytes), "raise Policy.MaxRequestBytes")
}

// boundRequestBody puts the cap and the deadline on the outgoing body. A body
// in memory, of known length, needs neither, and unwrapped it can go out in one
// packet with the headers.
func (h *hop) boundRequestBody() {
	req := h.req
	sized := req.ContentLength > 0 && len(req.TransferEncoding) == 0 && req.Trailer == nil
	if !hasBody(req) || sized && inMemory(req.Body) {
		return
	}
	h.stream, h.out.Body = true, h.newRequestBody(req.Body)
	if getBody := req.GetBody; getBody != nil {
		// net/http calls it to try again on another connection.
		h.out.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return h.newRequestBody(body), nil
		}
	}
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

type requestBody struct {
	hop     *hop
	content io.Reader
	trailer http.Header // the caller's
	sent    int64
	close   func() error
}

func (h *hop) newRequestBody(body io.ReadCloser) *requestBody {
	b := &requestBody{hop: h, content: body, trailer: h.req.Trailer, close: sync.OnceValue(body.Close)}
	context.AfterFunc(h.ctx, func() { _ = b.close() }) // That wakes a Read which waits on a pipe.
	return b
}

func (b *requestBody) Read(p []byte) (int, error) {
	h := b.hop
	n, err := b.content.Read(p)
	if b.sent += int64(n); exceeds(b.sent, h.MaxRequestBytes) {
		return 0, h.abort(h.requestTooLarge())
	}
	if err == io.EOF {
		h.copySent(h.out.Trailer, b.trailer) // The caller sets their values while the body is read.
	}
	return n, err
}

func (b *requestBody) Close() error { return b.close() }

// sendStream sends on another goroutine, because net/http waits for a body that
// is stuck in Read, whatever the deadline.
func (h *hop) sendStream() (*http.Response, error) {
	type result struct {
		resp *http.Response
		err  error
	}
	done := make(chan result)
	go func() {
		resp, err := h.pool.RoundTrip(&h.out)
		select {
		case done <- result{resp, err}:
		case <-h.ctx.Done():
			if err == nil {
				_ = resp.Body.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.resp, r.err
	case <-h.ctx.Done():
		return nil, context.Cause(h.ctx)
	}
}
