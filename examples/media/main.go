// Media serves an API whose messages hold links to images, audio and PDFs.
//
//	go run ./media -buckets uploads
//	curl localhost:8080/messages -d '{"links":[{"type":"image","url":"https://go.dev/images/favicon-gopher.png"}]}'
//
// A bad link gets a 400 before any work starts. A link that fails later
// becomes a placeholder, and the rest of the message goes on.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/safehttp/safehttp/media"
)

const (
	maxLinks     = 8 // Each may hold 20 MiB of memory.
	maxBodyBytes = 256 << 10
	timeout      = 20 * time.Second
)

// A part is the result for one link. A real service would hand the file's Data to its model or its store.
type part struct {
	Type        string `json:"type,omitempty"`
	Bytes       int    `json:"bytes,omitempty"`
	PassedOn    string `json:"passed_on,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
	Error       string `json:"error,omitempty"`
}

func newHandler(d *media.Downloader) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /messages", func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Links []media.Link }
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&message)
		if err != nil || len(message.Links) > maxLinks {
			http.Error(w, fmt.Sprintf("send a JSON object with at most %d links", maxLinks), http.StatusBadRequest)
			return
		}
		for i, link := range message.Links {
			// The text of the package's errors is safe to show to the client.
			if err := d.Check(link.URL); err != nil {
				http.Error(w, fmt.Sprintf("links[%d]: %v", i, err), http.StatusBadRequest)
				return
			}
		}

		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		parts := make([]part, len(message.Links))
		for i, item := range d.DownloadAll(ctx, message.Links) {
			switch {
			case item.Err != nil:
				parts[i] = part{Placeholder: item.Placeholder, Error: item.Err.Error()}
			case item.File.Data == nil:
				parts[i] = part{PassedOn: item.File.URL}
			default:
				parts[i] = part{Type: item.File.ContentType, Bytes: len(item.File.Data)}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(parts) // It fails only if the client has gone.
	})
	return mux
}

func main() {
	addr := flag.String("addr", "localhost:8080", "the `address` to listen on")
	buckets := flag.String("buckets", "", "gs:// bucket `names` that may be passed on, separated by commas")
	flag.Parse()

	d := &media.Downloader{
		ContentTypes: []string{"image/*", "audio/*", "application/pdf"},
		Buckets:      strings.FieldsFunc(*buckets, func(r rune) bool { return r == ',' }),
		Logger:       slog.Default(),
	}
	// Without this check, a mistake in the configuration would reach every client as a 400.
	if err := d.Validate(); err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *addr, Handler: newHandler(d), ReadTimeout: timeout, WriteTimeout: 2 * timeout}
	log.Fatal(server.ListenAndServe())
}
