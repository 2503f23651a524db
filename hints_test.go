package safehttp_test

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/safehttp/safehttp"
)

var (
	addHint    = regexp.MustCompile(`^add (.+?) to Policy\.(\w+)`)
	removeHint = regexp.MustCompile(`^remove "(.+)" from Policy.Deny$`)
)

// follow returns p, changed as hint says. If the hint offers a choice, last picks
// the last one. It reports false if the hint needs a person's judgment.
func follow(p Policy, hint string, last bool) (Policy, bool) {
	first, rest, choice := strings.Cut(hint, "other addresses, or ")
	if choice && last {
		first = rest
	}
	switch {
	case strings.HasPrefix(first, "set Policy.SkipBlockedAnswers"):
		p.SkipBlockedAnswers = true
	case first == "set Policy.AllowBadPorts":
		p.AllowBadPorts = true
	case removeHint.MatchString(first):
		p.Deny = slices.DeleteFunc(slices.Clone(p.Deny), func(e string) bool { return e == removeHint.FindStringSubmatch(first)[1] })
	case addHint.MatchString(first):
		match := addHint.FindStringSubmatch(first)
		for entry := range strings.SplitSeq(match[1], ", ") {
			if port, err := strconv.Atoi(entry); err == nil {
				p.Ports = append(slices.Clone(p.Ports), port)
				continue
			}
			field := map[string]*list{"Allow": &p.Allow, "AllowPrivate": &p.AllowPrivate, "Networks": &p.Networks}[match[2]]
			*field = append(slices.Clone(*field), strings.Trim(entry, `"`))
		}
	default:
		return p, false
	}
	return p, true
}

func TestPropertyHintsOpenTheRequestAndLittleElse(t *testing.T) {
	followed := 0
	check(t, func(rt *rapid.T) {
		p, s := drawPolicy(rt).Policy(), drawScenario(rt)
		if pick(rt, false, true) {
			p.Ports = []int{80, 443}
		}
		verdict := func(p Policy, u slowURL) error {
			tr := &Transport{Policy: p, Resolver: resolverFunc(func(_ context.Context, host string) ([]netip.Addr, error) { return s.answers[host], nil })}
			_, err := tr.CheckDestination(t.Context(), u.String())
			return err
		}
		u, probes, last := s.chain[0], rapid.SliceOfN(rapid.Custom(drawURL), 6, 6).Draw(rt, "probes"), pick(rt, false, true)

		// A URL can break several rules. Each hint must get it past the one that refused it.
		for {
			e, refused := errors.AsType[*Error](verdict(p, u))
			if !refused {
				return
			}
			next, ok := follow(p, e.Hint, last)
			if !ok {
				return
			}
			followed++
			if again, ok := errors.AsType[*Error](verdict(next, u)); ok && (again.Hint == e.Hint || again.Reason == ReasonConfig) {
				rt.Fatalf("after %q: %v", e.Hint, again)
			}
			for _, probe := range probes {
				before, after := verdict(p, probe) == nil, verdict(next, probe) == nil
				if before && !after {
					rt.Fatalf("%q closed %v", e.Hint, probe)
				}
				if !before && after && !next.SkipBlockedAnswers && !s.related(u, probe, e.Reason) {
					rt.Fatalf("%q opened %v", e.Hint, probe)
				}
			}
			p = next
		}
	})
	want(t, "hints were followed", followed > 0, true)
}

// related reports whether probe shares with u what a refusal for reason was about.
func (s scenario) related(u, probe slowURL, reason Reason) bool {
	if reason == ReasonPort {
		return probe.port == u.port
	}
	addrsOf := func(u slowURL) (inner []netip.Addr) {
		if addr, err := netip.ParseAddr(u.host); err == nil {
			return []netip.Addr{addr}
		}
		for _, addr := range s.answers[u.host] {
			inner = append(inner, slowInner(addr))
		}
		return inner
	}
	return probe.host == u.host || slices.ContainsFunc(addrsOf(probe), func(a netip.Addr) bool { return slices.Contains(addrsOf(u), a) })
}

//safehttp:trusted a policy here is invalid on purpose
func TestHints(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("two.example", "10.0.0.5", "fd00::5", "10.0.0.5")
		for _, tt := range []struct {
			policy            Policy
			method, url, hint string
		}{
			{Policy{}, "GET", "http://a.example:10080", "set Policy.AllowBadPorts"},
			{Policy{Ports: []int{443}}, "GET", "http://a.example:10080", "add 10080 to Policy.Ports"},
			{Policy{}, "GET", "http://[4000::1]", `add "4000::1" to Policy.AllowPrivate`},
			{Policy{}, "GET", "http://two.example", `add "10.0.0.5", "fd00::5" to Policy.AllowPrivate`},
			{Policy{}, "GET", "http://[64:ff9b:1::5db8:d822]", "add this network's translation prefix to Transport.NAT64Prefixes"},
			{Policy{}, "TRACE", "http://a.example", `set Policy.Methods to "TRACE" and every other method in use`},
			{MediaPolicy(), "PUT", "http://a.example", `add "PUT" to Policy.Methods`},
			{MediaPolicy(), "get", "http://a.example", "write the method in upper case"},
			{Policy{Deny: list{"@public"}}, "GET", "http://" + pub4, `replace "@public" in Policy.Deny with narrower entries that leave this destination out`},
			{Policy{Allow: list{"b.example"}, Ports: []int{443}}, "GET", "http://a.example", `add "http://a.example:80" to Policy.Allow, with a path if only that is needed`},
		} {
			e, _ := errors.AsType[*Error](roundTrip(w.guard(tt.policy), newRequest(t, tt.method, tt.url, nil)))
			want(t, tt.url, e.Hint, tt.hint)
		}
	})
	wantConfigError(t, (&Transport{Policy: Policy{Allow: list{"93.184.216.0/24"}}}).Validate(), "Networks")
	wantReason(t, (&Transport{Policy: Policy{AllowBadPorts: true}}).CheckURL("http://a.example:10080"), allowed)
	wantReason(t, (&Transport{Policy: Policy{AllowBadPorts: true, Ports: []int{80}}}).CheckURL("http://a.example:10080"), ReasonPort)
}

func TestOpeningARangeOpensNoMetadataEndpoint(t *testing.T) {
	checkURLs(t, Policy{AllowPrivate: list{"@private", "64:ff9b:1::/48"}}, map[Reason]list{
		ReasonMetadata: {
			"http://[fd00:c1::a9fe:a9fe]", "http://100.96.0.96", "http://[fd00:100::100:200]",
			// 169.254.169.254 after a prefix of 48, 56, 64 and 96 bits.
			"http://[64:ff9b:1:a9fe:a9:fe00::]", "http://[64:ff9b:1:a9:fe:a9fe::]", "http://[64:ff9b:1:0:a9:fea9:fe00:0]", "http://[64:ff9b:1::a9fe:a9fe]",
		},
		allowed: {"http://100.96.0.97", "http://[fd00:c1::1]", "http://[64:ff9b:1:5db8:d8:2200::]"},
	})
}

func TestWhiteSpaceAroundAURL(t *testing.T) {
	for rawURL, reason := range map[string]Reason{
		"https://a.example/hook ": ReasonInvalidURL, " https://a.example/hook": ReasonInvalidURL,
		"https://a.example/?a=b\u00a0": ReasonInvalidURL, "https://a.example/#\n": ReasonInvalidURL,
		"https://a.example/a hook": allowed, "https://a.example/hook%20": allowed,
	} {
		tr := &Transport{Resolver: resolverFunc(anyName)}
		_, err := tr.CheckDestination(t.Context(), rawURL)
		want(t, rawURL, reasonOf(err), reason)
		want(t, rawURL, reasonOf(tr.CheckURL(rawURL)), reason)
	}
}

func TestEntrysPathKeepsItsEscapes(t *testing.T) {
	checkURLs(t, Policy{Allow: list{"a.example/ü/a%2Fb"}}, map[Reason]list{
		allowed:          {"https://a.example/%C3%BC/a%2Fb"},
		ReasonNotAllowed: {"https://a.example/%C3%BC/a/b"},
	})
}

func TestLongURLIsRefusedBeforeItIsEscaped(t *testing.T) {
	long := strings.Repeat("é", 8<<20)
	tr := new(Transport)
	for _, u := range []url.URL{{RawQuery: long}, {Path: "/" + long}, {Fragment: long}, {User: url.User(long)}} {
		u.Scheme, u.Host = "https", "10.0.0.5"
		req, text := newRequest(t, "GET", "https://10.0.0.5", nil), "https://10.0.0.5/?"+long
		req.URL = &u
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		inWorld(t, func(t *testing.T, w *world) { wantReason(t, roundTrip(w.guard(Policy{}), req), ReasonURLTooLong) })
		wantReason(t, tr.CheckURL(text), ReasonURLTooLong)
		runtime.ReadMemStats(&after)
		want(t, "allocated little", after.TotalAlloc-before.TotalAlloc < 1<<20, true)
	}
}
