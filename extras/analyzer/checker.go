package analyzer

import (
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// A checker holds what the checks know about one package.
type checker struct {
	flow      *flow.Tracer
	facts     *facts
	out       *reporter
	routes    *routes
	urls      *urls
	uses      *uses
	taints    *taints
	responses *responses
	inTests   bool // whether this checker reports on the test files, or on the others
}

// find checks one package and exports its facts.
func find(pass *analysis.Pass) []analysis.Diagnostic {
	if len(pass.Files) == 0 || isStandard(pass) {
		return nil
	}
	out := newReporter(pass)
	funcs := buildSSA(pass)
	// What a test assigns or passes says nothing about the program in production,
	// so the package is checked without its tests first.
	newChecker(pass, out, funcs, false).run()
	if slices.ContainsFunc(pass.Files, func(f *ast.File) bool { return out.inTest(f.Package) }) {
		newChecker(pass, out, funcs, true).run()
	}
	checkPolicy(pass, out)
	return out.sorted()
}

func newChecker(pass *analysis.Pass, out *reporter, funcs []*ssa.Function, inTests bool) *checker {
	program := flow.NewProgram(pass.Pkg, funcs, func(pos token.Pos) bool { return inTests || !out.inTest(pos) })
	c := &checker{flow: flow.NewTracer(program, alias), facts: &facts{pass: pass}, out: out, inTests: inTests}
	c.routes = newRoutes(c.flow, c.facts)
	c.urls = newURLs(c.flow, c.facts)
	c.uses = newUses(c.flow, c.facts, c.routes, c.urls, out)
	c.taints = newTaints(c.flow, c.facts, c.routes)
	c.responses = newResponses(c.flow, c.facts, c.taints)
	return c
}

func (c *checker) run() {
	reported := checkRemoved(c)
	settled := checkUnguarded(c, reported)
	checkTraps(c)
	checkLeak(c)
	exportSummaries(c, settled)
}

// covers reports whether pos is in the files that c reports on.
func (c *checker) covers(pos token.Pos) bool {
	return c.out.inTest(pos) == c.inTests
}

func (c *checker) report(check string, pos token.Pos, message string) {
	if c.covers(pos) {
		c.out.report(check, pos, message)
	}
}

// isStandard reports whether the package is in the standard library. What
// matters there is built in, and skipping it saves most of the time.
func isStandard(pass *analysis.Pass) bool {
	root := build.Default.GOROOT
	return root != "" && slices.ContainsFunc(pass.Files, func(f *ast.File) bool {
		name := pass.Fset.Position(f.Package).Filename
		return strings.HasPrefix(name, filepath.Join(root, "src")+string(filepath.Separator))
	})
}

// buildSSA returns the package's functions. Package buildssa would also build
// the standard library's, and leaves out the initializers of variables.
func buildSSA(pass *analysis.Pass) []*ssa.Function {
	program := ssa.NewProgram(pass.Fset, 0)
	for _, imported := range pass.Pkg.Imports() {
		program.CreatePackage(imported, nil, nil, true)
	}
	pkg := program.CreatePackage(pass.Pkg, pass.Files, pass.TypesInfo, false)
	pkg.Build()

	funcs := []*ssa.Function{pkg.Func("init")}
	for _, file := range pass.Files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok {
				funcs = append(funcs, program.FuncValue(pass.TypesInfo.Defs[decl.Name].(*types.Func)))
			}
		}
	}
	return funcs
}
