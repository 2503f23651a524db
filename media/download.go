package media

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/fault"
)

// download streams the file at rawURL to w. The caller has checked rawURL.
func download(ctx context.Context, c *config, w io.Writer, rawURL string) (*File, error) {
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
	if err := checkHeaders(c, resp, label); err != nil {
		return nil, err
	}
	// io.ReadFull would give the same error for a small file as for a broken transfer.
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

// checkHeaders makes the checks that do not need the body.
func checkHeaders(c *config, resp *http.Response, label mediaType) error {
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
	return fault.CheckContentLength(resp, c.maxBytes)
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
