package analyzer

import (
	"cmp"
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/go/ssa"

	"github.com/safehttp/safehttp/extras/analyzer/internal/flow"
)

// A reporter collects a package's reports, and drops those that are silenced.
type reporter struct {
	pass    *analysis.Pass
	silent  []span
	reports []analysis.Diagnostic
}

func newReporter(pass *analysis.Pass) *reporter {
	r := &reporter{pass: pass}
	var bare []token.Pos
	for _, file := range pass.Files {
		if isGenerated(file) {
			r.silent = append(r.silent, span{file.FileStart, file.FileEnd})
			continue
		}
		for _, d := range directives(pass.Fset, file) {
			switch {
			case d.reason == "":
				bare = append(bare, d.pos)
			case d.pos < file.Name.End():
				r.silencePackage(r.inTest(d.pos))
			default:
				r.silent = append(r.silent, d.scope)
			}
		}
	}
	// Another directive does not excuse one that has no reason.
	for _, pos := range bare {
		r.add("trusted", pos, "this directive has no reason, so it silences nothing; write "+directivePrefix+" and why the code is safe")
	}
	return r
}

// silencePackage silences every file. A directive in a test file reaches only
// the tests, since a build without them would not see it.
func (r *reporter) silencePackage(testsOnly bool) {
	for _, file := range r.pass.Files {
		if !testsOnly || r.inTest(file.Package) {
			r.silent = append(r.silent, span{file.FileStart, file.FileEnd})
		}
	}
}

func (r *reporter) isSilenced(pos token.Pos) bool {
	return slices.ContainsFunc(r.silent, func(s span) bool { return s.contains(pos) })
}

// isSilencedIn reports whether instr is silenced, or the call that frame reaches it by.
func (r *reporter) isSilencedIn(instr ssa.Instruction, frame *flow.Frame) bool {
	for ; !r.isSilenced(instr.Pos()); frame = frame.Caller {
		if frame == nil || frame.Call == nil {
			return false
		}
		instr = frame.Call
	}
	return true
}

// isShown reports whether anyone will see this package's reports. A dependency,
// which unlike the user's own modules has a version, is run only for its facts.
func (r *reporter) isShown() bool {
	return r.pass.Module == nil || r.pass.Module.Version == ""
}

func (r *reporter) inTest(pos token.Pos) bool {
	file := r.pass.Fset.File(pos)
	return file != nil && strings.HasSuffix(file.Name(), "_test.go")
}

func (r *reporter) report(check string, pos token.Pos, message string) {
	if pos.IsValid() && !r.isSilenced(pos) {
		r.add(check, r.startOf(pos), message)
	}
}

func (r *reporter) add(check string, pos token.Pos, message string) {
	if !slices.ContainsFunc(r.reports, func(d analysis.Diagnostic) bool { return d.Pos == pos && d.Category == check }) {
		r.reports = append(r.reports, analysis.Diagnostic{Pos: pos, Category: check, Message: check + ": " + message})
	}
}

// startOf moves a position from the bracket or operator where SSA has it to the
// start of the expression, if that is on the same line.
func (r *reporter) startOf(pos token.Pos) token.Pos {
	for _, file := range r.pass.Files {
		if !(span{file.FileStart, file.FileEnd}).contains(pos) {
			continue
		}
		path, _ := astutil.PathEnclosingInterval(file, pos, pos+1)
		if start := path[0].Pos(); r.pass.Fset.Position(start).Line == r.pass.Fset.Position(pos).Line {
			return start
		}
	}
	return pos
}

func (r *reporter) sorted() []analysis.Diagnostic {
	slices.SortStableFunc(r.reports, func(a, b analysis.Diagnostic) int {
		p, q := r.pass.Fset.Position(a.Pos), r.pass.Fset.Position(b.Pos)
		return cmp.Or(cmp.Compare(p.Filename, q.Filename), cmp.Compare(p.Offset, q.Offset))
	})
	return r.reports
}

var generatedComment = regexp.MustCompile(`^// Code generated .* DO NOT EDIT\.$`)

// isGenerated is ast.IsGenerated, but for cgo. A file that imports "C" arrives
// with cgo's own mark on it, though a person wrote it.
func isGenerated(file *ast.File) bool {
	for _, group := range file.Comments {
		if group.Pos() > file.Package {
			break
		}
		for _, comment := range group.List {
			if generatedComment.MatchString(comment.Text) && !strings.Contains(comment.Text, "by cmd/cgo") {
				return true
			}
		}
	}
	return false
}
