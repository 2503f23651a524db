package fetch

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/safehttp/safehttp"
)

// A Request holds the arguments of [Tool.Do]. A field's zero value is its
// default. It unmarshals from the JSON that [RequestSchema] describes.
type Request struct {
	// URL is required.
	URL string `json:"url"`
	// Method is GET, HEAD or POST, in any case. POST needs a Policy.Allow. Default: GET.
	Method string `json:"method,omitempty"`
	// Headers is printable ASCII, at most 64 KiB in all. Its Authorization and
	// Cookie are dropped on every redirect.
	Headers map[string]string `json:"headers,omitempty"`
	// Body is for POST, and at most 1 MiB. In JSON it is a string or {"_b64": "..."}.
	Body []byte `json:"body,omitempty"`
	// MaxBytes is where the response's body is cut: 1 KiB to 16 MiB. Default: 4 MiB.
	MaxBytes int64 `json:"max_bytes,omitempty"`
	// TimeoutSeconds bounds the whole call: 1 to 120. Default: 30.
	TimeoutSeconds float64 `json:"timeout_s,omitempty"`
	// FollowRedirects follows what the policy allows. Without it a 3xx is the result.
	FollowRedirects bool `json:"follow_redirects,omitempty"`
	// MaxRedirects is 0 to 5; one redirect more is a refusal. Default: 3.
	MaxRedirects *int `json:"max_redirects,omitempty"`
}

const (
	maxRequestBody    = 1 << 20
	maxRequestHeaders = 64 << 10
)

var toolMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost}

// A limit is a numeric argument.
type limit struct {
	key                string
	min, fallback, max int
}

var (
	bytesLimit     = limit{"max_bytes", 1 << 10, 4 << 20, 16 << 20}
	timeoutLimit   = limit{"timeout_s", 1, 30, 120}
	redirectsLimit = limit{"max_redirects", 0, 3, 5}
)

func (l limit) check(n float64) error {
	if n >= float64(l.min) && n <= float64(l.max) { // false for NaN
		return nil
	}
	return l.refusal("a number")
}

func (l limit) refusal(kind string) error {
	return badArgument("%s must be %s from %d to %d", l.key, kind, l.min, l.max)
}

// admit checks the caller's arguments and returns the call that they ask for.
// It leaves the policy's limits to the transport, which holds the call to them.
func (c *config) admit(req Request) (call, error) {
	method := cmp.Or(strings.Map(upperASCII, req.Method), http.MethodGet)
	maxBytes := cmp.Or(req.MaxBytes, int64(bytesLimit.fallback))
	seconds := cmp.Or(req.TimeoutSeconds, float64(timeoutLimit.fallback))
	maxRedirects := *cmp.Or(req.MaxRedirects, &redirectsLimit.fallback)
	header, headerErr := c.admitHeaders(req.Headers)
	err := cmp.Or(
		c.checkMethod(method),
		checkBody(method, req.Body),
		headerErr,
		bytesLimit.check(float64(maxBytes)),
		timeoutLimit.check(seconds),
		redirectsLimit.check(float64(maxRedirects)),
	)
	if err != nil {
		return call{}, err
	}
	return call{
		method: method, url: req.URL, header: header, body: req.Body,
		maxBytes: maxBytes, timeout: time.Duration(seconds * float64(time.Second)),
		follow: req.FollowRedirects, maxRedirects: maxRedirects,
	}, nil
}

func (c *config) checkMethod(method string) error {
	if !slices.Contains(toolMethods, method) {
		return badArgument("method must be GET, HEAD or POST")
	}
	if allowed := c.methods(); !slices.Contains(allowed, method) {
		return &safehttp.Error{
			Reason:  safehttp.ReasonMethod,
			Message: fmt.Sprintf("method %s is not allowed; allowed: %s", method, list(allowed)),
			Hint:    fmt.Sprintf("list %q in Policy.Methods; POST also needs a Policy.Allow", method),
		}
	}
	return nil
}

func checkBody(method string, body []byte) error {
	switch {
	case len(body) > 0 && method != http.MethodPost:
		return badArgument("body is allowed only with method POST")
	case len(body) > maxRequestBody:
		return badArgument("body must be at most %d bytes", maxRequestBody)
	}
	return nil
}

// admitHeaders returns the caller's headers together with the fixed ones.
func (c *config) admitHeaders(headers map[string]string) (http.Header, error) {
	header := c.fixed.Clone()
	size := 0
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		name, value := http.CanonicalHeaderKey(key), headers[key]
		size += len(name) + len(": \r\n") + len(value)
		switch {
		case size > maxRequestHeaders:
			return nil, badArgument("headers must be at most %d bytes in all", maxRequestHeaders)
		case !httpguts.ValidHeaderFieldName(name):
			return nil, badArgument("headers must have names such as Content-Type, with no colon or space")
		case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
			return nil, badArgument("headers: the value of %.64s must be printable ASCII", name)
		case c.hasSecret() && !c.crossesOrigins(name):
			// X-HTTP-Method-Override, X-Original-URL and their like would undo
			// the method and path rules, and no list of them is complete.
			return nil, badArgument("headers: %.64s cannot be set; allowed: %s", name, list(c.openHeaders()))
		case isTransportHeader(name), c.isFixed(name):
			return nil, badArgument("headers: %.64s cannot be set; leave it out", name)
		case header[name] != nil:
			return nil, badArgument("headers: %.64s must be given once", name)
		}
		header[name] = []string{strings.TrimSpace(value)}
	}
	return header, nil
}

// upperASCII leaves alone the letters, such as ſ, whose upper case is ASCII though they are not.
func upperASCII(r rune) rune {
	if 'a' <= r && r <= 'z' {
		return r - 'a' + 'A'
	}
	return r
}

func list(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

func badArgument(format string, args ...any) error {
	return &safehttp.Error{Reason: safehttp.ReasonInvalidArgument, Message: fmt.Sprintf(format, args...)}
}
