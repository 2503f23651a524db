package webpage

import (
	"context"

	"golang.org/x/net/html"
)

const maxTitleChars = 500

// An extractor collects the readable text of an HTML page. It builds no tree,
// so deeply nested markup costs nothing.
type extractor struct {
	title, body        prose
	svg, template, pre int // how many of each are open
}

func (e *extractor) read(ctx context.Context, doc []byte, isXML bool) error {
	s := NewScanner(doc)
	for !e.body.overflowed {
		if err := ctx.Err(); err != nil {
			return err
		}
		rawElement := ""
		if s.raw {
			rawElement = s.tag
		}
		switch s.Next() {
		case html.ErrorToken:
			return nil
		case html.TextToken:
			if out := e.destination(rawElement); out != nil {
				out.write(s.Text(), e.pre > 0 && out == &e.body)
			}
		case html.StartTagToken:
			e.noteTag(s.tag, +1)
		case html.EndTagToken:
			e.noteTag(s.tag, -1)
		case html.SelfClosingTagToken:
			e.noteTag(s.tag, 0)
			if isXML || e.svg > 0 {
				s.closeEmpty()
			}
		}
	}
	return nil
}

// destination returns where text goes, or nil if it is not shown. rawElement
// is the element, such as script, whose raw content the text is, or "".
func (e *extractor) destination(rawElement string) *prose {
	if e.template > 0 {
		return nil
	}
	switch rawElement {
	case "", "plaintext", "textarea", "xmp":
		return &e.body
	case "title":
		if e.svg == 0 && e.title.chars == 0 {
			return &e.title
		}
	}
	return nil
}

// noteTag records a tag, which changes the depth of its element by step.
func (e *extractor) noteTag(name string, step int) {
	switch name {
	case "svg":
		e.svg = max(0, e.svg+step)
	case "template":
		e.template = max(0, e.template+step)
	case "pre":
		e.pre = max(0, e.pre+step)
	}
	if e.template > 0 {
		return
	}
	switch name {
	case "address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "details", "dialog",
		"div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
		"header", "hr", "legend", "li", "main", "menu", "nav", "ol", "p", "plaintext", "pre", "section", "summary",
		"table", "tr", "ul", "xmp":
		e.body.separate('\n')
	case "button", "img", "input", "option", "select", "svg", "td", "text", "textarea", "th":
		e.body.separate(' ')
	}
}
