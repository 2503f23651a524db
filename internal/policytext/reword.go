package policytext

import (
	"regexp"
	"strings"
)

// fieldMention matches "Policy.Allow", or a quoted string, which is the user's
// own text and must stay as it is.
var fieldMention = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|Policy\.\w+`)

// Reword rewrites the text of a configuration error for someone who did not
// write Go. It replaces each mention of a field with what name returns for it.
func Reword(text string, name func(Field) string) string {
	text = strings.TrimPrefix(text, "safehttp: ")
	return fieldMention.ReplaceAllStringFunc(text, func(mention string) string {
		if field, ok := FieldNamed(strings.TrimPrefix(mention, "Policy.")); ok {
			return name(field)
		}
		return mention
	})
}
