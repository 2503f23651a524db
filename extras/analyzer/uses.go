package analyzer

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// A usage is what a package does with one client.
type usage struct {
	URLs    []template // where it sends
	Wrapped bool       // whether it gives the client to safehttp.Wrap

	open token.Pos // the first send to a host that is not fixed
}

// isSafe reports whether the client is known to need no guard of its own.
func (u usage) isSafe() bool {
	return allFixed(u.URLs) && (u.Wrapped || len(u.URLs) > 0)
}

// safeURL stands for any URL that has a fixed host or is on a trusted line.
const safeURL template = "http://safe/"

// uses finds the usage of each client, by where the client is made.
type uses struct {
	flow     *flow.Tracer
	routes   *routes
	urls     *urls
	out      *reporter
	byOrigin map[ssa.Value]usage
}

func newUses(tracer *flow.Tracer, facts *facts, routes *routes, urls *urls, out *reporter) *uses {
	u := &uses{flow: tracer, routes: routes, urls: urls, out: out, byOrigin: map[ssa.Value]usage{}}
	// Wrap comes first, because it changes how a send counts.
	for _, call := range tracer.Program.Calls {
		for index, param := range facts.params(call) {
			if param.Usage.Wrapped && !isModeled(call) {
				u.addWrap(call.Args[index])
			}
		}
		if call.Name() == wrapFunc {
			u.addWrap(call.Args[0])
		}
	}
	for _, call := range tracer.Program.Calls {
		u.addCall(call, facts)
	}
	for _, w := range tracer.Program.Writes {
		switch {
		case w.Field == nil:
		case typeName(w.Base.Type()) == proxyType && (w.Field.Name() == "Rewrite" || w.Field.Name() == "Director"):
			u.addRewrite(w)
		case isClient(w.Field.Type()) && w.Field.Pkg() != facts.pass.Pkg:
			u.addConfig(w)
		}
	}
	return u
}

func (u *uses) of(origin ssa.Value) usage { return u.byOrigin[origin] }

// namesOf returns the values under which a client's usage is kept: its origin,
// and the calls of the helpers that returned it.
func namesOf(client flow.Node) []ssa.Value {
	names := []ssa.Value{client.Value}
	if _, isParam := client.Value.(*ssa.Parameter); isParam {
		return names
	}
	for frame := client.Frame; frame != nil; frame = frame.Caller {
		if call, ok := frame.Call.(*ssa.Call); ok {
			names = append(names, call)
		}
	}
	return names
}

func (u *uses) addWrap(client ssa.Value) {
	for _, origin := range u.flow.Origins(flow.Node{Value: client}) {
		for _, name := range namesOf(origin) {
			use := u.byOrigin[name]
			use.Wrapped = true
			u.byOrigin[name] = use
		}
	}
}

func (u *uses) addCall(call flow.Call, facts *facts) {
	if s, ok := sendOf(call); ok {
		if s.client != nil {
			u.addSend(call.Instr, s.client, func(at flow.Node) []template {
				urls := u.urls.of(at.At(s.url), call.Instr)
				if !isResty(s.client.Type()) {
					return urls
				}
				// resty appends a path to its base URL, so not even "//" can change the host.
				if allRooted(urls) {
					return []template{safeURL}
				}
				return withPathParams(urls)
			})
		}
		return
	}
	if proxy := call.Instr.Value(); call.Name() == newProxyFunc && proxy != nil {
		u.addSend(call.Instr, proxy, func(at flow.Node) []template { return u.urls.of(at.At(call.Args[0]), call.Instr) })
		return
	}
	if isModeled(call) {
		return
	}
	for index, param := range facts.params(call) {
		for _, t := range param.Usage.URLs {
			u.addSend(call.Instr, call.Args[index], func(at flow.Node) []template {
				return t.withArgs(func(i int) []template { return u.urls.of(at.At(call.Args[i]), call.Instr) })
			})
		}
	}
}

// addRewrite counts each target that a ReverseProxy's Rewrite or Director sets as a send.
func (u *uses) addRewrite(hook *flow.Write) {
	for _, origin := range u.flow.Origins(flow.Node{Value: hook.Value}) {
		fn := flow.FuncOf(origin.Value)
		if fn == nil {
			continue
		}
		for call := range flow.Calls(fn) {
			if call.Name() == "(*net/http/httputil.ProxyRequest).SetURL" {
				u.addSend(call.Instr, hook.Base, func(at flow.Node) []template { return u.urls.of(at.At(call.Args[1]), call.Instr) })
			}
		}
		for _, w := range u.flow.Program.Writes {
			if w.Instr.Parent() == fn && w.Field != nil && slices.Contains(urlFields(w.Base.Type()), w.Field) {
				u.addSend(w.Instr, hook.Base, func(at flow.Node) []template { return u.urls.ofWrite(w, at) })
			}
		}
	}
}

// addConfig counts a client in another package's struct, such as an SDK's
// configuration, as sending to the URL that is set beside it.
func (u *uses) addConfig(client *flow.Write) {
	for _, name := range []string{"Address", "BaseURL", "Endpoint", "URL"} {
		field := fieldNamed(client.Base.Type(), name)
		if field == nil || !holdsURL(field.Type()) {
			continue
		}
		for _, config := range u.flow.Origins(flow.Node{Value: client.Base}) {
			for _, w := range u.flow.WritesTo(config, field) {
				u.addSend(client.Instr, client.Value, func(at flow.Node) []template { return u.urls.of(at.At(w.Value), nil) })
			}
		}
	}
}

// addSend records a send with client. It takes each caller of the function by
// itself, so that a shared helper does not mix one caller's client with another's URL.
func (u *uses) addSend(instr ssa.Instruction, client ssa.Value, urlsAt func(flow.Node) []template) {
	for _, frame := range u.flow.Frames(instr.Parent()) {
		at := flow.Node{Frame: frame}
		route := u.routes.of(at.At(client))
		urls := []template{safeURL}
		if !u.out.isSilencedIn(instr, frame) {
			urls = urlsAt(at)
		}
		for _, origin := range route.clients {
			// In s.client, err = Wrap(s.client, p), the field holds both clients in turn.
			if route.isGuarded() && u.byOrigin[origin.Value].Wrapped {
				continue
			}
			for _, name := range namesOf(origin) {
				u.add(name, inTermsOf(origin, frame, urls), instr.Pos())
			}
		}
	}
}

// inTermsOf keeps the placeholders for parameters only where the client is a
// parameter of the same function, whose summary they will be part of.
func inTermsOf(client flow.Node, frame *flow.Frame, urls []template) []template {
	if _, ok := client.Param(); ok && frame.Of(client.Value.Parent()) == client.Frame {
		return urls
	}
	var closed []template
	for _, t := range urls {
		closed = union(closed, t.withArgs(func(int) []template { return []template{anything} }))
	}
	return closed
}

func (u *uses) add(origin ssa.Value, urls []template, pos token.Pos) {
	use := u.byOrigin[origin]
	for _, t := range urls {
		if t.hasFixedHost() {
			t = safeURL // One stands for all, which keeps the list short.
		} else if !use.open.IsValid() {
			use.open = pos
		}
		use.URLs = union(use.URLs, []template{t})
	}
	u.byOrigin[origin] = use
}
