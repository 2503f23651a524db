package fetch

import (
	"bytes"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"
)

// A kind is how a body is to be read.
type kind int

const (
	unlabelled kind = iota
	binary
	plain
	htmlPage
	xhtmlPage
)

// A label is what a response's headers say of its body.
type label struct {
	kind    kind
	charset string
}

func labelOf(header http.Header) label {
	// What the transport has decoded has no Content-Encoding left.
	if coding := header.Get("Content-Encoding"); isCompression(coding) {
		return label{kind: binary}
	}
	contentType := header.Get("Content-Type")
	return label{kindOf(contentType), charsetParameter(contentType)}
}

// isCompression goes by a list, since servers also put "identity" or "UTF-8" in Content-Encoding.
func isCompression(codings string) bool {
	for coding := range strings.SplitSeq(strings.ToLower(codings), ",") {
		switch strings.TrimSpace(coding) {
		case "gzip", "x-gzip", "deflate", "br", "zstd", "compress":
			return true
		}
	}
	return false
}

func kindOf(contentType string) kind {
	// A malformed parameter must not lose the type.
	essence, _, _ := strings.Cut(contentType, ";")
	mediaType, _, _ := mime.ParseMediaType(essence)
	top, sub, ok := strings.Cut(mediaType, "/")
	switch {
	case !ok:
		return unlabelled
	case mediaType == "text/html":
		return htmlPage
	case mediaType == "application/xhtml+xml":
		return xhtmlPage
	case top == "text":
		return plain
	}
	// The suffix of application/ld+json or image/svg+xml gives the syntax.
	switch strings.TrimPrefix(sub[strings.LastIndex(sub, "+")+1:], "x-") {
	case "json", "jsonl", "ndjson", "xml", "yaml", "toml", "javascript", "ecmascript", "graphql", "sql", "sh", "www-form-urlencoded":
		return plain
	}
	return binary
}

// A content is a body whose kind and charset have been settled.
type content struct {
	kind    kind // never unlabelled
	charset textEncoding
	data    []byte // without a byte order mark
	cut     bool   // data may end inside a character
}

// sniffLength is as much as http.DetectContentType reads.
const sniffLength = 512

func identify(l label, raw []byte, cut bool) content {
	if l.kind == unlabelled {
		l.kind = kindOf(http.DetectContentType(raw))
	}
	if l.kind == binary {
		return content{kind: binary}
	}
	c := content{kind: l.kind, cut: cut}
	c.charset, c.data = findCharset(l, raw)
	if !c.charset.isUTF16() && looksBinary(raw[:min(len(raw), sniffLength)]) {
		return content{kind: binary}
	}
	return c
}

// looksBinary finds an image or an archive that is labelled as text, and a
// gzipped body whose Content-Encoding the policy has dropped.
func looksBinary(start []byte) bool { return bytes.IndexByte(start, 0) >= 0 && !utf8.Valid(start) }
