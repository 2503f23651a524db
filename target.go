package safehttp

import (
	"cmp"
	"net/url"

	"github.com/safehttp/safehttp/internal/canon"
	"github.com/safehttp/safehttp/internal/rules"
)

const invalidURLMessage = "the URL is not valid"

// A target is a URL, parsed once. What is checked and what is sent both come from it.
type target struct {
	origin
	authority string // for the Host header; it has the port only if the URL did
	path      string // as it goes out
	query     string // as it goes out
}

// An origin is a scheme, a host and a port. The scheme of a bare connection is "tcp".
type origin struct {
	scheme string
	host   canon.Host
	port   uint16
}

func parseTarget(u *url.URL) (t target, err error) {
	switch {
	case u == nil:
		return t, invalidURL("it is missing")
	case !isHTTP(u.Scheme):
		return t, refusal(ReasonScheme, "the URL must begin with https:// or http://", "")
	case u.Opaque != "" || u.Path != "" && u.Path[0] != '/':
		// net/http would send either as the request target, which can name another host.
		return t, invalidURL("it must have the form scheme://host/path")
	}
	query, ok := canon.EscapeQuery(u.RawQuery)
	if !ok {
		return t, invalidURL("the query has a control character")
	}
	host, port, err := canon.ParseAuthority(u.Host)
	if err != nil {
		return t, invalidURL(err.Error())
	}
	return target{
		origin:    origin{u.Scheme, host, cmp.Or(port, rules.DefaultPort(u.Scheme))},
		authority: authority(host, port, u.Host),
		path:      u.EscapedPath(),
		query:     query,
	}, nil
}

func invalidURL(why string) *Error {
	return refusal(ReasonInvalidURL, invalidURLMessage+": "+why, "")
}

// authority joins host and port. It allocates only if the result differs from written.
func authority(host canon.Host, port uint16, written string) string {
	var buf [128]byte
	if b := host.AppendAuthority(buf[:0], port); string(b) != written {
		return string(b)
	}
	return written
}

// length returns the size of the URL u, with t's path and query.
func (t *target) length(u *url.URL) int {
	n := len(t.scheme) + len("://") + len(t.authority) + len(t.path)
	for _, part := range []string{u.User.String(), t.query, u.EscapedFragment()} {
		if part != "" {
			n += 1 + len(part)
		}
	}
	return n
}

// url returns u as net/http must see it. That converts a host in three ways
// which can disagree, so it gets only the canonical one.
func (t *target) url(u *url.URL) *url.URL {
	host := t.authority
	if t.host.Rooted { // With the dot it may resolve otherwise, so it gets connections of its own.
		host = t.host.Lookup() + host[len(t.host.Name):]
	}
	if host == u.Host && t.query == u.RawQuery {
		return u
	}
	canonical := *u
	canonical.Host, canonical.RawQuery = host, t.query
	return &canonical
}

// contains reports whether a hop to next stays inside o.
func (o origin) contains(next origin) bool {
	return o.host.Name == next.host.Name && (o.scheme == next.scheme && o.port == next.port ||
		o.scheme == "http" && o.port == 80 && next.scheme == "https" && next.port == 443)
}

// String returns the origin as a URL, or "" for the zero origin.
func (o origin) String() string {
	if o.scheme == "" {
		return ""
	}
	if isHTTP(o.scheme) && o.port == rules.DefaultPort(o.scheme) {
		o.port = 0
	}
	return o.scheme + "://" + authority(o.host, o.port, "")
}
