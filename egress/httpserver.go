package egress

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	firstHeaderTimeout = 10 * time.Second // from the connection's start
	laterHeaderTimeout = time.Minute      // from the end of the last response
	maxHeaderBytes     = 128 << 10
)

// An httpServer is an http.Server that answers 408 to a client that never
// finishes its headers. With ReadHeaderTimeout, net/http hangs up without a word.
type httpServer struct {
	server  *http.Server
	handler http.Handler

	timers sync.Map       // a *time.Timer for each net.Conn, which runs while headers are awaited
	busy   sync.WaitGroup // the connections that net/http still has
}

// timerKey finds a connection's timer in the context of its requests.
type timerKey struct{}

func newHTTPServer(handler http.Handler, logger *slog.Logger) *httpServer {
	s := &httpServer{handler: handler}
	s.server = &http.Server{ //nolint:gosec // The timers stand in for ReadHeaderTimeout.
		Handler:                      s,
		ConnContext:                  s.accept,
		ConnState:                    s.track,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     discardLog,
	}
	if logger != nil {
		s.server.ErrorLog = slog.NewLogLogger(logger.Handler(), slog.LevelError)
	}
	return s
}

func (s *httpServer) accept(ctx context.Context, conn net.Conn) context.Context {
	s.busy.Add(1)
	timer := time.AfterFunc(firstHeaderTimeout, func() { headersTooSlow.sendAndClose(conn) })
	s.timers.Store(conn, timer)
	return context.WithValue(ctx, timerKey{}, timer)
}

func (s *httpServer) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateIdle:
		if timer, ok := s.timers.Load(conn); ok {
			timer.(*time.Timer).Reset(laterHeaderTimeout)
		}
	case http.StateHijacked, http.StateClosed:
		if timer, ok := s.timers.LoadAndDelete(conn); ok {
			timer.(*time.Timer).Stop()
			s.busy.Done()
		}
	}
}

func (s *httpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A client that has been told 408 may send the request again, so it must not be served.
	if !r.Context().Value(timerKey{}).(*time.Timer).Stop() {
		panic(http.ErrAbortHandler)
	}
	s.handler.ServeHTTP(w, r)
}

func (s *httpServer) serve(l net.Listener) error { return s.server.Serve(l) }

func (s *httpServer) shutdown(ctx context.Context) error { return s.server.Shutdown(ctx) }

// close returns once every handler has, apart from those that have opened a tunnel.
func (s *httpServer) close() error {
	err := s.server.Close()
	s.busy.Wait()
	return err
}
