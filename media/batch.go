package media

import (
	"context"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"
)

const defaultConcurrency = 4

// A Link is a URL from a message.
type Link struct {
	URL string
	// Type is what the message calls the file, such as "image" or "audio/mpeg",
	// or "". It picks the placeholder, and has no say in what is accepted.
	Type string
}

// An Item is what became of a [Link]: a File, or else an error and a placeholder.
type Item struct {
	File *File // for a gs:// link, it holds only the URL, to be passed on
	Err  error
	// Placeholder is text to stand in for the file: "[Failed to load image]",
	// "[Failed to load audio]" or "[Failed to load media]".
	Placeholder string
}

// DownloadAll downloads links, Concurrency at a time, and returns an item for
// each, in order. A failure does not fail the batch. A gs:// link that
// [Downloader.Check] accepts is passed on, not downloaded.
//
// The files are all held in memory and each has its own Policy.Timeout, so
// bound the number of links, and give ctx a deadline.
func (d *Downloader) DownloadAll(ctx context.Context, links []Link) []Item {
	limit := d.Concurrency
	if limit <= 0 {
		limit = defaultConcurrency
	}
	var group errgroup.Group
	group.SetLimit(limit)
	items := make([]Item, len(links))
	for i, link := range links {
		group.Go(func() error {
			items[i] = d.load(ctx, link)
			return nil
		})
	}
	_ = group.Wait() // The errors are in the items.
	return items
}

func (d *Downloader) load(ctx context.Context, link Link) Item {
	var (
		file *File
		err  error
	)
	if isBucketLink(link.URL) {
		file, err = &File{URL: link.URL}, d.Check(link.URL)
	} else {
		file, err = d.Download(ctx, link.URL)
	}
	if err == nil {
		return Item{File: file}
	}
	if d.Logger != nil {
		d.Logger.WarnContext(ctx, "failed to load media", "url", loggable(link.URL), "error", err)
	}
	return Item{Err: err, Placeholder: placeholder(link.Type)}
}

func placeholder(linkType string) string {
	kind := mediaType(strings.ToLower(strings.TrimSpace(linkType))).main()
	if kind != "image" && kind != "audio" {
		kind = "media"
	}
	return "[Failed to load " + kind + "]"
}

// loggable returns the start of rawURL, less the parts that hold secrets. It
// returns "" if those cannot be told from the rest.
func loggable(rawURL string) string {
	const maxLen = 512
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" {
		return ""
	}
	s := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
	return s[:min(len(s), maxLen)]
}
