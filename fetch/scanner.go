package fetch

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/net/html"
)

const (
	maxTagLength  = 1 << 10
	maxNameLength = 32 // longer than the name of any standard element
)

// A scanner is an html.Tokenizer that never sees the attributes of a long tag.
//
// The tokenizer keeps a map of attribute names and clears it for every tag, so
// a tag with very many would cost much memory and slow every later one. Its
// SetMaxBuf is no remedy: that ends the page at any inline image or long script.
type scanner struct {
	z      *html.Tokenizer
	doc    []byte
	offset int    // in doc, of the next token
	tag    string // the current token's name, if it is a tag
	raw    bool   // the next token is the content of an element such as script
}

func newScanner(doc []byte) *scanner {
	return &scanner{z: html.NewTokenizer(bytes.NewReader(doc)), doc: doc}
}

func (s *scanner) next() html.TokenType {
	if !s.raw {
		s.shortenTag()
	}
	token := s.z.Next()
	s.offset += len(s.z.Raw())
	name, _ := s.z.TagName()
	s.tag = string(name)
	s.raw = token != html.EndTagToken && holdsRawText(s.tag)
	return token
}

// closeEmpty makes the current tag an element with no content, as <script/> is in XML.
func (s *scanner) closeEmpty() {
	s.z.NextIsNotRawText()
	s.raw = false
}

func (s *scanner) text() []byte { return s.z.Text() }

func (s *scanner) attributes() map[string]string {
	attrs := map[string]string{}
	for more := true; more; {
		var key, value []byte
		key, value, more = s.z.TagAttr()
		attrs[string(key)] = string(value)
	}
	return attrs
}

// shortenTag starts a new tokenizer if a long start tag comes next, and gives it the tag's name alone.
func (s *scanner) shortenTag() {
	rest := s.doc[s.offset:]
	nameEnd, end, closed := measureStartTag(rest)
	if end <= maxTagLength {
		return
	}
	short := string(rest[:min(nameEnd, maxNameLength)])
	if closed && rest[end-2] == '/' {
		short += "/>"
	} else if closed {
		short += ">"
	}
	s.z = html.NewTokenizer(io.MultiReader(strings.NewReader(short), bytes.NewReader(rest[end:])))
	s.offset += end - len(short)
}

// measureStartTag finds, by the tokenizer's rules, the end of the start tag that b
// begins with and of its name. end is 0 if there is none, and len(b) if it is not closed.
func measureStartTag(b []byte) (nameEnd, end int, closed bool) {
	if len(b) < 2 || b[0] != '<' || b[1]|0x20 < 'a' || b[1]|0x20 > 'z' {
		return 0, 0, false
	}
	const space = " \t\n\f\r"
	i := 1
	skipTo := func(stops string) {
		for i < len(b) && strings.IndexByte(stops, b[i]) < 0 {
			i++
		}
	}
	// peek skips white space, and returns the byte after it.
	peek := func() byte {
		for ; i < len(b); i++ {
			if strings.IndexByte(space, b[i]) < 0 {
				return b[i]
			}
		}
		return '>'
	}

	skipTo(space + "/>")
	nameEnd = i
	for c := peek(); c != '>'; c = peek() {
		i++ // A name may begin with '='.
		if c == '/' {
			continue
		}
		skipTo(space + "/>=")
		if peek() != '=' {
			continue
		}
		i++
		if quote := peek(); quote == '"' || quote == '\'' {
			i++
			skipTo(string(rune(quote)))
			i++
		} else {
			skipTo(space + ">")
		}
	}
	return nameEnd, min(i+1, len(b)), i < len(b)
}

// holdsRawText lists the elements whose content the tokenizer gives as one text token.
func holdsRawText(tag string) bool {
	switch tag {
	case "iframe", "noembed", "noframes", "noscript", "plaintext", "script", "style", "textarea", "title", "xmp":
		return true
	}
	return false
}
