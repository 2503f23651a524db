package main

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxLineBytes bounds the memory that one line of a list takes.
const maxLineBytes = 128 << 10

// Why no URL can be read from a line.
var (
	errLongLine = errors.New("the line is longer than 128 KiB")
	errEncoding = errors.New("the line is not valid text; save the list as UTF-8")
	errQuotes   = errors.New("the line's quote is not closed")
	errColumns  = errors.New("the line has more than one column; keep only the URL")
)

// An item is a URL to check or, with bad set, a line that should have held one.
type item struct {
	line int // from 1; 0 for an argument
	url  string
	bad  error
}

// readList yields the items of a list as its lines arrive. An error ends it.
func readList(r io.Reader) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		text, err := decodeText(r)
		if err != nil {
			yield(item{}, err)
			return
		}
		lines := lineReader{in: bufio.NewReader(text)}
		for number := 1; err == nil; number++ {
			var line string
			if line, err = lines.next(); err != nil && !errors.Is(err, io.EOF) {
				yield(item{}, err) // What was read of the line may be another URL.
				return
			}
			if url, bad := parseLine(line); (url != "" || bad != nil) && !yield(item{number, url, bad}, nil) {
				return
			}
		}
	}
}

// A lineReader splits at LF, CRLF and lone CR. Unlike a bufio.Scanner, it goes
// on after a line that is too long.
type lineReader struct {
	in      *bufio.Reader
	line    []byte
	afterCR bool
}

// next returns a line, cut one byte past maxLineBytes. The last comes with io.EOF.
func (r *lineReader) next() (string, error) {
	r.line = r.line[:0]
	for {
		b, err := r.in.ReadByte()
		endsCRLF := r.afterCR && b == '\n'
		r.afterCR = b == '\r'
		switch {
		case endsCRLF:
		case err != nil, b == '\r', b == '\n':
			return string(r.line), err
		case len(r.line) <= maxLineBytes:
			r.line = append(r.line, b)
		}
	}
}

// parseLine returns the URL on a line, or "" for a blank line or a comment.
func parseLine(line string) (string, error) {
	text := trim(line)
	switch {
	case strings.HasPrefix(text, "#"):
		return "", nil
	case len(line) > maxLineBytes:
		return "", errLongLine
	}
	text, err := firstCell(text)
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(text, "#"), isEmptyCells(text):
		return "", nil
	case strings.ContainsRune(text, utf8.RuneError): // a bad byte, or what a decoder left for one
		return "", errEncoding
	}
	return text, nil
}

var closingQuotes = map[rune]string{'"': `"`, '\'': `'`, '“': `”`, '‘': `’`}

// firstCell takes away a comment at the end of text, and a spreadsheet's quotes
// and empty cells. With no quotes, a comma or a semicolon belongs to the URL.
func firstCell(text string) (string, error) {
	opening, size := utf8.DecodeRuneInString(text)
	quote, quoted := closingQuotes[opening]
	if !quoted {
		if text = cutComment(text); strings.Contains(text, "\t") {
			return "", errColumns
		}
		return text, nil
	}
	var cell strings.Builder
	for rest := text[size:]; ; {
		part, after, closed := strings.Cut(rest, quote)
		if !closed {
			return "", errQuotes
		}
		cell.WriteString(part)
		var doubled bool
		if rest, doubled = strings.CutPrefix(after, quote); doubled {
			cell.WriteString(quote)
			continue
		}
		if !isEmptyCells(cutComment(rest)) {
			return "", errColumns
		}
		return trim(cell.String()), nil
	}
}

// cutComment cuts at a '#' that follows white space; any other begins a fragment.
func cutComment(text string) string {
	var previous rune
	for i, r := range text {
		if r == '#' && unicode.IsSpace(previous) {
			return trim(text[:i])
		}
		previous = r
	}
	return text
}

func trim(s string) string { return strings.TrimFunc(s, isPadding) }

// isPadding covers a byte order mark, which joined files have on any line, the
// zero-width space of pasted text, and DOS's end-of-file mark.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}

func isEmptyCells(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r != ',' && r != ';' && r != '"' && !isPadding(r) })
}
