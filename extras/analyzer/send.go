package analyzer

import (
	"go/types"

	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// A send is a call that makes a request, or that says where requests will go.
type send struct {
	client ssa.Value // nil for http.Get and its kin
	url    ssa.Value // a string or a request
}

// isDefaultSend reports whether obj is http.Get or one of its kin.
func isDefaultSend(obj types.Object) bool {
	fn, ok := obj.(*types.Func)
	if !ok || fn.Pkg() == nil || fn.Signature().Recv() != nil {
		return false
	}
	return (fn.Pkg().Path() == "net/http" || fn.Pkg().Path() == retryablePath) && takesURL(fn.Name())
}

func takesURL(name string) bool {
	return name == "Get" || name == "Head" || name == "Post" || name == "PostForm"
}

// sendOf describes call, if it is a send.
func sendOf(call flow.Call) (send, bool) {
	if call.Func == nil || len(call.Args) == 0 {
		return send{}, false
	}
	if isDefaultSend(call.Func) {
		return send{url: call.Args[0]}, true
	}
	if call.Func.Signature().Recv() == nil || len(call.Args) < 2 {
		return send{}, false
	}
	name, receiver := call.Func.Name(), call.Args[0]
	if isResty(receiver.Type()) {
		switch name {
		case "Get", "Head", "Post", "Put", "Patch", "Delete", "Options", "SetBaseURL", "SetHostURL":
			return send{receiver, call.Args[1]}, true
		case "Execute":
			return send{receiver, call.Args[2]}, true
		}
		return send{}, false
	}
	// A method of this package is followed like any other function.
	if call.Body != nil || name != "Do" && name != "RoundTrip" && !takesURL(name) {
		return send{}, false
	}
	results := call.Func.Signature().Results()
	if results.Len() != 2 || typeName(results.At(0).Type()) != "net/http.Response" || !holdsURL(call.Args[1].Type()) {
		return send{}, false
	}
	return send{receiver, call.Args[1]}, true
}

// shortName returns a function's name as a caller would write it, such as http.Get.
func shortName(fn types.Object) string {
	return fn.Pkg().Name() + "." + fn.Name()
}
