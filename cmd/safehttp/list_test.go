package main

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func readAll(t *testing.T, r io.Reader) (items []item) {
	t.Helper()
	for it, err := range readList(r) {
		if err != nil {
			t.Fatal(err)
		}
		items = append(items, it)
	}
	return items
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestListEncodingsAndLineEnds(t *testing.T) {
	want := []item{{2, "https://a.example/上😀", nil}, {4, "https://bücher.example/", nil}}
	for _, e := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			for _, last := range []string{"", end, end + end} {
				text := encode(t, e, strings.Join([]string{"\u3000# 一覧", want[0].url, "", want[1].url + last}, end))
				if got := readAll(t, strings.NewReader(text)); !slices.Equal(got, want) {
					t.Errorf("%v, %q: got %v", e, text, got)
				}
			}
		}
	}
}

func TestListLines(t *testing.T) {
	const url = "https://a.example/x"
	longest := url + strings.Repeat("x", maxLineBytes-len(url))
	for line, want := range map[string]item{
		" \t" + url + "\u00a0\u200b ": {url: url},
		"\ufeff" + url + "\x1a":       {url: url},
		url + "\t\t":                  {url: url},
		url + " # Ann's":              {url: url},
		`"` + url + `"`:               {url: url},
		`" ` + url + ` ",,""; # note`: {url: url},
		`'` + url + `'`:               {url: url},
		"“" + url + "”":               {url: url},
		`"` + url + `?q=""a"",b"`:     {url: url + `?q="a",b`},
		url + "#part":                 {url: url + "#part"},
		url + "?a=1,2;b 3":            {url: url + "?a=1,2;b 3"},
		"a\x00b":                      {url: "a\x00b"},
		longest:                       {url: longest},

		`""`: {}, ",,,": {}, `"# a, b",`: {}, "  # caf\xe9": {}, "#" + longest: {},

		longest + "x":                           {bad: errLongLine},
		strings.Repeat(" ", maxLineBytes) + url: {bad: errLongLine},
		url + "/caf\xe9":                        {bad: errEncoding},
		`"` + url:                               {bad: errQuotes},
		`"` + url + `","Ann"`:                   {bad: errColumns},
		"7\t" + url:                             {bad: errColumns},
	} {
		items := []item{{1, want.url, want.bad}, {2, url, nil}}
		if want == (item{}) {
			items = items[1:]
		}
		if got := readAll(t, strings.NewReader(line+"\n"+url)); !slices.Equal(got, items) {
			t.Errorf("%.80q: got %.80v, want %.80v", line, got, items)
		}
	}
}

func FuzzReadList(f *testing.F) {
	for _, seed := range []string{
		"", "x", "https://a.example/\r\n# note\r\"https://b.example/\",\n", "\ufeff'a''b' # c\n\xff",
		"\xff\xfeh\x00\n\x00\x00\xd8", "\x00h\x00\r\x00", "\xff\xfe\x00\x00h\x00\x00\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		items, previous := readAll(t, strings.NewReader(list)), 0
		for _, it := range items {
			clean := utf8.ValidString(it.url) && !strings.ContainsAny(it.url, "\r\n") && it.url == strings.TrimSpace(it.url)
			if it.line <= previous || (it.url == "") == (it.bad == nil) || !clean || len(it.url) > maxLineBytes {
				t.Fatalf("after line %d: %#v", previous, it)
			}
			previous = it.line
		}

		// Any text gives the same items however it is saved, and however it arrives.
		if !utf8.ValidString(list) || strings.Contains(list, "\x00") {
			return
		}
		unix := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(list)
		for _, saved := range []string{
			unix, strings.ReplaceAll(unix, "\n", "\r\n"), strings.ReplaceAll(unix, "\n", "\r"),
			encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), list),
			encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), list),
		} {
			if got := readAll(t, iotest.OneByteReader(strings.NewReader(saved))); !slices.Equal(got, items) {
				t.Fatalf("%q gives %v, and %q gives %v", list, items, saved, got)
			}
		}
	})
}
