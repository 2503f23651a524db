package analyzer

import (
	"go/types"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// The packages that the checks know by name.
const (
	safehttpPath  = "github.com/safehttp/safehttp"
	collyPath     = "github.com/gocolly/colly/v2"
	gorillaPath   = "github.com/gorilla/websocket"
	grpcPath      = "google.golang.org/grpc"
	httpmockPath  = "github.com/jarcoal/httpmock"
	oauth2Path    = "golang.org/x/oauth2"
	restyPath     = "github.com/go-resty/resty/v2"
	retryablePath = "github.com/hashicorp/go-retryablehttp"
)

// Types, as typeName spells them.
const (
	guardType        = safehttpPath + ".Transport"
	policyType       = safehttpPath + ".Policy"
	clientType       = "net/http.Client"
	transportType    = "net/http.Transport"
	requestType      = "net/http.Request"
	urlType          = "net/url.URL"
	proxyType        = "net/http/httputil.ReverseProxy"
	collyType        = collyPath + ".Collector"
	gorillaType      = gorillaPath + ".Dialer"
	restyType        = restyPath + ".Client"
	restyReqType     = restyPath + ".Request"
	retryableType    = retryablePath + ".Client"
	retryableReqType = retryablePath + ".Request"
)

// Functions and methods, as flow.Call.Name spells them.
const (
	wrapFunc         = safehttpPath + ".Wrap"
	newRetryableFunc = retryablePath + ".NewClient"
	newProxyFunc     = "net/http/httputil.NewSingleHostReverseProxy"
	restyMethod      = "(*" + restyType + ")."
	collyMethod      = "(*" + collyType + ")."
)

// madeBy gives the level of what a constructor returns.
var madeBy = map[string]level{
	wrapFunc:                          guarded,
	safehttpPath + ".NewClient":       guarded,
	safehttpPath + "/retry.NewClient": guarded,
	"(*" + guardType + ").Client":     guarded,
	newRetryableFunc:                  plain,
	newProxyFunc:                      plain,
	restyPath + ".New":                plain,
	restyPath + ".NewWithLocalAddr":   plain,
	collyPath + ".NewCollector":       plain,
}

// sameAsFirstArg lists the functions whose result shares the transport, or the
// URL, of their receiver or first argument.
var sameAsFirstArg = map[string]bool{
	restyPath + ".NewWithClient":              true,
	restyMethod + "GetClient":                 true,
	collyMethod + "Clone":                     true,
	"(*" + retryableType + ").StandardClient": true,
	"(*" + retryableReqType + ").WithContext": true,
	retryablePath + ".FromRequest":            true,
	"(*" + requestType + ").WithContext":      true,
	"(*" + requestType + ").Clone":            true,
}

// setsTransport lists the methods that give their receiver a new transport or client.
var setsTransport = map[string]bool{
	restyMethod + "SetTransport":  true,
	collyMethod + "WithTransport": true,
	collyMethod + "SetClient":     true,
}

// alias tells the tracer which values to treat as one: a client and the
// transport in it, a library's client and the http.Client in it, and a request
// and its URL. A trace ends at a guard or one of its errors, whose type says
// all there is to know.
func alias(v ssa.Value) ssa.Value {
	if name := typeName(v.Type()); name == guardType || name == safehttpPath+".Error" {
		return v
	}
	if call, index, ok := flow.ResultOf(v); ok {
		name := call.Name()
		switch {
		case madeBy[name] != nothing:
			return v
		case index == 0 && sameAsFirstArg[name], isRestyChain(call):
			return call.Args[0]
		}
		return nil
	}
	load, ok := v.(*ssa.UnOp)
	field := flow.FieldOf(v)
	if !ok || field == nil {
		return nil
	}
	owner := load.X.(*ssa.FieldAddr).X
	switch typeName(owner.Type()) + "." + field.Name() {
	case clientType + ".Transport", proxyType + ".Transport", retryableType + ".HTTPClient",
		requestType + ".URL", retryableReqType + ".Request":
		return owner
	}
	return nil
}

// isModeled reports whether the tables above say all that call does with a
// client, so that the callee's summary is not needed.
func isModeled(call flow.Call) bool {
	if call.Func == nil || call.Func.Pkg() == nil {
		return false
	}
	switch call.Func.Pkg().Path() {
	case safehttpPath, collyPath, httpmockPath, restyPath, retryablePath:
		return true
	}
	return false
}

// isRestyChain reports whether call is a link of a chain such as
// client.SetDebug(true).R().SetBody(b), all of which use one client.
func isRestyChain(call flow.Call) bool {
	if call.Func == nil || call.Func.Signature().Recv() == nil {
		return false
	}
	results := call.Func.Signature().Results()
	return isResty(call.Args[0].Type()) && results.Len() == 1 && isResty(results.At(0).Type())
}

func isResty(t types.Type) bool {
	name := typeName(t)
	return name == restyType || name == restyReqType
}

// isClient reports whether t is a type that the unguarded check reports.
func isClient(t types.Type) bool {
	switch typeName(t) {
	case clientType, proxyType, restyType, retryableType:
		return true
	}
	return false
}

// isSender reports whether a value of type t can send requests: a client, a
// RoundTripper, or anything with a Do method like http.Client's.
func isSender(t types.Type) bool {
	if name := typeName(t); isClient(t) || name == collyType || name == gorillaType {
		return true
	}
	return isSendMethod(method(t, "RoundTrip")) || isSendMethod(method(t, "Do"))
}

// isSendMethod reports whether fn turns a request into a response.
func isSendMethod(fn *types.Func) bool {
	if fn == nil {
		return false
	}
	params, results := fn.Signature().Params(), fn.Signature().Results()
	return params.Len() == 1 && typeName(params.At(0).Type()) == requestType &&
		results.Len() == 2 && typeName(results.At(0).Type()) == "net/http.Response"
}

// isDialField reports whether field holds the function with which a transport connects.
func isDialField(field *types.Var) bool {
	_, isFunc := field.Type().Underlying().(*types.Signature)
	return isFunc && strings.HasPrefix(strings.TrimPrefix(field.Name(), "Net"), "Dial")
}

// typeName returns the path and name of t, or of what t points to.
func typeName(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok {
		return ""
	}
	return qualifiedName(named.Obj())
}

func qualifiedName(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	return obj.Pkg().Path() + "." + obj.Name()
}

// method returns the exported method of t or *t with this name, or nil.
func method(t types.Type, name string) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	fn, _ := obj.(*types.Func)
	return fn
}

// fieldNamed returns the exported field of t or *t with this name, or nil.
func fieldNamed(t types.Type, name string) *types.Var {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	field, _ := obj.(*types.Var)
	return field
}

// globalOf returns the package-level variable that v is, or is read from.
func globalOf(v ssa.Value) types.Object {
	if load, ok := v.(*ssa.UnOp); ok {
		v = load.X
	}
	if global, ok := v.(*ssa.Global); ok {
		return global.Object()
	}
	return nil
}

func isNil(v ssa.Value) bool {
	constant, ok := v.(*ssa.Const)
	return ok && constant.IsNil()
}
