package webpage

import "strings"

const htmlSpace = " \t\n\f\r"

// A startTag walks over the source of a start tag, by the tokenizer's rules but
// without allocating. A fuzz test keeps the two in agreement.
type startTag struct {
	src     []byte // begins with the tag, and may go on after it
	nameEnd int
	pos     int
}

// openStartTag reports false if src does not begin with a start tag.
func openStartTag(src []byte) (startTag, bool) {
	if len(src) < 2 || src[0] != '<' || !isLetter(src[1]) {
		return startTag{}, false
	}
	t := startTag{src: src, pos: 1}
	t.skipTo(htmlSpace + "/>")
	t.nameEnd = t.pos
	return t, true
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// An attribute is as it was written: its name in any case, its value still escaped.
type attribute struct {
	name, value []byte
	source      []byte // the name, the value and its quotes
}

// nextAttribute reports false at the end of the tag.
func (t *startTag) nextAttribute() (attribute, bool) {
	for t.peek() == '/' {
		t.pos++
	}
	if t.peek() == '>' {
		return attribute{}, false
	}
	start := t.pos
	t.pos++ // A name may begin with '='.
	t.skipTo(htmlSpace + "/>=")
	a := attribute{name: t.src[start:t.pos]}
	if t.peek() == '=' {
		t.pos++
		a.value = t.readValue()
	}
	a.source = t.src[start:t.pos]
	return a, true
}

func (t *startTag) readValue() []byte {
	quote := t.peek()
	start := t.pos
	if quote != '"' && quote != '\'' {
		t.skipTo(htmlSpace + ">")
		return t.src[start:t.pos]
	}
	t.pos++
	t.skipTo(string(rune(quote)))
	value := t.src[start+1 : t.pos]
	t.pos = min(t.pos+1, len(t.src))
	return value
}

// end skips the remaining attributes and returns the tag's length. If the
// source ends inside the tag, it returns the source's length and false.
func (t *startTag) end() (length int, closed bool) {
	for more := true; more; {
		_, more = t.nextAttribute()
	}
	return min(t.pos+1, len(t.src)), t.pos < len(t.src)
}

func (t *startTag) skipTo(stops string) {
	for t.pos < len(t.src) && strings.IndexByte(stops, t.src[t.pos]) < 0 {
		t.pos++
	}
}

// peek skips white space and returns the next byte, or '>' if the source has ended.
func (t *startTag) peek() byte {
	for ; t.pos < len(t.src); t.pos++ {
		if c := t.src[t.pos]; strings.IndexByte(htmlSpace, c) < 0 {
			return c
		}
	}
	return '>'
}
