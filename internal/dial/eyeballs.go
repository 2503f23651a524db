package dial

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	// attemptDelay is how long an attempt runs alone (RFC 8305, section 5).
	attemptDelay = 250 * time.Millisecond
	// minTurn is the least time that an address gets, however many are waiting.
	minTurn = time.Second
)

// A race connects to the first of a host's addresses that answers, as Happy
// Eyeballs does: the next attempt starts when one fails or is slow.
//
// The number of attempts in flight is limited, because a dead host with many
// addresses would otherwise use up the process's descriptors. So that every
// address still gets its turn, each attempt has a share of the remaining time.
type race struct {
	queue   []netip.Addr // the addresses that have not been tried
	slots   int          // how many attempts may be in flight
	connect func(context.Context, netip.Addr) (net.Conn, error)
	isFinal func(error) bool // reports whether other addresses would fail too
}

type attempt struct {
	conn net.Conn
	addr netip.Addr
	err  error
}

// run returns the first connection, or else the first error. The queue must not
// be empty, and ctx must have a deadline.
func (r *race) run(ctx context.Context) (net.Conn, netip.Addr, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	results := make(chan attempt)
	var firstErr error
	for pending := 0; pending > 0 || len(r.queue) > 0; {
		if pending < r.slots && len(r.queue) > 0 {
			go r.try(ctx, r.queue[0], r.turn(ctx), results)
			r.queue = r.queue[1:]
			pending++
		}
		var slow <-chan time.Time
		if pending < r.slots && len(r.queue) > 0 {
			slow = time.After(attemptDelay)
		}
		select {
		case a := <-results:
			if a.err == nil || r.isFinal(a.err) {
				return a.conn, a.addr, a.err
			}
			firstErr = cmp.Or(firstErr, a.err)
			pending--
		case <-slow:
		case <-ctx.Done():
			return nil, netip.Addr{}, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
		}
	}
	return nil, netip.Addr{}, firstErr
}

// turn returns the time that the next address gets. As with net.Dialer, the
// addresses of one family share the remaining time equally. With one slot, the
// families must share it too.
func (r *race) turn(ctx context.Context) time.Duration {
	waiting := 0
	for _, addr := range r.queue {
		if r.slots == 1 || addr.Is4() == r.queue[0].Is4() {
			waiting++
		}
	}
	deadline, _ := ctx.Deadline()
	return max(time.Until(deadline)/time.Duration(waiting), minTurn)
}

func (r *race) try(ctx context.Context, addr netip.Addr, turn time.Duration, results chan<- attempt) {
	turnCtx, cancel := context.WithTimeout(ctx, turn)
	defer cancel()
	conn, err := r.connect(turnCtx, addr)
	select {
	case results <- attempt{conn, addr, err}:
	case <-ctx.Done():
		if err == nil {
			_ = conn.Close() // Another attempt won.
		}
	}
}

// attemptOrder returns the addresses that network can reach, without repeats.
// It keeps the resolver's order within a family, and alternates the families.
func attemptOrder(network string, addrs []netip.Addr) []netip.Addr {
	var preferred, other []netip.Addr
	seen := map[netip.Addr]bool{}
	for _, addr := range addrs {
		reachable := network == "tcp" || addr.Is4() == (network == "tcp4")
		switch {
		case !reachable || seen[addr]:
		case addr.Is4() == addrs[0].Is4():
			preferred = append(preferred, addr)
		default:
			other = append(other, addr)
		}
		seen[addr] = true
	}
	var order []netip.Addr
	for len(preferred) > 0 && len(other) > 0 {
		order = append(order, preferred[0], other[0])
		preferred, other = preferred[1:], other[1:]
	}
	return slices.Concat(order, preferred, other)
}
