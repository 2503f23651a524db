package differential

import (
	"crypto/tls"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

const (
	idleTimeout = 90 * time.Second
	// checkInterval is how often a run stops to count its sockets.
	checkInterval = 100 * time.Millisecond
)

// A run is one client's pass through a scenario. It needs a synctest bubble.
type run struct {
	scenario *scenario
	server   *server
	wire     *wire
	guard    *safehttp.Transport
	callers  []*caller
}

func newRun(t *testing.T, s *scenario) *run {
	r := &run{scenario: s, server: newServer(t, s.calls)}
	network := safehttptest.NewNetwork(t)
	for _, h := range s.hosts {
		var addrs []string
		for _, a := range h.answers {
			addrs = append(addrs, a.addr.String())
		}
		network.Resolve(h.name, addrs...)
		network.Handle(h.name, r.server)
	}
	for _, c := range s.calls {
		r.callers = append(r.callers, &caller{call: c})
	}

	r.guard = network.Transport(safehttp.Policy{Timeout: s.settings.timeout})
	base := r.guard.Base
	r.wire = &wire{network: base.DialContext, sockets: map[*socket]bool{}}
	base.DialContext = r.wire.dialAddr
	base.TLSClientConfig.CurvePreferences = []tls.CurveID{tls.X25519} // It is the cheapest.
	base.Protocols = new(http.Protocols)
	base.Protocols.SetHTTP1(true)
	base.Protocols.SetHTTP2(s.settings.http2)
	base.MaxIdleConns = s.settings.maxIdle
	base.MaxIdleConnsPerHost = s.settings.maxIdlePerHost
	base.MaxConnsPerHost = s.settings.maxConnsPerHost
	base.IdleConnTimeout = idleTimeout
	return r
}

// playPlain makes the calls through net/http, with the guard's settings.
func (r *run) playPlain() {
	plain := r.guard.Base.Clone()
	plain.DialContext = r.wire.dialName
	r.start(&http.Client{Transport: plain, Timeout: max(r.scenario.settings.timeout, 0)})
	for r.isBusy() {
		time.Sleep(connectTimeout)
	}
	time.Sleep(connectTimeout)
	plain.CloseIdleConnections()
}

// playGuarded makes the calls through the guard, and watches what it holds.
func (r *run) playGuarded(t *testing.T) {
	start := time.Now()
	r.start(r.guard.Client())
	var err error
	for r.isBusy() || r.isDialing() && time.Since(start) < 2*forever {
		time.Sleep(checkInterval)
		synctest.Wait()
		if err != nil {
			continue // One report is enough, but the calls must still end.
		}
		if err = r.checkBounds(); err != nil {
			t.Errorf("at %v, %v", time.Since(start), err)
		}
	}

	// Whether it is asked to or left alone, the guard must let go of everything.
	if len(r.callers)%2 == 0 {
		r.guard.CloseIdleConnections()
		time.Sleep(time.Second) // An upload may be in its last pause.
	} else {
		time.Sleep(idleTimeout + time.Second)
	}
	synctest.Wait()
	for s := range r.wire.snapshot() {
		t.Errorf("a socket was left open by %v", s.call)
	}
	for _, c := range r.callers {
		if c.bodyOpen.Load() {
			t.Errorf("the upload was not closed for %v", c.call)
		}
	}
}

func (r *run) start(client *http.Client) {
	for _, c := range r.callers {
		go c.run(client)
	}
	for _, at := range r.scenario.hangUps {
		time.AfterFunc(at, r.server.hangUp)
	}
}

func (r *run) isBusy() bool {
	return slices.ContainsFunc(r.callers, func(c *caller) bool { return c.result.Load() == nil })
}

func (r *run) isDialing() bool {
	for _, connected := range r.wire.snapshot() {
		if !connected {
			return true
		}
	}
	return false
}
