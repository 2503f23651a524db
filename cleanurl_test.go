package safehttp_test

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "github.com/safehttp/safehttp"
)

func TestCleanURL(t *testing.T) {
	for pasted, cleaned := range map[string]string{
		" \u00a0HTTPS://A.example:443\u200b\n":       "https://a.example/",
		"http://a.example:443/sale-30%-off#top":      "http://a.example:443/sale-30%25-off",
		"https://bücher.example./wiki/München?q=é ü": "https://xn--bcher-kva.example./wiki/M%C3%BCnchen?q=%C3%A9%20%C3%BC",
		`https:\\a.example\a\..\b/%2E/c%2Fd e/%2e.`:  "https://a.example/b/",
		"https://a.example/a%2Fb|c?x=%zz|'":          "https://a.example/a%2Fb%7Cc?x=%zz|%27",
		"https://u:p@ss@%61.example/a\n/b?":          "https://u:p%40ss@a.example/a/b?",
		`https://a.example\@b.example/`:              "https://a.example/@b.example/",
		"http://[::FFFF:10.0.0.5]:080/":              "http://10.0.0.5/",
	} {
		got, err := CleanURL(pasted)
		want(t, pasted, got+string(reasonOf(err)), cleaned)
	}
	for reason, refused := range map[Reason]list{
		ReasonScheme:     {"", "a.example/x", "//a.example", "javascript:alert(1)", "file:///etc/passwd"},
		ReasonInvalidURL: {"http://", "http://127.1", "http://0x7f.0.0.1", "http://a%3A81", "http://%5B%3A%3A1%5D", "http://[fe80::1%25e]", "http://a:0", "http://a b"},
		ReasonURLTooLong: {"http://a/" + strings.Repeat("a", 2<<20), "http://a/" + strings.Repeat("é", 1<<19)},
	} {
		for _, pasted := range refused {
			got, err := CleanURL(pasted)
			want(t, pasted[:min(len(pasted), 40)], got+string(reasonOf(err)), string(reason))
		}
	}
}

// wantStable asserts that cleaned is its own clean form, and that net/url keeps it whole.
func wantStable(t *testing.T, cleaned string) {
	t.Helper()
	again, _ := CleanURL(cleaned)
	want(t, "cleaned again", again, cleaned)
	u, err := url.Parse(cleaned)
	wantReason(t, err, allowed)
	u.User = nil
	_, rest, _ := strings.Cut(strings.TrimPrefix(cleaned, u.Scheme+"://"), "/")
	want(t, "what net/url sends", u.RequestURI(), "/"+rest)
}

func FuzzCleanURL(f *testing.F) {
	for _, seed := range (list{"https://u:p@A.example.:443/a/../%2e/%?é#f", `http:\\[::1]\%2F|`, "http://%61/ \u00a0#"}) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pasted string) {
		if cleaned, err := CleanURL(pasted); err == nil {
			wantStable(t, cleaned)
		}
	})
}

var percent = regexp.MustCompile(`%([0-9a-fA-F]{2})?`)

func TestCleanURLAgreesWithBrowsers(t *testing.T) {
	var items []json.RawMessage
	wantReason(t, json.Unmarshal(outsideData(t, "wpt-urltestdata.json"), &items), allowed)
	// These are the differences that the doc comment lists.
	sendable := func(s string) string {
		return percent.ReplaceAllStringFunc(strings.ReplaceAll(s, "|", "%7C"), func(e string) string { return map[bool]string{true: "%25", false: e}[e == "%"] })
	}
	agreed, stricter := 0, 0
	for _, item := range items {
		var c struct {
			Input, Href, Protocol, Hostname string
			Base                            *string
			Failure                         bool
		}
		// With a base, only "scheme://" is sure to be absolute.
		if item[0] != '{' || json.Unmarshal(item, &c) != nil || c.Base != nil && !regexp.MustCompile(`^\s*(?i:https?)://`).MatchString(c.Input) {
			continue
		}
		got, err := CleanURL(c.Input)
		if c.Failure || c.Protocol != "http:" && c.Protocol != "https:" {
			want(t, c.Input+" is refused", err != nil, true)
			continue
		}
		if err != nil {
			stricter++
			wantIn(t, err.Error(), "the URL is not valid: the ") // Only a host or a port.
			continue
		}
		agreed++
		wantStable(t, got)
		href, _, _ := strings.Cut(c.Href, "#")
		if addr, err := netip.ParseAddr(strings.Trim(c.Hostname, "[]")); err == nil && addr.Is4In6() {
			href = strings.Replace(href, c.Hostname, addr.Unmap().String(), 1)
		}
		if i := strings.IndexByte(href+"?", '?'); got != sendable(href[:i])+href[i:] {
			t.Errorf("%q: got %s, want %s", c.Input, got, href)
		}
	}
	want(t, "many agree", agreed > 150, true)
	t.Logf("%d agree with browsers, and %d are refused for their host", agreed, stricter)
}
