package webpage

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func TestAttr(t *testing.T) {
	long := strings.Repeat("x", 2*maxTagLength)
	for doc, want := range map[string]string{
		`<a href=x>`:                          "x",
		`<A HREF = 'x y'>`:                    "x y",
		`<a href="first" href="second">`:      "first",
		`<a href="?a=1&copy=2&amp;b=&lt;">`:   "?a=1&copy=2&b=<",
		`<a hreflang=en>`:                     "",
		`<a href="` + long + `">`:             long,
		`<a` + attributes(5000) + ` href=x/>`: "x/",
		`</a href=x>`:                         "",
	} {
		s := NewScanner([]byte("text" + doc))
		s.Next()
		s.Next()
		if got := s.Attr("href"); got != want || s.Tag() != "a" {
			t.Errorf("%.40s: <%s> has href %.40q, want %.40q", doc, s.Tag(), got, want)
		}
	}
}

func TestMarkupInAScriptHasNoAttributes(t *testing.T) {
	s := NewScanner([]byte(`<script><a href=x></script>`))
	s.Next()
	if s.Next() != html.TextToken || s.Attr("href") != "" {
		t.Errorf("the script's text has href %q", s.Attr("href"))
	}
}

func TestScanningGoesOnAfterALongTag(t *testing.T) {
	s := NewScanner([]byte("<p" + attributes(5000) + "><B id=1></b><br/>"))
	var got []string
	for s.Next() != html.ErrorToken {
		got = append(got, s.Tag()+s.Attr("id"))
	}
	if want := []string{"p", "b1", "b", "br"}; !slices.Equal(got, want) {
		t.Errorf("tags = %q, want %q", got, want)
	}
}
