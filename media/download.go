package media

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/coding"
	"github.com/safehttp/safehttp/internal/fault"
)

// download streams the file at rawURL to w. The caller has checked rawURL.
func download(ctx context.Context, c *config, w io.Writer, rawURL string) (*File, error) {
	if isBucketLink(rawURL) {
		return nil, &safehttp.Error{Reason: safehttp.ReasonScheme, Message: "a gs:// link can be passed on, but not downloaded"}
	}
	// Encoded bytes would hide the file's type and size.
	req, err := http.NewRequestWithContext(coding.Require(ctx), http.MethodGet, rawURL, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.transport.Client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	if err := checkHeaders(c, resp); err != nil {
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
	contentType, err := c.types.choose(typesOf(parseLabel(resp.Header["Content-Type"]), head))
	if err != nil {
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
func checkHeaders(c *config, resp *http.Response) error {
	if resp.StatusCode == http.StatusPartialContent {
		return fault.Status(resp, "the server sent part of the file (status 206)")
	}
	if resp.StatusCode/100 != 2 {
		return fault.Status(resp, fmt.Sprintf("the server answered with status %d", resp.StatusCode))
	}
	return fault.CheckContentLength(resp, c.maxBytes)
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
