package analyzer

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// checkRemoved reports code that gives a guarded client a transport without the guard.
//
// Bad:
//
//	client := guard.Client()
//	client.Transport = otelhttp.NewTransport(http.DefaultTransport)
//
// Good:
//
//	client := guard.Client()
//	client.Transport = otelhttp.NewTransport(guard)
//
// It returns the plain clients that its reports are about.
func checkRemoved(c *checker) (reported map[ssa.Value]bool) {
	reported = map[ssa.Value]bool{}
	for _, ch := range c.routes.changes {
		if !c.covers(ch.instr.Pos()) || ch.isConditional() || hasSeveralTransports(ch.target.Type()) {
			continue
		}
		for _, frame := range c.flow.Frames(ch.instr.Parent()) {
			route := c.routes.ofChange(ch, frame)
			if !route.isPlain() && !isMock(route) || !isGuardedAt(c, ch.target, ch.instr, frame) {
				continue
			}
			c.report("removed", ch.instr.Pos(), removedMessage(ch, route))
			for _, client := range route.clients {
				reported[client.Value] = true
			}
		}
	}
	return reported
}

// hasSeveralTransports reports whether t is a RoundTripper that picks among
// others, so that a plain one may stand beside the guard and not in its place.
func hasSeveralTransports(t types.Type) bool {
	fields, ok := flow.Deref(t).Underlying().(*types.Struct)
	if !ok || isClient(t) {
		return false
	}
	count := 0
	for field := range fields.Fields() {
		if isSender(field.Type()) {
			count++
		}
	}
	return count > 1
}

func isMock(r route) bool {
	return !r.isGuarded() && slices.ContainsFunc(r.clients, func(n flow.Node) bool {
		return typeName(n.Value.Type()) == httpmockPath+".MockTransport"
	})
}

func removedMessage(ch *change, r route) string {
	if isMock(r) {
		return "this mock replaces the client's guard; put it beneath the guard with safehttptest's Network.Mock"
	}
	const advice = "put TLS and pool settings in the guard's Base and a proxy in its Proxy, and give other RoundTrippers the guard to send through"
	if instr, ok := ch.instr.(ssa.CallInstruction); ok {
		if fn := flow.CallOf(instr).Func; fn != nil {
			return fn.Name() + " replaces the client's guard with a plain transport; " + advice
		}
	}
	return "this replaces the client's guard with a plain transport; " + advice
}

// isGuardedAt reports whether client has a guard by the time that instr runs in frame.
func isGuardedAt(c *checker, client ssa.Value, instr ssa.Instruction, frame *flow.Frame) bool {
	found := false
	for _, origin := range c.flow.Origins(flow.Node{Frame: frame}.At(client)) {
		route := c.routes.atBirth(origin)
		for _, ch := range c.routes.changesOf(origin) {
			if comesBefore(c, ch.instr, instr, frame, origin) {
				route = route.join(c.routes.ofChange(ch, origin.Frame))
			}
		}
		if route.isPlain() {
			return false // The code may run only for this client, which has no guard to lose.
		}
		found = found || route.isGuarded()
	}
	return found
}

// comesBefore reports whether first is known to run before second, which runs
// in frame. Both act on origin.
func comesBefore(c *checker, first, second ssa.Instruction, frame *flow.Frame, origin flow.Node) bool {
	if lifted := frame.Lift(second, first.Parent()); lifted != nil {
		return flow.Precedes(first, lifted)
	}
	// A constructor or an initializer is done before anyone else has the client.
	maker := first.Parent()
	if maker == origin.Value.Parent() || origin.Frame.Of(maker) != nil || maker.Syntax() == nil {
		return true
	}
	// first may be in a helper that second's function has called by then.
	return slices.ContainsFunc(c.flow.Frames(maker), func(helper *flow.Frame) bool {
		lifted := helper.Lift(first, second.Parent())
		return lifted != nil && flow.Precedes(lifted, second)
	})
}
