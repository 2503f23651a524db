package differential

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/safehttp/safehttp"
)

// A scenario is a client's settings, some hosts, and the calls made to them.
//
// Its times are random to the nanosecond, so that no two events coincide. If a
// server closed a connection just as a request took it, either client could fail
// by chance.
type scenario struct {
	settings settings
	hosts    []*host
	calls    []*call
	hangUps  []time.Duration // when the servers close their idle connections
}

type settings struct {
	http2           bool
	timeout         time.Duration
	maxIdle         int
	maxIdlePerHost  int
	maxConnsPerHost int
}

type host struct {
	name    string
	scheme  string
	http2   bool
	answers []answer
}

// An answer is one of a host's addresses.
type answer struct {
	addr  netip.Addr
	state state
	delay time.Duration // until it accepts or refuses
}

type state string

const (
	live     state = "live"
	refusing state = "refusing"
	silent   state = "silent"
)

// A call is one request, with the response that it is to get.
type call struct {
	id       int
	host     *host
	start    time.Duration
	patience time.Duration // until the caller cancels; if 0, until it asks for a connection

	upload   transfer
	streamed bool // the upload has no length, and cannot be sent again

	think    time.Duration // until the response's headers
	download transfer
	gzip     bool
	ending   ending
}

// A transfer is a body that is sent in three parts, with a pause before each.
type transfer struct {
	size  int
	pause time.Duration
}

type ending string

const (
	keepAlive ending = "keep-alive"
	goAway    ending = "close" // Connection: close in HTTP/1, and GOAWAY in HTTP/2
	cutOff    ending = "cut off"
)

const (
	// connectTimeout is the time that either client has for one connection.
	connectTimeout = 30 * time.Second
	// forever is the patience of a caller who cancels only a request that hangs.
	forever = time.Hour
)

// dice makes the random choices for one scenario.
type dice struct{ rand *rand.Rand }

func (d dice) oneIn(n int) bool { return d.rand.IntN(n) == 0 }

func (d dice) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(d.rand.Int64N(int64(limit)))
}

func pick[T any](d dice, choices ...T) T { return choices[d.rand.IntN(len(choices))] }

func newScenario(seed uint64) *scenario {
	d := dice{rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // A seed must give the same scenario each time.
	s := &scenario{settings: newSettings(d)}
	for range 2 + d.rand.IntN(6) {
		s.addHost(d, func() state { return pick(d, live, live, live, refusing, silent) })
	}

	// Calls come in bursts, so that they compete for dials and then leave connections idle.
	for range 3 + d.rand.IntN(4) {
		start, length := d.upTo(8*time.Second), pick(d, time.Millisecond, time.Second)
		hosts := s.hosts[d.rand.IntN(len(s.hosts)):]
		for range 1 + d.rand.IntN(20) {
			s.addCall(d, pick(d, hosts...), start+d.upTo(length))
		}
	}
	if d.oneIn(4) {
		s.addOutage(d)
	}
	if d.oneIn(2) {
		s.addQuitters(d)
	}

	// net/http fails the next request if a server closes an HTTP/2 connection that
	// was never used. Which client has such a connection is a matter of chance.
	if !s.settings.http2 {
		for range d.rand.IntN(4) {
			s.hangUps = append(s.hangUps, d.upTo(10*time.Second))
		}
	}
	return s
}

func newSettings(d dice) settings {
	s := settings{
		http2:          !d.oneIn(3),
		timeout:        pick(d, connectTimeout, safehttp.NoLimit),
		maxIdle:        pick(d, 1, 2, 5, 100),
		maxIdlePerHost: pick(d, 1, 2, 100),
	}
	// With a timeout, chance would decide which requests get through a queue in time.
	if s.timeout == safehttp.NoLimit {
		s.maxConnsPerHost = pick(d, 0, 1, 3)
	}
	return s
}

func (s *scenario) addHost(d dice, nextState func() state) *host {
	id := len(s.hosts)
	h := &host{name: fmt.Sprintf("host%d.example.com", id), scheme: pick(d, "https", "https", "http")}
	h.http2 = s.settings.http2 && h.scheme == "https"
	slowest := pick(d, time.Millisecond, 100*time.Millisecond, 2*time.Second)
	for i := range pick(d, 1, 1, 2, 3, 4) {
		addr := fmt.Sprintf(pick(d, "93.184.%d.%d", "2606:2800::%d:%d"), id+1, i+1)
		h.answers = append(h.answers, answer{netip.MustParseAddr(addr), nextState(), d.upTo(slowest)})
	}
	s.hosts = append(s.hosts, h)
	return h
}

func (s *scenario) addCall(d dice, h *host, start time.Duration) *call {
	newTransfer := func() transfer {
		size := d.rand.IntN(pick(d, 1, 100, 5_000, 100_000))
		return transfer{size, d.upTo(pick(d, time.Millisecond, 300*time.Millisecond))}
	}
	c := &call{
		id:       len(s.calls),
		host:     h,
		start:    start,
		patience: forever,
		think:    d.upTo(pick(d, time.Millisecond, 500*time.Millisecond)),
		download: newTransfer(),
		gzip:     d.oneIn(4),
		ending:   pick(d, keepAlive, keepAlive, keepAlive, keepAlive, keepAlive, goAway, cutOff),
	}
	if d.oneIn(2) {
		c.upload, c.streamed = newTransfer(), d.oneIn(2)
	}
	if d.oneIn(4) {
		c.patience = d.upTo(pick(d, 2*time.Millisecond, 200*time.Millisecond, 2*time.Second))
	}
	s.calls = append(s.calls, c)
	return c
}

// addOutage adds silent hosts, and enough impatient callers to pass the bounds on
// dials that outlive their requests.
func (s *scenario) addOutage(d dice) {
	for range pick(d, 1, 5) {
		h := s.addHost(d, func() state { return silent })
		for range maxOrphansPerHost + 8 {
			s.addCall(d, h, d.upTo(5*time.Second)).patience = d.upTo(time.Second)
		}
	}
}

// addQuitters adds callers who cancel just as their dials start, each to a host
// of its own. These events do coincide, since the race between them is the point.
func (s *scenario) addQuitters(d dice) {
	start := d.upTo(time.Second)
	for range 100 {
		h := s.addHost(d, func() state { return live })
		h.scheme, h.http2 = "http", false // So many handshakes would only cost time.
		s.addCall(d, h, start).patience = 0
	}
}

func (h *host) isReachable() bool {
	return slices.ContainsFunc(h.answers, func(a answer) bool { return a.state == live })
}

func (h *host) String() string { return fmt.Sprintf("%s://%s %v", h.scheme, h.name, h.answers) }

func (a answer) String() string { return fmt.Sprintf("%s (%s, %v)", a.addr, a.state, a.delay) }

func (c *call) String() string {
	return fmt.Sprintf("call %d at %v to %v: patience %v, upload of %d bytes (streamed: %t), download of %d (gzip: %t), %s",
		c.id, c.start, c.host, c.patience, c.upload.size, c.streamed, c.download.size, c.gzip, c.ending)
}

// content returns size bytes that no other call has, so that a mix-up shows.
func (c *call) content(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(c.id), byte(c.id >> 8)}).Read(content) //nolint:gosec // The low bytes are enough.
	return content
}

// parts splits content in three.
func parts(content []byte) [][]byte {
	third := len(content) / 3
	return [][]byte{content[:third], content[third : 2*third], content[2*third:]}
}
