package analyzer

import "github.com/safehttp/safehttp/extras/analyzer/internal/flow"

// A level says whether requests go through the guard. Where a value has several
// origins the highest level counts, so that any doubt keeps a client from being plain.
type level int

const (
	nothing level = iota // no value, such as the nil client beside an error
	plain
	unknown
	guarded
)

// A route is what is known about the way that a client, a RoundTripper or a
// dial function takes to the network.
type route struct {
	Level   level
	Params  []int // the parameters that it also depends on
	Settled bool  // the package that made it has reported it, or trusts it

	clients []flow.Node // the clients on the way, outermost first
}

func (r route) join(s route) route {
	return route{
		Level:   max(r.Level, s.Level),
		Params:  union(r.Params, s.Params),
		Settled: r.Settled || s.Settled,
		clients: union(r.clients, s.clients),
	}
}

func (r route) isGuarded() bool { return r.Level == guarded }

func (r route) isPlain() bool { return r.Level == plain && len(r.Params) == 0 }

func (r route) isEmpty() bool { return r.Level == nothing && len(r.Params) == 0 }
