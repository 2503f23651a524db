package webpage

import (
	"mime"
	"net/http"
	"regexp"
	"strings"
)

// A Kind says how a body is to be read.
type Kind int

// The kinds of body.
const (
	Unlabeled Kind = iota // there is no Content-Type, so the bytes decide
	Binary
	Plain // text that is not HTML, such as JSON
	HTML
	XHTML
)

// A Label is what a response's headers say about its body.
type Label struct {
	Kind    Kind
	Charset string
}

// LabelOf reads the label from a response's headers.
func LabelOf(header http.Header) Label {
	contentType := header.Get("Content-Type")
	return Label{Kind: kindOf(contentType), Charset: charsetParameter(contentType)}
}

func kindOf(contentType string) Kind {
	// The parameters are cut off first, so that a malformed one does not lose the type.
	essence, _, _ := strings.Cut(contentType, ";")
	mediaType, _, _ := mime.ParseMediaType(essence)
	top, sub, ok := strings.Cut(mediaType, "/")
	switch {
	case !ok:
		return Unlabeled
	case mediaType == "text/html":
		return HTML
	case mediaType == "application/xhtml+xml":
		return XHTML
	case top == "text":
		return Plain
	}
	// The suffix of application/ld+json or image/svg+xml gives the syntax.
	syntax := sub[strings.LastIndex(sub, "+")+1:]
	switch strings.TrimPrefix(syntax, "x-") {
	case "json", "jsonl", "ndjson", "xml", "yaml", "toml", "javascript", "ecmascript", "graphql", "sql", "sh", "www-form-urlencoded":
		return Plain
	}
	return Binary
}

var charsetPattern = regexp.MustCompile(`(?i)\bcharset\s*=\s*["']?([\w.:-]+)`)

// charsetParameter returns the charset that a Content-Type names. It is more
// lenient than mime.ParseMediaType, which gives up at any malformed or repeated
// parameter.
func charsetParameter(contentType string) string {
	if m := charsetPattern.FindStringSubmatch(contentType); m != nil {
		return m[1]
	}
	return ""
}
