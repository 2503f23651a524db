package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

const site = "https://news.example.com"

// previewOf runs the program on a short link that redirects to handler's page.
func previewOf(t *testing.T, policy safehttp.Policy, handler http.Handler) (p preview, err error) {
	network := safehttptest.NewNetwork(t)
	network.Resolve("db.example.com", "10.0.0.5")
	network.Handle("short.example.com", http.RedirectHandler(site+"/a/b", http.StatusMovedPermanently))
	network.Handle("news.example.com", handler)
	var out bytes.Buffer
	if err := run(t.Context(), []string{"https://short.example.com/x"}, network.Transport(policy), &out); err != nil {
		return p, err
	}
	err = json.Unmarshal(out.Bytes(), &p)
	return p, err
}

func page(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func TestPreview(t *testing.T) {
	padding := "<script>" + strings.Repeat(" ", 2000) + "</script>"
	var crowded strings.Builder
	for r := range rune(1000) {
		crowded.WriteString(" " + string('一'+r))
	}
	for name, tt := range map[string]struct {
		charset, body string
		want          preview
	}{
		"Open Graph": {"", `<title>no</title><meta property="og:title" content="A &amp; B"><meta name=description content=no>
			<meta property="og:description" content=" one` + "\n\x1b" + `two "/><meta property="og:image" content="../i.png">`,
			preview{Title: "A & B", Description: "one two", Image: site + "/i.png"}},
		"plain tags":        {"", `<title>T</title><meta name="Description" content="D"><svg><title>no</title></svg>`, preview{Title: "T", Description: "D"}},
		"refused images":    {"", `<meta property=og:image content="http://10.0.0.5/"><meta name=twitter:image content="javascript:f()">`, preview{}},
		"long title":        {"", "<title>" + strings.Repeat("é", 300), preview{Title: strings.Repeat("é", 200)}},
		"crowded tag":       {"", "<title>T</title><a" + crowded.String() + "><meta name=description content=no>", preview{Title: "T"}},
		"charset in header": {"; charset=koi8-r", "<title>\xd1</title>", preview{Title: "я"}},
		"late meta":         {"", padding + "<meta charset=shift_jis><title>\x93\xfa</title>", preview{Title: "日"}},
		"late http-equiv":   {"", padding + "<meta http-equiv=content-type content='text/html; charset=gbk'><title>\xd6\xd0</title>", preview{Title: "中"}},
		"ISO-2022-JP":       {"", "<meta charset=iso-2022-jp><title>\x1b$BF|\x1b(B</title>", preview{Title: "日"}},
		"unlabelled UTF-8":  {"", padding + "<title>café</title>\xe6\x97", preview{Title: "café"}},
		"unlabelled Latin":  {"", "<title>caf\xe9</title>", preview{Title: "café"}},
	} {
		tt.want.URL = site + "/a/b"
		if got, err := previewOf(t, safehttp.PreviewPolicy(), page("text/html"+tt.charset, tt.body)); err != nil || got != tt.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, tt.want)
		}
	}
}

func TestEndlessPage(t *testing.T) {
	endless := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, err := io.WriteString(w, "<title>T</title>"); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("text ", 1000))
		}
	})
	small := safehttp.PreviewPolicy()
	small.MaxResponseBytes = 1000
	for _, policy := range []safehttp.Policy{safehttp.PreviewPolicy(), small} {
		if got, err := previewOf(t, policy, endless); err != nil || got.Title != "T" {
			t.Errorf("cap %d: got %+v, %v", policy.MaxResponseBytes, got, err)
		}
	}
}

func TestNoPreview(t *testing.T) {
	_, err := previewOf(t, safehttp.PreviewPolicy(), http.RedirectHandler("http://db.example.com/", http.StatusFound))
	if !errors.Is(err, safehttp.ErrBlocked) || strings.Contains(err.Error(), "10.0.0.5") || strings.Contains(err.Error(), "example.com") {
		t.Errorf("a redirect to a private host gave %v", err)
	}
	for want, handler := range map[string]http.Handler{"status 404": http.NotFoundHandler(), "not to a web page": page("image/png", "x")} {
		if _, err := previewOf(t, safehttp.PreviewPolicy(), handler); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
