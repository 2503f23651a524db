package safehttptest

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// window is how far a writer can get ahead of its reader.
const window = 64 << 10

var (
	errRefused = errors.New("connection refused")
	errReset   = errors.New("connection reset by peer")
)

// A pipeConn is one end of a connection in memory. Unlike net.Pipe it has a
// buffer, as a socket does: TLS and HTTP/2 write at both ends at once.
type pipeConn struct {
	in, out       *stream
	local, remote *net.TCPAddr
	stopWatching  func() bool // if not nil, Close calls it
}

func newPipe(server netip.AddrPort) (clientEnd, serverEnd *pipeConn) {
	up, down := newStream(), newStream()
	from := net.TCPAddrFromAddrPort(netip.MustParseAddrPort("192.0.2.1:49152"))
	to := net.TCPAddrFromAddrPort(server)
	return &pipeConn{in: down, out: up, local: from, remote: to}, &pipeConn{in: up, out: down, local: to, remote: from}
}

// A stream carries bytes one way.
type stream struct {
	mu             sync.Mutex
	changed        *sync.Cond
	data           bytes.Buffer
	reader, writer side
}

// A side is the state of a stream's reader, or of its writer.
type side struct {
	closed   bool
	deadline time.Time
	timer    *time.Timer
}

func newStream() *stream {
	s := new(stream)
	s.changed = sync.NewCond(&s.mu)
	return s
}

func (s *side) err() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case !s.deadline.IsZero() && !time.Now().Before(s.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// update changes the stream and wakes whoever waits on it.
func (s *stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *stream) setDeadline(of *side, t time.Time) {
	s.update(func() {
		if of.timer != nil {
			of.timer.Stop()
		}
		if of.deadline = t; !t.IsZero() && !of.closed {
			of.timer = time.AfterFunc(time.Until(t), func() { s.update(func() {}) })
		}
	})
}

func (s *stream) close(of *side) {
	s.update(func() { of.closed = true })
	s.setDeadline(of, time.Time{})
}

// awaitData returns nil once there is something to read. s.mu must be held.
func (s *stream) awaitData() error {
	for ; ; s.changed.Wait() {
		if err := s.reader.err(); err != nil || s.data.Len() > 0 {
			return err
		}
		if s.writer.closed {
			return io.EOF
		}
	}
}

// peek waits for the first byte, and returns 0 if there will be none.
func (c *pipeConn) peek() (first byte) {
	c.in.update(func() {
		if c.in.awaitData() == nil {
			first = c.in.data.Bytes()[0]
		}
	})
	return first
}

func (c *pipeConn) Read(p []byte) (n int, err error) {
	c.in.update(func() {
		if err = c.in.awaitData(); err == nil {
			n, err = c.in.data.Read(p)
		}
	})
	return n, c.opError("read", err)
}

func (c *pipeConn) Write(p []byte) (n int, err error) {
	s := c.out
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.changed.Wait() {
		if err = s.writer.err(); err == nil && s.reader.closed {
			err = errReset
		}
		if err != nil {
			return n, c.opError("write", err)
		}
		if chunk := p[n:min(len(p), n+window-s.data.Len())]; len(chunk) > 0 {
			s.data.Write(chunk)
			s.changed.Broadcast()
			n += len(chunk)
		}
		if n == len(p) {
			return n, nil
		}
	}
}

// opError names both addresses, as a socket's errors do.
func (c *pipeConn) opError(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.local, Addr: c.remote, Err: err}
}

func (c *pipeConn) hangUp() {
	c.in.close(&c.in.reader)
	c.out.close(&c.out.writer)
}

func (c *pipeConn) Close() error {
	if c.stopWatching != nil {
		c.stopWatching()
	}
	c.hangUp()
	return nil
}

func (c *pipeConn) CloseWrite() error {
	c.out.close(&c.out.writer)
	return nil
}

func (c *pipeConn) LocalAddr() net.Addr  { return c.local }
func (c *pipeConn) RemoteAddr() net.Addr { return c.remote }

func (c *pipeConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *pipeConn) SetReadDeadline(t time.Time) error {
	c.in.setDeadline(&c.in.reader, t)
	return nil
}

func (c *pipeConn) SetWriteDeadline(t time.Time) error {
	c.out.setDeadline(&c.out.writer, t)
	return nil
}
