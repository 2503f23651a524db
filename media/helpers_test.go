package media_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/media"
	"github.com/safehttp/safehttp/safehttptest"
)

const (
	host = "cdn.example.com"
	link = "https://" + host + "/file?sig=SECRET"

	png  = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	jpeg = "\xff\xd8\xff\xe0\x00\x10JFIF\x00"
	pdf  = "%PDF-1.7\n"
	wav  = "RIFF\x24\x00\x00\x00WAVEfmt "
	zip  = "PK\x03\x04\x14\x00\x00\x00"
	svg  = `<svg xmlns="http://www.w3.org/2000/svg"><title>SECRET</title></svg>`
	page = "<!DOCTYPE html><title>SECRET</title>"
)

// pngOf returns a PNG of the given size.
func pngOf(size int) string { return png + strings.Repeat("x", size-len(png)) }

// file answers with body, under label unless that is "".
func file(label, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		if label != "" {
			w.Header().Set("Content-Type", label)
		}
		_, _ = io.WriteString(w, body)
	}
}

// with sets a header before next answers.
func with(key, value string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(key, value)
		next(w, r)
	}
}

// stalled sends what next writes, and then never ends the body.
func stalled(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// serve returns a Downloader on a network where handler answers as host.
func serve(t *testing.T, handler http.HandlerFunc) (*media.Downloader, *safehttptest.Network) {
	n := safehttptest.NewNetwork(t)
	n.Handle(host, handler)
	return &media.Downloader{Transport: n.Transport(safehttp.MediaPolicy())}, n
}

// wantError checks err's class and reason, and that its text is fit for a stranger.
func wantError(t *testing.T, err, class error, reason safehttp.Reason) {
	t.Helper()
	e, ok := err.(*safehttp.Error) //nolint:errorlint // A wrapper could add text of its own.
	if !ok || !errors.Is(err, class) || e.Reason != reason {
		t.Fatalf("error = %#v, want %v with reason %s", err, class, reason)
	}
	for _, secret := range []string{"secret", "example", "93.184", "10.0.", "169.254"} {
		if strings.Contains(strings.ToLower(err.Error()), secret) {
			t.Errorf("error %q holds %q", err, secret)
		}
	}
}

func wantOffline(t *testing.T, n *safehttptest.Network) {
	t.Helper()
	if len(n.Lookups())+len(n.Dials()) > 0 {
		t.Errorf("looked up %q and dialed %q, want neither", n.Lookups(), n.Dials())
	}
}
