package safehttptest

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync"
	"time"
)

// A server serves every host of a network with a single http.Server.
type server struct {
	network  *Network
	http     http.Server
	incoming chan net.Conn   // connections for the listener to accept
	ctx      context.Context // canceled by close
	cancel   context.CancelFunc

	mu   sync.Mutex     // keeps startWork from adding to busy once close has begun
	busy sync.WaitGroup // counts open connections and running handlers
}

func newServer(n *Network) *server {
	s := &server{network: n, incoming: make(chan net.Conn)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = http.Server{ //nolint:gosec // A test may stall a connection on purpose.
		Handler:     s,
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				s.busy.Done()
			}
		},
	}
	s.busy.Go(func() { _ = s.http.Serve(listener{s}) })
	return s
}

// startWork adds a connection or handler to s.busy. It reports false, and adds
// nothing, if the server is closed.
func (s *server) startWork() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.ctx.Err() == nil
	if open {
		s.busy.Add(1)
	}
	return open
}

// accept serves conn, using TLS if the client's first byte starts a TLS handshake.
func (s *server) accept(conn *pipeConn) {
	if !s.startWork() {
		_ = conn.Close()
		return
	}
	conn.stopWatching = context.AfterFunc(s.ctx, conn.hangUp)
	go func() {
		const tlsHandshake = 0x16
		var served net.Conn = conn
		if conn.peek() == tlsHandshake {
			served = tls.Server(conn, s.network.ca.serverConfig(conn.local.AddrPort().Addr()))
		}
		select {
		case s.incoming <- served:
		case <-s.ctx.Done():
			s.busy.Done()
		}
	}()
}

// ServeHTTP passes a request to its host's handler. It reports a handler's panic,
// which net/http would only log.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.startWork() {
		panic(http.ErrAbortHandler)
	}
	defer s.busy.Done()
	defer func() {
		if v := recover(); v != nil {
			if v != http.ErrAbortHandler { //nolint:errorlint // net/http also compares it with ==.
				s.network.errorf("safehttptest: the handler of %s panicked: %v\n%s", r.Host, v, debug.Stack())
			}
			panic(http.ErrAbortHandler)
		}
	}()
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := (&url.URL{Host: r.Host}).Hostname()
	s.network.handlerFor(local.AddrPort().Addr(), host).ServeHTTP(w, r)
}

func (s *server) close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()

	// Inside synctest, time stops when the test returns. A sleeping handler would
	// then never wake, so wait for it here.
	done := make(chan struct{})
	go func() {
		s.busy.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(5 * time.Second):
	}
}

// A listener hands a server's incoming connections to its http.Server.
type listener struct{ server *server }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.server.incoming:
		return conn, nil
	case <-l.server.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.TCPAddr{} }
