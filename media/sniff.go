package media

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

// sniffLen is the number of bytes that are read to find a file's type.
const sniffLen = 4096

var (
	// markup matches the start of any HTML or XML. Detectors know only a few tags.
	markup = regexp.MustCompile(`(?i)^<(!--|!doctype|\?xml|[a-z][a-z0-9:-]*[\s/>])`)
	// firstElement finds the name of a document's root, after its prolog.
	firstElement = regexp.MustCompile(`(?is)^(?:\s|<\?.*?\?>|<!--.*?-->|<!doctype(?:\[.*?\]|[^>])*>)*<([a-z][a-z0-9:-]*)[\s/>]`)
)

// typesOf returns the names of the type of a file whose body begins with head,
// the best one first. There are several only if all are true of the file.
//
// Bytes that have a signature decide. The label decides where they have none,
// and can say more about a container than its signature does.
func typesOf(label mediaType, head []byte) []mediaType {
	detected := detect(head)
	names := []mediaType{detected}
	switch {
	case label == typeUnknown:
	case slices.Contains(genericLabels, label):
		if isVague(detected) { // A program may have listed the label itself.
			names = append(names, label)
		}
	case !hasSignature(detected, label, head):
		names = []mediaType{label}
	case label.differsInMedium(detected) && shareContainer(label, detected):
		names = []mediaType{label} // The signature does not tell audio from video.
	case shareContainer(label, detected):
		names = []mediaType{label, detected}
	}
	if detected == "image/apng" { // Any PNG decoder shows its first frame.
		names = append(names, "image/png")
	}
	if t, ok := hiddenMarkup(names[0], label, detected, head); ok {
		return []mediaType{t}
	}
	return names
}

// detect returns the type that head looks like, or typeUnknown.
func detect(head []byte) mediaType {
	t := signatureOf(head)
	// Package mimetype stops at a byte order mark, which some servers put before JSON.
	if t == typeText {
		if inner := signatureOf(leadingText(head)); inner.isKindOf(typeJSON) {
			return inner
		}
	}
	if t != typePDF || bytes.HasPrefix(leadingText(head), pdfSignature) {
		return t
	}
	// PDF readers find the signature anywhere in the first kilobyte, and so does
	// mimetype. But an executable or an archive that contains it is no PDF.
	other := signatureOf(bytes.ReplaceAll(head, pdfSignature, []byte("xxxxx")))
	if isVague(other) {
		return typePDF
	}
	return other
}

func signatureOf(head []byte) mediaType { return parseType(mimetype.Detect(head).String()).preferred() }

var pdfSignature = []byte("%PDF-")

// isVague reports whether a detected type says only that the bytes are text, or
// are not. Any two lines with a comma each count as CSV.
func isVague(detected mediaType) bool {
	return slices.Contains([]mediaType{typeUnknown, typeText, "text/csv", "text/tab-separated-values"}, detected)
}

// hasSignature reports whether what was detected is sure enough to outrank the label.
func hasSignature(detected, label mediaType, head []byte) bool {
	if isVague(detected) {
		return false
	}
	// Text can begin with a short signature by chance, as "MZ,Mozambique" does
	// with that of a Windows program. Browsers know fewer and safer ones.
	isTextLabel := label.main() == "text" || label.isKindOf(typeText) && !label.isMedia()
	return !isTextLabel || detected.isKindOf(typeText) || parseType(http.DetectContentType(head)) != typeText
}

// hiddenMarkup returns HTML or SVG if a browser could read head as that,
// although the file seems to have the type t.
func hiddenMarkup(t, label, detected mediaType, head []byte) (mediaType, bool) {
	// mimetype alone is not enough: one NUL hides a page from it.
	text := leadingText(head)
	var root string
	if m := firstElement.FindSubmatch(text); m != nil {
		root = strings.ToLower(string(m[1]))
	}
	switch {
	case root == "svg":
		return typeSVG, true
	case root == "html", detected.isHTML(), parseType(http.DetectContentType(text)).isHTML():
		return typeHTML, true
	case t.isXML():
		return "", false
	case t.main() == "text" && t == label: // Plain text may well begin with a bracket.
		return "", false
	}
	isPadded := len(text) == 0 && len(head) == sniffLen // Padding can push a tag out of sight.
	return typeHTML, markup.Match(text) || isPadded
}

// leadingText returns head without the byte order mark and white space that a
// browser would skip. If head is UTF-16, its ASCII characters become single bytes.
func leadingText(head []byte) []byte {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		head = bytes.ReplaceAll(head[2:], []byte{0}, nil)
	}
	return bytes.TrimLeft(head, "\ufeff \t\n\f\r")
}
