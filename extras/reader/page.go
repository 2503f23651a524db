package reader

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/safehttp/safehttp"
)

const (
	defaultMaxChars = 5_000
	maxMaxChars     = 100_000
)

// A Request asks for one part of a page.
type Request struct {
	// URL is required, and may be as a user pasted it. See [safehttp.CleanURL].
	URL string `json:"url"`
	// Offset is where in the Markdown the part begins, in characters.
	Offset int `json:"offset,omitempty"`
	// MaxChars is the length of the part, in characters. Anything above 100,000
	// means 100,000. Default: 5,000.
	MaxChars int `json:"max_chars,omitempty"`
	// Whole asks for the whole page, with its menus, and not only its main content.
	Whole bool `json:"whole,omitempty"`
}

func (r Request) check() error {
	switch {
	case r.URL == "":
		return badArgument("url is required")
	case r.Offset < 0:
		return badArgument("offset must not be negative")
	case r.MaxChars < 0:
		return badArgument("max_chars must be from 1 to %d", maxMaxChars)
	}
	return nil
}

// A Page is one part of a page. The parts, joined, are the whole text.
type Page struct {
	// URL and Status are those of the final response, after any redirects.
	URL    string `json:"url"`
	Status int    `json:"status"`
	// Title is the title of an HTML page, cut at 500 characters.
	Title string `json:"title"`
	// Markdown is the part that was asked for. Text that is not HTML, such as
	// JSON, is left as it is.
	Markdown string `json:"markdown"`
	// NextOffset is the Offset of the next part, or 0 if this is the last.
	NextOffset int `json:"next_offset"`
	// TotalChars is the length of all the parts. If it differs from one part to
	// the next, the page has changed in between.
	TotalChars int `json:"total_chars"`
	// Truncated means that the download was cut, so the last part is not the page's end.
	Truncated bool `json:"truncated"`
}

// setPart fills p with the part of text that req asks for.
func (p *Page) setPart(text string, req Request) error {
	p.TotalChars = utf8.RuneCountInString(text)
	if req.Offset > p.TotalChars {
		return badArgument("offset must be at most %d, the length of the page", p.TotalChars)
	}
	size := min(cmp.Or(req.MaxChars, defaultMaxChars), maxMaxChars)
	rest := text[byteOffset(text, req.Offset):]
	// The copy lets the rest of a long text be freed.
	p.Markdown = strings.Clone(rest[:byteOffset(rest, size)])
	if len(p.Markdown) < len(rest) {
		p.NextOffset = req.Offset + size
	}
	return nil
}

// byteOffset returns the length in bytes of the first chars characters of text.
func byteOffset(text string, chars int) int {
	for offset := range text {
		if chars == 0 {
			return offset
		}
		chars--
	}
	return len(text)
}

func badArgument(format string, args ...any) error {
	return &safehttp.Error{Reason: safehttp.ReasonInvalidArgument, Message: fmt.Sprintf(format, args...)}
}
