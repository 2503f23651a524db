package analyzer

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// holders follows a Policy forward, to the variables, parameters and results
// that it is copied to. Code that has any of them may still complete it.
type holders struct {
	info   *types.Info
	values *constants
	copies map[*types.Var][]*types.Var
}

func newHolders(info *types.Info, files []*ast.File, values *constants) *holders {
	h := &holders{info: info, values: values, copies: map[*types.Var][]*types.Var{}}
	for _, file := range files {
		ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
			if expr, ok := node.(ast.Expr); ok {
				h.addCopy(expr, stack)
			}
			return true
		})
	}
	return h
}

// addCopy notes where expr goes, if it is a variable or a call that gives a Policy.
func (h *holders) addCopy(expr ast.Expr, stack []ast.Node) {
	source, index := h.values.variableOf(expr), 0
	if fn := h.callee(expr); fn != nil {
		results := slices.Collect(fn.Signature().Results().Variables())
		if index = slices.IndexFunc(results, isPolicy); index >= 0 {
			source = results[index]
		}
	}
	if source == nil || !isPolicy(source) {
		return
	}
	if holder := h.first(expr, index, stack); holder != nil {
		h.copies[source] = append(h.copies[source], holder)
	}
}

func isPolicy(v *types.Var) bool { return typeName(v.Type()) == policyType }

// callee returns the function that expr calls, or nil.
func (h *holders) callee(expr ast.Expr) *types.Func {
	if call, ok := expr.(*ast.CallExpr); ok {
		return typeutil.StaticCallee(h.info, call)
	}
	return nil
}

// first returns the variable that value number index of expr is put in, perhaps
// inside a larger literal, or nil. stack holds the nodes that enclose expr.
func (h *holders) first(expr ast.Expr, index int, stack []ast.Node) *types.Var {
	for _, parent := range slices.Backward(stack) {
		switch parent := parent.(type) {
		case *ast.AssignStmt:
			if i := slices.Index(parent.Rhs, expr); i >= 0 {
				return h.values.rootOf(parent.Lhs[i+index])
			}
		case *ast.ValueSpec:
			if i := slices.Index(parent.Values, expr); i >= 0 {
				return h.values.rootOf(parent.Names[i+index])
			}
		case *ast.CallExpr:
			if fn, i := h.callee(parent), slices.Index(parent.Args, expr); fn != nil && i >= 0 {
				return variableAt(fn.Signature().Params(), i+index)
			}
		case *ast.ReturnStmt:
			return variableAt(h.resultsOf(stack), slices.Index(parent.Results, expr)+index)
		case *ast.CompositeLit, *ast.KeyValueExpr, *ast.UnaryExpr, *ast.ParenExpr:
			expr = parent.(ast.Expr)
			continue
		}
		break
	}
	return nil
}

// resultsOf returns the results of the innermost function in stack.
func (h *holders) resultsOf(stack []ast.Node) *types.Tuple {
	for _, node := range slices.Backward(stack) {
		switch node := node.(type) {
		case *ast.FuncLit:
			return h.info.TypeOf(node).(*types.Signature).Results()
		case *ast.FuncDecl:
			return h.info.Defs[node.Name].(*types.Func).Signature().Results()
		}
	}
	return nil
}

func variableAt(list *types.Tuple, index int) *types.Var {
	if index >= list.Len() {
		return nil
	}
	return list.At(index)
}

// from returns v, unless it is nil, and every variable that its value is copied to.
func (h *holders) from(v *types.Var) []*types.Var {
	if v == nil {
		return nil
	}
	all := []*types.Var{v}
	for i := 0; i < len(all); i++ {
		all = union(all, h.copies[all[i]])
	}
	return all
}
