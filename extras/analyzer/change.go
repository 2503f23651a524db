package analyzer

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// A change gives a client or a RoundTripper something new to send through.
type change struct {
	instr  ssa.Instruction
	target ssa.Value
	value  ssa.Value // nil if sets says what instr installs
	sets   route
}

// isConditional reports whether the code looks at the old transport first, to
// fill in a missing one or to replace only an *http.Transport. A guard survives that.
func (ch *change) isConditional() bool {
	for block := ch.instr.Block(); block.Idom() != nil; block = block.Idom() {
		above := block.Idom()
		branch, ok := above.Instrs[len(above.Instrs)-1].(*ssa.If)
		if ok && len(block.Preds) == 1 && rulesOutGuard(branch.Cond, block == above.Succs[0]) {
			return true
		}
	}
	return false
}

// rulesOutGuard reports whether a condition, if it has this outcome, shows
// that a transport is nil or an *http.Transport.
func rulesOutGuard(condition ssa.Value, outcome bool) bool {
	switch condition := condition.(type) {
	case *ssa.BinOp:
		field := flow.FieldOf(condition.X)
		return field != nil && isSender(field.Type()) && isNil(condition.Y) && (condition.Op == token.EQL) == outcome
	case *ssa.Extract:
		assertion, ok := condition.Tuple.(*ssa.TypeAssert)
		return ok && outcome && typeName(assertion.AssertedType) == transportType
	}
	return false
}

func findChanges(tracer *flow.Tracer, facts *facts) []*change {
	var changes []*change
	for _, w := range tracer.Program.Writes {
		if target := changedBy(w); target != nil {
			changes = append(changes, &change{instr: w.Instr, target: target, value: w.Value})
		}
		if isEgressProxy(tracer, w) {
			changes = append(changes, &change{instr: w.Instr, target: w.Base, sets: route{Level: unknown}})
		}
	}
	for instr := range tracer.Program.Instructions() {
		if store, ok := instr.(*ssa.Store); ok && overwritesClient(store) {
			changes = append(changes, &change{instr: store, target: store.Addr, value: store.Val})
		}
	}
	for _, call := range tracer.Program.Calls {
		changes = append(changes, changesIn(call, facts)...)
	}
	return changes
}

// overwritesClient reports whether store is *client = *other, which the tracer
// follows only where client is the address of a variable or a field.
func overwritesClient(store *ssa.Store) bool {
	switch store.Addr.(type) {
	case *ssa.Alloc, *ssa.Global, *ssa.FreeVar, *ssa.FieldAddr, *ssa.IndexAddr:
		return false
	}
	_, isZero := store.Val.(*ssa.Const) // The fields of a literal may be set next.
	return !isZero && typeName(store.Addr.Type()) == clientType
}

// isEgressProxy reports whether w is Proxy: http.ProxyURL(server.URL()), for a
// server from package egress, which has a guard of its own.
func isEgressProxy(tracer *flow.Tracer, w *flow.Write) bool {
	call, _, ok := flow.ResultOf(w.Value)
	if !ok || w.Field == nil || call.Name() != "net/http.ProxyURL" {
		return false
	}
	return slices.ContainsFunc(tracer.Origins(flow.Node{Value: call.Args[0]}), func(origin flow.Node) bool {
		source, _, ok := flow.ResultOf(origin.Value)
		return ok && source.Name() == "(*"+safehttpPath+"/egress.Server).URL"
	})
}

// changedBy returns the client or RoundTripper whose route w changes, or nil.
func changedBy(w *flow.Write) ssa.Value {
	if w.Field == nil {
		store, ok := w.Instr.(*ssa.Store)
		if !ok {
			return nil
		}
		if name := qualifiedName(globalOf(store.Addr)); name == "net/http.DefaultClient" || name == "net/http.DefaultTransport" {
			return store.Addr
		}
		return nil
	}
	// A guard's own Base is plain by design.
	if !isSender(w.Field.Type()) && !isDialField(w.Field) || typeName(w.Base.Type()) == guardType || !isSender(w.Base.Type()) {
		return nil
	}
	return w.Base
}

func changesIn(call flow.Call, facts *facts) []*change {
	if setsTransport[call.Name()] {
		return []*change{{instr: call.Instr, target: call.Args[0], value: call.Args[1]}}
	}
	var changes []*change
	switch {
	case call.Func == nil && call.Body == nil:
		// A function value, such as an option, may do anything to a client.
		for _, arg := range call.Args {
			if _, isBuiltin := call.Instr.Common().Value.(*ssa.Builtin); !isBuiltin && isClient(arg.Type()) {
				changes = append(changes, &change{instr: call.Instr, target: arg, sets: route{Level: unknown}})
			}
		}
	case !isModeled(call):
		for index, param := range facts.params(call) {
			if !param.Sets.isEmpty() {
				changes = append(changes, &change{instr: call.Instr, target: call.Args[index], sets: param.Sets})
			}
		}
	}
	return changes
}
