package reader_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/reader"
	"github.com/safehttp/safehttp/fetch"
	"github.com/safehttp/safehttp/safehttptest"
)

const site = "https://docs.example.com"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func newReader(t testing.TB, policy safehttp.Policy, handler http.HandlerFunc) *reader.Reader {
	network := safehttptest.NewNetwork(t)
	network.Handle("docs.example.com", handler)
	network.Resolve("db.example.com", "10.0.0.5")
	return &reader.Reader{Tool: &fetch.Tool{Transport: network.Transport(policy)}}
}

// readAll joins all the parts of a page.
func readAll(t testing.TB, r *reader.Reader, req reader.Request) string {
	t.Helper()
	var all strings.Builder
	for {
		page, err := r.Read(t.Context(), req)
		check(t, err)
		all.WriteString(page.Markdown)
		if page.NextOffset == 0 {
			return all.String()
		}
		req.Offset = page.NextOffset
	}
}
