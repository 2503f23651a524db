package preview_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/preview"
)

const prose = "The council voted on Tuesday to rebuild the old bridge, which has been closed since the spring flood."

func jsonLD(script string) string {
	return `<script type="application/ld+json">` + script + `</script>`
}

func TestSources(t *testing.T) {
	padding := "<script>" + strings.Repeat(" ", 2000) + "</script>"
	var crowded strings.Builder
	for r := range rune(1000) {
		crowded.WriteString(" " + string('一'+r))
	}
	for name, tt := range map[string]struct {
		charset, body string
		want          preview.Card
	}{
		"nothing": {},
		"Open Graph comes first": {
			body: `<title>no</title><meta name=twitter:title content=no><meta name=description content=no>` + jsonLD(`{"@type":"Article","headline":"no"}`) +
				`<meta property="og:title" content="A &amp; B"><meta property="og:description" content="D"/><meta property=og:site_name content=S>
				<meta property="og:image" content="../i.png"><meta property=og:url content=/no><link rel=canonical href="/c?a=1&copy=2">
				<link rel=apple-touch-icon href=/no.png><link rel="Shortcut Icon" href=//other.example.com/i.ico><meta name=author content=Ann>`,
			want: preview.Card{
				Title: "A & B", Description: "D", SiteName: "S", Author: "Ann",
				ImageURL: site + "/i.png", IconURL: other + "/i.ico", CanonicalURL: site + "/c?a=1&copy=2",
			},
		},
		"Twitter": {
			body: `<title>no</title><meta property=og:title content=" "><meta name=twitter:title content=T><meta property=twitter:image content=i.png>`,
			want: preview.Card{Title: "T", ImageURL: site + "/a/i.png"},
		},
		"plain HTML": {
			body: `<svg><title>no</title></svg><template><title>no</title></template><TITLE>T</TITLE><meta name="Description" content="D">`,
			want: preview.Card{Title: "T", Description: "D"},
		},
		"JSON-LD in the body": {
			body: `<title>no</title><meta name=description content=no><body><p>` + prose + jsonLD(`{broken`) + jsonLD(`[{"@type":"Organization","name":"no"},
				{"@type":["NewsArticle"],"headline":"It&#8217;s T","description":"two`+"\n"+`lines","image":[{"url":"/i.png"}],
				"author":[{"name":"Ann"},"Bo"],"publisher":{"name":"S"}}]`),
			want: preview.Card{Title: "It’s T", Description: "two lines", SiteName: "S", Author: "Ann, Bo", ImageURL: site + "/i.png"},
		},
		"JSON-LD graph": {
			body: jsonLD(`//<![CDATA[`+"\n"+`{"@graph":[{"@type":"WebPage","name":"no"},{"@type":"schema:Recipe","name":"T","author":{"@id":"#a"},"image":{"@id":[]}}]}//]]>`) +
				jsonLD(`[{"@id":"#a","name":"Ann"},{"@type":"WebSite","name":"S"}]`),
			want: preview.Card{Title: "T", SiteName: "S", Author: "Ann"},
		},
		"a headline that is a summary": {
			body: `<title>Peru - Wiki</title>` + jsonLD(`{"@type":"Article","name":"Peru","headline":"country in South America"}`),
			want: preview.Card{Title: "Peru"},
		},
		"a profile is no author": {body: `<meta property=article:author content="https://other.example.com/ann">`},
		"escaped twice": {
			body: `<meta property=og:title content="That&amp;#039;s &amp;lt;b&amp;gt;">`,
			want: preview.Card{Title: "That's &lt;b&gt;"},
		},

		"first real paragraph": {
			body: `<header><p>` + strings.Repeat("no ", 40) + `</header><nav><nav></nav>` + strings.Repeat("no ", 40) + `</nav><div class=Cookie-bar><div></div><p>` +
				strings.Repeat("no ", 40) + `</div><h1>The <b>bridge</b></h1><p>Share<p><a href=/>` + strings.Repeat("no ", 40) + `</a><p>` + prose + `<p>` + strings.Repeat("no ", 40),
			want: preview.Card{Title: "The bridge", Description: prose},
		},
		"the article's paragraph": {body: `<p>` + strings.Repeat("no ", 40) + `<article><p>` + prose, want: preview.Card{Description: prose}},
		"a short first sentence": {
			body: `<p>Posted on May 1.<p>The bridge is coming back.<p>` + prose,
			want: preview.Card{Description: "The bridge is coming back. " + prose},
		},
		"only short text": {body: `<div>Menu</div><p>10<sup>5</sup> m<sup>[1]</sup>`, want: preview.Card{Description: "10^5 m[1]"}},

		"base": {
			body: `<meta property=og:image content=" sale 30%-off.png "><base href="//other.example.com/x/"><base href=/no/>`,
			want: preview.Card{ImageURL: other + "/x/sale%2030%25-off.png"},
		},
		"refused URLs": {
			body: `<meta property=og:image content="http://10.0.0.5/"><meta name=twitter:image content="javascript:f()"><link rel=icon href="data:image/png,x">
				<link rel=canonical href="https://u:p@news.example.com/"><meta property=og:url content="ftp://news.example.com/">`,
		},
		"an image after a refused one": {
			body: `<meta property=og:image content="http://localhost/"><meta property=og:image content=/i.png>`,
			want: preview.Card{ImageURL: site + "/i.png"},
		},

		"control characters": {body: "<title> one\n\x1b\u202e\u0085two\x00 👩\u200d💻</title>", want: preview.Card{Title: "one two 👩\u200d💻"}},
		"long title":         {body: "<title>" + strings.Repeat("é", 301), want: preview.Card{Title: strings.Repeat("é", 299) + "…"}},
		"crowded tag":        {body: "<meta" + crowded.String() + " name=description content=D><title>T</title>", want: preview.Card{Title: "T", Description: "D"}},
		"after a huge script": {
			body: "<title>no</title><script>" + strings.Repeat("x", 2<<20) + "</script><meta property=og:title content=T>",
			want: preview.Card{Title: "T"},
		},

		"charset in header": {"; charset=koi8-r", "<title>\xd1</title>", preview.Card{Title: "я"}},
		"late meta":         {"", padding + "<meta charset=shift_jis><title>\x93\xfa</title>", preview.Card{Title: "日"}},
		"late http-equiv":   {"", padding + "<meta http-equiv=content-type content='text/html; charset=gbk'><title>\xd6\xd0</title>", preview.Card{Title: "中"}},
		"ISO-2022-JP":       {"", "<meta charset=iso-2022-jp><title>\x1b$BF|\x1b(B</title>", preview.Card{Title: "日"}},
		"UTF-16":            {"", "\xff\xfe<\x00h\x001\x00>\x00\xe9\x00", preview.Card{Title: "é"}},
		"unlabeled UTF-8":   {"", padding + "<title>café</title><a b=\xe6\x97", preview.Card{Title: "café"}},
		"unlabeled Latin":   {"", "<title>caf\xe9</title>", preview.Card{Title: "café"}},
	} {
		tt.want.URL, tt.want.ContentType = article, "text/html"
		if got := cardOf(t, serve("text/html"+tt.charset, tt.body)); got != tt.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, tt.want)
		}
	}
}

func TestCardAsJSON(t *testing.T) {
	const want = `{"url":"1","canonical_url":"2","content_type":"3","title":"4","description":"5","site_name":"6","author":"7","image_url":"8","icon_url":"9"}`
	got, err := json.Marshal(preview.Card{
		URL: "1", CanonicalURL: "2", ContentType: "3", Title: "4", Description: "5", SiteName: "6", Author: "7", ImageURL: "8", IconURL: "9",
	})
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOEmbed(t *testing.T) {
	const (
		link = `<title>no</title><link rel=alternate type="application/json+oembed" href="/oembed">`
		data = `{"title":"T","author_name":"Ann","provider_name":"S","thumbnail_url":"/i.png","description":7,"html":"<script>no</script>"}`
		xml  = `<?xml version="1.0" encoding="ISO-8859-1"?><oembed><type>photo</type><title>caf` + "\xe9" + `</title><url>/i.png</url></oembed>`
	)
	for name, tt := range map[string]struct {
		page, data string
		requests   int
		want       preview.Card
	}{
		"JSON":       {link, data, 2, preview.Card{Title: "T", Author: "Ann", SiteName: "S", ImageURL: site + "/i.png"}},
		"XML":        {`<link rel=alternate type="text/xml+oembed" href="/oembed">`, xml, 2, preview.Card{Title: "café", ImageURL: site + "/i.png"}},
		"not needed": {link + `<meta property=og:title content=A><meta property=og:image content=/a>`, data, 1, preview.Card{Title: "A", ImageURL: site + "/a"}},
		"malformed":  {link, `{"title":"T",`, 2, preview.Card{Title: "no"}},
		"huge":       {link, strings.Repeat(" ", 1<<20) + data, 2, preview.Card{Title: "no"}},
		"private":    {strings.Replace(link, "/oembed", "https://db.example.com/", 1), data, 1, preview.Card{Title: "no"}},
		"redirected": {link, "->" + other + "/none", 3, preview.Card{Title: "no"}},
	} {
		w := newWorld(t, pages(map[string]string{"/a/b": tt.page, "/oembed": tt.data}))
		got, err := w.client(safehttp.PreviewPolicy()).Get(t.Context(), article)
		tt.want.URL, tt.want.ContentType = article, "text/html"
		if err != nil || *got != tt.want {
			t.Errorf("%s:\n got %+v, %v\nwant %+v", name, got, err, tt.want)
		}
		if n := strings.Count(w.sent("Accept"), "|") + 1; n != tt.requests {
			t.Errorf("%s: %d requests, want %d", name, n, tt.requests)
		}
	}
}

func FuzzCard(f *testing.F) {
	f.Add(`<base href="\\x"><meta property="og:image" content="?%"><link rel=icon href="//[::1]"><h1>a<sup>b</sup></h1><p>` + prose)
	f.Add(jsonLD(`{"@graph":[{"@type":"Article","name":"\u202e","author":{"@id":{}},"image":["a b"]}]}`))
	f.Add(`<meta http-equiv=refresh content="0;url='x"><meta charset=gbk><title>` + "\xff")
	var body atomic.Value
	client := newWorld(f, func(w http.ResponseWriter, r *http.Request) {
		serve("text/html", body.Load().(string))(w, r)
	}).client(safehttp.PreviewPolicy())
	f.Fuzz(func(t *testing.T, page string) {
		body.Store(page)
		card, err := client.Get(t.Context(), article)
		if err != nil {
			return // The page may refresh to anywhere.
		}
		for _, text := range []string{card.Title, card.Description, card.SiteName, card.Author} {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || utf8.RuneCountInString(text) > 1000 {
				t.Errorf("the card has the text %q", text)
			}
		}
		for _, link := range []string{card.URL, card.CanonicalURL, card.ImageURL, card.IconURL} {
			if u, err := url.Parse(link); link != "" && (err != nil || !u.IsAbs() || client.Transport.CheckURL(link) != nil) {
				t.Errorf("the card has the URL %q", link)
			}
		}
	})
}

func TestPlaceholderIsNoURL(t *testing.T) {
	card := cardOf(t, serve("text/html", `<link rel=icon href="#"><meta property=og:image content="#"><meta name=twitter:image content=/i.png>`))
	if card.IconURL != "" || card.ImageURL != site+"/i.png" {
		t.Errorf("got %+v", card)
	}
}

func TestUnclosedSVGDoesNotHideThePage(t *testing.T) {
	if card := cardOf(t, serve("text/html", "<svg><title>Icon</title><h1>Heading</h1>")); card.Title != "Heading" {
		t.Errorf("got %+v", card)
	}
}
