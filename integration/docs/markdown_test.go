package docs

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

const repoDir = "../.."

var repo = os.DirFS(repoDir)

// A page holds the parts of a Markdown file that the tests check.
type page struct {
	links    []string
	anchors  []string
	goBlocks []string
	rows     []row
}

// A row is a row of a table, without its formatting.
type row struct {
	section string            // the heading above the table
	cells   map[string]string // by column title
}

func readPage(t *testing.T, files fs.FS, name string) page {
	t.Helper()
	source, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	var (
		p       page
		section string
		columns []string
	)
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	for _, node := range descendants(parser.Parse(text.NewReader(source))) {
		switch node := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			section = plainText(node, source)
			p.anchors = append(p.anchors, anchorFor(section, p.anchors))
		case *ast.FencedCodeBlock:
			if string(node.Language(source)) == "go" {
				p.goBlocks = append(p.goBlocks, string(node.Lines().Value(source)))
			}
		case *extast.TableHeader:
			columns = cellTexts(node, source)
		case *extast.TableRow:
			cells := map[string]string{}
			for i, cell := range cellTexts(node, source) {
				cells[columns[i]] = cell
			}
			p.rows = append(p.rows, row{section, cells})
		}
	}
	return p
}

// descendants returns the nodes below parent, in document order.
func descendants(parent ast.Node) (nodes []ast.Node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(nodes, child)
		nodes = append(nodes, descendants(child)...)
	}
	return nodes
}

func plainText(parent ast.Node, source []byte) string {
	var b strings.Builder
	for _, node := range descendants(parent) {
		if node, ok := node.(*ast.Text); ok {
			b.Write(node.Value(source))
		}
	}
	return b.String()
}

func cellTexts(tableRow ast.Node, source []byte) (cells []string) {
	for cell := tableRow.FirstChild(); cell != nil; cell = cell.NextSibling() {
		cells = append(cells, plainText(cell, source))
	}
	return cells
}

// anchorFor returns the anchor that GitHub gives a heading. It numbers a
// heading whose anchor is already taken.
func anchorFor(heading string, taken []string) string {
	base := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		default:
			return -1
		}
	}, heading)
	anchor := base
	for n := 1; slices.Contains(taken, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", base, n)
	}
	return anchor
}
