package media

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/fault"
)

// A mediaType is "type/subtype" in lower case. In a typeList, either may be "*".
type mediaType string

const (
	typeUnknown mediaType = "application/octet-stream"
	typeHTML    mediaType = "text/html"
	typeSVG     mediaType = "image/svg+xml"
)

const typeName = `[a-z0-9][a-z0-9!#$&^_.+-]{0,126}` // RFC 6838, section 4.2

var (
	exactType    = regexp.MustCompile(`^` + typeName + `/` + typeName + `$`)
	wildcardType = regexp.MustCompile(`^(` + typeName + `|\*)/\*$`)
)

// parseLabel reads a Content-Type. It returns typeUnknown for one that is
// missing, malformed or generic.
func parseLabel(label string) mediaType {
	label, _, _ = strings.Cut(label, ";")
	label = strings.ToLower(strings.TrimSpace(label))
	if !exactType.MatchString(label) || label == "binary/octet-stream" { // S3's default
		return typeUnknown
	}
	return mediaType(label)
}

// main returns "image" for "image/png".
func (t mediaType) main() string {
	main, _, _ := strings.Cut(string(t), "/")
	return main
}

// canonical gives the aliases of a type, such as audio/wav and audio/x-wav, one name.
func (t mediaType) canonical() mediaType {
	if t == "image/jpg" { // Common, though mimetype does not know it.
		return "image/jpeg"
	}
	if known := mimetype.Lookup(string(t)); known != nil {
		return mediaType(known.String())
	}
	return t
}

func (t mediaType) isHTML() bool { return t == typeHTML || t == "application/xhtml+xml" }

// isXML reports whether a browser may parse the type as XML, and so run script in it.
func (t mediaType) isXML() bool {
	return strings.HasSuffix(string(t), "+xml") || strings.HasSuffix(string(t), "/xml") || t == "text/xsl" || t == "image/svg"
}

// A typeList holds the accepted types, each canonical or a wildcard.
type typeList []mediaType

func parseTypeList(entries []string) (typeList, error) {
	const field = "Downloader.ContentTypes"
	if entries == nil {
		return typeList{"image/*", "application/pdf"}, nil
	}
	if len(entries) == 0 {
		return nil, fault.Config("media", field, "an empty list accepts nothing; leave it nil for the default, or set Disabled")
	}
	var list typeList
	for _, entry := range entries {
		name := strings.ToLower(strings.TrimSpace(entry))
		switch t := mediaType(name); {
		case t.isHTML():
			return nil, fault.ConfigEntry("media", field, entry, "HTML is never accepted; remove it")
		case exactType.MatchString(name):
			list = append(list, t.canonical())
		case wildcardType.MatchString(name):
			list = append(list, t)
		default:
			return nil, fault.ConfigEntry("media", field, entry, `write a type with no parameters, such as "image/png" or "image/*"`)
		}
	}
	return list, nil
}

// check returns an error unless the list accepts t.
func (l typeList) check(t mediaType) error {
	switch {
	case t.isHTML():
		return &safehttp.Error{Reason: safehttp.ReasonContentType, Message: "the link leads to a web page, not to a file"}
	case slices.Contains(l, t.canonical()):
		return nil
	case !t.isXML() && (slices.Contains(l, "*/*") || slices.Contains(l, mediaType(t.main()+"/*"))):
		return nil
	}
	return &safehttp.Error{
		Reason:  safehttp.ReasonContentType,
		Message: "the file's type is not allowed",
		Hint:    fmt.Sprintf("list %q in Downloader.ContentTypes", t),
	}
}
