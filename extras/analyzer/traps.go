package analyzer

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// checkTraps is the part of the removed check that knows libraries: the calls
// and settings that drop a guard, go around it or are lost on it.
//
// Bad:
//
//	collector.WithTransport(guard)
//	collector.SetProxyFunc(proxy)
//
// Good:
//
//	guard.Proxy = proxy
//	collector.WithTransport(guard)
func checkTraps(c *checker) {
	for _, call := range c.flow.Program.Calls {
		if !c.covers(call.Instr.Pos()) {
			continue
		}
		name := call.Name()
		if message, ok := trapsOnGuardedClient[name]; ok {
			if slices.ContainsFunc(c.flow.Frames(call.Instr.Parent()), func(frame *flow.Frame) bool {
				return isGuardedAt(c, call.Args[0], call.Instr, frame)
			}) {
				c.report("removed", call.Instr.Pos(), message)
			}
		}
		if strings.HasPrefix(name, grpcPath+".") {
			checkGRPCTarget(c, call)
		}
	}
	for _, w := range c.flow.Program.Writes {
		if w.Field == nil || !c.covers(w.Instr.Pos()) {
			continue
		}
		switch owner := typeName(w.Base.Type()); {
		case (owner == gorillaType || owner == transportType) && isDialField(w.Field):
			checkProxyBesideDialer(c, w)
		case owner == oauth2Path+".Transport" && w.Field.Name() == "Base":
			checkTokenURL(c, w)
		}
	}
}

// trapsOnGuardedClient lists what must not be called with a guarded client as
// the receiver or the first argument.
var trapsOnGuardedClient = map[string]string{
	httpmockPath + ".ActivateNonDefault": "httpmock.ActivateNonDefault replaces the client's guard; put the mock beneath it with safehttptest's Network.Mock",
	collyMethod + "SetProxy":             "SetProxy replaces the collector's guard; set the guard's Proxy instead",
	collyMethod + "SetProxyFunc":         "SetProxyFunc replaces the collector's guard; set the guard's Proxy instead",
	restyMethod + "SetProxy":             "SetProxy does nothing on a guarded resty client; set the guard's Proxy instead",
	restyMethod + "SetTLSClientConfig":   "SetTLSClientConfig does nothing on a guarded resty client; set the guard's Base.TLSClientConfig instead",
}

// checkProxyBesideDialer reports a proxy that is set beside the guard's
// DialContext, which is then asked for the proxy and never for the target.
func checkProxyBesideDialer(c *checker, dial *flow.Write) {
	const problem = "the guard judges the proxy and never sees the target; "
	if !c.routes.of(flow.Node{Value: dial.Value}).isGuarded() {
		return
	}
	for _, origin := range c.flow.Origins(flow.Node{Value: dial.Base}) {
		writes := c.flow.WritesTo(origin, fieldNamed(dial.Base.Type(), "Proxy"))
		for _, w := range writes {
			if !isNil(w.Value) {
				c.report("removed", w.Instr.Pos(), "with this Proxy, "+problem+"leave it nil, and set the guard's Proxy instead")
			}
		}
		if len(writes) == 0 && hasProxyFromEnvironment(c, origin) {
			c.report("removed", dial.Instr.Pos(), "this is the default dialer or a copy of it, so with a proxy in the environment, "+problem+"set Proxy to nil")
		}
	}
}

func hasProxyFromEnvironment(c *checker, origin flow.Node) bool {
	if call, _, ok := flow.ResultOf(origin.Value); ok && call.Name() == "(*"+transportType+").Clone" {
		return slices.ContainsFunc(c.flow.Origins(origin.At(call.Args[0])), func(original flow.Node) bool {
			return qualifiedName(globalOf(original.Value)) == "net/http.DefaultTransport"
		})
	}
	name := qualifiedName(globalOf(origin.Value))
	return name == gorillaPath+".DefaultDialer" || name == "net/http.DefaultTransport"
}

// checkTokenURL reports an oauth2.Transport with a guard in Base, whose token
// source still fetches tokens with http.DefaultClient.
func checkTokenURL(c *checker, base *flow.Write) {
	if !c.routes.of(flow.Node{Value: base.Value}).isGuarded() || c.routes.ofDefaultClient().isGuarded() || hasFixedTokenURLs(c) {
		return
	}
	for _, transport := range c.flow.Origins(flow.Node{Value: base.Base}) {
		for _, source := range c.flow.Field(transport, fieldNamed(base.Base.Type(), "Source")) {
			if fetchesWithDefaultClient(c, source, map[flow.Node]bool{}) {
				c.report("removed", base.Instr.Pos(), "Base does not guard the request for a token; "+
					"write ctx = context.WithValue(ctx, oauth2.HTTPClient, guard.Client()), then config.Client(ctx)")
			}
		}
	}
}

// hasFixedTokenURLs reports whether the package sets a TokenURL, and only to constant hosts.
func hasFixedTokenURLs(c *checker) bool {
	var urls []template
	for _, w := range c.flow.Program.Writes {
		if w.Field != nil && w.Field.Name() == "TokenURL" && strings.HasPrefix(w.Field.Pkg().Path(), oauth2Path) {
			urls = union(urls, c.urls.of(flow.Node{Value: w.Value}, w.Instr))
		}
	}
	return len(urls) > 0 && allFixed(urls)
}

// fetchesWithDefaultClient follows a token source to its context, and that to
// its root. It reports whether oauth2.HTTPClient is set nowhere on the way.
func fetchesWithDefaultClient(c *checker, n flow.Node, seen map[flow.Node]bool) bool {
	for _, origin := range c.flow.Origins(n) {
		if seen[origin] {
			continue
		}
		seen[origin] = true
		if _, ok := origin.Value.(*ssa.Parameter); ok && typeName(origin.Value.Type()) == "context.Context" {
			continue
		}
		call, _, ok := flow.ResultOf(origin.Value)
		if !ok || call.Func == nil || call.Func.Pkg() == nil {
			return false
		}
		var next ssa.Value
		switch path, name := call.Func.Pkg().Path(), call.Func.Name(); {
		case name == "Background" || name == "TODO" || name == "Context":
			continue
		case call.Name() == "context.WithValue" && isHTTPClientKey(c, origin.At(call.Args[1])):
			return false
		case path == "context":
			next = call.Args[0]
		case strings.HasPrefix(path, oauth2Path) && len(call.Args) > 1 && (name == "TokenSource" || strings.HasPrefix(name, "ReuseTokenSource")):
			next = call.Args[1]
		default:
			return false
		}
		if !fetchesWithDefaultClient(c, origin.At(next), seen) {
			return false
		}
	}
	return true
}

func isHTTPClientKey(c *checker, key flow.Node) bool {
	return slices.ContainsFunc(c.flow.Origins(key), func(origin flow.Node) bool {
		return qualifiedName(globalOf(origin.Value)) == oauth2Path+".HTTPClient"
	})
}

// checkGRPCTarget reports a connection through the guard's DialContext whose
// target grpc resolves itself, so that the guard is given only an address.
func checkGRPCTarget(c *checker, call flow.Call) {
	var target ssa.Value
	var resolves func(t template) bool
	switch name := call.Func.Name(); name {
	case "NewClient":
		target = call.Args[0]
		resolves = func(t template) bool { return !strings.HasPrefix(string(t), "passthrough:") }
	case "Dial", "DialContext": // These pass a bare target through.
		target = call.Args[len(call.Args)-2]
		resolves = func(t template) bool { return strings.HasPrefix(string(t), "dns:") }
	default:
		return
	}
	for _, option := range c.flow.Elements(flow.Node{Value: call.Args[len(call.Args)-1]}) {
		for _, origin := range c.flow.Origins(option) {
			dialer, _, ok := flow.ResultOf(origin.Value)
			if !ok || dialer.Name() != grpcPath+".WithContextDialer" || !c.routes.of(origin.At(dialer.Args[0])).isGuarded() {
				continue
			}
			if slices.ContainsFunc(c.urls.of(flow.Node{Value: target}, call.Instr), resolves) {
				c.report("removed", call.Instr.Pos(), `grpc resolves this target itself, so the guard's rules for names miss it; write "passthrough:///" + hostPort`)
			}
		}
	}
}
