package webpage

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A prose is text with its white space normalized: one space or one newline
// between words, and none at either end.
type prose struct {
	text            strings.Builder
	chars, maxChars int
	gap             byte // the separator to write before the next character, or 0
	overflowed      bool
}

func (p *prose) String() string { return p.text.String() }

// separate asks for a separator before the next character. A newline outranks a space.
func (p *prose) separate(gap byte) {
	if p.chars > 0 && p.gap != '\n' {
		p.gap = gap
	}
}

// write adds text without its control characters.
func (p *prose) write(text []byte, keepLines bool) {
	for len(text) > 0 && !p.overflowed {
		r, size := utf8.DecodeRune(text)
		text = text[size:]
		switch {
		case r == '\n' && keepLines:
			p.separate('\n')
		case unicode.IsSpace(r):
			p.separate(' ')
		case !unicode.IsControl(r):
			p.add(r)
		}
	}
}

func (p *prose) add(r rune) {
	chars := p.chars + 1
	if p.gap != 0 {
		chars++
	}
	if chars > p.maxChars {
		p.overflowed = true
		return
	}
	if p.gap != 0 {
		p.text.WriteByte(p.gap)
	}
	p.text.WriteRune(r)
	p.chars, p.gap = chars, 0
}
