package differential

import (
	"fmt"
	"maps"
)

// These are the bounds that docs/transport.md states.
const (
	maxAttemptsPerDial = 2
	maxOrphansPerHost  = 32
	maxOrphans         = 128
)

// checkBounds returns an error if the client has more sockets than it may. Every
// goroutine must be at rest.
func (r *run) checkBounds() error {
	attempts, open := map[*call]int{}, map[*host]int{}
	for s, connected := range r.wire.snapshot() {
		if connected {
			open[s.call.host]++
		} else {
			attempts[s.call]++
		}
	}
	if err := r.checkAttempts(attempts); err != nil {
		return err
	}
	return r.checkConnections(open)
}

func (r *run) checkAttempts(attempts map[*call]int) error {
	orphans, total := map[*host]int{}, 0
	for c, n := range attempts {
		caller := r.callers[c.id]
		if dials := int(caller.dials.Load()); n > dials*maxAttemptsPerDial {
			return fmt.Errorf("%d attempts are in flight for %d dials of %v", n, dials, c)
		}
		if caller.active.Load() {
			continue
		}
		orphans[c.host]++
		total++
		if orphans[c.host] > maxOrphansPerHost {
			return fmt.Errorf("more than %d dials to %v have outlived their requests", maxOrphansPerHost, c.host)
		}
	}
	if total > maxOrphans {
		return fmt.Errorf("%d dials have outlived their requests", total)
	}
	return nil
}

func (r *run) checkConnections(open map[*host]int) error {
	settings := r.scenario.settings

	// A request uses at most one connection, so at least the rest are idle.
	idle := maps.Clone(open)
	for _, c := range r.callers {
		if c.active.Load() {
			idle[c.call.host]--
		}
	}
	var idleHTTP1, idleHTTP2 int
	for h, n := range idle {
		if h.http2 {
			idleHTTP2 += max(n, 0)
			continue
		}
		idleHTTP1 += max(n, 0)
		if n > settings.maxIdlePerHost {
			return fmt.Errorf("%d connections to %v are idle", n, h)
		}
		// Over HTTP/2, net/http does not count a connection that has had a GOAWAY.
		if settings.maxConnsPerHost > 0 && open[h] > settings.maxConnsPerHost {
			return fmt.Errorf("%d connections to %v are open", open[h], h)
		}
	}
	if idleHTTP1+idleHTTP2 > 2*settings.maxIdle {
		return fmt.Errorf("%d HTTP/1 and %d HTTP/2 connections are idle", idleHTTP1, idleHTTP2)
	}
	return nil
}
