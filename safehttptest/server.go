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

// A server is the one http.Server behind every host of a network, and its listener.
type server struct {
	network  *Network
	http     http.Server
	incoming chan net.Conn
	ctx      context.Context
	cancel   context.CancelFunc

	mu   sync.Mutex     // orders begin and close
	busy sync.WaitGroup // connections and handlers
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

// begin counts one more piece of work, unless the server is closed.
func (s *server) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.ctx.Err() == nil
	if open {
		s.busy.Add(1)
	}
	return open
}

// accept serves conn, with TLS if that is what the client begins with.
func (s *server) accept(conn *pipeConn) {
	if !s.begin() {
		_ = conn.Close()
		return
	}
	conn.stopWatching = context.AfterFunc(s.ctx, conn.hangUp)
	go func() {
		const tlsHandshake = 0x16
		var served net.Conn = conn
		if conn.peek() == tlsHandshake {
			served = tls.Server(conn, s.network.ca.config(conn.local.AddrPort().Addr()))
		}
		select {
		case s.incoming <- served:
		case <-s.ctx.Done():
			s.busy.Done()
		}
	}()
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.begin() {
		panic(http.ErrAbortHandler)
	}
	defer s.busy.Done()
	defer func() {
		if v := recover(); v != nil {
			if v != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so.
				s.network.errorf("safehttptest: the handler of %s panicked: %v\n%s", r.Host, v, debug.Stack())
			}
			panic(http.ErrAbortHandler)
		}
	}()
	local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	s.network.handler(local.AddrPort().Addr(), (&url.URL{Host: r.Host}).Hostname()).ServeHTTP(w, r)
}

func (s *server) close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()

	// Inside synctest, time stops when the test returns, so whatever sleeps must be waited for.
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

type listener struct{ *server }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.TCPAddr{} }
