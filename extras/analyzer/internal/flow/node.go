package flow

import "golang.org/x/tools/go/ssa"

// A Node is a value in one call of its function.
type Node struct {
	Value ssa.Value
	Frame *Frame
}

// At returns the node for v, which is in n's function or in one of its callers.
func (n Node) At(v ssa.Value) Node {
	return Node{v, n.Frame.Of(v.Parent())}
}

// Same reports whether n and m can be one object.
func (n Node) Same(m Node) bool {
	return n.Value == m.Value && n.Frame.overlaps(m.Frame)
}

// Param returns the index of the parameter that n is, if its frame is one from [Tracer.Root].
func (n Node) Param() (index int, ok bool) {
	param, ok := n.Value.(*ssa.Parameter)
	if !ok || n.Frame == nil || n.Frame.Func != param.Parent() || n.Frame.Call != nil {
		return 0, false
	}
	return ParamIndex(param), true
}

// isFresh reports whether n allocates, so that nothing else can be the same object.
func (n Node) isFresh() bool {
	switch n.Value.(type) {
	case *ssa.Alloc, *ssa.MakeMap, *ssa.MakeSlice, *ssa.MakeChan:
		return true
	}
	return false
}
