package flow

import "golang.org/x/tools/go/ssa"

// maxDepth bounds a chain of frames, and with it recursion.
const maxDepth = 5

// A Frame says which call of a function is meant, so that a helper's
// parameters lead back to that caller's arguments and not to every caller's.
// A nil Frame means any call.
type Frame struct {
	Func   *ssa.Function
	Call   ssa.CallInstruction // nil if the caller is unknown; a trace then ends at the parameters
	Caller *Frame
}

// Of returns the frame of fn in the chain that starts at f, or nil. A function
// literal that has none gets that of the function around it, whose variables it shares.
func (f *Frame) Of(fn *ssa.Function) *Frame {
	for ; fn != nil; fn = fn.Parent() {
		for g := f; g != nil; g = g.Caller {
			if g.Func == fn {
				return g
			}
		}
	}
	return nil
}

// Lift returns the instruction of fn that leads to instr, which runs in f: instr
// itself, or a call in the chain. It returns nil if fn is not in the chain.
func (f *Frame) Lift(instr ssa.Instruction, fn *ssa.Function) ssa.Instruction {
	for ; instr.Parent() != fn; f = f.Caller {
		if f == nil || f.Call == nil {
			return nil
		}
		instr = f.Call
	}
	return instr
}

func (f *Frame) depth() int {
	if f == nil {
		return 0
	}
	return 1 + f.Caller.depth()
}

// overlaps reports whether f and g can describe the same call.
func (f *Frame) overlaps(g *Frame) bool {
	if f == nil || g == nil || f.Call == nil || g.Call == nil {
		return true
	}
	return f.Call == g.Call && f.Caller.overlaps(g.Caller)
}
