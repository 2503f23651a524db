package fetch

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/safehttp/safehttp"
)

// describe returns the text of Tool.Describe.
func describe(c *config) string {
	p := c.policy
	schemes := p.Schemes
	if c.fixed.HTTPSOnly() {
		schemes = []string{"https"}
	}
	lines := []string{
		"Allowed URLs: " + describeAllow(p.Allow),
		"Schemes: " + list(schemes),
	}
	if p.StrictURLs {
		lines = append(lines, "URL syntax: percent-encode spaces and non-ASCII characters; a path cannot have . or .. segments, \\, ;, %2F, %5C or %25")
	}
	if p.Ports != nil {
		lines = append(lines, fmt.Sprintf("Ports: %s, and any that an allowed URL names", strings.Trim(fmt.Sprint(p.Ports), "[]")))
	}
	lines = append(lines, "Methods: "+list(c.methods()))
	if c.fixed.HasSecret() {
		lines = append(lines, "Request headers: "+list(c.openHeaders()))
	} else if p.RequestHeaders != nil {
		lines = append(lines, "Request headers: "+list(slices.DeleteFunc(slices.Clone(p.RequestHeaders), c.fixed.Has)))
	}
	if slices.Contains(c.methods(), http.MethodPost) {
		lines = append(lines, fmt.Sprintf("Request body: at most %d bytes", lower(maxRequestBody, p.MaxRequestBytes)))
	}
	lines = append(lines,
		"Redirects: "+describeRedirects(p),
		fmt.Sprintf("Response body: cut after at most %d bytes", lower(int64(bytesLimit.max), p.MaxResponseBytes)),
		fmt.Sprintf("Time: at most %g seconds", lower(time.Duration(timeoutLimit.max)*time.Second, p.Timeout).Seconds()),
	)
	return strings.Join(lines, "\n")
}

func describeAllow(allow []string) string {
	if allow == nil {
		return "any public host"
	}
	// Every entry costs the model tokens, and a policy may have 100,000.
	const maxEntries = 100
	text := list(allow[:min(len(allow), maxEntries)])
	if len(allow) > maxEntries {
		text += fmt.Sprintf(" and %d more", len(allow)-maxEntries)
	}
	return text + " (a path includes all below it; *. means any subdomain)"
}

func describeRedirects(p *safehttp.Policy) string {
	if p.Redirects == safehttp.RedirectNever {
		return "never followed"
	}
	text := fmt.Sprintf("at most %d", min(redirectsLimit.max, p.MaxRedirects))
	if p.Redirects == safehttp.RedirectSameOrigin {
		text += ", within the same origin"
	}
	return text
}
