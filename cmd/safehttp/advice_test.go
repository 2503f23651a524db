package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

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
		{"check -allow=example.com/v1 https://example.com/v2/a?b", "not_allowed", "-allow=https://example.com/v2/a"},
		{"check -allow=*.example.com/v1 https://cdn.example.com/v2/", "not_allowed", "-allow=https://cdn.example.com/v2/"},
		{"check -networks=203.0.113.0/24 https://example.com/", "not_allowed", "-networks=93.184.216.34"},
		{"check -offline -nat64-prefixes=64:ff9b:1::/96 http://[64:ff9b:1::10.0.0.1]/", "private_address", "-allow-private=10.0.0.1"},
		{"check -deny=*.example.com https://cdn.example.com/", "denied", "-deny=*.example.com"},
		{"check -deny=93.184.216.0/24 https://example.com/", "denied", "-deny=93.184.216.0/24"},
		{"check http://example.com:25/", "port", "-allow-bad-ports"},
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
		{"get -methods=POST https://example.com/", "method", "-methods=GET"},
		{"get -timeout=2m -stall-timeout=5s https://example.com/slow", "timeout", "-stall-timeout=none"},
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

func TestAdviceInWords(t *testing.T) {
	for command, want := range map[string]string{
		"check -allow=example.com/v1 https://example.com/v1/../x": "remove the dot segments",
		"check -allow=example.com/v1 https://example.com/":        "allow the paths that are needed",
		"check -allow=example.com/v1 https://example.com/a,b.com": "allow the paths that are needed",
		"check -offline http://[64:ff9b:1::93.184.216.34]/":       "-nat64-prefixes",
	} {
		if r := newTestSystem(t).report(t, strings.Fields(command)...); !strings.Contains(r.Hint, want) || r.AddFlag != "" {
			t.Errorf("%s: got %+v, want only the hint %q", command, r, want)
		}
	}
	r := newTestSystem(t).report(t, "check", "-offline", "-nat64-prefixes=64:ff9b:1::/96", "http://[64:ff9b:1::93.184.216.34]/")
	if r.Verdict != allowed {
		t.Errorf("with the prefix: %+v", r)
	}
}

func TestAdviceIsSafeToPaste(t *testing.T) {
	s := newTestSystem(t)
	s.run(t.Context(), "check", "-allow=example.com/v1", "https://example.com/$(id)'x")
	if want := `add '-allow=https://example.com/$(id)'\''x'`; !strings.Contains(s.out.String(), want) {
		t.Errorf("got\n%swant %s", &s.out, want)
	}
}

// Adding the advised flags, one after another, allows the URL. It closes no
// other URL, and opens none whose address or path was the reason to refuse it,
// unless that is the same as the URL's.
func TestFollowingAdviceIsSafe(t *testing.T) {
	var urls []string
	for _, host := range []string{"example.com", "cdn.example.com", "db.example.com", "link.example.com", "10.1.0.9", "[fd00::1]", "169.254.169.254"} {
		for _, rest := range []string{"/v1", "/v2", "/v3", ":8080/v1", ":10080/v1"} {
			urls = append(urls, "https://"+host+rest, "http://"+host+rest)
		}
	}
	s := newTestSystem(t)
	checkAll := func(t *rapid.T, flags []string) []report {
		s.run(context.Background(), slices.Concat([]string{"check", "-json"}, flags, urls)...)
		reports, decoder := make([]report, len(urls)), json.NewDecoder(&s.out)
		for i := range reports {
			if err := decoder.Decode(&reports[i]); err != nil {
				t.Fatalf("%q: %v\n%s", flags, err, &s.err)
			}
		}
		return reports
	}
	rapid.Check(t, func(t *rapid.T) {
		flags := rapid.SliceOfDistinct(rapid.SampledFrom([]string{
			"-allow=example.com/v1", "-allow=db.example.com:*", "-allow-private=10.0.0.5", "-networks=93.184.216.34,10.0.0.6",
			"-ports=443,8080", "-schemes=https", "-preset=preview",
		}), rapid.ID).Draw(t, "flags")
		target := rapid.IntRange(0, len(urls)-1).Draw(t, "target")
		before := checkAll(t, flags)
		after := before
		for after[target].AddFlag != "" {
			if slices.Contains(flags, after[target].AddFlag) {
				t.Fatalf("%s: %q advises one of its own flags", urls[target], flags)
			}
			flags = append(flags, after[target].AddFlag)
			after = checkAll(t, flags)
		}
		if r := after[target]; r.Verdict != allowed && r.Reason != safehttp.ReasonMetadata {
			t.Fatalf("%q leave %+v", flags, r)
		}
		hostOf := func(i int) int { return i / 10 }
		pathOf := func(i int) string { return urls[i][len(urls[i])-3:] }
		for i, was := range before {
			switch isAllowed := after[i].Verdict == allowed; {
			case was.Verdict == allowed && !isAllowed:
				t.Fatalf("%q, for %s, close %s", flags, urls[target], urls[i])
			case !isAllowed, was.Reason != safehttp.ReasonNotAllowed && was.Reason != safehttp.ReasonPrivateAddress:
			case hostOf(i) != hostOf(target), hostOf(i) == 0 && slices.Contains(flags, "-allow=example.com/v1") && pathOf(i) != pathOf(target):
				t.Fatalf("%q, for %s, open %s", flags, urls[target], urls[i])
			}
		}
	})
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
		if r.Reason != reason || r.AddFlag+r.RemoveFlag+r.Hint != "" {
			t.Errorf("%s: got %s and %+v, want %s and no advice", command, r.Reason, r, reason)
		}
	}
}
