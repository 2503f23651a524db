package main

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/safehttp/safehttp/internal/webpage"
)

// maxAttributes is more than any tag of an ordinary page has.
const maxAttributes = 256

// readMeta returns the first value of each <meta> by its name, and the page's
// title as "<title>". It stops at a tag with too many attributes.
func readMeta(content webpage.Content) map[string]string {
	meta := map[string]string{}
	if content.Kind == webpage.Binary {
		return meta
	}
	keep := func(name, value string) { meta[name] = cmp.Or(meta[name], strings.TrimSpace(value)) }

	s := webpage.NewScanner(content.Decode())
	for token := s.Next(); token != html.ErrorToken && s.NumAttr() <= maxAttributes; token = s.Next() {
		if token == html.EndTagToken {
			continue
		}
		switch s.Tag() {
		case "title":
			if s.Next() == html.TextToken {
				keep("<title>", string(s.Text()))
			}
		case "meta":
			keep(strings.ToLower(cmp.Or(s.Attr("property"), s.Attr("name"))), s.Attr("content"))
		}
	}
	return meta
}

// oneLine returns the first choice that is not empty, as one line of at most maxChars characters.
func oneLine(maxChars int, choices ...string) string {
	text := fmt.Sprintf("%.*s", maxChars, cmp.Or(choices...))
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}
