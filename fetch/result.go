package fetch

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/safehttp/safehttp"
)

// A Result is a response as plain data. It survives a JSON round trip
// unchanged, so a host can record and replay it. Its URLs have no userinfo.
type Result struct {
	// URL and Status are those of the hop that answered.
	URL    string `json:"url"`
	Status int    `json:"status"`
	// Headers has those of Policy.ResponseHeaders or, where that is nil, of
	// [safehttp.AgentPolicy], and location on a 3xx. Names are in lower case,
	// and the values of a repeated header are joined with ", ".
	Headers map[string]string `json:"headers"`
	// Body is text if Encoding is "utf-8": decoded from the response's charset,
	// with bad bytes replaced, and not cut inside a character. For anything
	// that is not text, Encoding is "base64". See also [Tool.DoRaw].
	Body     string `json:"body"`
	Encoding string `json:"encoding"`
	// BodyBytes counts the bytes kept, before charset decoding.
	BodyBytes int64 `json:"body_bytes"`
	// Truncated means that the body was cut at the cap, or that the server
	// closed before the end that it announced.
	Truncated bool `json:"truncated"`
	// Redirects lists those that were followed, in order.
	Redirects []Redirect `json:"redirects"`
	// DurationSeconds is how long the call took.
	DurationSeconds float64 `json:"duration_s"`
}

// A Redirect is a hop that was followed.
type Redirect struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Status int    `json:"status"`
}

func (c *config) result(ctx context.Context, call call) (*Result, []byte, error) {
	start := time.Now()
	if call.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.timeout)
		defer cancel()
	}
	resp, redirects, err := c.send(ctx, call)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	raw, truncated, err := readBody(ctx, resp, call.maxBytes)
	if err != nil {
		return nil, nil, err
	}

	r := &Result{
		URL: show(resp.Request.URL), Status: resp.StatusCode, Headers: c.shownHeaders(resp),
		BodyBytes: int64(len(raw)), Truncated: truncated, Redirects: redirects,
	}
	if body := identify(labelOf(resp.Header), raw, truncated); body.kind == binary {
		r.Body, r.Encoding = base64.StdEncoding.EncodeToString(raw), "base64"
	} else {
		text, _ := body.decode(maxExpansion * len(raw))
		r.Body, r.Encoding = string(text), "utf-8"
	}
	r.DurationSeconds = time.Since(start).Seconds()
	return r, raw, nil
}

func (c *config) shownHeaders(resp *http.Response) map[string]string {
	names := c.policy.ResponseHeaders
	if names == nil {
		names = safehttp.AgentPolicy().ResponseHeaders
	}
	if resp.StatusCode/100 == 3 {
		names = append(slices.Clip(names), "Location")
	}
	shown := map[string]string{}
	for _, name := range names {
		name = http.CanonicalHeaderKey(name)
		values := resp.Header[name]
		if len(values) == 0 || slices.Contains(c.secrets, name) {
			continue
		}
		value := strings.Join(values, ", ")
		if name == "Location" {
			value = values[0] // the one that a client follows
			if u, err := url.Parse(value); err == nil && u.User != nil {
				value = show(u)
			}
		}
		shown[strings.ToLower(name)] = validUTF8(value)
	}
	return shown
}
