package safehttp

import (
	"net/http"
	"time"
)

// CompatPolicy returns a policy for the first step of a migration. The address
// rules apply, and all else is as close to net/http as it can be: no limit on time,
// bodies, URLs or lookups, 10 MiB of headers, 10 redirects and any port. Userinfo,
// downgrades, WebSockets and cross-origin bodies are allowed, blocked DNS answers
// are skipped, and a redirect's headers are left to [http.Client].
//
// Tighten it afterwards: it does not limit what a request can cost, and it lets a
// redirect take headers such as X-Api-Key to any host.
func CompatPolicy() Policy {
	return Policy{
		AllowBadPorts:          true,
		AllowUserinfo:          true,
		AllowUpgrade:           true,
		SkipBlockedAnswers:     true,
		MaxRedirects:           10,
		AllowDowngrade:         true,
		AllowCrossOriginBody:   true,
		InsecureForwardHeaders: true,
		Timeout:                NoLimit,
		MaxURLLength:           NoLimit,
		MaxResponseBytes:       NoLimit,
		MaxResponseHeaderBytes: 10 << 20,
		MaxLookups:             NoLimit,
	}
}

// WebhookPolicy returns a policy for delivering webhooks: no redirects,
// userinfo allowed, 15 seconds and a reply of 1 MiB.
func WebhookPolicy() Policy {
	return Policy{
		Redirects:        RedirectNever,
		AllowUserinfo:    true,
		Timeout:          15 * time.Second,
		MaxResponseBytes: 1 << 20,
	}
}

// PreviewPolicy returns a policy for link previews, which must tolerate badly
// configured sites: GET and HEAD, 10 redirects, downgrades allowed, blocked DNS
// answers skipped, 10 seconds and 5 MiB.
func PreviewPolicy() Policy {
	return Policy{
		Methods:            []string{http.MethodGet, http.MethodHead},
		MaxRedirects:       10,
		AllowDowngrade:     true,
		SkipBlockedAnswers: true,
		Timeout:            10 * time.Second,
		MaxResponseBytes:   5 << 20,
	}
}

// MediaPolicy returns a policy for downloading files: GET and HEAD, and 10 seconds.
func MediaPolicy() Policy {
	return Policy{
		Methods: []string{http.MethodGet, http.MethodHead},
		Timeout: 10 * time.Second,
	}
}

// AgentPolicy returns a policy for a fetch tool that a model drives: only the
// given [Policy.Allow] entries, https, GET, strict URLs of 2,048 bytes,
// redirects within the origin, 10 seconds, 1 MiB, 64 lookups and a short list
// of response headers. With no entries it is a configuration error.
func AgentPolicy(allow ...string) Policy {
	return Policy{
		Allow:            append([]string{}, allow...), // never nil, which would allow every host
		Schemes:          []string{"https"},
		Methods:          []string{http.MethodGet},
		StrictURLs:       true,
		Redirects:        RedirectSameOrigin,
		Timeout:          10 * time.Second,
		MaxURLLength:     2048,
		MaxResponseBytes: 1 << 20,
		MaxLookups:       64,
		ResponseHeaders: []string{
			"Cache-Control", "Content-Language", "Content-Length", "Content-Type",
			"Date", "ETag", "Expires", "Last-Modified", "Retry-After",
		},
	}
}
