package flow

import (
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A Call is a call of any kind, in one form.
type Call struct {
	Instr ssa.CallInstruction
	Func  *types.Func   // nil for a function value or a built-in
	Body  *ssa.Function // nil unless the callee is known and in this package
	Args  []ssa.Value   // a receiver comes first
}

// CallOf describes instr.
func CallOf(instr ssa.CallInstruction) Call {
	common := instr.Common()
	call := Call{Instr: instr, Args: common.Args}
	if common.IsInvoke() {
		call.Func = common.Method
		call.Args = slices.Concat([]ssa.Value{common.Value}, common.Args)
		return call
	}
	callee := common.StaticCallee()
	if callee == nil {
		return call
	}
	call.Body = bodyOf(callee)
	if obj, ok := callee.Object().(*types.Func); ok {
		call.Func = obj.Origin()
		if method, ok := common.Value.(*ssa.MakeClosure); ok {
			call.Args = slices.Concat(method.Bindings, common.Args)
		}
	}
	return call
}

// Calls yields the calls in fn, without those in its literals.
func Calls(fn *ssa.Function) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for instr := range Instructions(fn) {
			if instr, ok := instr.(ssa.CallInstruction); ok && !yield(CallOf(instr)) {
				return
			}
		}
	}
}

// ResultOf returns the call that v is a result of, and which result it is.
func ResultOf(v ssa.Value) (call Call, index int, ok bool) {
	if extract, ok := v.(*ssa.Extract); ok {
		v, index = extract.Tuple, extract.Index
	}
	instr, ok := v.(*ssa.Call)
	if !ok {
		return Call{}, 0, false
	}
	return CallOf(instr), index, true
}

// Name returns the callee's full name, such as "(*net/http.Client).Do", or "".
func (c Call) Name() string {
	if c.Func == nil {
		return ""
	}
	return c.Func.FullName()
}

// Returns lists the values that fn returns as its result number index.
func Returns(fn *ssa.Function, index int) []ssa.Value {
	var values []ssa.Value
	for _, block := range fn.Blocks {
		if ret, ok := block.Instrs[len(block.Instrs)-1].(*ssa.Return); ok && index < len(ret.Results) {
			values = append(values, ret.Results[index])
		}
	}
	return values
}

// FuncOf returns the function that v is, if it has a body in this package.
func FuncOf(v ssa.Value) *ssa.Function {
	if closure, ok := v.(*ssa.MakeClosure); ok {
		v = closure.Fn
	}
	if fn, ok := v.(*ssa.Function); ok {
		return bodyOf(fn)
	}
	return nil
}

// bodyOf returns the source function behind an instance of a generic function
// or a method value. It returns nil if that is in another package.
func bodyOf(fn *ssa.Function) *ssa.Function {
	if obj, ok := fn.Object().(*types.Func); ok {
		fn = fn.Prog.FuncValue(obj.Origin())
	}
	if fn == nil || len(fn.Blocks) == 0 {
		return nil
	}
	return fn
}
