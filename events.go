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
)

// events is what a hop learns from net/http's goroutines. They may outlive
// RoundTrip, and one hop may begin several dials.
type events struct {
	trace       httptrace.ClientTrace
	answered    atomic.Bool  // the response has arrived
	headerBytes atomic.Int64 // of the 1xx responses that the guard had to count

	mu         sync.Mutex
	handshakes []func() // each ends the watch over a handshake
	vetted     *verdict // on the addresses of a dial that the hop began
	connected  *verdict // on the connection that it got
}

// withTrace adds the hooks that the hop needs, if any, before the caller's.
func (h *hop) withTrace(ctx context.Context) context.Context {
	trace, needed := &h.events.trace, false
	if h.target.scheme == "https" {
		trace.TLSHandshakeDone, needed = h.handshakeDone, true
	}
	if h.onDecision != nil {
		trace.GotConn, needed = h.events.gotConn, true
	}
	// If the caller has this hook, net/http no longer counts 1xx responses against the limit.
	if theirs := httptrace.ContextClientTrace(ctx); theirs != nil && theirs.Got1xxResponse != nil {
		trace.Got1xxResponse, needed = h.got1xx, true
	}
	if !needed {
		return ctx
	}
	return httptrace.WithClientTrace(ctx, trace)
}

// watchHandshake closes conn if ctx ends before net/http's handshake over it
// does. Either way it then calls done.
func (e *events) watchHandshake(ctx context.Context, conn net.Conn, done func()) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handshakes = append(e.handshakes, func() {
		stop()
		done()
	})
}

func (h *hop) handshakeDone(state tls.ConnectionState, _ error) {
	// The hook does not say whose handshake it was. If there is another, its
	// watch ends too, and TLSHandshakeTimeout bounds it.
	e := &h.events
	e.mu.Lock()
	watches := e.handshakes
	e.handshakes = nil
	e.mu.Unlock()
	for _, end := range watches {
		end()
	}
	if state.NegotiatedProtocol == "h2" {
		h.pool.addedHTTP2()
	}
}

func (h *hop) got1xx(status int, header textproto.MIMEHeader) error {
	err := h.countHeaders(http.Header(header))
	h.filterReceived(http.Header(header), status)
	return err
}

// countHeaders aborts the hop once its responses' headers pass the limit.
// Returning an error would not do: httptrace keeps only the caller's hook's.
func (h *hop) countHeaders(header http.Header) error {
	size := len("HTTP/1.1 100\r\n\r\n")
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	limit := h.base.MaxResponseHeaderBytes
	if h.events.headerBytes.Add(int64(size)) <= limit {
		return nil
	}
	return h.abort(refusal(ReasonHTTP, fmt.Sprintf("the response's headers are larger than %d bytes", limit), "raise Policy.MaxResponseHeaderBytes"))
}

// A vettedConn remembers the verdict on its address, for the requests that reuse it.
type vettedConn struct {
	net.Conn
	verdict verdict
}

// CloseWrite passes on the half-close of an upgraded stream.
func (c *vettedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}

func (e *events) gotConn(info httptrace.GotConnInfo) {
	conn := info.Conn
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	if vetted, ok := conn.(*vettedConn); ok {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.connected = &vetted.verdict
	}
}

func (e *events) setVetted(v verdict) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.vetted = &v
}

// verdict returns the best that is known about the hop's address.
func (e *events) verdict() verdict {
	e.mu.Lock()
	defer e.mu.Unlock()
	return *cmp.Or(e.connected, e.vetted, new(verdict))
}
