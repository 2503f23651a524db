package analyzer

import (
	"go/types"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// A summary tells other packages about a function, a variable or a field.
// Fields are exported, here and below, because facts are stored with encoding/gob.
type summary struct {
	Values []valueSummary // a function's results, or at 0 the variable's value
	Params []paramSummary // a receiver comes first
}

func (*summary) AFact() {}

func (s summary) value(index int) valueSummary {
	if index >= len(s.Values) {
		return valueSummary{}
	}
	return s.Values[index]
}

type valueSummary struct {
	Route route
	URLs  []template
	Taint taint
}

// A paramSummary says what a function does with an argument.
type paramSummary struct {
	Usage usage // where it sends with it
	Sets  route // the transport that it gives it
	Shown bool  // whether it writes it to a ResponseWriter
}

// facts reads the summaries of other packages.
type facts struct{ pass *analysis.Pass }

func (f *facts) of(obj types.Object) summary {
	var s summary
	if obj.Pkg() != nil && obj.Pkg() != f.pass.Pkg {
		f.pass.ImportObjectFact(obj, &s)
	}
	return s
}

// params returns what the callee does with its arguments.
func (f *facts) params(call flow.Call) []paramSummary {
	if call.Func == nil || call.Body != nil {
		return nil
	}
	return f.of(call.Func).Params
}

// value returns the summary of the result, variable or field that v is.
func (f *facts) value(v ssa.Value) valueSummary {
	if call, index, ok := flow.ResultOf(v); ok && call.Func != nil {
		return f.of(call.Func).value(index)
	}
	if global := globalOf(v); global != nil {
		return f.of(global).value(0)
	}
	if field := flow.FieldOf(v); field != nil {
		return f.of(field).value(0)
	}
	return valueSummary{}
}
