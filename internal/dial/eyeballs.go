package dial

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	maxAttempts  = 8
	attemptDelay = 250 * time.Millisecond // RFC 8305, section 5
)

// connectFirst tries addrs as Happy Eyeballs does: the next attempt begins when
// one fails or is slow, and the first to connect wins. If none does, it returns
// the first error.
func connectFirst(ctx context.Context, network string, addrs []netip.Addr,
	connect func(context.Context, netip.Addr) (net.Conn, error),
) (net.Conn, netip.Addr, error) {
	queue := attemptOrder(network, addrs)
	if len(queue) == 0 {
		return nil, netip.Addr{}, &net.OpError{Op: "dial", Net: network, Err: &net.AddrError{Err: "no suitable address found"}}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	type attempt struct {
		conn net.Conn
		addr netip.Addr
		err  error
	}
	results := make(chan attempt)
	try := func(addr netip.Addr) {
		conn, err := connect(ctx, addr)
		select {
		case results <- attempt{conn, addr, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}

	var firstErr error
	for pending := 0; pending > 0 || len(queue) > 0; {
		if len(queue) > 0 {
			go try(queue[0])
			queue, pending = queue[1:], pending+1
		}
		var slow <-chan time.Time
		if len(queue) > 0 {
			slow = time.After(attemptDelay)
		}
		select {
		case a := <-results:
			// Bad credentials are bad for every address, and more tries may lock the account.
			if a.err == nil || errors.Is(a.err, errProxyCredentials) {
				return a.conn, a.addr, a.err
			}
			firstErr, pending = cmp.Or(firstErr, a.err), pending-1
		case <-slow:
		case <-ctx.Done():
			return nil, netip.Addr{}, &net.OpError{Op: "dial", Net: network, Err: ctx.Err()}
		}
	}
	return nil, netip.Addr{}, firstErr
}

// attemptOrder picks the addresses that network can reach. It keeps the
// resolver's order within a family, and lets the families take turns.
func attemptOrder(network string, addrs []netip.Addr) []netip.Addr {
	var preferred, other []netip.Addr
	for _, addr := range addrs {
		family := &other
		if addr.Is4() == addrs[0].Is4() {
			family = &preferred
		}
		reachable := network == "tcp" || addr.Is4() == (network == "tcp4")
		if reachable && len(*family) < maxAttempts && !slices.Contains(*family, addr) {
			*family = append(*family, addr)
		}
	}
	var order []netip.Addr
	for i := range maxAttempts {
		for _, family := range [][]netip.Addr{preferred, other} {
			if i < len(family) && len(order) < maxAttempts {
				order = append(order, family[i])
			}
		}
	}
	return order
}
