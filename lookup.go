package safehttp

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// A lookupGroup bounds the DNS lookups in flight, and lets the callers of one
// name share a lookup. It caches nothing.
type lookupGroup struct {
	resolver Resolver
	limit    int

	mu       sync.Mutex
	running  int // lookups that have not returned, abandoned ones included
	joinable map[question]*lookup
}

type question struct{ network, name string }

type lookup struct {
	started time.Time
	waiters int // guarded by the group's mu
	cancel  context.CancelFunc

	done  chan struct{} // closed when addrs and err are set
	addrs []netip.Addr
	err   error
}

// lookup returns at least one address for name, none of them IPv4-mapped. The
// slice is shared. network is tcp, tcp4 or tcp6.
func (g *lookupGroup) lookup(ctx context.Context, network, name string) (addrs []netip.Addr, err error) {
	q := question{"ip" + strings.TrimPrefix(network, "tcp"), name}
	l, shared, err := g.join(q)
	if err != nil {
		return nil, err
	}
	defer g.leave(q, l)
	ctx, cancel := withConnectTimeout(ctx)
	defer cancel()

	trace := httptrace.ContextClientTrace(ctx)
	if trace != nil && trace.DNSStart != nil {
		trace.DNSStart(httptrace.DNSStartInfo{Host: name})
	}
	select {
	case <-l.done:
		addrs, err = l.addrs, l.err
	case <-ctx.Done():
		err = &net.DNSError{Name: name, Err: ctx.Err().Error(), UnwrapErr: ctx.Err(), IsTimeout: errors.Is(ctx.Err(), context.DeadlineExceeded)}
	}
	if trace != nil && trace.DNSDone != nil {
		info := httptrace.DNSDoneInfo{Err: err, Coalesced: shared}
		for _, addr := range addrs {
			info.Addrs = append(info.Addrs, net.IPAddr{IP: addr.AsSlice(), Zone: addr.Zone()})
		}
		trace.DNSDone(info)
	}
	return addrs, err
}

func (g *lookupGroup) join(q question) (l *lookup, shared bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// Without the age limit, steady callers could keep a stuck lookup alive for ever.
	if l := g.joinable[q]; l != nil && time.Since(l.started) < connectTimeout {
		l.waiters++
		return l, true, nil
	}
	if exceeds(g.running+1, g.limit) {
		return nil, false, refusal(ReasonTooManyLookups, "too many DNS lookups are in progress", "raise Policy.MaxLookups")
	}
	ctx, cancel := context.WithCancel(context.Background())
	l = &lookup{started: time.Now(), waiters: 1, cancel: cancel, done: make(chan struct{})}
	g.joinable[q] = l
	g.running++
	go g.run(ctx, q, l)
	return l, false, nil
}

func (g *lookupGroup) leave(q question, l *lookup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.waiters--; l.waiters == 0 {
		l.cancel()
		g.forget(q, l)
	}
}

func (g *lookupGroup) forget(q question, l *lookup) {
	if g.joinable[q] == l {
		delete(g.joinable, q)
	}
}

func (g *lookupGroup) run(ctx context.Context, q question, l *lookup) {
	l.addrs, l.err = g.resolve(ctx, q)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	g.forget(q, l)
	close(l.done)
}

func (g *lookupGroup) resolve(ctx context.Context, q question) ([]netip.Addr, error) {
	answers, err := g.resolver.LookupNetIP(ctx, q.network, q.name)
	switch {
	case err != nil && !has[*net.DNSError](err): // so that Redact knows it for what it is
		err = &net.DNSError{Name: q.name, Err: err.Error(), UnwrapErr: err}
	case err == nil && len(answers) == 0:
		err = &net.DNSError{Name: q.name, Err: "no such host", IsNotFound: true}
	}
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err} // as net.Dialer has it
	}
	addrs := make([]netip.Addr, len(answers))
	for i, addr := range answers {
		addrs[i] = addr.Unmap()
	}
	return addrs, nil
}
