package webpage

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

// A Scanner splits an HTML document into tokens. It wraps an [html.Tokenizer],
// and hides the attributes of long tags from it.
//
// The tokenizer keeps a map of attribute names and clears it for every tag. One
// tag with very many attributes would therefore use a lot of memory and slow
// down every later tag. SetMaxBuf does not help, because it would end the page
// at any inline image or long script.
type Scanner struct {
	z          *html.Tokenizer
	doc        []byte
	start, end int    // of the current token, in doc
	tag        string // the current token's name, if it is a tag
	raw        bool   // the next token is the content of an element such as script
	rawElement string
}

// NewScanner returns a scanner for doc, which it does not change.
func NewScanner(doc []byte) *Scanner {
	return &Scanner{z: html.NewTokenizer(bytes.NewReader(doc)), doc: doc}
}

// Next moves to the next token and returns its type. At the end of the
// document, that is [html.ErrorToken].
func (s *Scanner) Next() html.TokenType {
	s.start, s.rawElement = s.end, ""
	if s.raw {
		s.rawElement = s.tag
	} else {
		s.shortenTag()
	}
	token := s.z.Next()
	s.end += len(s.z.Raw())
	name, _ := s.z.TagName()
	s.tag = string(name)
	s.raw = token != html.EndTagToken && holdsRawText(s.tag)
	return token
}

// Tag returns the current tag's name in lower case, or "" if the token is not a tag.
func (s *Scanner) Tag() string { return s.tag }

// Text returns the current text token, unescaped. It is valid until the next call of Next.
func (s *Scanner) Text() []byte { return s.z.Text() }

// RawElement returns the element, such as script or title, whose raw content
// the current text token is. For ordinary text it returns "".
func (s *Scanner) RawElement() string { return s.rawElement }

// Attr returns the unescaped value of an attribute of the current start tag,
// or "" if there is none. name must be in lower case.
func (s *Scanner) Attr(name string) string {
	a, _ := s.findAttr(name)
	return unescapeValue(a)
}

// HasAttr reports whether the current start tag has an attribute, even an empty one.
func (s *Scanner) HasAttr(name string) bool {
	_, ok := s.findAttr(name)
	return ok
}

// Offset returns where in the document the current token ends.
func (s *Scanner) Offset() int { return s.end }

func (s *Scanner) findAttr(name string) (attribute, bool) {
	if s.tag == "" {
		return attribute{}, false // The text of a script can look like a tag.
	}
	tag, ok := openStartTag(s.doc[s.start:s.end])
	for ok {
		var a attribute
		a, ok = tag.nextAttribute()
		if len(a.name) == len(name) && strings.EqualFold(string(a.name), name) {
			return a, true
		}
	}
	return attribute{}, false
}

// unescapeValue has a tokenizer read the one attribute. html.UnescapeString
// follows the rules for text, and would turn "?a=1&copy=2" into "?a=1©=2".
func unescapeValue(a attribute) string {
	if !bytes.ContainsAny(a.value, "&\r\x00") {
		return string(a.value)
	}
	z := html.NewTokenizer(io.MultiReader(strings.NewReader("<a "), bytes.NewReader(a.source), strings.NewReader(">")))
	z.Next()
	_, value, _ := z.TagAttr()
	return string(value)
}

// ScanContent makes the scanner split what follows the current start tag into
// tokens, even if the element holds raw text. Use it to look inside <noscript>,
// and for an empty <script/> in XML.
func (s *Scanner) ScanContent() {
	s.z.NextIsNotRawText()
	s.raw = false
}

// shortenTag does nothing unless a long start tag comes next. It then starts a
// new tokenizer, which reads that tag without its attributes.
func (s *Scanner) shortenTag() {
	rest := s.doc[s.end:]
	tag, ok := openStartTag(rest)
	if !ok {
		return
	}
	length, closed := tag.end()
	if length <= maxTagLength {
		return
	}
	short := string(rest[:min(tag.nameEnd, maxNameLength)])
	if closed && rest[length-2] == '/' {
		short += "/>"
	} else if closed {
		short += ">"
	}
	s.z = html.NewTokenizer(io.MultiReader(strings.NewReader(short), bytes.NewReader(rest[length:])))
	s.end += length - len(short)
}
