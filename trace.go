package safehttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"sync/atomic"

	"github.com/safehttp/safehttp/internal/dest"
)

// A hopTrace records what a request learns from net/http's goroutines. They may
// outlive RoundTrip, and one request may start several dials.
type hopTrace struct {
	life        *lifetime
	filter      *headerFilter
	headerLimit int64

	hooks       httptrace.ClientTrace
	answered    atomic.Bool  // the response has arrived
	headerBytes atomic.Int64 // of the 1xx responses that the guard had to count

	mu         sync.Mutex
	handshakes []func()      // each stops watching one handshake
	vetted     *dest.Verdict // about the addresses of a dial that the request started
	connected  *dest.Verdict // about the connection that it got
}

// attach adds the hooks that the request needs, if any, before the caller's.
func (t *hopTrace) attach(ctx context.Context, https, wantVerdict bool) context.Context {
	needed := false
	if https {
		t.hooks.TLSHandshakeDone, needed = t.handshakeDone, true
	}
	if wantVerdict {
		t.hooks.GotConn, needed = t.gotConn, true
	}
	// If the caller has this hook, net/http stops counting 1xx responses against the limit.
	if theirs := httptrace.ContextClientTrace(ctx); theirs != nil && theirs.Got1xxResponse != nil {
		t.hooks.Got1xxResponse, needed = t.got1xx, true
	}
	if !needed {
		return ctx
	}
	return httptrace.WithClientTrace(ctx, &t.hooks)
}

// watchHandshake closes conn if ctx ends before net/http's handshake over it
// does. Either way, it then calls done.
func (t *hopTrace) watchHandshake(ctx context.Context, conn net.Conn, done func()) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handshakes = append(t.handshakes, func() {
		stop()
		done()
	})
}

func (t *hopTrace) handshakeDone(state tls.ConnectionState, _ error) {
	// The hook does not say which handshake ended. If there is another, it is no
	// longer watched either, and TLSHandshakeTimeout limits it.
	t.mu.Lock()
	watches := t.handshakes
	t.handshakes = nil
	t.mu.Unlock()
	for _, stop := range watches {
		stop()
	}
	if state.NegotiatedProtocol == "h2" {
		t.life.pool.AddedHTTP2()
	}
}

func (t *hopTrace) got1xx(status int, header textproto.MIMEHeader) error {
	err := t.countHeaders(http.Header(header))
	t.filter.filterReceived(http.Header(header), status)
	return err
}

// countHeaders aborts the request once its responses' headers pass the limit.
// Returning an error is not enough: httptrace keeps only that of the caller's hook.
func (t *hopTrace) countHeaders(header http.Header) error {
	size := len("HTTP/1.1 100\r\n\r\n")
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	if t.headerBytes.Add(int64(size)) <= t.headerLimit {
		return nil
	}
	message := fmt.Sprintf("the response's headers are larger than %d bytes", t.headerLimit)
	return t.life.abort(newError(ReasonHTTP, message, "raise Policy.MaxResponseHeaderBytes"))
}

func (t *hopTrace) gotConn(info httptrace.GotConnInfo) {
	conn := info.Conn
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	if vetted, ok := conn.(*vettedConn); ok {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.connected = &vetted.verdict
	}
}

func (t *hopTrace) setVetted(v dest.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.vetted = &v
}

// verdict returns the best that is known about the request's address.
func (t *hopTrace) verdict() dest.Verdict {
	t.mu.Lock()
	defer t.mu.Unlock()
	return *cmp.Or(t.connected, t.vetted, new(dest.Verdict))
}

// A vettedConn remembers the verdict on its address, for the requests that reuse it.
type vettedConn struct {
	net.Conn
	verdict dest.Verdict
}

// CloseWrite passes on the half-close of an upgraded stream.
func (c *vettedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
