package safehttp_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	. "github.com/safehttp/safehttp"
)

// The pools are small, so that entries, URLs and answers often meet.
var (
	someNames    = list{"a.example", "b.example", "x.a.example", "y.x.a.example"}
	someLiterals = list{pub4, pub6, "10.0.0.5", "127.0.0.1", "fd00::1", "169.254.1.1", slowSelf.String()}
	someAnswers  = addrs(slices.Concat(someLiterals, list{
		pub4, pub4, pub4, pub6, pub6, "93.184.216.35", "10.1.0.1", "::1", "::ffff:10.0.0.5", "64:ff9b::a00:5", "64:ff9b::5db8:d822",
		"169.254.169.254", "100.100.100.200", "fd00:ec2::254", "0.0.0.0", "224.0.0.1", "2002:a00:5::",
	})...)
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func drawHostEntry(t *rapid.T) slowEntry {
	return slowEntry{
		host: pick(t, slices.Concat(list{"*.example", "*.a.example"}, someNames, someLiterals)...),
		port: pick(t, "", "", "*", "443", "8443", "25"),
	}
}

func setEntries(keywords ...string) *rapid.Generator[slowEntry] {
	return rapid.OneOf(rapid.Custom(drawHostEntry), rapid.Custom(func(t *rapid.T) slowEntry {
		return slowEntry{block: pick(t, append(list{"@private", "@loopback", "@self", "10.0.0.0/16", "10.0.0.0/8", "169.254.0.0/16", "0.0.0.0/0", "2000::/3"}, keywords...)...)}
	}))
}

func drawPolicy(t *rapid.T) slowPolicy {
	p := slowPolicy{
		deny:    rapid.SliceOfN(setEntries("@public"), 0, pick(t, 0, 1, 3)).Draw(t, "deny"),
		private: rapid.SliceOfN(setEntries("@any"), 0, 4).Draw(t, "private"),
		skip:    rapid.Bool().Draw(t, "skip"),

		badPorts:       pick(t, false, false, true),
		forwardHeaders: pick(t, false, false, true),
		refusedPath:    pick(t, "", "", "", "/v1x", "/"),
	}
	if pick(t, false, false, true) {
		p.refusedAddr = pick(t, addrs(someLiterals...)...)
	}
	for range pick(t, 0, 0, 0, 1, 4) {
		p.networks = append(p.networks, pick(t, slowEntry{host: pub4}, slowEntry{block: "@public"}, slowEntry{block: "@private"},
			slowEntry{block: "@loopback"}, slowEntry{block: "@self"}, slowEntry{block: "2000::/3"}, slowEntry{block: "10.0.0.0/16"}))
	}
	if rapid.Bool().Draw(t, "wide") { // so that long chains get through too
		p.private = append(p.private, slowEntry{block: "@private"}, slowEntry{block: "0.0.0.0/0"})
	}
	for range pick(t, 0, 0, 0, 2, 12) {
		e := drawHostEntry(t)
		e.scheme, e.path = pick(t, "", "", "http", "https"), pick(t, "", "", "/v1", "/v1/a")
		p.allow = append(p.allow, e)
	}
	return p
}

func drawURL(t *rapid.T) slowURL {
	u := slowURL{
		scheme: "http",
		host:   pick(t, slices.Concat(someNames, someNames, someLiterals, list{"metadata.goog"})...),
		port:   pick(t, 80, 80, 80, 8443, 25),
		path:   pick(t, "/v1", "/", "/v1/a/b", "/v1x", "/v1/%252e%252e/x"),
	}
	if pick(t, false, false, true) {
		u.scheme, u.port = "https", pick(t, 443, 8443)
	}
	return u
}

// A scenario is a chain of redirects, and the DNS that it meets.
type scenario struct {
	chain   []slowURL
	answers map[string][]netip.Addr
	bare    bool // no CheckRedirect
}

func drawScenario(t *rapid.T) scenario {
	s := scenario{chain: rapid.SliceOfN(rapid.Custom(drawURL), 1, 4).Draw(t, "chain"), answers: map[string][]netip.Addr{}, bare: rapid.Bool().Draw(t, "bare")}
	for _, name := range someNames {
		s.answers[name] = rapid.SliceOfN(rapid.SampledFrom(someAnswers), 1, 3).Draw(t, name)
	}
	return s
}

type outcome struct {
	dials   [][]netip.AddrPort // by hop
	secrets []bool             // by hop that was served
	offline error              // of CheckURL, for the first URL
	err     error
}

func (s scenario) run(t *testing.T, p slowPolicy) (o outcome) {
	inWorld(t, func(t *testing.T, w *world) {
		var mu sync.Mutex
		o.dials = make([][]netip.AddrPort, len(s.chain))
		w.Handle(pub4, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			o.secrets = append(o.secrets, strings.Contains(fmt.Sprint(r.Header), "secret"))
			if next := len(o.secrets); next < len(s.chain) {
				rw.Header().Set("Location", s.chain[next].String())
				rw.WriteHeader(http.StatusFound)
			}
		}))
		tr := w.guard(p.Policy())
		p.setHooks(tr)
		tr.Resolver = resolverFunc(func(_ context.Context, host string) ([]netip.Addr, error) { return s.answers[host], nil })
		dial := tr.Base.DialContext
		tr.Base.DisableKeepAlives, tr.Base.TLSClientConfig.ServerName = true, "any.example"
		tr.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			mu.Lock()
			defer mu.Unlock()
			hop := len(o.secrets)
			o.dials[hop] = append(o.dials[hop], netip.MustParseAddrPort(address))
			u := s.chain[hop]
			if len(o.dials[hop]) == 1 && len(slices.Compact(unmapped(p.dialable(u, s.answers[u.host])))) > 1 {
				return nil, io.ErrClosedPipe // Make it fall back.
			}
			return dial(ctx, network, pub4+":1")
		}
		c := tr.Client()
		if s.bare {
			c.CheckRedirect = nil
		}
		first := s.chain[0].String() + "?secret"
		o.offline = tr.CheckURL(first)
		o.err = do(c, newRequest(t, "GET", first, nil, "Authorization", "secret", "x-api-key", "secret", "Cookie", "c=secret")).err
	})
	return o
}

func unmapped(addrs []netip.Addr) []netip.Addr {
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	return addrs
}

// check runs a property with a fixed seed, unless -rapid.seed or -rapid.checks asks for more.
func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || strings.HasPrefix(f.Name, "rapid.") })
	if !given {
		wantReason(t, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", strconv.Itoa(scaled(1000))), flag.Set("rapid.nofailfile", "true")), allowed)
	}
	FakeInterfaces(t, func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: slowSelf.AsSlice()}}, nil })
	rapid.Check(t, property)
}

func TestPropertyGuardAgreesWithItsTwin(t *testing.T) {
	served := 0
	check(t, func(rt *rapid.T) {
		p, s := drawPolicy(rt), drawScenario(rt)
		o := s.run(t, p)
		served += len(o.secrets)
		if o.offline != nil && (reasonOf(o.err) != reasonOf(o.offline) || len(o.dials[0]) > 0) {
			rt.Fatalf("CheckURL says %v, RoundTrip says %v", o.offline, o.err)
		}
		left := false
		for hop, u := range s.chain {
			may := unmapped(p.dialable(u, s.answers[u.host]))
			for _, to := range o.dials[hop] {
				if !slices.Contains(may, to.Addr()) || int(to.Port()) != u.port {
					rt.Fatalf("hop %d dialed %v; the twin allows %v", hop, to, may)
				}
			}
			if len(may) == 0 {
				if !errors.Is(o.err, ErrBlocked) || len(o.secrets) != hop {
					rt.Fatalf("hop %d was not refused: %v", hop, o.err)
				}
				return
			}
			if hop >= len(o.secrets) {
				rt.Fatalf("hop %d was wrongly refused: %v", hop, o.err)
			}
			first := s.chain[0]
			same := u.scheme == first.scheme && u.port == first.port || first.scheme == "http" && first.port == 80 && u.scheme == "https" && u.port == 443
			if left = left || u.host != first.host || !same; o.secrets[hop] == (left && !p.forwardHeaders) {
				rt.Fatalf("hop %d: left the first origin: %v, got a secret: %v", hop, left, o.secrets[hop])
			}
		}
	})
	want(t, "some hops were served", served > 0, true)
	t.Logf("%d hops were served", served)
}

func TestPropertyDenyOpensNothing(t *testing.T) {
	check(t, func(rt *rapid.T) {
		p, s := drawPolicy(rt), drawScenario(rt)
		before := s.run(t, p)
		p.deny = append(p.deny, setEntries("@public").Draw(rt, "more"))
		if after := s.run(t, p); len(after.secrets) > len(before.secrets) || before.offline != nil && after.offline == nil {
			rt.Fatalf("before: %+v, after: %+v", before, after)
		}
	})
}
