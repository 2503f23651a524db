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
}

// NewScanner returns a scanner for doc, which it does not change.
func NewScanner(doc []byte) *Scanner {
	return &Scanner{z: html.NewTokenizer(bytes.NewReader(doc)), doc: doc}
}

// Next moves to the next token and returns its type. At the end of the
// document, that is [html.ErrorToken].
func (s *Scanner) Next() html.TokenType {
	s.start = s.end
	if !s.raw {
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

// Attr returns the unescaped value of an attribute of the current start tag,
// or "" if there is none. name must be in lower case.
func (s *Scanner) Attr(name string) string {
	tag, ok := s.startTag()
	for ok {
		var a attribute
		a, ok = tag.nextAttribute()
		if len(a.name) == len(name) && strings.EqualFold(string(a.name), name) {
			return unescapeValue(a)
		}
	}
	return ""
}

// NumAttr returns the number of attributes of the current start tag.
func (s *Scanner) NumAttr() int {
	tag, ok := s.startTag()
	if !ok {
		return 0
	}
	for n := 0; ; n++ {
		if _, ok := tag.nextAttribute(); !ok {
			return n
		}
	}
}

func (s *Scanner) startTag() (startTag, bool) {
	if s.tag == "" {
		return startTag{}, false // The text of a script can look like a tag.
	}
	return openStartTag(s.doc[s.start:s.end])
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

// closeEmpty makes the current tag an element with no content, as <script/> is in XML.
func (s *Scanner) closeEmpty() {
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

// holdsRawText lists the elements whose content the tokenizer returns as one text token.
func holdsRawText(tag string) bool {
	switch tag {
	case "iframe", "noembed", "noframes", "noscript", "plaintext", "script", "style", "textarea", "title", "xmp":
		return true
	}
	return false
}
