package preview_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/preview"
	"github.com/safehttp/safehttp/safehttptest"
)

const (
	site    = "https://news.example.com"
	other   = "https://other.example.com"
	article = site + "/a/b"
)

// A world is two hosts that share a handler, and a private one.
type world struct {
	network *safehttptest.Network

	mu   sync.Mutex
	seen []*http.Request
}

func newWorld(t testing.TB, handler http.HandlerFunc) *world {
	w := &world{network: safehttptest.NewNetwork(t)}
	record := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.seen = append(w.seen, r)
		w.mu.Unlock()
		handler(rw, r)
	})
	w.network.Handle("news.example.com", record)
	w.network.Handle("other.example.com", record)
	w.network.Resolve("db.example.com", "10.0.0.5")
	return w
}

func (w *world) client(p safehttp.Policy) *preview.Client {
	return &preview.Client{Transport: w.network.Transport(p)}
}

// sent returns one header of every request so far, joined by "|".
func (w *world) sent(name string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var values []string
	for _, r := range w.seen {
		values = append(values, r.Header.Get(name))
	}
	return strings.Join(values, "|")
}

// serve sends no Content-Type if contentType is empty.
func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		if contentType != "" {
			w.Header().Set("Content-Type", contentType)
		}
		_, _ = io.WriteString(w, body)
	}
}

// pages serves HTML by path. A value that begins with "->" is a redirect.
func pages(byPath map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, ok := byPath[r.URL.Path]
		if target, isRedirect := strings.CutPrefix(body, "->"); isRedirect {
			http.Redirect(w, r, target, http.StatusFound)
		} else if ok {
			serve("text/html", body)(w, r)
		} else {
			http.NotFound(w, r)
		}
	}
}

func cardOf(t testing.TB, handler http.HandlerFunc) preview.Card {
	t.Helper()
	card, err := newWorld(t, handler).client(safehttp.PreviewPolicy()).Get(t.Context(), article)
	if err != nil {
		t.Fatal(err)
	}
	return *card
}

// wantReason also checks that the error's text gives nothing away.
func wantReason(t *testing.T, err error, reason safehttp.Reason) {
	t.Helper()
	if e, ok := errors.AsType[*safehttp.Error](err); !ok || e.Reason != reason {
		t.Fatalf("error = %#v, want reason %s", err, reason)
	}
	if text := err.Error(); strings.Contains(text, "example.com") || strings.Contains(text, "10.0.0.5") {
		t.Errorf("the error %q names a host or an address", text)
	}
}
