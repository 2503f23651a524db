package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/media"
	"github.com/safehttp/safehttp/safehttptest"
)

const cat = `{"type":"image","url":"https://cdn.example.com/cat"}`

// post sends links to the handler, on a network of its own.
func post(t *testing.T, links ...string) (*httptest.ResponseRecorder, *safehttptest.Network) {
	cdn := http.NewServeMux()
	cdn.HandleFunc("/cat", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "GIF89a...") })
	n := safehttptest.NewNetwork(t)
	n.Handle("cdn.example.com", cdn)
	n.Resolve("db.example.com", "10.0.0.5")

	d := &media.Downloader{Transport: n.Transport(safehttp.MediaPolicy()), Buckets: []string{"uploads"}}
	w := httptest.NewRecorder()
	body := `{"links":[` + strings.Join(links, ",") + `]}`
	newHandler(d).ServeHTTP(w, httptest.NewRequest("POST", "/messages", strings.NewReader(body)))
	return w, n
}

func TestBadMessageStartsNoWork(t *testing.T) {
	for _, tt := range []struct {
		links []string
		want  string
	}{
		{[]string{cat, `{"url":"http://10.0.0.5/"}`}, "links[1]: "},
		{[]string{cat, cat, `{"url":"gs://payroll/a.pdf"}`}, "links[2]: the bucket is not allowed"},
		{[]string{`{}`}, "links[0]: "},
		{[]string{cat, `{`}, "JSON"},
		{[]string{cat + strings.Repeat(" ", maxBodyBytes)}, "JSON"},
		{slices.Repeat([]string{cat}, maxLinks+1), "at most 8 links"},
	} {
		w, n := post(t, tt.links...)
		if w.Code != 400 || !strings.Contains(w.Body.String(), tt.want) || len(n.Lookups())+len(n.Dials()) > 0 {
			t.Errorf("got %d %q after lookups %q, want 400 with %q and none", w.Code, w.Body, n.Lookups(), tt.want)
		}
	}
}

func TestFailedLinksBecomePlaceholders(t *testing.T) {
	w, _ := post(t,
		`{"type":"audio","url":"https://cdn.example.com/gone"}`,
		cat,
		`{"url":"gs://uploads/a.pdf"}`,
		`{"type":"image","url":"https://db.example.com/"}`)
	var got []part
	if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil || w.Code != 200 || len(got) != 4 {
		t.Fatalf("got %d %s", w.Code, w.Body)
	}
	want := []part{
		{Placeholder: "[Failed to load audio]", Error: "the server answered with status 404"},
		{Type: "image/gif", Bytes: 9},
		{PassedOn: "gs://uploads/a.pdf"},
	}
	if !slices.Equal(got[:3], want) {
		t.Errorf("parts = %+v, want %+v", got[:3], want)
	}
	if p := got[3]; p.Placeholder != "[Failed to load image]" || p.Error == "" || strings.Contains(p.Error, "10.0.0.5") {
		t.Errorf("the private host gave %+v, want a placeholder and no address", p)
	}
}
