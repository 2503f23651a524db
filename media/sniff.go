package media

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

// sniffLen is the number of bytes that are read to find a file's type.
const sniffLen = 4096

var (
	// markup matches the start of any HTML or XML. Detectors know only a few tags.
	markup = regexp.MustCompile(`(?i)^<(!--|!doctype|\?xml|[a-z][a-z0-9:-]*[\s/>])`)
	// firstElement finds the name of a document's root, after its prolog.
	firstElement = regexp.MustCompile(`(?is)^(?:\s|<\?.*?\?>|<!--.*?-->|<!doctype(?:\[.*?\]|[^>])*>)*<([a-z][a-z0-9:-]*)[\s/>]`)
)

// typeOf returns the type of a file with the given label whose body begins
// with head. The label decides if there is one, unless it hides markup.
func typeOf(label mediaType, head []byte) mediaType {
	detected := parseLabel(mimetype.Detect(head).String())
	t := label
	if t == typeUnknown {
		t = detected
	}

	// mimetype alone is not enough: one NUL, or "%PDF-" in a comment, hides a page from it.
	text := leadingText(head)
	var root string
	if m := firstElement.FindSubmatch(text); m != nil {
		root = strings.ToLower(string(m[1]))
	}
	switch {
	case root == "svg":
		return typeSVG
	case root == "html", detected.isHTML(), parseLabel(http.DetectContentType(text)).isHTML():
		return typeHTML
	case t.isXML():
		return t
	case t.main() == "text" && label != typeUnknown:
		return t // Plain text may well begin with a bracket.
	case markup.Match(text), len(text) == 0 && len(head) == sniffLen: // Padding can push a tag out of sight.
		return typeHTML
	}
	return t
}

// leadingText returns head without the byte order mark and white space that a
// browser would skip. If head is UTF-16, its ASCII characters become single bytes.
func leadingText(head []byte) []byte {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		head = bytes.ReplaceAll(head[2:], []byte{0}, nil)
	}
	return bytes.TrimLeft(head, "\ufeff \t\n\f\r")
}
