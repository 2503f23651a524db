package reader

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
)

// html-to-markdown's own escaping is turned off. It takes quadratic time on a
// line of brackets, and it writes snake\_case and "a &lt; b", which a model then
// copies. Only what would change the structure of the Markdown is escaped here.

// These stand for < and > during the conversion, which would turn them into
// entities. The simplified page has no control characters of its own.
const (
	lessThan    = "\x01"
	greaterThan = "\x02"
)

var (
	textEscaper    = strings.NewReplacer("<", lessThan, ">", greaterThan, "`", "\\`", "*", `\*`)
	bracketEscaper = strings.NewReplacer("[", `\[`, "]", `\]`)
	finalReplacer  = strings.NewReplacer(lessThan, "<", greaterThan, ">")
	// blockMarker matches text that would begin a heading, a quote, a list or a code block.
	blockMarker = regexp.MustCompile(`^(\s*)(#{1,6}\s|[-+]\s|>|~~~)`)
)

// escapeText escapes the text below root, apart from code.
func escapeText(root *html.Node) { escapeChildren(root, place{}) }

// A place is what surrounds a node.
type place struct{ inCode, inLink, inCell bool }

func escapeChildren(parent *html.Node, p place) {
	switch parent.Data {
	case "pre":
		return
	case "code", "kbd", "samp", "tt", "var":
		p.inCode = true
	case "a":
		p.inLink = true
	case "table":
		p.inCell = !isPresentation(parent)
	}
	for n := range parent.ChildNodes() {
		if n.Type == html.TextNode {
			n.Data = escape(n.Data, p, startsLine(n))
		} else {
			escapeChildren(n, p)
		}
	}
}

func startsLine(n *html.Node) bool {
	if n.PrevSibling != nil {
		return n.PrevSibling.Data == "br"
	}
	return n.Parent.Data == "p" || n.Parent.Data == "div" || n.Parent.Data == "body"
}

func escape(text string, p place, startsLine bool) string {
	if p.inCell {
		text = strings.ReplaceAll(text, "|", `\|`)
	}
	if p.inCode {
		return text
	}
	if startsLine && !p.inCell {
		text = blockMarker.ReplaceAllString(text, `$1\$2`)
	}
	if p.inLink && strings.Count(text, "[") != strings.Count(text, "]") {
		text = bracketEscaper.Replace(text)
	}
	// Text must not pass for a link.
	return textEscaper.Replace(strings.ReplaceAll(text, "](", `]\(`))
}
