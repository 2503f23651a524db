package safehttp_test

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	. "github.com/safehttp/safehttp"
)

var (
	canonicalName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
	endsInNumber  = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
	bareIPv6      = regexp.MustCompile(`^((?i:https?)://)?([0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*)(/|$)`)
	hasScheme     = regexp.MustCompile(`^(?i:https?)://`)
)

// Whatever is let through has a canonical host, which reads the same a second time.
func FuzzHost(f *testing.F) {
	for _, seed := range (list{"A.example.:080", "ü_b.test", "１２７。０。０。１", "[::ffff:1.2.3.4]:1", "0x7f.1", "[::1%25.a]", "xn--a.ß", "\u00ad", "a:1:2", "a.localhost"}) {
		f.Add(seed)
	}
	tr := &Transport{Resolver: resolverFunc(anyName)}
	f.Fuzz(func(t *testing.T, authority string) {
		d, err := tr.CheckDestination(t.Context(), "http://"+authority)
		if err != nil {
			want(t, "is ErrBlocked", errors.Is(err, ErrBlocked), true)
			return
		}
		again, err := tr.CheckDestination(t.Context(), d.Origin)
		wantReason(t, err, allowed)
		want(t, "origin", again.Origin, d.Origin)
		u, _ := url.Parse(d.Origin)
		if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
			want(t, d.Origin+" is public", slowIsPublic(addr), true)
		} else if name := u.Hostname(); !canonicalName.MatchString(name) || endsInNumber.MatchString(name) || strings.HasSuffix("."+name, ".localhost") {
			t.Errorf("%q went to the resolver", name)
		}
	})
}

// An entry is either a configuration error, or matches the URL that it spells out.
func FuzzEntry(f *testing.F) {
	for _, seed := range (list{"a.example", "*.Bücher.example.:*", "https://a.example:8443/v1/é/", "2606:2800::1", "10.1.2.3/8", "::ffff:1.2.3.0/120", "@private", "a, b", "a/%2e%2e"}) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		u := strings.NewReplacer("*.", "a.", ":*", "").Replace(strings.TrimSpace(entry))
		if p, err := netip.ParsePrefix(u); err == nil {
			u = bracketed(p.Addr().String())
		}
		u = bareIPv6.ReplaceAllString(u, "$1[$2]$3")
		if !hasScheme.MatchString(u) {
			u = "https://" + u
		}
		open := list{"0.0.0.0/0", "::/0"}
		allow := reasonOf((&Transport{Policy: Policy{Allow: list{entry}, AllowPrivate: open, MaxURLLength: NoLimit}}).CheckURL(u))
		deny := reasonOf((&Transport{Policy: Policy{Deny: list{entry}}}).CheckURL(u))
		if allow == ReasonNotAllowed || allow == ReasonPathTraversal || deny == allowed {
			t.Errorf("%q against %q: Allow gives %q, Deny gives %q", u, entry, allow, deny)
		}
		if err := (&Transport{Policy: Policy{AllowPrivate: list{entry}}}).Validate(); err != nil {
			wantReason(t, err, ReasonConfig)
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range (list{"a/b", "..", "%252e%252e/x", "%25%32%65", `a\..;x`, "%%32%65", "a%00", "group%2Fname", "..%2f é"}) {
		f.Add(seed)
	}
	tr, strict := &Transport{Policy: Policy{Allow: list{"a.example/v1"}, MaxURLLength: NoLimit}}, &Transport{Policy: Policy{StrictURLs: true}}
	f.Fuzz(func(t *testing.T, rest string) {
		rawURL := "https://a.example/v1/" + rest
		u, err := url.Parse(rawURL)
		if err != nil {
			wantReason(t, tr.CheckURL(rawURL), ReasonInvalidURL)
			return
		}
		traverses := slowTraverses(u.EscapedPath())
		want(t, "refused", reasonOf(tr.CheckURL(rawURL)) == ReasonPathTraversal, traverses)
		want(t, "passes StrictURLs too", traverses && strict.CheckURL(rawURL) == nil, false)
	})
}

func FuzzIsPublic(f *testing.F) {
	for _, addr := range someAnswers {
		f.Add(addr.AsSlice())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if addr, ok := netip.AddrFromSlice(b); ok {
			want(t, addr.String(), IsPublic(addr), slowIsPublic(addr))
		}
	})
}

var grantsTunnel = regexp.MustCompile(`^HTTP/\d\.\d +2\d\d`)

// Only a 2xx opens a tunnel. Any other reply is the proxy's failure, and none hangs.
func FuzzProxyReply(f *testing.F) {
	for _, seed := range (list{"HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.0 407 No\nContent-Length: 1\n\nx", "HTTP/1.1 100 Continue\r\n\r\n", "\x05\x00\x05\x00\x00\x03\x01a\x00\x00", "\x05\xff"}) {
		f.Add(seed, seed[0] == 5)
	}
	f.Fuzz(func(t *testing.T, reply string, socks bool) {
		synctest.Test(t, func(t *testing.T) {
			scheme, granted := "http", grantsTunnel.MatchString(reply)
			if socks {
				scheme, granted = "socks5", strings.HasPrefix(reply, "\x05")
			}
			tr := &Transport{Proxy: proxyAt(scheme + "://proxy.example"), Base: &http.Transport{DialContext: scriptedPeer(reply)}}
			defer tr.CloseIdleConnections()
			err := do(tr.Client(), newRequest(t, "GET", "https://"+pub4, nil)).err
			want(t, "failed", errors.Is(Redact(err), ErrFailed), true)
			want(t, "a tunnel was opened", reasonOf(err) != ReasonProxy && !granted, false)
		})
	})
}
