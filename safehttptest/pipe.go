package safehttptest

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// bufferSize is how many unread bytes a stream holds before Write blocks.
const bufferSize = 64 << 10

var (
	errRefused = errors.New("connection refused")
	errReset   = errors.New("connection reset by peer")
)

// A pipeConn is one end of an in-memory connection. Unlike net.Pipe, it is
// buffered like a socket. TLS and HTTP/2 write at both ends at once, and would
// deadlock without a buffer.
type pipeConn struct {
	closed        atomic.Bool
	in, out       *stream
	local, remote *net.TCPAddr
	stopWatching  func() bool // if not nil, stops watching for the server to close
}

func newPipe(server netip.AddrPort) (clientEnd, serverEnd *pipeConn) {
	up, down := newStream(), newStream()
	from := net.TCPAddrFromAddrPort(netip.MustParseAddrPort("192.0.2.1:49152"))
	to := net.TCPAddrFromAddrPort(server)
	clientEnd = &pipeConn{in: down, out: up, local: from, remote: to}
	serverEnd = &pipeConn{in: up, out: down, local: to, remote: from}
	return clientEnd, serverEnd
}

// peek waits for the next byte and returns it without consuming it. It returns 0
// if no byte will arrive.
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
		err = c.in.awaitData()
		if err == nil {
			n, err = c.in.data.Read(p)
		}
	})
	return n, c.opError("read", err)
}

func (c *pipeConn) Write(p []byte) (n int, err error) {
	s := c.out
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if err := s.writer.err(); err != nil {
			return n, c.opError("write", err)
		}
		if s.reader.closed {
			return n, c.opError("write", errReset)
		}
		size := min(len(p)-n, bufferSize-s.data.Len())
		if size > 0 {
			s.data.Write(p[n : n+size])
			s.changed.Broadcast()
			n += size
		}
		if n == len(p) {
			return n, nil
		}
		s.changed.Wait()
	}
}

// opError adds both addresses to err, as a real socket does, so that tests can
// detect errors that reveal them.
func (c *pipeConn) opError(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.local, Addr: c.remote, Err: err}
}

// hangUp closes both directions.
func (c *pipeConn) hangUp() {
	c.in.close(&c.in.reader)
	c.out.close(&c.out.writer)
}

func (c *pipeConn) Close() error {
	c.closed.Store(true)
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
	if c.closed.Load() {
		return c.opError("set", net.ErrClosed)
	}
	c.out.setDeadline(&c.out.writer, t)
	return nil
}
