package media_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/safehttp/safehttp"
)

func utf16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestContentType(t *testing.T) {
	const (
		refused = ""
		unknown = "application/octet-stream"
		svgType = "image/svg+xml"
		xmlDecl = `<?xml version="1.0"?>` + "\n"
	)
	for _, tt := range []struct{ name, list, label, body, want string }{
		{"image", "", "image/png", png, "image/png"},
		{"PDF", "", "application/pdf", pdf, "application/pdf"},
		{"case and parameters", "", "Image/PNG ; a=b; a", png, "image/png"},
		{"the label decides", "", "image/x-new", "\x00\x01", "image/x-new"},
		{"a refused label decides too", "", "text/plain", png, refused},
		{"not in the default", "", "audio/wav", wav, refused},
		{"a list replaces the default", "audio/*", "image/png", png, refused},
		{"wildcard", "AUDIO/*", "audio/webm", "\x00", "audio/webm"},
		{"exact entry", "image/png", "image/jpeg", jpeg, refused},
		{"alias in the label", "image/jpeg", "image/jpg", jpeg, "image/jpg"},
		{"alias in the list", "audio/x-wav", "", wav, "audio/wav"},
		{"text", "text/*", "text/plain", "<me> hello", "text/plain"},

		{"no label", "", "", jpeg, "image/jpeg"},
		{"octet-stream", "", unknown, pdf, "application/pdf"},
		{"S3's octet-stream", "", "binary/octet-stream", png, "image/png"},
		{"malformed label", "", "image/png, text/html", jpeg, "image/jpeg"},
		{"wildcard as a label", "", "image/*", zip, refused},
		{"refused bytes", "", unknown, zip, refused},
		{"unknown bytes", "", "", "\x00\x01\x02", refused},
		{"unknown bytes, listed", unknown, "", "\x00\x01\x02", unknown},
		{"MP4 whose box has the length of a bracket", "video/*", "video/mp4", "\x00\x00\x00<ftypqt  ", "video/mp4"},

		{"HTML label", "*/*", "text/html", png, refused},
		{"HTML with no label", "*/*", "", page, refused},
		{"HTML as an image", "", "image/png", page, refused},
		{"HTML as text", "text/plain", "text/plain", page, refused},
		{"HTML as SVG", svgType, svgType, "<!-- a --><html><!-- b -->" + svg, refused},
		{"XHTML as SVG", svgType, svgType, xmlDecl + "<html>" + svg, refused},
		{"HTML after a BOM", "", "image/png", "\ufeff\n" + page, refused},
		{"HTML with a NUL", "", "image/png", page + "\x00", refused},
		{"HTML that mentions PDF", "", "", "<html><!-- %PDF-1.7 -->", refused},
		{"HTML in UTF-16", "", "image/png", utf16(page), refused},
		{"HTML with a rare first tag", "", "image/png", "<img src=x>", refused},
		{"HTML after padding", "", "image/png", strings.Repeat(" ", 5000) + page, refused},
		{"image that mentions HTML", "", "image/png", png + page, "image/png"},

		{"SVG", "", svgType, svg, refused},
		{"SVG under the widest wildcard", "*/*", svgType, svg, refused},
		{"SVG with no label", "", "", svg, refused},
		{"SVG as PNG", "", "image/png", svg, refused},
		{"SVG with no namespace as PNG", "", "image/png", "<svg></svg>", refused},
		{"SVG with a prefix as PNG", "", "image/png", xmlDecl + "<s:svg/>", refused},
		{"other XML as an image", "", "image/x+xml", "<x/>", refused},
		{"XML, listed", "application/xml", "text/xml", xmlDecl + "<x/>", "text/xml"},
		{"SVG, listed", svgType, svgType, svg, svgType},
		{"SVG, listed, with no label", svgType, "", xmlDecl + svg, svgType},
		{"SVG, listed, with a prolog", svgType, svgType, "<!-- a -->\n<!DOCTYPE svg [<!ENTITY a 'b'>]>\n" + svg, svgType},
		{"SVG, listed, as PNG", "image/* " + svgType, "image/png", svg, svgType},
	} {
		t.Run(tt.name, func(t *testing.T) {
			d, _ := serve(t, file(tt.label, tt.body))
			if tt.list != "" {
				d.ContentTypes = strings.Fields(tt.list)
			}
			var got bytes.Buffer
			f, err := d.Copy(t.Context(), &got, link)
			if tt.want == refused {
				wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonContentType)
				if f != nil || got.Len() > 0 {
					t.Errorf("a refusal gave %+v and wrote %d bytes", f, got.Len())
				}
			} else if err != nil || f.ContentType != tt.want || got.String() != tt.body {
				t.Errorf("got %+v, %v and %q, want the body as %s", f, err, &got, tt.want)
			}
		})
	}
}

// The body never comes, so reading it would end in a timeout.
func TestLabelIsRefusedBeforeTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, _ := serve(t, stalled(file("video/secret", "")))
		_, err := d.Download(t.Context(), link)
		wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonContentType)
	})
}
