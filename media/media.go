// Package media downloads the files behind links that clients put in messages.
//
//	var d media.Downloader
//	err := d.Check(link)               // no network; answer 400 on an error
//	file, err := d.Download(ctx, link) // a whole image or PDF, or an error
//
// Every error but that of [Downloader.Validate] has been through
// [safehttp.Redact], so its text can be shown to whoever sent the link.
//
// An accepted type does not prove that a file is well formed or harmless.
package media

import (
	"log/slog"
	"sync"

	"github.com/safehttp/safehttp"
)

// A Downloader checks and downloads links. The zero value takes images and PDFs
// from any public host, within 10 seconds and 20 MiB.
//
// It is safe for concurrent use. Its fields must not change after its first
// use. If they are invalid, every call fails with [safehttp.ErrConfig].
type Downloader struct {
	// Transport decides which hosts may be reached, and sets the limits. It
	// must not be report-only or skip certificate checks. If it is nil, the
	// Downloader shares one that has [safehttp.MediaPolicy].
	Transport *safehttp.Transport

	// Disabled refuses every link.
	Disabled bool

	// ContentTypes lists the types to accept, such as "image/png", "audio/*"
	// or "*/*". SVG and other XML can carry script, so no wildcard covers them:
	// they must be listed by name. HTML is never accepted.
	// Default: image/* and application/pdf.
	ContentTypes []string

	// Buckets names the buckets whose gs:// links may be passed on. Such a link
	// is never downloaded. Default: none.
	Buckets []string

	// Concurrency bounds the downloads that one call of
	// [Downloader.DownloadAll] runs at once. Default: 4.
	Concurrency int

	// Logger, if not nil, gets a warning for each link that DownloadAll fails
	// to load, with the URL less its query and userinfo.
	Logger *slog.Logger

	once   sync.Once
	config *config
	err    error
}

// A File is a whole download.
type File struct {
	URL         string // of the hop that answered, without userinfo
	ContentType string // in lower case and without parameters, such as "image/png"
	Data        []byte // nil from [Downloader.Copy]
}

// Check applies every rule that needs no network, so that a server can answer
// 400 before any work starts: Disabled, the scheme, userinfo, the policy's
// lists and the address of an IP literal. A gs:// link passes only if it names
// an object in one of Buckets.
//
// A link that passes may still be refused when it is downloaded.
func (d *Downloader) Check(rawURL string) error {
	_, err := d.check(rawURL)
	return safehttp.Redact(err)
}

func (d *Downloader) check(rawURL string) (*config, error) {
	if d.Disabled {
		return nil, &safehttp.Error{
			Reason:  safehttp.ReasonMediaDisabled,
			Message: "links to media are not accepted",
			Hint:    "clear Downloader.Disabled",
		}
	}
	d.once.Do(func() { d.config, d.err = d.freeze() })
	switch {
	case d.err != nil:
		return nil, d.err
	case isBucketLink(rawURL):
		return d.config, d.config.checkBucketLink(rawURL)
	default:
		return d.config, d.config.transport.CheckURL(rawURL)
	}
}
