package fetch

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
)

const (
	// maxExpansion is the most bytes of UTF-8 that one byte of any charset becomes.
	maxExpansion = 3
	// metaWindow is how far into a page a <meta> may declare its charset. The
	// standard says 1,024 bytes, but browsers honor later ones and pages rely on it.
	metaWindow = 64 << 10
)

// A textEncoding is a charset of the WHATWG Encoding standard.
type textEncoding struct {
	encoding.Encoding
	name string
}

func lookup(label string) (textEncoding, bool) {
	e, name := charset.Lookup(label)
	// "replacement" stands for charsets that browsers refuse, and decodes to nothing of use.
	return textEncoding{e, name}, e != nil && name != "replacement"
}

func (e textEncoding) isUTF16() bool { return strings.HasPrefix(e.name, "utf-16") }

var (
	charsetPattern = regexp.MustCompile(`(?i)\bcharset\s*=\s*["']?([\w.:-]+)`)
	xmlPattern     = regexp.MustCompile(`^<\?xml\s[^>]{0,100}\bencoding\s*=\s*["']([\w.:-]{1,40})`)
)

// charsetParameter is more lenient than mime.ParseMediaType, which gives up at
// any malformed or repeated parameter.
func charsetParameter(contentType string) string {
	if m := charsetPattern.FindStringSubmatch(contentType); m != nil {
		return m[1]
	}
	return ""
}

// findCharset goes by the byte order mark, the header, the document's own
// declaration and then the bytes. It returns raw without the mark.
//
// charset.DetermineEncoding would take UTF-8 for windows-1252 whenever the
// first 1,024 bytes are ASCII.
func findCharset(l label, raw []byte) (textEncoding, []byte) {
	for mark, name := range map[string]string{"\xef\xbb\xbf": "utf-8", "\xfe\xff": "utf-16be", "\xff\xfe": "utf-16le"} {
		if rest, ok := bytes.CutPrefix(raw, []byte(mark)); ok {
			e, _ := lookup(name)
			return e, rest
		}
	}
	if e, ok := lookup(l.charset); ok {
		return e, raw
	}
	// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
	if e, ok := lookup(declaredCharset(l.kind, raw)); ok && !e.isUTF16() {
		return e, raw
	}
	name := "utf-8"
	if l.kind == htmlPage && !mostlyUTF8(raw) {
		name = "windows-1252"
	}
	e, _ := lookup(name)
	return e, raw
}

func declaredCharset(k kind, raw []byte) string {
	raw = raw[:min(len(raw), metaWindow)]
	if k != plain {
		if name := metaCharset(raw); name != "" {
			return name
		}
	}
	if m := xmlPattern.FindSubmatch(raw); m != nil {
		return string(m[1])
	}
	return ""
}

func metaCharset(doc []byte) string {
	s := newScanner(doc)
	for token := s.next(); token != html.ErrorToken; token = s.next() {
		if s.tag != "meta" || token == html.EndTagToken {
			continue
		}
		attrs := s.attributes()
		name := attrs["charset"]
		if name == "" && strings.EqualFold(attrs["http-equiv"], "Content-Type") {
			name = charsetParameter(attrs["content"])
		}
		if _, ok := lookup(name); ok {
			return name
		}
	}
	return ""
}

// mostlyUTF8 lets a page keep its charset though it has a stray byte, or was cut.
func mostlyUTF8(b []byte) bool {
	good, bad := 0, 0
	for utf8.FullRune(b) {
		r, size := utf8.DecodeRune(b)
		if size > 1 {
			good++
		} else if r == utf8.RuneError {
			bad++
		}
		b = b[size:]
	}
	return good >= bad
}

// decode returns the content as valid UTF-8 of at most limit bytes, and whether
// that is all of it. The text may share memory with the content.
func (c content) decode(limit int) (text []byte, complete bool) {
	if c.charset.name == "utf-8" && len(c.data) <= limit && utf8.Valid(c.data) {
		return c.data, true
	}
	// Short of the true end, a decoder holds back a partial character instead of replacing it.
	text = make([]byte, min(limit, maxExpansion*len(c.data)))
	written, read, _ := c.charset.NewDecoder().Transform(text, c.data, !c.cut)
	return text[:written], read == len(c.data)
}
