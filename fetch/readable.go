package fetch

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
)

const maxTitleChars = 500

// A reader gathers what a person would read on a page. It builds no tree, so
// the depth of the markup costs nothing.
type reader struct {
	title, text        prose
	svg, template, pre int // how many of each are open
}

func (r *reader) read(ctx context.Context, doc []byte, isXML bool) error {
	s := newScanner(doc)
	for !r.text.overflowed {
		if err := ctx.Err(); err != nil {
			return err
		}
		rawElement := ""
		if s.raw {
			rawElement = s.tag
		}
		switch s.next() {
		case html.ErrorToken:
			return nil
		case html.TextToken:
			if out := r.destination(rawElement); out != nil {
				out.write(s.text(), r.pre > 0 && out == &r.text)
			}
		case html.StartTagToken:
			r.tag(s.tag, +1)
		case html.EndTagToken:
			r.tag(s.tag, -1)
		case html.SelfClosingTagToken:
			r.tag(s.tag, 0)
			if isXML || r.svg > 0 {
				s.closeEmpty()
			}
		}
	}
	return nil
}

// destination returns where text goes, or nil if it is not shown. rawElement
// names the element that it is the raw content of, if any.
func (r *reader) destination(rawElement string) *prose {
	if r.template > 0 {
		return nil
	}
	switch rawElement {
	case "", "plaintext", "textarea", "xmp":
		return &r.text
	case "title":
		if r.svg == 0 && r.title.chars == 0 {
			return &r.title
		}
	}
	return nil
}

// tag notes a tag that changes the depth of its element by step.
func (r *reader) tag(name string, step int) {
	switch name {
	case "svg":
		r.svg = max(0, r.svg+step)
	case "template":
		r.template = max(0, r.template+step)
	case "pre":
		r.pre = max(0, r.pre+step)
	}
	if r.template > 0 {
		return
	}
	switch name {
	case "address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "details", "dialog",
		"div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
		"header", "hr", "legend", "li", "main", "menu", "nav", "ol", "p", "plaintext", "pre", "section", "summary",
		"table", "tr", "ul", "xmp":
		r.text.separate('\n')
	case "button", "img", "input", "option", "select", "svg", "td", "text", "textarea", "th":
		r.text.separate(' ')
	}
}

// A prose is text with its white space normalized: one space or one newline
// between words, and none at either end.
type prose struct {
	strings.Builder
	chars, maxChars int
	gap             byte // what the next character must follow, if not 0
	overflowed      bool
}

func (p *prose) separate(gap byte) {
	if p.chars > 0 && p.gap != '\n' {
		p.gap = gap
	}
}

func (p *prose) write(text []byte, keepLines bool) {
	for len(text) > 0 && !p.overflowed {
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		switch {
		case r == '\n' && keepLines:
			p.separate('\n')
		case unicode.IsSpace(r):
			p.separate(' ')
		case !unicode.IsControl(r):
			p.add(r)
		}
	}
}

func (p *prose) add(r rune) {
	chars := p.chars + 1
	if p.gap != 0 {
		chars++
	}
	if chars > p.maxChars {
		p.overflowed = true
		return
	}
	if p.gap != 0 {
		p.WriteByte(p.gap)
	}
	p.WriteRune(r)
	p.chars, p.gap = chars, 0
}
