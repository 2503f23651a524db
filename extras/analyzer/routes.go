package analyzer

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// routes works out which clients, transports and dial functions are guarded.
type routes struct {
	flow     *flow.Tracer
	facts    *facts
	changes  []*change
	byTarget map[ssa.Value][]targetedChange
	defaults map[string]level
	known    map[flow.Node]route
	nesting  nesting
	cutShort bool // whether the current answer met a cycle or a bound
}

type targetedChange struct {
	object flow.Node
	change *change
}

func newRoutes(tracer *flow.Tracer, facts *facts) *routes {
	r := &routes{
		flow:     tracer,
		facts:    facts,
		changes:  findChanges(tracer, facts),
		byTarget: map[ssa.Value][]targetedChange{},
		defaults: map[string]level{},
		known:    map[flow.Node]route{},
	}
	for _, ch := range r.changes {
		for _, object := range tracer.Origins(flow.Node{Value: ch.target}) {
			r.byTarget[object.Value] = append(r.byTarget[object.Value], targetedChange{object, ch})
		}
	}
	r.findGuardedDefaults()
	return r
}

// of returns the route of n, with every transport that it is ever given.
func (r *routes) of(n flow.Node) route {
	if known, ok := r.known[n]; ok {
		return known
	}
	isOutermost := r.nesting.isEmpty()
	if isOutermost {
		r.cutShort = false
	}
	var result route
	for _, origin := range r.flow.Origins(n) {
		result = result.join(r.ofOrigin(origin))
	}
	// Inside a cycle, the answer lacks what the outer calls have yet to add.
	if isOutermost || !r.cutShort {
		r.known[n] = result
	}
	return result
}

func (r *routes) ofOrigin(origin flow.Node) route {
	if r.nesting.has(origin) {
		r.cutShort = true
		return route{} // As in c.Transport = wrap(c.Transport).
	}
	if !r.nesting.enter(origin) {
		r.cutShort = true
		return route{Level: unknown}
	}
	defer r.nesting.leave()

	var self route
	if !isNil(origin.Value) && isSender(origin.Value.Type()) {
		self.clients = []flow.Node{origin}
	}
	return self.join(r.atBirth(origin)).join(r.changesTo(origin))
}

// changesOf returns the changes that are made to an origin.
func (r *routes) changesOf(origin flow.Node) []*change {
	var changes []*change
	for _, t := range r.byTarget[origin.Value] {
		if t.object.Same(origin) {
			changes = append(changes, t.change)
		}
	}
	return changes
}

// changesTo returns the route of the transports that an origin is given.
func (r *routes) changesTo(origin flow.Node) route {
	var result route
	for _, ch := range r.changesOf(origin) {
		result = result.join(r.ofChange(ch, origin.Frame))
	}
	return result
}

// setOn returns the route that a function gives to its parameter, in place of any guard.
func (r *routes) setOn(param flow.Node) route {
	var result route
	for _, ch := range r.changesOf(param) {
		if sets := r.ofChange(ch, param.Frame); !sets.isPlain() || !ch.isConditional() {
			result = result.join(sets)
		}
	}
	return route{Level: result.Level, Params: result.Params}
}

// ofChange returns the route of the transport that ch installs.
func (r *routes) ofChange(ch *change, frame *flow.Frame) route {
	at := flow.Node{Frame: frame}
	if ch.value != nil {
		return r.of(at.At(ch.value))
	}
	if call, ok := ch.instr.(ssa.CallInstruction); ok {
		return r.withArgs(ch.sets, at, flow.CallOf(call))
	}
	return ch.sets
}

// withArgs fills in the parameters of a summary's route from a call.
func (r *routes) withArgs(summarized route, at flow.Node, call flow.Call) route {
	result := route{Level: summarized.Level, Settled: summarized.Settled}
	for _, index := range summarized.Params {
		if index < len(call.Args) {
			result = result.join(r.of(at.At(call.Args[index])))
		}
	}
	return result
}

// atBirth returns the route that an origin has before any change.
func (r *routes) atBirth(origin flow.Node) route {
	v := origin.Value
	name := typeName(v.Type())
	if name == guardType {
		return route{Level: guarded}
	}
	if isNil(v) {
		if types.IsInterface(v.Type()) {
			return r.ofDefaultTransport() // To net/http and most libraries, nil means that one.
		}
		return route{}
	}
	if call, _, ok := flow.ResultOf(v); ok {
		return r.ofResult(origin, call)
	}
	if name == transportType || name == "golang.org/x/net/http2.Transport" {
		return route{Level: max(plain, r.facts.value(v).Route.Level)}
	}
	if index, ok := origin.Param(); ok {
		return route{Params: []int{index}}
	}
	switch qualifiedName(globalOf(v)) {
	case "net/http.DefaultTransport":
		return r.ofDefaultTransport()
	case "net/http.DefaultClient":
		return r.ofDefaultClient()
	}
	if summarized := r.facts.value(v).Route; !summarized.isEmpty() {
		return summarized
	}
	switch v.(type) {
	case *ssa.Function, *ssa.MakeClosure:
		return r.ofFunc(origin)
	}
	if r.isDeclaredHere(v) {
		return r.ofZeroStruct(origin)
	}
	return route{Level: unknown}
}

func (r *routes) ofResult(origin flow.Node, call flow.Call) route {
	if level := madeBy[call.Name()]; level != nothing {
		return route{Level: level}
	}
	result := route{Level: unknown}
	if summarized := r.facts.value(origin.Value).Route; !summarized.isEmpty() {
		result = r.withArgs(summarized, origin, call)
	} else if typeName(origin.Value.Type()) == transportType {
		result.Level = plain
	}
	// Whatever is made from a guard is taken to send through it.
	for _, arg := range call.Args {
		if isSender(arg.Type()) && r.of(origin.At(arg)).isGuarded() {
			result.Level = guarded
		}
	}
	return result
}

// isDeclaredHere reports whether v is a struct that starts as its zero value in this package.
func (r *routes) isDeclaredHere(v ssa.Value) bool {
	if _, ok := flow.Deref(v.Type()).Underlying().(*types.Struct); !ok {
		return false
	}
	switch v := v.(type) {
	case *ssa.Alloc, *ssa.Const:
		return true
	case *ssa.Global:
		return v.Pkg.Pkg == r.facts.pass.Pkg
	case *ssa.FieldAddr:
		field := flow.FieldOf(v)
		return field != nil && field.Pkg() == r.facts.pass.Pkg && (!field.Exported() || field.Embedded())
	}
	return false
}

// ofZeroStruct returns the route of a client or a RoundTripper that is built
// field by field. The fields that are set are among its changes.
func (r *routes) ofZeroStruct(origin flow.Node) route {
	t := origin.Value.Type()
	result := route{Level: unknown}
	for field := range flow.Deref(t).Underlying().(*types.Struct).Fields() {
		switch {
		case typeName(field.Type()) == guardType:
			return route{Level: guarded}
		case isSender(field.Type()) && len(r.changesOf(origin)) > 0:
			result = route{Level: plain}
		case isSender(field.Type()):
			result = r.ofDefaultTransport()
		}
	}
	if roundTrip := method(t, "RoundTrip"); result.Level == unknown && roundTrip != nil {
		return r.ofBody(r.flow.Program.Funcs[0].Prog.FuncValue(roundTrip.Origin()), nil)
	}
	return result
}

// ofFunc returns the route of a dial function, or of a function used as a RoundTripper.
func (r *routes) ofFunc(origin flow.Node) route {
	if closure, ok := origin.Value.(*ssa.MakeClosure); ok && closure.Fn.(*ssa.Function).Object() != nil {
		switch receiver := closure.Bindings[0]; {
		case typeName(receiver.Type()) == "net.Dialer":
			return route{Level: plain}
		case isSender(receiver.Type()):
			return r.of(origin.At(receiver))
		}
	}
	return r.ofBody(flow.FuncOf(origin.Value), origin.Frame)
}

// ofBody returns the route of whatever fn sends or dials with. A function that
// does neither, such as a mock or a dialer of one fixed socket, is unknown.
func (r *routes) ofBody(fn *ssa.Function, frame *flow.Frame) route {
	if fn == nil {
		return route{Level: unknown}
	}
	var result route
	for call := range flow.Calls(fn) {
		switch call.Name() {
		case "(*" + guardType + ").DialContext":
			return route{Level: guarded}
		case "net.Dial", "(*net.Dialer).Dial", "(*net.Dialer).DialContext":
			if address, ok := call.Args[len(call.Args)-1].(*ssa.Parameter); ok && slices.Contains(fn.Params, address) {
				result = result.join(route{Level: plain})
			}
		default:
			if isSendMethod(call.Func) && call.Func.Signature().Recv() != nil {
				result = result.join(r.of(flow.Node{Frame: frame}.At(call.Args[0])))
			}
		}
	}
	if result.isEmpty() {
		return route{Level: unknown}
	}
	return result
}

// ofDefaultTransport returns the route of http.DefaultTransport, which this package may have replaced.
func (r *routes) ofDefaultTransport() route {
	return route{Level: max(plain, r.defaults["net/http.DefaultTransport"])}
}

// ofDefaultClient returns the route of http.DefaultClient, which this package may have changed.
func (r *routes) ofDefaultClient() route {
	return r.ofDefaultTransport().join(route{Level: r.defaults["net/http.DefaultClient"]})
}

// findGuardedDefaults notes the variables of net/http in which the package puts a guard.
func (r *routes) findGuardedDefaults() {
	for _, ch := range r.changes {
		global := globalOf(ch.target)
		if global != nil && global.Pkg().Path() == "net/http" && r.ofChange(ch, nil).isGuarded() {
			r.defaults[qualifiedName(global)] = guarded
		}
	}
	clear(r.known) // Those answers took the defaults to be plain.
}
