// Linkpreview prints the title, description and image of a web page as JSON.
//
//	linkpreview https://example.com/article
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/webpage"
)

// maxPageBytes is enough for pages that put long scripts before their <meta> tags.
const maxPageBytes = 1 << 20

type preview struct {
	URL         string `json:"url"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Image       string `json:"image,omitempty"`
}

func main() {
	guard := &safehttp.Transport{Policy: safehttp.PreviewPolicy()}
	if err := run(context.Background(), os.Args[1:], guard, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, guard *safehttp.Transport, out io.Writer) error {
	if len(args) != 1 {
		return errors.New("usage: linkpreview URL")
	}
	p, err := fetchPreview(ctx, guard, args[0])
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(p)
}

// fetchPreview's errors are safe to show to whoever posted the link.
func fetchPreview(ctx context.Context, guard *safehttp.Transport, link string) (*preview, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil) //nolint:gosec // The guard vets the link.
	if err != nil {
		return nil, safehttp.Redact(err)
	}
	req.Header.Set("Accept", "text/html, application/xhtml+xml")
	req.Header.Set("User-Agent", "linkpreview/1.0")
	resp, err := guard.Client().Do(req) //nolint:gosec // The guard vets the link.
	if err != nil {
		return nil, safehttp.Redact(err)
	}
	defer resp.Body.Close()

	contentType := resp.Header.Get("Content-Type")
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the server answered with status %d", resp.StatusCode)
	}
	if contentType != "" && !strings.Contains(strings.ToLower(contentType), "html") {
		return nil, errors.New("the link is not to a web page")
	}
	// The start of a page is enough, so one that passes the policy's cap is no failure.
	start, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
	if err != nil && !errors.Is(err, safehttp.ErrTooLarge) {
		return nil, safehttp.Redact(err)
	}

	label := webpage.LabelOf(resp.Header)
	label.Kind = webpage.HTML
	meta := readMeta(webpage.Identify(label, start, true))
	p := &preview{
		URL:         resp.Request.URL.String(),
		Title:       oneLine(200, meta["og:title"], meta["twitter:title"], meta["<title>"]),
		Description: oneLine(500, meta["og:description"], meta["twitter:description"], meta["description"]),
	}
	// The page chose this URL. CheckURL drops javascript: and private literals,
	// but makes no lookup: whoever loads the image must use the guard too.
	for _, ref := range []string{meta["og:image"], meta["twitter:image"]} {
		if image, err := resp.Request.URL.Parse(ref); ref != "" && err == nil && guard.CheckURL(image.String()) == nil {
			p.Image = image.String()
			break
		}
	}
	return p, nil
}
