// Linkpreview serves a page that shows the preview card for any link. Given a
// link, it prints the title, description and image as JSON instead.
//
//	linkpreview -listen 127.0.0.1:8080
//	linkpreview https://example.com/article
package main

import (
	"context"
	_ "embed"
	"encoding/base64"
	"flag"
	"html/template"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/safehttp/safehttp/media"
	"github.com/safehttp/safehttp/preview"
)

//go:embed page.html
var pageHTML string

// Package html/template escapes the card's text, which an untrusted page wrote.
var page = template.Must(template.New("page").Parse(pageHTML))

func main() {
	addr := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	if flag.NArg() > 0 {
		if err := printCard(context.Background(), os.Stdout, &preview.Client{}, flag.Args()); err != nil {
			log.Fatal(err)
		}
		return
	}
	handler := newHandler(&preview.Client{}, &media.Downloader{ContentTypes: []string{"image/*"}})
	server := &http.Server{Addr: *addr, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	log.Printf("open http://%s/", *addr)
	log.Fatal(server.ListenAndServe())
}

// A view is what page.html shows.
type view struct {
	Link        string
	Err         error
	Card        *preview.Card
	Image, Icon template.URL
}

func newHandler(previews *preview.Client, images *media.Downloader) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		v := view{Link: r.FormValue("url")}
		if v.Link != "" {
			v.Card, v.Err = previews.Get(r.Context(), v.Link) // The error's text is safe to show.
		}
		if v.Card != nil {
			v.Image = inline(r.Context(), images, v.Card.ImageURL)
			v.Icon = inline(r.Context(), images, v.Card.IconURL)
		}
		w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; style-src 'unsafe-inline'")
		if err := page.Execute(w, v); err != nil {
			log.Print(err)
		}
	})
	return mux
}

// inline downloads an image through the guard, and returns it as a data: URL or
// else "". A browser that loaded the image itself could be sent to a host on
// its own private network.
func inline(ctx context.Context, images *media.Downloader, link string) template.URL {
	file, err := images.Download(ctx, link)
	if err != nil {
		return ""
	}
	return template.URL("data:" + file.ContentType + ";base64," + base64.StdEncoding.EncodeToString(file.Data)) //nolint:gosec // The Downloader accepts only images.
}
