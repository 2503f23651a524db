package media

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/safehttp/safehttp"
)

// Download returns the whole file at rawURL, or an error:
//
//   - [safehttp.ErrBlocked] for a refused link or type, and for any gs:// link;
//   - [safehttp.ErrTooLarge] for a file over Policy.MaxResponseBytes;
//   - [safehttp.ErrTimeout] once Policy.Timeout or ctx's deadline has passed;
//   - [safehttp.ErrFailed] for a network failure, a status other than 2xx, or a
//     file that is short, partial, empty or in an encoding that was not asked for.
//
// The Content-Type decides the type, before the body is read. If there is none,
// or it is application/octet-stream, the first bytes decide. A body that begins
// as HTML or SVG is judged as that, whatever it is labeled.
func (d *Downloader) Download(ctx context.Context, rawURL string) (*File, error) {
	var data bytes.Buffer
	file, err := d.Copy(ctx, &data, rawURL)
	if err != nil {
		return nil, err
	}
	file.Data = data.Bytes()
	return file, nil
}

// Copy is [Downloader.Download], but streams the file to w and leaves Data nil.
//
// It writes nothing until the type is accepted. After an error, w may hold part
// of the file, which the caller must discard. The time that w takes counts
// toward Policy.Timeout. If w fails, the error has [safehttp.ReasonWrite]
// and wraps that of w.
func (d *Downloader) Copy(ctx context.Context, w io.Writer, rawURL string) (*File, error) {
	c, err := d.check(rawURL)
	if err != nil {
		return nil, safehttp.Redact(err)
	}
	file, err := c.download(ctx, w, rawURL)
	return file, safehttp.Redact(err)
}

func (c *config) download(ctx context.Context, w io.Writer, rawURL string) (*File, error) {
	if isBucketLink(rawURL) {
		return nil, &safehttp.Error{Reason: safehttp.ReasonScheme, Message: "a gs:// link can be passed on, but not downloaded"}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, rawURL, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.transport.Client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	label := parseLabel(resp.Header.Get("Content-Type"))
	if err := c.checkHeaders(resp, label); err != nil {
		return nil, err
	}
	// io.ReadFull would give one error for a small file and for a broken one.
	head, err := io.ReadAll(io.LimitReader(resp.Body, sniffLen))
	if err != nil {
		return nil, err
	}
	if len(head) == 0 {
		return nil, &safehttp.Error{Reason: safehttp.ReasonShortBody, Message: "the file is empty"}
	}
	contentType := typeOf(label, head)
	if err := c.types.check(contentType); err != nil {
		return nil, err
	}
	if _, err := io.Copy(destination{w}, io.MultiReader(bytes.NewReader(head), resp.Body)); err != nil {
		return nil, err
	}

	source := *resp.Request.URL
	source.User = nil
	return &File{URL: source.String(), ContentType: string(contentType)}, nil
}

// checkHeaders finds what can be found before the body is read.
func (c *config) checkHeaders(resp *http.Response, label mediaType) error {
	switch {
	case resp.StatusCode/100 != 2:
		return &safehttp.Error{Reason: safehttp.ReasonStatus, Message: fmt.Sprintf("the server answered with status %d", resp.StatusCode)}
	case resp.StatusCode == http.StatusPartialContent:
		return &safehttp.Error{Reason: safehttp.ReasonStatus, Message: "the server sent part of the file (status 206)"}
	case isEncoded(resp.Header):
		return &safehttp.Error{Reason: safehttp.ReasonHTTP, Message: "the server used an encoding that was not asked for"}
	}
	if label != typeUnknown {
		if err := c.types.check(label); err != nil {
			return err
		}
	}
	if c.maxBytes != safehttp.NoLimit && resp.ContentLength > c.maxBytes {
		return &safehttp.Error{
			Reason:  safehttp.ReasonResponseTooLarge,
			Message: fmt.Sprintf("the response is larger than %d bytes", c.maxBytes),
			Hint:    "raise Policy.MaxResponseBytes",
			Err:     &http.MaxBytesError{Limit: c.maxBytes},
		}
	}
	return nil
}

// isEncoded reports whether the body is other than the file's own bytes, which
// would hide its type and size. The guard removes the header of what it decodes.
func isEncoded(h http.Header) bool {
	for _, coding := range h.Values("Content-Encoding") {
		switch strings.ToLower(coding) {
		case "", "identity":
		case "aws-chunked", "binary", "none", "utf-8": // Object stores repeat what an uploader wrote.
		default:
			return true
		}
	}
	return false
}

// A destination marks its writer's errors, which would otherwise be blamed on the server.
type destination struct{ w io.Writer }

func (d destination) Write(p []byte) (int, error) {
	n, err := d.w.Write(p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	if err != nil {
		return n, &safehttp.Error{Reason: safehttp.ReasonWrite, Message: "the file could not be written", Err: err}
	}
	return n, nil
}
