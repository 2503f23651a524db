package egress

import (
	"net"
	"net/http"
	"time"
)

// A reply is the ResponseWriter through which an origin's response goes to the
// client. It holds nothing back, adds no Content-Type, and gives up on a client
// that has stopped reading.
type reply struct {
	w            http.ResponseWriter
	control      *http.ResponseController
	stallTimeout time.Duration
	isHTTP10     bool // The client knows neither 1xx responses nor chunks.

	written int64
	err     error
}

func newReply(w http.ResponseWriter, r *http.Request, stallTimeout time.Duration) *reply {
	return &reply{w: w, control: http.NewResponseController(w), stallTimeout: stallTimeout, isHTTP10: !r.ProtoAtLeast(1, 1)}
}

func (r *reply) Header() http.Header { return r.w.Header() }

func (r *reply) WriteHeader(status int) {
	r.extendDeadline()
	if status < http.StatusOK {
		if !r.isHTTP10 {
			r.w.WriteHeader(status)
		}
		return
	}
	// net/http would guess a type, and could make a page of what the origin left untyped.
	if _, ok := r.Header()["Content-Type"]; !ok {
		r.Header()["Content-Type"] = nil
	}
	r.w.WriteHeader(status)
	_ = r.control.Flush()
}

func (r *reply) Write(p []byte) (int, error) {
	r.extendDeadline()
	n, err := r.w.Write(p)
	r.written += int64(n)
	r.err = err
	if err == nil {
		_ = r.control.Flush() // If this fails, so does the next Write.
	}
	return n, err
}

// abort marks a body that has broken off. net/http only closes the connection,
// which in HTTP/1.0 is also how a complete body may end.
func (r *reply) abort() {
	if !r.isHTTP10 {
		return
	}
	conn, _, err := r.control.Hijack()
	if err != nil {
		return
	}
	if socket, ok := conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0) // Close then resets the connection.
	}
	_ = conn.Close()
}

// extendDeadline gives the next write the stall timeout. net/http clears the
// deadline once the response is complete.
func (r *reply) extendDeadline() {
	if r.stallTimeout > 0 {
		_ = r.control.SetWriteDeadline(time.Now().Add(r.stallTimeout))
	}
}
