package preview

import (
	"html"
	"regexp"
	"strings"
	"unicode"
)

// oneLine returns text as it may appear on a card.
func oneLine(text string, maxChars int) string {
	var line []rune
	needsSpace := false
	for _, r := range text { // A bad byte becomes U+FFFD.
		if unicode.IsSpace(r) {
			needsSpace = len(line) > 0
			continue
		}
		if isControl(r) {
			continue
		}
		if needsSpace {
			line, needsSpace = append(line, ' '), false
		}
		line = append(line, r)
		if len(line) > maxChars {
			return strings.TrimSpace(string(line[:maxChars-1])) + "…"
		}
	}
	return string(line)
}

// isControl includes the characters that change the direction of text, with
// which "exe.txt" can be shown as "txt.exe", and those that are only invisible.
// It leaves the joiners, which emoji and some scripts need.
func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u200b' || r == '\ufeff'
}

// characterReference needs the semicolon, so that "?a=1&copy=2" stays as it is.
var characterReference = regexp.MustCompile(`&#?\w+;`)

// unescapeAgain decodes the character references that many sites leave in
// JSON-LD, and in <meta> by escaping it twice. It leaves those for < and >, so
// that it does not make markup of what a page wrote about markup.
func unescapeAgain(value string) string {
	value = value[:min(len(value), maxValueBytes)]
	if !strings.Contains(value, "&") {
		return value
	}
	return characterReference.ReplaceAllStringFunc(value, func(reference string) string {
		if text := html.UnescapeString(reference); !strings.ContainsAny(text, "<>") {
			return text
		}
		return reference
	})
}
