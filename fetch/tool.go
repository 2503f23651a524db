package fetch

import (
	"context"
	"net/http"
	"sync"

	"github.com/safehttp/safehttp"
)

// A Tool fetches URLs for an untrusted caller. It keeps no cookies.
//
// A Tool takes a private copy of its fields at first use, and is then safe for
// concurrent use. If they are invalid, every call fails with [safehttp.ErrConfig].
type Tool struct {
	// Transport is required. It must not be report-only or skip certificate checks.
	Transport *safehttp.Transport

	// Header holds the host's fixed headers, such as an API key. The caller
	// cannot set or replace them.
	//
	// One that is not on the policy's cross-origin list is a secret. It goes
	// to any URL that the policy allows, but follows no redirect out of that
	// URL's origin, and a response header of its name is dropped. A Tool that
	// holds a secret needs a Policy.Allow, refuses http unless Policy.Schemes
	// is set, and takes from the caller no userinfo and only the headers of the
	// cross-origin list.
	Header http.Header

	once   sync.Once
	frozen *config
	err    error
}

// Validate returns the configuration error, if there is one, so that a program
// can fail at start-up. Its text is for the operator. Validate is not a use:
// the fields of the Tool and of its Transport can still be changed.
func (t *Tool) Validate() error {
	if t.Transport == nil {
		return missingTransport()
	}
	// EffectivePolicy freezes a Transport, so ask a stand-in.
	_, err := t.compile(&safehttp.Transport{Policy: t.Transport.Policy})
	return err
}

// Get fetches url within the policy's limits, following the redirects that the
// policy allows.
func (t *Tool) Get(ctx context.Context, url string) (*Result, error) {
	c, err := t.config()
	if err != nil {
		return nil, safehttp.Redact(err)
	}
	result, _, err := c.result(ctx, c.get(url))
	return result, safehttp.Redact(err)
}

// Do makes the request that req describes. A limit above the policy's is
// lowered to it. An argument outside its range is [safehttp.ErrBlocked], with a
// message from which a model can correct its call.
func (t *Tool) Do(ctx context.Context, req Request) (*Result, error) {
	result, _, err := t.DoRaw(ctx, req)
	return result, err
}

// DoRaw is [Tool.Do], and also returns the bytes that were kept of the body,
// before charset decoding.
func (t *Tool) DoRaw(ctx context.Context, req Request) (*Result, []byte, error) {
	c, err := t.config()
	if err != nil {
		return nil, nil, safehttp.Redact(err)
	}
	call, err := c.admit(req)
	if err != nil {
		return nil, nil, safehttp.Redact(err)
	}
	result, raw, err := c.result(ctx, call)
	return result, raw, safehttp.Redact(err)
}

// Text returns the readable text of the page at url: HTML without its scripts,
// styles and markup, and other text, such as JSON, as it is. Binary content is
// [safehttp.ErrBlocked].
//
// maxChars counts characters; 0 or anything above 20,000 means 20,000. Text
// follows the redirects that the policy allows. It takes at most 30 seconds
// and reads at most 16 MiB, or less if the policy says so.
func (t *Tool) Text(ctx context.Context, url string, maxChars int) (*Page, error) {
	c, err := t.config()
	if err != nil {
		return nil, safehttp.Redact(err)
	}
	page, err := c.page(ctx, url, maxChars)
	return page, safehttp.Redact(err)
}
