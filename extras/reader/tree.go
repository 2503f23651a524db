package reader

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// These bound the tree. The libraries visit a node again for each of its
// ancestors, so their time grows with the tree's weight: the sum of its nodes'
// depths, where long text counts as several nodes.
const (
	maxNodes     = 100_000
	maxDepth     = 100
	maxWeight    = 2_000_000
	bytesPerNode = 64
	// maxIndents bounds the nesting of lists and quotes, each of which makes
	// every line inside it longer.
	maxIndents = 16
)

// parse returns the tree of a simplified page, or errTooCostly.
func parse(ctx context.Context, markup []byte) (*html.Node, error) {
	root, err := html.Parse(contextReader{ctx, bytes.NewReader(markup)})
	if err != nil {
		return nil, err
	}
	var size treeSize
	if !size.add(root, position{}) {
		return nil, errTooCostly
	}
	for n := range root.Descendants() {
		if n.Type == html.ElementNode {
			rename(n, trueName(n))
		}
	}
	return root, nil
}

// trueName undoes the disguise of a formatting element.
func trueName(n *html.Node) string {
	if name := strings.TrimPrefix(n.Data, disguise); isFormatting(name) {
		return name
	}
	// Inside <math>, the parser lets a <th> stand outside any row. The libraries
	// would take it for a cell, and prepareTables would not bound its spans.
	if n.Namespace != "" && slices.Contains([]string{"caption", "tbody", "td", "tfoot", "th", "thead", "tr"}, n.Data) {
		return "span"
	}
	return n.Data
}

// A contextReader lets a parser be canceled between two reads.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p)
}

type treeSize struct{ nodes, weight, attributeBytes int }

// A position says what a node lies inside.
type position struct {
	depth, indents int
	inPre          bool
}

// add counts n and all below it. It reports false as soon as a bound is passed.
func (s *treeSize) add(n *html.Node, pos position) bool {
	nodes := 1
	switch {
	case n.Type == html.TextNode && pos.inPre:
		nodes += strings.Count(n.Data, "\n") // Each line is indented on its own.
	case n.Type == html.TextNode:
	case n.Data == "pre", n.Data == "textarea":
		pos.inPre = true
	case n.Data == "blockquote", n.Data == "ol", n.Data == "ul":
		pos.indents++
	}
	s.nodes += nodes
	s.weight += pos.depth * (nodes + len(n.Data)/bytesPerNode)
	// The parser copies an unclosed link, with its attributes, into each later paragraph.
	for _, a := range n.Attr {
		s.attributeBytes += len(a.Val)
	}
	tooLarge := s.nodes > maxNodes || s.weight > maxWeight || s.attributeBytes > maxMarkupBytes
	if tooLarge || pos.depth > maxDepth || pos.indents > maxIndents {
		return false
	}
	pos.depth++
	for child := range n.ChildNodes() {
		if !s.add(child, pos) {
			return false
		}
	}
	return true
}

func rename(n *html.Node, name string) { n.Data, n.DataAtom = name, atom.Lookup([]byte(name)) }

func newElement(name string) *html.Node {
	n := &html.Node{Type: html.ElementNode}
	rename(n, name)
	return n
}

// findAll returns the elements below root that have one of the names.
func findAll(root *html.Node, names ...string) []*html.Node {
	return dom.FindAllNodes(root, func(n *html.Node) bool {
		return n.Type == html.ElementNode && slices.Contains(names, n.Data)
	})
}

// textLength returns the bytes of text below n, without the white space around each piece.
func textLength(n *html.Node) int {
	length := 0
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			length += len(strings.TrimSpace(d.Data))
		}
	}
	return length
}
