package dial

import (
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"syscall"
	"time"

	"github.com/safehttp/safehttp/internal/dest"
)

// isClosed reports whether conn is known to be closed, without disturbing it.
//
// The pool asks, because net/http closes connections without telling anyone. A
// wrapper could observe Close, but it would hide the connection's type and its
// ReadFrom from net/http and from httptrace.
func isClosed(conn net.Conn) bool {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn }) // as *tls.Conn has
		if !ok {
			break
		}
		conn = wrapper.NetConn()
	}
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return raw.Control(func(uintptr) {}) != nil
		}
	}
	// By default, an HTTP client has no write deadline, so this changes nothing.
	// A test's stub may lack the method, since net/http would never have called it.
	defer func() { _ = recover() }()
	err := conn.SetWriteDeadline(time.Time{})
	return errors.Is(err, net.ErrClosed) || errors.Is(err, io.ErrClosedPipe)
}

// LeadsTo reports whether the peer of conn is one of addrs.
func LeadsTo(conn net.Conn, addrs dest.Vetted) bool {
	peer, ok := conn.RemoteAddr().(*net.TCPAddr)
	return ok && addrs.Contains(peer.AddrPort())
}

// asMapKey returns conn in a form that can be a map's key. Nearly every
// connection is a pointer, and is returned as it is.
func asMapKey(conn net.Conn) net.Conn {
	if reflect.ValueOf(conn).Comparable() {
		return conn
	}
	return &prefixedConn{Conn: conn}
}

// A prefixedConn is a connection from which some bytes have already been read.
type prefixedConn struct {
	net.Conn
	prefix []byte
}

func (c *prefixedConn) Read(p []byte) (int, error) {
	if len(c.prefix) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.prefix)
	c.prefix = c.prefix[n:]
	return n, nil
}

func (c *prefixedConn) NetConn() net.Conn { return c.Conn }

// CloseWrite passes on a half-close.
func (c *prefixedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
