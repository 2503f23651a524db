package differential

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// callKey finds a *call in a context. Both clients keep a request's values when they dial.
type callKey struct{}

// A wire lies between a client and the in-memory network. It makes addresses slow
// or dead, and keeps track of the client's sockets.
type wire struct {
	network dialFunc

	mu      sync.Mutex
	sockets map[*socket]bool // true once connected
}

// A socket is a connection, or an attempt at one.
type socket struct {
	net.Conn
	wire *wire
	call *call // the one that it was dialed for
}

func (s *socket) Close() error {
	s.wire.forget(s)
	return s.Conn.Close()
}

func (w *wire) note(s *socket, connected bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sockets[s] = connected
}

func (w *wire) forget(s *socket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.sockets, s)
}

func (w *wire) snapshot() map[*socket]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.sockets)
}

// dialAddr connects to an "ip:port".
func (w *wire) dialAddr(ctx context.Context, network, address string) (net.Conn, error) {
	s := &socket{wire: w, call: ctx.Value(callKey{}).(*call)}
	w.note(s, false)
	err := awaitAnswer(ctx, s.call.host, netip.MustParseAddrPort(address).Addr())
	if err == nil {
		s.Conn, err = w.network(ctx, network, address)
	}
	if err != nil {
		w.forget(s)
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	w.note(s, true)
	return s, nil
}

// awaitAnswer returns nil when addr accepts a connection.
func awaitAnswer(ctx context.Context, h *host, addr netip.Addr) error {
	a := h.answers[slices.IndexFunc(h.answers, func(a answer) bool { return a.addr == addr })]
	var answered <-chan time.Time
	if a.state != silent {
		answered = time.After(a.delay)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-answered:
	}
	if a.state == refusing {
		return errors.New("connection refused")
	}
	return nil
}

// dialName connects to a "name:port" as a net.Dialer does, which cannot be used
// without real sockets. Each IP version's addresses are tried in turn, and the
// second version starts 300 ms after the first.
func (w *wire) dialName(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, port, _ := net.SplitHostPort(address)
	answers := ctx.Value(callKey{}).(*call).host.answers
	var primary, fallback []string
	for _, a := range answers {
		if address := net.JoinHostPort(a.addr.String(), port); a.addr.Is4() == answers[0].addr.Is4() {
			primary = append(primary, address)
		} else {
			fallback = append(fallback, address)
		}
	}

	var (
		racers sync.WaitGroup
		winner net.Conn
		won    sync.Once
	)
	race := func(addresses []string) {
		if conn := w.dialInTurn(ctx, network, addresses); conn != nil {
			won.Do(func() { winner = conn })
			cancel()
			if conn != winner {
				_ = conn.Close()
			}
		}
	}
	headStart, endHeadStart := context.WithTimeout(ctx, 300*time.Millisecond)
	racers.Go(func() {
		<-headStart.Done()
		race(fallback)
	})
	race(primary)
	endHeadStart()
	racers.Wait()
	if winner == nil {
		return nil, errors.New("no address answered")
	}
	return winner, nil
}

// dialInTurn gives each address an equal share of the time left. It returns nil if all fail.
func (w *wire) dialInTurn(ctx context.Context, network string, addresses []string) net.Conn {
	deadline, _ := ctx.Deadline()
	for i, address := range addresses {
		turn, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(addresses)-i))
		conn, err := w.dialAddr(turn, network, address)
		cancel()
		if err == nil {
			return conn
		}
	}
	return nil
}
