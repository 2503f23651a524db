package analyzer

import (
	"go/ast"
	"go/token"
	"strings"
)

const directivePrefix = "//safehttp:trusted"

// A directive is a comment that silences reports, and says why.
//
// Bad:
//
//	http.Get(config.HealthURL) //safehttp:trusted
//
// Good:
//
//	http.Get(config.HealthURL) //safehttp:trusted the operator sets this URL
type directive struct {
	pos    token.Pos
	reason string
	scope  span
}

// A span is a stretch of a file, with both its ends.
type span struct{ start, end token.Pos }

func (s span) contains(pos token.Pos) bool { return s.start <= pos && pos <= s.end }

func directives(fset *token.FileSet, file *ast.File) []directive {
	var found []directive
	for _, group := range file.Comments {
		for _, comment := range group.List {
			rest, ok := strings.CutPrefix(comment.Text, directivePrefix)
			if !ok || rest != "" && rest[0] != ' ' && rest[0] != '\t' {
				continue
			}
			reason := strings.TrimSpace(rest)
			if strings.HasPrefix(reason, "//") {
				reason = "" // That is another comment, such as a linter's.
			}
			found = append(found, directive{comment.Pos(), reason, scopeOf(fset, file, group, comment)})
		}
	}
	return found
}

// scopeOf returns what a directive silences: the line that it ends, or else the
// line below its group of comments. A function, a declaration or a simple
// statement that starts on that line is silenced to its end.
func scopeOf(fset *token.FileSet, file *ast.File, group *ast.CommentGroup, comment *ast.Comment) span {
	lines := fset.File(file.Package)
	lineOf := func(pos token.Pos) int { return lines.PositionFor(pos, false).Line }

	line := lineOf(group.End()) + 1
	for node := range ast.Preorder(file) {
		if node.Pos() < comment.Pos() && lineOf(node.Pos()) == lineOf(comment.Pos()) ||
			node.End() <= comment.Pos() && lineOf(node.End()) == lineOf(comment.Pos()) {
			line = lineOf(comment.Pos())
			break
		}
	}
	if line > lines.LineCount() {
		return span{comment.Pos(), comment.End()}
	}
	scope := span{lines.LineStart(line), file.FileEnd}
	if line < lines.LineCount() {
		scope.end = lines.LineStart(line+1) - 1
	}
	for node := range ast.Preorder(file) {
		switch node.(type) {
		case *ast.FuncDecl, *ast.GenDecl, ast.Expr:
			if lineOf(node.Pos()) == line {
				scope.end = max(scope.end, node.End())
			}
		}
	}
	return scope
}
