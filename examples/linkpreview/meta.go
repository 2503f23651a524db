package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

// maxAttributes ends the page at a tag that would slow the tokenizer for every later one.
const maxAttributes = 256

// readMeta returns the first value of each <meta> by its name, and also "<title>" and "<charset>".
func readMeta(page []byte) map[string]string {
	meta := map[string]string{}
	keep := func(name, value string) { meta[name] = cmp.Or(meta[name], strings.TrimSpace(value)) }

	z := html.NewTokenizer(bytes.NewReader(page))
	for kind := z.Next(); kind != html.ErrorToken; kind = z.Next() {
		if kind != html.StartTagToken && kind != html.SelfClosingTagToken {
			continue
		}
		tag, more := z.TagName()
		attrs := map[string]string{}
		for n := 0; more; n++ {
			if n == maxAttributes {
				return meta
			}
			var key, value []byte
			key, value, more = z.TagAttr()
			attrs[string(key)] = string(value)
		}
		switch string(tag) {
		case "title":
			if z.Next() == html.TextToken {
				keep("<title>", string(z.Text()))
			}
		case "meta":
			keep(strings.ToLower(cmp.Or(attrs["property"], attrs["name"])), attrs["content"])
			keep("<charset>", attrs["charset"])
			if strings.EqualFold(attrs["http-equiv"], "Content-Type") {
				_, label, _ := strings.Cut(strings.ToLower(attrs["content"]), "charset=")
				keep("<charset>", strings.Trim(label, `"';`))
			}
		}
	}
	return meta
}

func toUTF8(page []byte, contentType string) []byte {
	// Without a byte order mark or a charset in the header, DetermineEncoding
	// guesses from 1,024 bytes, which are often all ASCII.
	encoding, _, certain := charset.DetermineEncoding(page, contentType)
	if !certain {
		if isUTF8(page) && !bytes.Contains(page, []byte("\x1b$")) { // ISO-2022-JP is ASCII with escapes.
			return page
		}
		if declared, name := charset.Lookup(readMeta(page)["<charset>"]); declared != nil && !strings.HasPrefix(name, "utf-16") {
			encoding = declared
		}
	}
	decoded, _ := encoding.NewDecoder().Bytes(page) // A decoder replaces bad bytes.
	return decoded
}

// isUTF8 allows for a page that was cut inside a character.
func isUTF8(page []byte) bool {
	for utf8.FullRune(page) {
		r, size := utf8.DecodeRune(page)
		if r == utf8.RuneError && size == 1 {
			return false
		}
		page = page[size:]
	}
	return true
}

// tidy returns the first choice that is not empty, as one line of at most maxChars characters.
func tidy(maxChars int, choices ...string) string {
	text := fmt.Sprintf("%.*s", maxChars, cmp.Or(choices...))
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}
