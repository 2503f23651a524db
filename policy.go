package safehttp

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// NoLimit lifts a limit of a [Policy].
const NoLimit = -1

// A Policy says what a [Transport] allows. The zero value is the default: any
// public host, over https or http, within 30 seconds and 20 MiB.
//
// For a number, 0 means the default and [NoLimit] lifts the limit. For a list,
// nil means the default. An empty non-nil Allow, Schemes, Ports or Methods is a
// configuration error; an empty non-nil header list means none.
//
// Allow, Deny and AllowPrivate take these entries:
//
//	example.com          that name alone
//	*.example.com        the names below it, at any depth
//	192.0.2.1, [fd00::1] in Allow, that literal in the URL; else DNS answers too
//	example.com:8443     that port; ":*" is every port that Ports allows
//	https://example.com  that scheme (Allow)
//	example.com/v1       that path and all below it (Allow)
//	10.0.0.0/8           literals and DNS answers (Deny, AllowPrivate)
//	@private             RFC 1918, 100.64.0.0/10, fc00::/7 (Deny, AllowPrivate)
//	@loopback            loopback and this machine's addresses (Deny, AllowPrivate)
//	@public              every public address (Deny)
//
// With no port, an Allow entry means the scheme's default port, and an entry of
// the other lists means every port. No setting opens a cloud metadata endpoint
// or an unspecified, multicast or broadcast address.
type Policy struct {
	// Allow narrows the policy to these destinations. Default: any public host.
	Allow []string
	// Deny refuses these destinations, whatever else allows them.
	Deny []string
	// AllowPrivate lets these destinations be non-public; it adds nothing to
	// Allow. An exact name may resolve to @private or @loopback addresses, a
	// wildcard to @private ones. Other ranges open only by address or prefix.
	AllowPrivate []string

	// Schemes is "https", "http" or, by default, both.
	Schemes []string
	// Ports allows only these ports, and any that an Allow or AllowPrivate
	// entry writes for the URL's own host. Default: all that browsers allow.
	Ports []int
	// Methods allows only these methods. Default: all but CONNECT and TRACE.
	Methods []string

	// AllowUserinfo lets the first URL have a user name and password.
	// A Location can never bring its own.
	AllowUserinfo bool
	// AllowUpgrade allows WebSockets. The stream is then the caller's:
	// writable, with no cap and no deadline.
	AllowUpgrade bool
	// StrictURLs refuses white space, control and non-ASCII characters outside
	// the host, and in the path any dot segment, '\', ';', %2F, %5C, %25 or %00.
	StrictURLs bool
	// SkipBlockedAnswers drops the DNS answers that are refused, and refuses
	// the host only if none is left. By default one such answer refuses it.
	SkipBlockedAnswers bool

	// Redirects says which redirects are followed.
	Redirects RedirectMode
	// MaxRedirects bounds the hops followed. It cannot be NoLimit. Default: 5.
	MaxRedirects int
	// AllowDowngrade allows a hop from https to http.
	AllowDowngrade bool
	// AllowCrossOriginBody lets a 307 or 308 carry the request's body out of
	// the first origin.
	AllowCrossOriginBody bool

	// Timeout is one deadline for DNS, connecting, TLS, every hop and both
	// bodies. Default: 30 seconds.
	Timeout time.Duration
	// MaxURLLength bounds a URL's bytes, once escaped. Default: 16 KiB.
	MaxURLLength int
	// MaxRequestBytes bounds the request's body. Default: no limit.
	MaxRequestBytes int64
	// MaxResponseBytes bounds the response's body, after gzip decoding. A
	// reader gets that many bytes, then ErrTooLarge. Default: 20 MiB.
	MaxResponseBytes int64
	// MaxResponseHeaderBytes bounds the response's headers, those of 1xx
	// responses included. Default: 64 KiB.
	MaxResponseHeaderBytes int64
	// MaxLookups bounds the DNS lookups in flight; one more fails at once.
	// Callers of one name share a lookup. Default: 4,096.
	MaxLookups int

	// RequestHeaders sends only these headers, and what an allowed userinfo
	// or upgrade needs. The default User-Agent and "Accept-Encoding: gzip" are
	// added afterwards. Default: all.
	RequestHeaders []string
	// CrossOriginHeaders names more headers that may follow a redirect to
	// another origin, beside Accept, Accept-Encoding, Accept-Language,
	// Cache-Control, Content-Encoding, Content-Type, If-Modified-Since,
	// If-None-Match, If-Range, Range and User-Agent. http.Client itself still
	// drops Authorization and Cookie on the way to another domain.
	CrossOriginHeaders []string
	// ResponseHeaders returns only these headers and trailers. A 3xx keeps
	// its Location and a 101 its handshake. Default: all.
	ResponseHeaders []string
}

// clone returns a copy that shares no memory with p.
func (p Policy) clone() Policy {
	for _, list := range []*[]string{
		&p.Allow, &p.Deny, &p.AllowPrivate, &p.Schemes, &p.Methods,
		&p.RequestHeaders, &p.CrossOriginHeaders, &p.ResponseHeaders,
	} {
		*list = slices.Clone(*list)
	}
	p.Ports = slices.Clone(p.Ports)
	return p
}

// effective validates all but the three rule lists, and returns a copy with
// the defaults filled in and names in canonical form.
func (p Policy) effective() (Policy, error) {
	p = p.clone()
	if p.Schemes == nil {
		p.Schemes = []string{"https", "http"}
	}
	err := cmp.Or(
		notEmpty("Allow", p.Allow),
		notEmpty("Schemes", p.Schemes),
		notEmpty("Ports", p.Ports),
		notEmpty("Methods", p.Methods),
		p.checkRanges(),

		normalize("Schemes", p.Schemes, strings.ToLower, isHTTP, "write https or http"),
		normalize("Methods", p.Methods, strings.ToUpper, isToken, "write one method, such as GET"),
		normalizeHeaders("RequestHeaders", p.RequestHeaders),
		normalizeHeaders("CrossOriginHeaders", p.CrossOriginHeaders),
		normalizeHeaders("ResponseHeaders", p.ResponseHeaders),

		setLimit("MaxRedirects", &p.MaxRedirects, 5),
		setLimit("Timeout", &p.Timeout, 30*time.Second),
		setLimit("MaxURLLength", &p.MaxURLLength, 16<<10),
		setLimit("MaxRequestBytes", &p.MaxRequestBytes, NoLimit),
		setLimit("MaxResponseBytes", &p.MaxResponseBytes, 20<<20),
		setLimit("MaxResponseHeaderBytes", &p.MaxResponseHeaderBytes, 64<<10),
		setLimit("MaxLookups", &p.MaxLookups, 4096),
	)
	p.CrossOriginHeaders = slices.Compact(slices.Sorted(slices.Values(append(p.CrossOriginHeaders, crossOriginHeaders...))))
	return p, err
}

func (p *Policy) checkRanges() error {
	for _, port := range p.Ports {
		if port < 1 || port > 65535 {
			return entryError("Policy.Ports", strconv.Itoa(port), "write a port from 1 to 65535")
		}
	}
	if p.Redirects < RedirectFollow || p.Redirects > RedirectNever {
		return configError("Policy.Redirects", "write RedirectFollow, RedirectSameOrigin or RedirectNever")
	}
	if p.MaxRedirects < 0 {
		return configError("Policy.MaxRedirects", "write a positive number; to follow none, set Redirects to RedirectNever")
	}
	return nil
}

// notEmpty catches a list that came out empty by mistake, which must not be
// read as the default of allowing everything.
func notEmpty[T string | int](field string, list []T) error {
	if list != nil && len(list) == 0 {
		return configError("Policy."+field, "the list is empty, so nothing could be fetched; add an entry, or leave it nil for the default")
	}
	return nil
}

func normalize(field string, list []string, canonical func(string) string, valid func(string) bool, mend string) error {
	for i, entry := range list {
		if list[i] = canonical(strings.TrimSpace(entry)); !valid(list[i]) {
			return entryError("Policy."+field, entry, mend)
		}
	}
	return nil
}

func normalizeHeaders(field string, list []string) error {
	return normalize(field, list, http.CanonicalHeaderKey, isToken, "write one whole header name, such as Content-Type")
}

func isHTTP(scheme string) bool { return scheme == "https" || scheme == "http" }

// isToken refuses '*', which HTTP allows, since whoever writes it expects a pattern.
func isToken(s string) bool { return httpguts.ValidHeaderFieldName(s) && !strings.Contains(s, "*") }

func setLimit[T ~int | ~int64](field string, limit *T, fallback T) error {
	if *limit < NoLimit {
		return configError("Policy."+field, fmt.Sprintf("%v is negative; write a positive limit, 0 for the default, or NoLimit", *limit))
	}
	*limit = cmp.Or(*limit, fallback)
	return nil
}

// exceeds reports whether n is over a limit that may be NoLimit.
func exceeds[T int | int64](n, limit T) bool { return limit != NoLimit && n > limit }
