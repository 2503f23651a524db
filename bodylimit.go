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

	"github.com/safehttp/safehttp/internal/dest"
)

var acceptGzip = []string{"gzip"}

// askForGzip adds Accept-Encoding where net/http would, and reports whether it did.
//
// The guard decodes the response itself. A limit outside net/http's decoder
// could not stop endless input that decodes to nothing.
func askForGzip(out *http.Request) bool {
	if out.Method == http.MethodHead {
		return false
	}
	for key, values := range out.Header {
		if (strings.EqualFold(key, "Accept-Encoding") || strings.EqualFold(key, "Range")) && len(values) > 0 && values[0] != "" {
			return false
		}
	}
	out.Header["Accept-Encoding"] = acceptGzip
	return true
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
	life      *lifetime
	filter    *headerFilter
	origin    *dest.Origin
	uploading bool // the request has a body, which may outlast the response

	resp    *http.Response
	content io.ReadCloser
	limit   int64
	err     error // what ended the reading
	reading atomic.Bool
	closed  atomic.Bool
}

// wrap makes b the body of resp.
func (b *responseBody) wrap(resp *http.Response, limit int64, decode bool) {
	content := resp.Body
	if decode && carriesGzip(resp) {
		content = &gzipReader{wire: capped(content, wireLimit(limit))}
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
		resp.ContentLength, resp.Uncompressed = -1, true
	}
	b.resp, b.content, b.limit = resp, capped(content, limit), limit
	resp.Body = b
}

func (b *responseBody) Read(p []byte) (n int, err error) {
	switch {
	case b.closed.Load():
		return 0, http.ErrBodyReadAfterClose
	case b.err != nil:
		return 0, b.err
	case b.life.timedOut(): // What is already buffered can take long to decode.
		err = b.life.ctx.Err()
	default:
		b.reading.Store(true)
		n, err = b.content.Read(p)
		b.reading.Store(false)
		b.filter.filterReceived(b.resp.Trailer, 0) // net/http adds trailers during the last read.
	}
	if err != nil {
		b.err = b.end(err)
	}
	return n, b.err
}

// end returns the error that the reader should see for err.
func (b *responseBody) end(err error) error {
	// After Close or the deadline, the body may have ended only because the guard hung up.
	if b.closed.Load() {
		return http.ErrBodyReadAfterClose
	}
	if err == io.EOF && !b.life.timedOut() { //nolint:errorlint // A wrapped EOF is a failure.
		if !b.uploading {
			_ = b.content.Close() // Over HTTP/2, that waits until the connection is idle.
			b.life.release()
		}
		return err
	}
	if has[*http.MaxBytesError](err) {
		_ = b.life.abort(&Error{
			Reason:  ReasonResponseTooLarge,
			Message: fmt.Sprintf("the response is larger than %d bytes", b.limit),
			Hint:    "raise Policy.MaxResponseBytes",
			Err:     &http.MaxBytesError{Limit: b.limit},
		})
	}
	return withHost(b.life.fail(err), *b.origin)
}

func (b *responseBody) Close() error {
	b.closed.Store(true)
	if b.reading.Load() {
		b.life.cancel() // That ends the Read at once.
	}
	defer b.life.release() // Otherwise last, so that net/http may keep the connection.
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
