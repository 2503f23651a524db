package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/temoto/robotstxt"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

const (
	maxRobotsBytes = 500 << 10 // as much as RFC 9309 requires
	robotsLifetime = time.Hour
	maxRobotsSites = 64
	// These bound the time that matching a path can take.
	maxRobotsRules = 5000
	maxRobotsPath  = 1024
)

// A robotsError refuses a URL because of its site's robots.txt. Its message is for the model.
type robotsError struct {
	reason  safehttp.Reason
	message string
}

func (e *robotsError) Error() string { return e.message }

// robots applies the robots.txt of each site, by RFC 9309.
type robots struct {
	tool  *fetch.Tool // has the same policy as the other tools, but no key
	agent string      // our name in robots.txt, in lower case

	mu    sync.Mutex
	sites map[string]robotsEntry // by origin
}

type robotsEntry struct {
	rules   string
	expires time.Time
}

func newRobots(tool *fetch.Tool, userAgent string) *robots {
	return &robots{tool: tool, agent: productToken(userAgent), sites: map[string]robotsEntry{}}
}

// check is a [safehttp.Transport.RefuseURL].
func (r *robots) check(ctx context.Context, u *url.URL) error {
	if u.Path == "/robots.txt" {
		return nil
	}
	rules, err := r.rulesFor(ctx, u.Scheme+"://"+u.Host)
	if err != nil {
		return err
	}
	data, err := robotstxt.FromString(rules)
	if err != nil {
		return &robotsError{reasonRobots, "the site's robots.txt cannot be read"}
	}
	if path := u.RequestURI(); !data.TestAgent(path[:min(len(path), maxRobotsPath)], r.agent) {
		return &robotsError{reasonRobots, "the site's robots.txt does not allow this URL"}
	}
	return nil
}

func (r *robots) rulesFor(ctx context.Context, origin string) (string, error) {
	r.mu.Lock()
	entry := r.sites[origin]
	r.mu.Unlock()
	if time.Now().Before(entry.expires) {
		return entry.rules, nil
	}
	rules, err := r.download(ctx, origin)
	if err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sites) >= maxRobotsSites {
		clear(r.sites)
	}
	r.sites[origin] = robotsEntry{rules: rules, expires: time.Now().Add(robotsLifetime)}
	return rules, nil
}

// download returns "" for a site that has no rules.
func (r *robots) download(ctx context.Context, origin string) (string, error) {
	req := fetch.Request{URL: origin + "/robots.txt", MaxBytes: maxRobotsBytes, FollowRedirects: true, MaxRedirects: new(5)}
	result, raw, err := r.tool.DoRaw(ctx, req)
	switch {
	case errors.Is(err, safehttp.ErrBlocked):
		// Either the policy allows only some paths of this site, or it refuses
		// the whole site and will refuse the request itself, with the right reason.
		return "", nil
	case err != nil:
		return "", &robotsError{safehttp.ReasonOf(err), "the site's robots.txt could not be fetched: " + err.Error()}
	case result.Status >= http.StatusInternalServerError:
		return "", &robotsError{reasonRobots, fmt.Sprintf("the site's robots.txt has status %d, which forbids fetching for now", result.Status)}
	case result.Status/100 != 2:
		return "", nil
	}
	return relevantRules(string(raw), r.agent), nil
}

// relevantRules reduces a robots.txt to the Allow and Disallow lines for agent and for "*".
//
// Package robotstxt rejects a whole file for one malformed line, copies every
// rule for every agent of its group, and lets "User-agent: s" match "safehttp".
func relevantRules(file, agent string) string {
	var (
		rules      = map[string][]string{}
		group      = map[string]bool{} // which of the two agents the current group names
		groupEnded bool
	)
	file = strings.TrimPrefix(strings.ToValidUTF8(file, ""), "\ufeff")
	for line := range strings.FieldsFuncSeq(file, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		key, value, _ := strings.Cut(line, ":")
		switch key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value); key {
		case "user-agent":
			if groupEnded {
				clear(group)
				groupEnded = false
			}
			if name := productToken(value); name == agent || name == "*" {
				group[name] = true
			}
		case "allow", "disallow":
			groupEnded = true
			for name := range group {
				if len(rules[name]) < maxRobotsRules {
					rules[name] = append(rules[name], key+": "+escapePath(value))
				}
			}
		}
	}
	// A group for the agent itself replaces the one for "*".
	lines, named := rules[agent]
	if !named {
		lines = rules["*"]
	}
	return "user-agent: *\n" + strings.Join(lines, "\n")
}

// productToken returns the name at the start of a User-Agent, in lower case.
func productToken(userAgent string) string {
	if i := strings.IndexAny(userAgent, "/ \t("); i >= 0 {
		userAgent = userAgent[:i]
	}
	return strings.ToLower(userAgent)
}

// escapePath writes a rule's path as it would be in a request.
func escapePath(path string) string {
	var escaped strings.Builder
	for _, c := range []byte(path[:min(len(path), maxRobotsPath)]) {
		if c <= ' ' || c > '~' {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}
