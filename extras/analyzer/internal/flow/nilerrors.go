package flow

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// replaceNilErrors rewrites fn to use the constant nil wherever a test has shown
// an error to be nil. After this code, a trace of err then finds only clean's result:
//
//	if err != nil {
//		err = clean(err)
//	}
func replaceNilErrors(fn *ssa.Function) {
	var operands []*ssa.Value
	for _, test := range fn.Blocks {
		err, ifNil := nilTest(test)
		if err == nil || err.Referrers() == nil {
			continue
		}
		isNilIn := func(block *ssa.BasicBlock) bool { return len(ifNil.Preds) == 1 && ifNil.Dominates(block) }
		for _, use := range *err.Referrers() {
			operands = use.Operands(operands[:0])
			for i, operand := range operands {
				isNil := isNilIn(use.Block())
				if _, ok := use.(*ssa.Phi); ok {
					from := use.Block().Preds[i]
					isNil = isNilIn(from) || from == test && use.Block() == ifNil
				}
				if isNil && *operand == err {
					*operand = ssa.NewConst(nil, err.Type())
				}
			}
		}
	}
}

// nilTest returns the error that block ends by comparing with nil, if any, and
// the block that runs next if it is nil.
func nilTest(block *ssa.BasicBlock) (err ssa.Value, ifNil *ssa.BasicBlock) {
	branch, ok := block.Instrs[len(block.Instrs)-1].(*ssa.If)
	if !ok {
		return nil, nil
	}
	comparison, ok := branch.Cond.(*ssa.BinOp)
	if !ok || !IsError(comparison.X.Type()) {
		return nil, nil
	}
	if other, ok := comparison.Y.(*ssa.Const); !ok || !other.IsNil() {
		return nil, nil
	}
	if comparison.Op == token.EQL {
		return comparison.X, block.Succs[0]
	}
	return comparison.X, block.Succs[1]
}

// leavesNil reports whether the variable at address holds a nil error on the
// way from one block to the next. It serves the variables that replaceNilErrors
// cannot: those that a closure or a deferred call keeps in memory.
func leavesNil(address ssa.Value, from, to *ssa.BasicBlock) bool {
	err, ifNil := nilTest(from)
	load, ok := err.(*ssa.UnOp)
	// The read must be just before the comparison and the branch, or it may be out of date.
	last := len(from.Instrs) - 1
	return ok && ifNil == to && load.X == address && last >= 2 && from.Instrs[last-2] == load
}

// IsError reports whether t is the type error.
func IsError(t types.Type) bool {
	return types.Identical(t, types.Universe.Lookup("error").Type())
}
