package flow

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Dominates reports whether a runs before b on every path through their function.
func Dominates(a, b ssa.Instruction) bool {
	if a.Parent() != b.Parent() {
		return false
	}
	if block := a.Block(); block == b.Block() {
		return slices.Index(block.Instrs, a) < slices.Index(block.Instrs, b)
	}
	return a.Block().Dominates(b.Block())
}

// Precedes reports whether a can run before b in their function, other than by
// coming after it in a loop.
func Precedes(a, b ssa.Instruction) bool {
	if Dominates(b, a) {
		return false
	}
	found, _ := latest(b, nil, func(instr ssa.Instruction) bool { return instr == a })
	return len(found) > 0
}

// latest walks back from an instruction, and returns the first match on each
// path. always is false if some path has none. A path also ends where the
// variable at address, which may be nil, is known to hold a nil error.
func latest(from ssa.Instruction, address ssa.Value, match func(ssa.Instruction) bool) (found []ssa.Instruction, always bool) {
	always = true
	seen := map[*ssa.BasicBlock]bool{}
	var walk func(*ssa.BasicBlock, []ssa.Instruction)
	walk = func(block *ssa.BasicBlock, instrs []ssa.Instruction) {
		for _, instr := range slices.Backward(instrs) {
			if match(instr) {
				found = append(found, instr)
				return
			}
		}
		if block.Index == 0 {
			always = false
		}
		for _, pred := range block.Preds {
			if !seen[pred] && !leavesNil(address, pred, block) {
				seen[pred] = true
				walk(pred, pred.Instrs)
			}
		}
	}
	block := from.Block()
	walk(block, block.Instrs[:slices.Index(block.Instrs, from)])
	return found, always
}
