package analyzer

import (
	"cmp"
	"go/types"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// exportSummaries records what other packages need to know about this one's
// exported names. settled holds the plain clients that are dealt with here.
func exportSummaries(c *checker, settled map[ssa.Value]bool) {
	export := func(obj types.Object, s summary) {
		if len(s.Values)+len(s.Params) > 0 {
			c.facts.pass.ExportObjectFact(obj, &s)
		}
	}
	isExported := func(obj types.Object) bool {
		return obj != nil && obj.Exported() && obj.Pkg() == c.facts.pass.Pkg && c.covers(obj.Pos())
	}
	for _, fn := range c.flow.Program.Funcs {
		if isExported(fn.Object()) {
			export(fn.Object(), summarizeFunc(c, fn, settled))
		}
	}
	// Tracing has a budget, so the same facts need the same order.
	values := assignedValues(c, isExported)
	for _, obj := range slices.SortedFunc(maps.Keys(values), func(a, b *types.Var) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Pos(), b.Pos()))
	}) {
		value := summarizeValue(c, obj.Type(), values[obj], settled)
		if obj.IsField() {
			// Any package can set the field, so only a guard is worth telling of.
			if value.Route.Level != guarded {
				continue
			}
			value = valueSummary{Route: value.Route}
		}
		export(obj, summary{Values: with(nil, 0, value)})
	}
}

// assignedValues returns what the package assigns to its exported variables and fields.
func assignedValues(c *checker, isExported func(types.Object) bool) map[*types.Var][]flow.Node {
	values := map[*types.Var][]flow.Node{}
	for _, w := range c.flow.Program.Writes {
		if w.Field != nil && isExported(w.Field) && isSender(w.Field.Type()) && typeName(w.Base.Type()) != guardType {
			values[w.Field] = append(values[w.Field], flow.Node{Value: w.Value})
		}
	}
	for _, member := range c.flow.Program.Funcs[0].Pkg.Members {
		if global, ok := member.(*ssa.Global); ok && isExported(global.Object()) {
			values[global.Object().(*types.Var)] = c.flow.Variable(global)
		}
	}
	return values
}

func summarizeFunc(c *checker, fn *ssa.Function, settled map[ssa.Value]bool) summary {
	var s summary
	root := flow.Node{Frame: c.flow.Root(fn)}
	results := fn.Signature.Results()
	for i := range results.Len() {
		var values []flow.Node
		for _, v := range flow.Returns(fn, i) {
			values = append(values, root.At(v))
		}
		value := summarizeValue(c, results.At(i).Type(), values, settled)
		if c.taints.canReturn(fn) {
			value.Taint = c.taints.ofAll(values)
		}
		s.Values = with(s.Values, i, value)
	}
	shown := c.responses.shownParams(fn, nil)
	for i, param := range fn.Params {
		p := paramSummary{Shown: slices.Contains(shown, i)}
		if isSender(param.Type()) {
			p.Usage = c.uses.of(param)
			p.Sets = c.routes.setOn(root.At(param))
		}
		s.Params = with(s.Params, i, p)
	}
	return s
}

func summarizeValue(c *checker, t types.Type, values []flow.Node, settled map[ssa.Value]bool) valueSummary {
	var s valueSummary
	for _, value := range values {
		if isSender(t) {
			s.Route = s.Route.join(c.routes.of(value))
		}
		if holdsURL(t) {
			s.URLs = union(s.URLs, c.urls.of(value, nil))
		}
	}
	for _, client := range s.Route.clients {
		s.Route.Settled = s.Route.Settled || slices.ContainsFunc(namesOf(client), func(v ssa.Value) bool { return settled[v] })
	}
	s.Route.clients = nil
	// To say that nothing is known is the same as to say nothing.
	if s.Route.Level == unknown {
		s.Route = route{}
	}
	if slices.Contains(s.URLs, anything) {
		s.URLs = nil
	}
	return s
}

// with puts entry at an index past the end of list, unless the entry is zero.
func with[V valueSummary | paramSummary](list []V, index int, entry V) []V {
	if reflect.ValueOf(entry).IsZero() {
		return list
	}
	return append(append(list, make([]V, index-len(list))...), entry)
}

// union returns the elements of a and b, each once. It changes neither.
func union[E comparable](a, b []E) []E {
	a = slices.Clip(a)
	for _, e := range b {
		if !slices.Contains(a, e) {
			a = append(a, e)
		}
	}
	return a
}
