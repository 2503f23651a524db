package safehttp_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"
	"time"

	. "github.com/safehttp/safehttp"
)

var errTenant = errors.New("tenant SECRET may not")

type tenantKey struct{}

func wantCustom(t *testing.T, err error) {
	t.Helper()
	wantReason(t, err, ReasonCustom)
	want(t, "is ErrBlocked, and has the hook's error", errors.Is(err, ErrBlocked) && errors.Is(Redact(err), errTenant), true)
	wantNotIn(t, err.Error(), "SECRET")
}

func TestRefuseURLSeesEachHopOnce(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("a.example", "b.example")
		tr := w.guard(Policy{})
		var seen list
		tr.RefuseURL = func(ctx context.Context, u *url.URL) error {
			seen = append(seen, u.Scheme+"://"+u.Host+u.Path)
			defer func() { u.Host, u.Path = "10.0.0.5", "/changed" }() // It has only a copy.
			if u.Hostname() == ctx.Value(tenantKey{}) {
				return errTenant
			}
			return nil
		}
		refusing := context.WithValue(t.Context(), tenantKey{}, "b.example")
		chain := via("https://A.example:443/x", "https://B.example.:8443/y")
		for _, c := range []*http.Client{tr.Client(), {Transport: tr}} {
			seen = nil
			get(c, chain).ok(t)
			wantList(t, "seen", seen, "https://a.example/x", "https://b.example:8443/y")
			want(t, "path", w.last().URL.Path, "/y")
			wantCustom(t, do(c, newRequest(t, "GET", chain, nil).WithContext(refusing)).err) // The connection is warm.
			want(t, "last host", w.last().Host, "a.example:443")
		}

		seen = nil
		lookups := len(w.Lookups())
		_, err := tr.DialContext(refusing, "tcp", "B.example:443")
		wantCustom(t, err)
		_, err = tr.CheckDestination(refusing, "https://b.example")
		wantCustom(t, err)
		wantReason(t, tr.CheckURL("https://c.example/z"), allowed)
		wantReason(t, get(tr.Client(), "https://10.0.0.5/").err, ReasonPrivateAddress)
		wantList(t, "seen", seen, "tcp://b.example:443", "https://b.example", "https://c.example/z")
		want(t, "lookups", len(w.Lookups()), lookups)
	})
}

func TestRefuseAddr(t *testing.T) {
	refuse := func(host string, to netip.AddrPort) error {
		if to.String() == pub4+":443" && host != "exempt.example" || to.Addr().IsLoopback() {
			return errTenant
		}
		return nil
	}
	for _, mode := range []ProxyMode{-1, ProxyPinned, InsecureProxyByName} {
		inWorld(t, func(t *testing.T, w *world) {
			w.Resolve("a.example", pub6, "::ffff:"+pub4)
			w.Resolve("nat64.example", "64:ff9b::5db8:d822")
			w.Resolve("exempt.example", pub4)
			w.sites("a.example", "exempt.example")
			guard := func(p Policy) *Transport {
				tr := w.guard(p)
				if mode >= 0 {
					tr, _ = w.proxied(p, "http://proxy.example:3128")
					tr.ProxyMode = mode
				}
				tr.RefuseAddr = refuse
				return tr
			}
			tr := guard(Policy{AllowPrivate: list{"@loopback"}})
			for _, host := range (list{"a.example", "nat64.example", pub4, "localhost"}) {
				wantCustom(t, get(tr.Client(), "https://"+host).err)
				_, err := tr.CheckDestination(t.Context(), "https://"+host)
				wantCustom(t, err)
				_, err = tr.DialContext(t.Context(), "tcp", host+":443")
				wantCustom(t, err)
			}
			wantCustom(t, tr.CheckURL("https://"+pub4))
			wantReason(t, tr.CheckURL("https://127.0.0.1:25"), ReasonPort) // Our rules come first.
			wantReason(t, tr.CheckURL("https://localhost:25"), ReasonPort)
			wantList(t, "dials", w.Dials())
			get(tr.Client(), "https://exempt.example").ok(t)
			want(t, "skipped", get(guard(PreviewPolicy()).Client(), "https://a.example").err == nil, mode != InsecureProxyByName)
		})
	}
}

func TestReportOnlyWaivesTheNewRules(t *testing.T) {
	for decision, set := range map[string]func(*Transport){
		"by Transport.RefuseURL custom":  func(tr *Transport) { tr.RefuseURL = func(context.Context, *url.URL) error { return errTenant } },
		"by Transport.RefuseAddr custom": func(tr *Transport) { tr.RefuseAddr = func(string, netip.AddrPort) error { return errTenant } },
		"not_allowed":                    func(tr *Transport) { tr.Policy.Networks = list{"2000::/3"} },
	} {
		inWorld(t, func(t *testing.T, w *world) {
			decisionWorld(w)
			tr := w.guard(Policy{})
			tr.InsecureReportOnly = true
			set(tr)
			taken := record(tr)
			get(tr.Client(), "https://a.example").ok(t)
			wantList(t, "decisions", taken(), "0 GET https://a.example at "+pub4+" "+decision+" waived")
			want(t, "CheckURL enforces", errors.Is(tr.CheckURL("https://"+pub4), ErrBlocked), true)
		})
	}
}

//safehttp:trusted a policy here is invalid on purpose
func TestNetworksAndKeywords(t *testing.T) {
	FakeInterfaces(t, func() ([]net.Addr, error) {
		return []net.Addr{&net.IPNet{IP: net.ParseIP(pub4)}, &net.IPNet{IP: net.ParseIP("127.0.0.1")}}, nil
	})
	checkURLs(t, Policy{Networks: list{"93.184.217.0/24", "10.0.0.5", "10.0.0.6"}, AllowPrivate: list{"10.0.0.6", "10.0.0.7"}}, map[Reason]list{
		allowed:              {"http://93.184.217.1", "http://[64:ff9b::5db8:d901]", "http://10.0.0.6"},
		ReasonNotAllowed:     {"http://93.184.218.1", "http://[" + pub6 + "]", "http://10.0.0.7"},
		ReasonPrivateAddress: {"http://10.0.0.5"},
	})
	checkURLs(t, Policy{AllowPrivate: list{"@any"}}, map[Reason]list{
		allowed:                 {"http://10.0.0.5", "http://localhost", "http://169.254.1.1", "http://[fe80::1]", "http://" + pub4},
		ReasonMetadata:          {"http://169.254.169.254", "http://[fd00:ec2::254]", "http://metadata"},
		ReasonUnroutableAddress: {"http://0.0.0.0", "http://224.0.0.1"},
	})
	checkURLs(t, Policy{AllowPrivate: list{"@self"}}, map[Reason]list{
		allowed:              {"http://" + pub4},
		ReasonPrivateAddress: {"http://127.0.0.1", "http://localhost", "http://10.0.0.5"},
	})
	for fix, p := range map[string]Policy{
		"is empty":           {Networks: list{}},
		"name in Allow":      {Networks: list{"a.example"}},
		"ports in Ports":     {Networks: list{pub4 + ":443"}},
		"no setting":         {Networks: list{"169.254.169.254"}},
		"NAT64":              {Networks: list{"64:ff9b::/96"}},
		"only AllowPriv":     {Networks: list{"@any"}},
		"takes @any":         {Deny: list{"@any"}},
		"without the quotes": {Deny: list{"“a.example”"}},
		"entry of its own":   {Deny: list{"a.example、b.example"}},
		"StallTimeout":       {StallTimeout: -2},
	} {
		wantConfigError(t, (&Transport{Policy: p}).Validate(), fix)
	}
}

func TestDroppedHeaders(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example", "b.example")
		for _, tt := range []struct {
			policy  Policy
			dropped list // by hop
		}{
			{Policy{}, list{"", "Referer,X-Api-Key,X-Lower"}},
			{Policy{InsecureForwardHeaders: true}, list{"", ""}},
			{Policy{InsecureForwardHeaders: true, RequestHeaders: list{"X-Api-Key", "Referer"}}, list{"Accept,X-Lower", "Accept,X-Lower"}},
			{Policy{InsecureForwardHeaders: true, ResponseHeaders: list{"Content-Type", "Content-Length"}}, list{"Date", "Date"}},
		} {
			for _, bare := range []bool{false, true} {
				tr := w.guard(tt.policy)
				var dropped list
				tr.OnDecision = func(_ context.Context, d Decision) { dropped = append(dropped, d.DroppedHeaders) }
				c := tr.Client()
				if bare {
					c.CheckRedirect = nil
				}
				do(c, newRequest(t, "GET", via("https://a.example/", "https://b.example/"), nil, "X-Api-Key", "k", "x-lower", "l", "Accept", "*/*", "Host", "h")).ok(t)
				wantList(t, "dropped", dropped, tt.dropped...)
				want(t, "X-Api-Key was sent", w.last().Header.Get("X-Api-Key") == "k", tt.policy.InsecureForwardHeaders)
			}
		}
	})
	wantIn(t, logged(Decision{DroppedHeaders: "A,B"}), "v.dropped_headers=A,B")
}

func TestRefuseURLHasThePolicysDeadline(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		tr := w.guard(Policy{Timeout: time.Second})
		tr.RefuseURL = func(ctx context.Context, _ *url.URL) error {
			<-ctx.Done()
			return ctx.Err()
		}
		start := time.Now()
		wantTimeout(t, get(tr.Client(), "https://a.example/").err)
		wantTimeout(t, tr.CheckURL("https://a.example/"))
		want(t, "took", time.Since(start), 2*time.Second)
		w.wantUntouched()
	})
}

func TestNetworksRefusesANameThatOnlyTheProxyResolves(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example", pub4)
		tr, proxy := w.proxied(Policy{Networks: list{"@public"}}, "http://proxy.example:3128")
		tr.ProxyMode = InsecureProxyResolves
		wantReason(t, get(tr.Client(), "http://a.example/").err, ReasonNotAllowed)
		wantReason(t, get(tr.Client(), "https://a.example/").err, ReasonNotAllowed)
		wantList(t, "asked of the proxy", proxy.asked())
		get(tr.Client(), "https://"+pub4).ok(t)
	})
}

func TestDroppedHost(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example", "b.example")
		tr := w.guard(Policy{})
		var dropped string
		tr.OnDecision = func(_ context.Context, d Decision) { dropped = d.DroppedHeaders }
		for _, c := range []*http.Client{tr.Client(), {Transport: tr}} {
			req := newRequest(t, "GET", via("https://a.example/", "//b.example/"), nil)
			req.Host = "app.example"
			do(c, req).ok(t)
			want(t, "dropped", dropped, "Host,Referer")
		}
	})
}
