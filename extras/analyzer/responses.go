package analyzer

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// responses finds what is written to a ResponseWriter, directly or by a helper.
type responses struct {
	flow   *flow.Tracer
	facts  *facts
	taints *taints
	shown  map[flow.Node][]int // by function and frame
}

func newResponses(tracer *flow.Tracer, facts *facts, taints *taints) *responses {
	return &responses{flow: tracer, facts: facts, taints: taints, shown: map[flow.Node][]int{}}
}

// shownBy returns the taint of what call, which runs in frame, writes to a ResponseWriter.
func (r *responses) shownBy(call flow.Call, frame *flow.Frame) taint {
	var result taint
	fn := call.Instr.Parent()
	for _, arg := range r.shownArgs(call, frame) {
		own := r.taints.of(flow.Node{Frame: r.flow.Root(fn)}.At(arg))
		own.Raw = own.Raw || r.isRawForSomeCaller(fn, arg, own.Params)
		result = result.join(own)
	}
	return result
}

// isRawForSomeCaller reports whether v holds the error of a guarded client that
// fn is given. An error that fn is given, in one of params, is the caller's to redact.
func (r *responses) isRawForSomeCaller(fn *ssa.Function, v ssa.Value, params []int) bool {
	return r.taints.hasSources && slices.ContainsFunc(r.flow.Frames(fn), func(frame *flow.Frame) bool {
		isRaw := func(v ssa.Value) bool { return r.taints.of(flow.Node{Frame: frame}.At(v)).Raw }
		return isRaw(v) && !slices.ContainsFunc(params, func(index int) bool { return isRaw(fn.Params[index]) })
	})
}

// shownParams returns the parameters that fn writes to a ResponseWriter when it runs in frame.
func (r *responses) shownParams(fn *ssa.Function, frame *flow.Frame) []int {
	key := flow.Node{Value: fn, Frame: frame}
	if shown, ok := r.shown[key]; ok {
		return shown
	}
	r.shown[key] = nil // A recursive call finds this.
	var shown []int
	for call := range flow.Calls(fn) {
		shown = union(shown, r.shownBy(call, frame).Params)
	}
	r.shown[key] = shown
	return shown
}

// shownArgs returns the arguments that call writes to a ResponseWriter.
func (r *responses) shownArgs(call flow.Call, frame *flow.Frame) []ssa.Value {
	switch call.Name() {
	case "net/http.Error":
		return call.Args[1:2]
	case "net/http.Redirect":
		return call.Args[2:3]
	}
	if writer, ok := writerOf(call); ok && r.isResponse(flow.Node{Frame: frame}.At(call.Args[writer])) {
		return call.Args[writer+1:]
	}
	var args []ssa.Value
	// The first test is the cheap one. The second tells a helper's writers apart.
	if call.Body != nil && len(r.shownParams(call.Body, nil)) > 0 {
		for _, index := range r.shownParams(call.Body, r.flow.Enter(call, frame)) {
			args = append(args, call.Args[index])
		}
	}
	for index, param := range r.facts.params(call) {
		if param.Shown {
			args = append(args, call.Args[index])
		}
	}
	return args
}

// writerOf returns the argument to which call writes those after it.
func writerOf(call flow.Call) (index int, ok bool) {
	switch call.Name() {
	case "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "io.WriteString", "io.Copy", "(*encoding/json.Encoder).Encode",
		"(*encoding/xml.Encoder).Encode", "(net/http.Header).Set", "(net/http.Header).Add":
		return 0, true
	case "(*html/template.Template).Execute", "(*html/template.Template).ExecuteTemplate",
		"(*text/template.Template).Execute", "(*text/template.Template).ExecuteTemplate":
		return 1, true
	}
	isMethod := call.Func != nil && call.Func.Signature().Recv() != nil
	return 0, isMethod && (call.Func.Name() == "Write" || call.Func.Name() == "WriteString")
}

// isResponse reports whether n is a ResponseWriter, its header, or an encoder that writes to one.
func (r *responses) isResponse(n flow.Node) bool {
	return r.isWriter(n) || slices.ContainsFunc(r.flow.Origins(n), func(origin flow.Node) bool {
		call, _, ok := flow.ResultOf(origin.Value)
		if !ok || call.Func == nil || len(call.Args) == 0 {
			return false
		}
		name := call.Func.Name()
		return (name == "Header" || name == "NewEncoder" || name == "NewWriter") && r.isWriter(origin.At(call.Args[0]))
	})
}

func (r *responses) isWriter(n flow.Node) bool {
	return isResponseWriter(n.Value.Type()) || slices.ContainsFunc(r.flow.Origins(n), func(origin flow.Node) bool {
		return isResponseWriter(origin.Value.Type())
	})
}

func isResponseWriter(t types.Type) bool {
	return method(t, "WriteHeader") != nil && method(t, "Header") != nil
}
