package safehttp

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

var acceptGzip = []string{"gzip"}

// askForGzip asks where net/http would. The guard decodes in its place, because
// a cap outside net/http's decoder cannot stop endless input that decodes to nothing.
func (h *hop) askForGzip() {
	if h.base.DisableCompression || h.out.Method == http.MethodHead {
		return
	}
	for key, values := range h.out.Header {
		if (strings.EqualFold(key, "Accept-Encoding") || strings.EqualFold(key, "Range")) && len(values) > 0 && values[0] != "" {
			return
		}
	}
	h.out.Header["Accept-Encoding"], h.gzip = acceptGzip, true
}

// boundBody puts the cap and the deadline on resp's body, and has it release the hop.
func (h *hop) boundBody(resp *http.Response) {
	// After a 101 the stream is the caller's. A request's body may still be going out.
	if resp.StatusCode == http.StatusSwitchingProtocols || resp.Body == http.NoBody && !hasBody(h.req) {
		h.release()
		return
	}
	content := resp.Body
	if h.gzip && carriesGzip(resp) {
		content = &gzipReader{wire: capped(content, wireLimit(h.MaxResponseBytes))}
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		resp.ContentLength, resp.Uncompressed = -1, true
	}
	h.body.hop, h.body.resp, h.body.content = h, resp, capped(content, h.MaxResponseBytes)
	resp.Body = &h.body
}

func carriesGzip(resp *http.Response) bool {
	return strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") &&
		resp.ContentLength != 0 && resp.StatusCode != http.StatusNotModified
}

func capped(r io.ReadCloser, limit int64) io.ReadCloser {
	if limit == NoLimit {
		return r
	}
	return http.MaxBytesReader(nil, r, limit)
}

// wireLimit leaves room for gzip's header and its worst case of nine bits a byte.
func wireLimit(limit int64) int64 {
	if limit == NoLimit || limit > math.MaxInt64/2 {
		return NoLimit
	}
	return limit + limit/8 + 4<<10
}

// A responseBody is the body that the caller reads. As with net/http, Close may
// be called during a Read.
type responseBody struct {
	hop     *hop
	resp    *http.Response
	content io.ReadCloser
	err     error // what ended the reading
	reading atomic.Bool
	closed  atomic.Bool
}

func (b *responseBody) Read(p []byte) (n int, err error) {
	h := b.hop
	switch {
	case b.closed.Load():
		return 0, http.ErrBodyReadAfterClose
	case b.err != nil:
		return 0, b.err
	case pastDeadline(h.ctx): // What is already buffered can take long to decode.
		err = h.ctx.Err()
	default:
		b.reading.Store(true)
		n, err = b.content.Read(p)
		b.reading.Store(false)
		h.filterReceived(b.resp.Trailer, 0) // net/http adds trailers during the last read.
	}
	if err != nil {
		b.err = b.end(err)
	}
	return n, b.err
}

// end returns the error that the reader should see for err.
func (b *responseBody) end(err error) error {
	h := b.hop
	// After Close or the deadline, the body may have ended only because the guard hung up.
	if b.closed.Load() {
		return http.ErrBodyReadAfterClose
	}
	if err == io.EOF && !pastDeadline(h.ctx) { //nolint:errorlint // A wrapped EOF is a failure.
		if !hasBody(h.req) {
			_ = b.content.Close() // Over HTTP/2, that waits until the connection is idle.
			h.release()
		}
		return err
	}
	if has[*http.MaxBytesError](err) {
		_ = h.abort(&Error{
			Reason:  ReasonResponseTooLarge,
			Message: fmt.Sprintf("the response is larger than %d bytes", h.MaxResponseBytes),
			Hint:    "raise Policy.MaxResponseBytes",
			Err:     &http.MaxBytesError{Limit: h.MaxResponseBytes},
		})
	}
	return h.fail(err)
}

func (b *responseBody) Close() error {
	b.closed.Store(true)
	if b.reading.Load() {
		b.hop.cancel() // That ends the Read at once.
	}
	defer b.hop.release() // Otherwise last, so that net/http may keep the connection.
	return b.content.Close()
}

// A gzipReader decodes wire. It reads nothing until it is read, and must not be
// read again after an error.
type gzipReader struct {
	wire    io.ReadCloser
	decoder *gzipDecoder
}

type gzipDecoder struct {
	buffer bufio.Reader
	gzip   gzip.Reader
}

var gzipDecoders = sync.Pool{New: func() any { return new(gzipDecoder) }}

func (r *gzipReader) Read(p []byte) (n int, err error) {
	if r.decoder == nil {
		r.decoder = gzipDecoders.Get().(*gzipDecoder)
		r.decoder.buffer.Reset(r.wire)
		err = r.decoder.gzip.Reset(&r.decoder.buffer)
	}
	if err == nil {
		n, err = r.decoder.gzip.Read(p)
	}
	if err != nil {
		// Here and not in Close, which may run during a Read.
		r.decoder.buffer.Reset(nil)
		gzipDecoders.Put(r.decoder)
		r.decoder = nil
	}
	return n, err
}

func (r *gzipReader) Close() error { return r.wire.Close() }
