package main

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/safehttp/safehttp"
)

func TestAdviceChangesTheVerdict(t *testing.T) {
	for _, tt := range []struct {
		command string
		reason  safehttp.Reason
		want    string
	}{
		{"check http://db.example.com/", "private_address", "-allow-private=db.example.com"},
		{"check http://mixed.example.com/", "private_address", "-allow-private=mixed.example.com"},
		{"check http://link.example.com/", "private_address", "-allow-private=169.254.1.1"},
		{"check http://nat64.example.com/", "private_address", "-allow-private=198.18.0.1"},
		{"check http://private/", "private_address", "-allow-private=10.0.0.8"},
		{"check -offline http://LOCALHOST:8080/", "private_address", "-allow-private=localhost"},
		{"check -offline http://[fd00::1]/", "private_address", "-allow-private=fd00::1"},
		{"check -offline http://[::ffff:10.0.0.1]/", "private_address", "-allow-private=10.0.0.1"},
		{"check -offline http://[64:ff9b::10.0.0.1]/", "private_address", "-allow-private=10.0.0.1"},
		{"check -allow=a.example https://example.com/", "not_allowed", "-allow=https://example.com"},
		{"check -allow=example.com http://example.com:8080/", "not_allowed", "-allow=http://example.com:8080"},
		{"check -allow=a.example:8443 -ports=8443 https://example.com/", "not_allowed", "-allow=https://example.com:443"},
		{"check -offline -allow=a.example https://bücher.example./", "not_allowed", "-allow=https://xn--bcher-kva.example"},
		{"check -offline -allow=a.example https://[2606:4700::1]/", "not_allowed", "-allow=https://[2606:4700::1]"},
		{"check -allow=example.com/v1 https://example.com/v1/../x", "path_traversal", "-allow=https://example.com"},
		{"check -deny=*.example.com https://cdn.example.com/", "denied", "-deny=*.example.com"},
		{"check -deny=93.184.216.0/24 https://example.com/", "denied", "-deny=93.184.216.0/24"},
		{"check http://example.com:25/", "port", "-ports=80,443,25"},
		{"check -ports=443 http://example.com/", "port", "-ports=80"},
		{"check -preset=agent -allow=example.com http://example.com/", "scheme", "-schemes=https,http"},
		{"check -preset=agent -allow=example.com https://example.com/a%2Fb", "strict_url", "-strict-urls=false"},
		{"check https://me:s3cret@example.com/", "userinfo", "-allow-userinfo"},
		{"check -max-url-length=10 https://example.com/", "url_too_long", "-max-url-length=none"},
		{"get -preset=webhook https://example.com/hops/1", "redirect", "-redirects=follow"},
		{"get -redirects=same-origin https://example.com/to?url=//cdn.example.com", "redirect", "-redirects=follow"},
		{"get https://example.com/hops/6", "too_many_redirects", "-max-redirects=20"},
		{"get https://example.com/to?url=http://example.com", "downgrade", "-allow-downgrade"},
		{"get https://example.com/to?url=//db.example.com", "private_address", "-allow-private=db.example.com"},
		{"get -allow=example.com https://example.com/to?url=//cdn.example.com:8443", "not_allowed", "-allow=https://cdn.example.com:8443"},
		{"get -max-response-bytes=5 https://example.com/", "response_too_large", "-max-response-bytes=none"},
		{"get -max-response-bytes=1KiB https://example.com/gzip", "response_too_large", "-max-response-bytes=none"},
		{"get https://example.com/slow", "timeout", "-timeout=none"},
	} {
		t.Run(tt.command, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, args := newTestSystem(t), strings.Fields(tt.command)
				r := s.report(t, args...)
				if r.Reason != tt.reason || r.AddFlag+r.RemoveFlag != tt.want {
					t.Fatalf("got %s and %+v, want %s and %s", r.Reason, r, tt.reason, tt.want)
				}
				args = slices.DeleteFunc(args, func(arg string) bool { return arg == r.RemoveFlag })
				if r.AddFlag != "" {
					args = append(args, r.AddFlag)
				}
				if r := s.report(t, args...); r.Verdict != allowed {
					t.Errorf("%q: still %+v", args, r)
				}
			})
		})
	}
}

func TestNoAdviceWhereNoFlagHelps(t *testing.T) {
	for command, reason := range map[string]safehttp.Reason{
		"check -offline http://169.254.169.254/":                      "metadata_endpoint",
		"check -offline http://224.0.0.1/":                            "unroutable_address",
		"check ftp://example.com/":                                    "scheme",
		"check http://0x7f.1/":                                        "invalid_url",
		"check http://gone.example.com/":                              "dns",
		"get https://example.com/to?url=ftp://example.com/":           "scheme",
		"get https://example.com/to?url=https://me:pw@example.com/":   "userinfo",
		"get -max-response-header-bytes=10 http://example.com/hops/0": "http",
	} {
		r := newTestSystem(t).report(t, strings.Fields(command)...)
		if r.Reason != reason || r.AddFlag+r.RemoveFlag != "" {
			t.Errorf("%s: got %s and %+v, want %s and no advice", command, r.Reason, r, reason)
		}
	}
}
