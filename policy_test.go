package safehttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"strconv"
	"testing"
	"time"

	. "github.com/safehttp/safehttp"
)

func wantConfigError(t *testing.T, err error, parts ...string) {
	t.Helper()
	e := asError(t, err, ReasonConfig)
	want(t, "is ErrConfig", errors.Is(err, ErrConfig), true)
	wantIn(t, e.Error(), parts...)
}

func TestBadEntries(t *testing.T) {
	everywhere := map[string]string{
		"a.example, 10.0.0.7": "entry of its own", "a.example b.example": "entry of its own", "a.example/v1,b.example": "entry of its own",
		`"a.example"`: "without the quotes", "'a.example'": "without the quotes", " ": "remove",
		"*": "leave Allow nil", "public": "@public", "external": "@public", "Private": `"@private"`, "loopback": `"@loopback"`,
		"@internal": "@private, @loopback or @public", "@private:80": "no port",
		".example.com": "*.example.com", "a*.example": "*.example.com", "*.*.example": "*.example.com", "10.0.0.*": "10.0.0.0/8", "*." + pub4: "prefix",
		"*.": "empty", "127.1": "dotted decimal", "010.0.0.1": "dotted decimal", "fe80::1%eth0": "zone", "[a.example]": "IPv6",
		"a.example:0": "1 to 65535", "a.example:http": "1 to 65535", "a.example:": "one port", "a.example:80:*": "one port",
		"10.0.0.0/33": "10.0.0.0/8", "10.0.0.0/255.0.0.0": "10.0.0.0/8", "10.0.0.0/8:80": "no port", "[fd00::]/8": "brackets",
		"ftp://a.example": "https://", "u@a.example": "user name", "a.example/?q": "query", "a.example#f": "fragment",
		"a.example/v1/*": "no *", "a.example/v1/../x": "dot segments", "a.example/100%": "%25",
	}
	closed := map[string]string{
		"169.254.169.254": "no setting opens", "metadata.google.internal": "no setting opens", "0.0.0.0": "no setting opens", "[ff02::1]": "no setting opens",
	}
	onlyAllow := map[string]string{"https://a.example": "only Allow", "a.example/v1": "only Allow"}
	for field, tables := range map[string][]map[string]string{
		"Allow": {everywhere, closed, {"10.0.0.0/8": "Networks", "@private": "Networks"}},
		"Deny":  {everywhere, onlyAllow},
		"AllowPrivate": {everywhere, closed, onlyAllow, {
			"@public": "@private", "*.localhost": "@loopback", "224.0.0.0/8": "no setting opens", "64:ff9b::/96": "IPv4", "64:ff9b::a00:1": "IPv4",
		}},
	} {
		for _, table := range tables {
			for entry, mend := range table {
				t.Run(field+"/"+entry, func(t *testing.T) {
					var p Policy
					reflect.ValueOf(&p).Elem().FieldByName(field).Set(reflect.ValueOf(list{"good.example", entry}))
					_, err := NewClient(p)
					wantConfigError(t, err, "Policy."+field+" ", strconv.Quote(entry), mend)
				})
			}
		}
	}
}

//safehttp:trusted a policy here is invalid on purpose
func TestBadConfigurations(t *testing.T) {
	h2c := new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	nat64 := func(s string) *Transport { return &Transport{NAT64Prefixes: []netip.Prefix{netip.MustParsePrefix(s)}} }
	for _, tt := range []struct {
		tr    *Transport
		parts list
	}{
		{&Transport{Policy: Policy{Allow: list{}}}, list{"Policy.Allow", "empty"}},
		{&Transport{Policy: AgentPolicy()}, list{"Policy.Allow", "empty"}},
		{&Transport{Policy: Policy{Schemes: list{}}}, list{"Policy.Schemes", "empty"}},
		{&Transport{Policy: Policy{Ports: []int{}}}, list{"Policy.Ports", "empty"}},
		{&Transport{Policy: Policy{Methods: list{}}}, list{"Policy.Methods", "empty"}},
		{&Transport{Policy: Policy{Schemes: list{"ftp"}}}, list{"Policy.Schemes", `"ftp"`}},
		{&Transport{Policy: Policy{Ports: []int{0}}}, list{"Policy.Ports", `"0"`}},
		{&Transport{Policy: Policy{Ports: []int{65536}}}, list{"Policy.Ports", `"65536"`}},
		{&Transport{Policy: Policy{Methods: list{"GET, POST"}}}, list{"Policy.Methods", `"GET, POST"`}},
		{&Transport{Policy: Policy{RequestHeaders: list{"X-*"}}}, list{"Policy.RequestHeaders", `"X-*"`}},
		{&Transport{Policy: Policy{CrossOriginHeaders: list{""}}}, list{"Policy.CrossOriginHeaders"}},
		{&Transport{Policy: Policy{ResponseHeaders: list{"ETag:"}}}, list{"Policy.ResponseHeaders"}},
		{&Transport{Policy: Policy{Redirects: 3}}, list{"Policy.Redirects"}},
		{&Transport{Policy: Policy{Redirects: -1}}, list{"Policy.Redirects"}},
		{&Transport{Policy: Policy{MaxRedirects: NoLimit}}, list{"Policy.MaxRedirects", "RedirectNever"}},
		{&Transport{Policy: Policy{Timeout: -time.Second}}, list{"Policy.Timeout", "-1s", "NoLimit"}},
		{&Transport{Policy: Policy{MaxResponseBytes: -2}}, list{"Policy.MaxResponseBytes"}},
		{&Transport{Policy: AgentPolicy("http://a.example")}, list{"Policy.Schemes"}},
		{&Transport{Policy: AgentPolicy("a.example/a%2Fb")}, list{"StrictURLs"}},
		{&Transport{Policy: Policy{Allow: list{"https://a.example"}, Ports: []int{80}}}, list{"default port"}},
		{nat64("2001:db8::/80"), list{"NAT64Prefixes", "2001:db8::/80", "96"}},
		{nat64("10.0.0.0/32"), list{"NAT64Prefixes"}},
		{nat64("::ffff:0:0/96"), list{"NAT64Prefixes"}},
		{&Transport{NAT64Prefixes: []netip.Prefix{{}}}, list{"NAT64Prefixes"}},
		{&Transport{ProxyMode: 3}, list{"ProxyMode"}},
		{&Transport{Base: &http.Transport{DialTLSContext: stalledDial}}, list{"DialTLSContext"}},
		{&Transport{Base: &http.Transport{DialTLS: func(_, _ string) (net.Conn, error) { return nil, net.ErrClosed }}}, list{"TLS dialer"}}, //nolint:staticcheck // Under test.
		{&Transport{Base: &http.Transport{Protocols: h2c}}, list{"cleartext HTTP/2"}},
	} {
		t.Run(tt.parts[0], func(t *testing.T) {
			wantConfigError(t, tt.tr.Validate(), tt.parts...)
			wantConfigError(t, tt.tr.ValidateEnforcing(), tt.parts...)
			_, err := tt.tr.EffectivePolicy()
			wantConfigError(t, err, tt.parts...)
		})
	}
}

//safehttp:trusted a policy here is invalid on purpose
func TestInvalidTransportFailsEveryCall(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		tr := w.guard(Policy{Deny: list{"*"}})
		body := &trackedBody{Reader: http.NoBody}
		req := newRequest(t, "POST", "https://a.example/", body)
		_, destinationErr := tr.CheckDestination(t.Context(), "https://a.example/")
		_, dialErr := tr.DialContext(t.Context(), "tcp", "a.example:443")
		tr.Policy = Policy{} // Too late.
		for _, err := range []error{roundTrip(tr, req), tr.CheckURL("https://a.example/"), tr.CheckRedirect(req, nil), destinationErr, dialErr, tr.Validate()} {
			wantConfigError(t, err, "Policy.Deny")
		}
		tr.CloseIdleConnections()
		want(t, "closes", body.closes.Load(), 1)
		w.wantUntouched()
	})
}

func TestConfigurationIsCopiedAtFirstUse(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example", "b.example")
		tr := w.guard(Policy{Allow: list{"b.example"}, Methods: list{"get"}})
		c := tr.Client()
		wantReason(t, tr.Validate(), allowed)
		tr.CloseIdleConnections()
		tr.Policy.Allow[0] = "a.example" // None of those was a use.
		get(c, "https://a.example/").ok(t)
		want(t, "the caller's slice", tr.Policy.Methods[0], "get")

		tr.Policy.Allow[0], tr.Policy.Methods[0] = "b.example", "PUT"
		tr.InsecureReportOnly, tr.Base.DialContext, tr.Base.TLSClientConfig.RootCAs = true, stalledDial, nil
		effective, _ := tr.EffectivePolicy()
		effective.Methods[0] = "PUT"
		c.CloseIdleConnections()
		get(c, "https://a.example/").ok(t)
		wantReason(t, get(c, "https://b.example/").err, ReasonNotAllowed)
		wantReason(t, tr.ValidateEnforcing(), allowed)
	})
}

func TestValidateEnforcing(t *testing.T) {
	reportOnly := &Transport{InsecureReportOnly: true}
	_ = reportOnly.CheckURL("")
	reportOnly.InsecureReportOnly = false // The copy in force is what counts.
	wantConfigError(t, reportOnly.ValidateEnforcing(), "InsecureReportOnly")

	trusting := &Transport{Base: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} //nolint:gosec // It must be refused.
	wantReason(t, trusting.Validate(), allowed)
	wantConfigError(t, trusting.ValidateEnforcing(), "InsecureSkipVerify")
}

func effective(t *testing.T, p Policy) Policy {
	t.Helper()
	p, err := (&Transport{Policy: p}).EffectivePolicy()
	wantReason(t, err, allowed)
	return p
}

func TestEffectivePolicyAndPresets(t *testing.T) {
	defaults := Policy{
		Schemes: list{"https", "http"}, MaxRedirects: 5, Timeout: 30 * time.Second, MaxURLLength: 16 << 10,
		MaxRequestBytes: NoLimit, MaxResponseBytes: 20 << 20, MaxResponseHeaderBytes: 64 << 10, MaxLookups: 4096,
		CrossOriginHeaders: list{
			"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Content-Encoding", "Content-Type",
			"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since", "Range", "User-Agent", "Via",
		},
	}
	for name, tt := range map[string]struct {
		preset Policy
		differ func(*Policy)
	}{
		"default": {Policy{}, func(*Policy) {}},
		"webhook": {WebhookPolicy(), func(p *Policy) {
			p.Redirects, p.AllowUserinfo, p.Timeout, p.MaxResponseBytes = RedirectNever, true, 15*time.Second, 1<<20
		}},
		"preview": {PreviewPolicy(), func(p *Policy) {
			p.Methods, p.MaxRedirects, p.AllowDowngrade, p.SkipBlockedAnswers = list{"GET", "HEAD"}, 10, true, true
			p.Timeout, p.MaxResponseBytes = 10*time.Second, 5<<20
		}},
		"media": {MediaPolicy(), func(p *Policy) { p.Methods, p.Timeout = list{"GET", "HEAD"}, 10*time.Second }},
		"agent": {AgentPolicy("a.example"), func(p *Policy) {
			p.Allow, p.Schemes, p.Methods, p.StrictURLs, p.Redirects = list{"a.example"}, list{"https"}, list{"GET"}, true, RedirectSameOrigin
			p.Timeout, p.MaxResponseBytes, p.MaxURLLength, p.MaxLookups = 10*time.Second, 1<<20, 2048, 64
			p.ResponseHeaders = list{"Cache-Control", "Content-Language", "Content-Length", "Content-Type", "Date", "Etag", "Expires", "Last-Modified", "Retry-After"}
		}},
	} {
		expected := defaults
		tt.differ(&expected)
		got := effective(t, tt.preset)
		if !reflect.DeepEqual(got, expected) || !reflect.DeepEqual(effective(t, got), expected) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, expected)
		}
	}
}

func TestBaseDialerThatReturnsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		tr := w.guard(Policy{})
		tr.Base.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, nil }
		wantConfigError(t, get(tr.Client(), "https://"+pub4).err, "Base.DialContext")
	})
}
