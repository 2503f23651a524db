package fetch_test

import (
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

// via returns a URL that redirects through each of the others in turn.
func via(first string, others ...string) string {
	if len(others) == 0 {
		return first
	}
	return first + "/?to=" + url.QueryEscape(via(others[0], others[1:]...))
}

func TestFixedHeadersGoWithEveryCall(t *testing.T) {
	w := newWorld(t, hello)
	for _, err := range eachCall(t, w.toolWithKey(bothHosts()), api) {
		if err != nil {
			t.Error(err)
		}
	}
	w.wantSent(t, "X-Api-Key", key, key, key)
}

func TestSecretStaysInTheFirstOrigin(t *testing.T) {
	for _, name := range []string{"X-Api-Key", "Authorization", "Cookie"} {
		w := newWorld(t, hello)
		tool := w.tool(bothHosts())
		tool.Header = http.Header{name: {key}, "User-Agent": {"host/1"}}
		must(tool.Get(t.Context(), via(api, api, other, api)))(t)
		w.wantSent(t, name, key, key, "", "")
		w.wantSent(t, "User-Agent", "host/1", "host/1", "host/1", "host/1")
	}
}

func TestCrossOriginHeaderIsNoSecret(t *testing.T) {
	w := newWorld(t, hello)
	tool := w.toolWithKey(safehttp.Policy{CrossOriginHeaders: []string{"X-API-KEY"}})
	must(tool.Do(t.Context(), fetch.Request{URL: "http://api.example.com", Headers: map[string]string{"X-Own": "1"}}))(t)
	w.wantSent(t, "X-Own", "1")

	_, err := tool.Do(t.Context(), fetch.Request{URL: api, Headers: map[string]string{"x-API-key": "mine"}})
	wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonInvalidArgument, "X-Api-Key cannot be set")
	w.wantSent(t, "X-Api-Key", key)
}

func TestSecretCannotBeReadBack(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Api-Key", r.Header.Get("X-Api-Key"))
		w.Header().Set("X-Other", "1")
	})
	p := bothHosts()
	p.ResponseHeaders = []string{"X-API-Key", "X-Other"}
	r := must(w.toolWithKey(p).Get(t.Context(), api))(t)
	if want := map[string]string{"x-other": "1"}; !reflect.DeepEqual(r.Headers, want) {
		t.Errorf("headers = %v, want %v", r.Headers, want)
	}
}

func TestSecretNeedsHTTPS(t *testing.T) {
	const plain = "http://api.example.com"
	w := newWorld(t, hello)
	p := bothHosts()
	p.AllowDowngrade = true
	for _, err := range eachCall(t, w.toolWithKey(p), "HTTP://api.example.com") {
		wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonScheme, "https://")
	}
	w.wantNoTraffic(t)
	wantError(t, errorOf(w.toolWithKey(p).Get(t.Context(), via(api, plain))), safehttp.ErrBlocked, safehttp.ReasonScheme)
	w.wantSent(t, "X-Api-Key", key)

	p.Schemes = []string{"https", "http"}
	must(w.toolWithKey(p).Get(t.Context(), plain))(t)
	w.wantSent(t, "X-Api-Key", key, key)
}

func TestSecretNarrowsTheCallersHeaders(t *testing.T) {
	w := newWorld(t, hello)
	tool := w.toolWithKey(bothHosts())
	for _, name := range []string{"X-HTTP-Method-Override", "x-original-url", "X-API-KEY", "X_Api_Key", "Authorization", "Cookie"} {
		_, err := tool.Do(t.Context(), fetch.Request{URL: api, Headers: map[string]string{name: "x"}})
		wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonInvalidArgument, "headers", "allowed: Accept,")
	}
	w.wantNoTraffic(t)
	must(tool.Do(t.Context(), fetch.Request{URL: api, Headers: map[string]string{"accept": "text/csv"}}))(t)
	must(tool.Do(t.Context(), fetch.Request{URL: api}))(t)
	w.wantSent(t, "Accept", "text/csv", "")
}

func TestTransportHeadersAreRefused(t *testing.T) {
	w := newWorld(t, hello)
	for _, name := range strings.Fields("Host content-length Transfer-Encoding CONNECTION Upgrade TE Trailer Proxy-Authorization proxy-x") {
		tool := w.tool(bothHosts())
		_, err := tool.Do(t.Context(), fetch.Request{URL: api, Headers: map[string]string{name: "1"}})
		wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonInvalidArgument, http.CanonicalHeaderKey(name))

		fixed := &fetch.Tool{Transport: tool.Transport, Header: http.Header{name: {"1"}}}
		wantError(t, fixed.Validate(), safehttp.ErrConfig, safehttp.ReasonConfig, "belongs to the transport")
	}
	w.wantNoTraffic(t)
}

func TestCallersCredentialsFollowNoRedirect(t *testing.T) {
	w := newWorld(t, hello)
	must(w.tool(safehttp.Policy{}).Do(t.Context(), fetch.Request{
		URL: via(api, api, api), FollowRedirects: true,
		Headers: map[string]string{"authorization": "Bearer x", "COOKIE": "a=1", "X-Own": "1"},
	}))(t)
	w.wantSent(t, "Authorization", "Bearer x", "", "")
	w.wantSent(t, "Cookie", "a=1", "", "")
	w.wantSent(t, "X-Own", "1", "1", "1")
}

func TestUserinfo(t *testing.T) {
	const login = "https://u:p@api.example.com"
	p := bothHosts()
	p.AllowUserinfo = true

	t.Run("goes with the first hop and is in no result", func(t *testing.T) {
		w := newWorld(t, hello)
		r := must(w.tool(p).Get(t.Context(), via(login, "/end")))(t)
		if want := (fetch.Redirect{From: via(api, "/end"), To: api + "/end", Status: 302}); r.URL != want.To || r.Redirects[0] != want {
			t.Errorf("result = %+v", r)
		}
		w.wantSent(t, "Authorization", "Basic dTpw", "")
		if r := must(w.tool(p).Do(t.Context(), fetch.Request{URL: via(api, login)}))(t); r.Headers["location"] != api {
			t.Errorf("location = %q", r.Headers["location"])
		}
		if page := must(w.tool(p).Text(t.Context(), login, 0))(t); page.URL != api {
			t.Errorf("the page's URL = %q", page.URL)
		}
	})
	t.Run("cannot come from a Location", func(t *testing.T) {
		_, err := newWorld(t, hello).tool(p).Get(t.Context(), via(api, login))
		wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonUserinfo)
	})
	t.Run("cannot replace or join the host's credential", func(t *testing.T) {
		w := newWorld(t, hello)
		open := p
		open.CrossOriginHeaders = []string{"Authorization"}
		fixed := http.Header{"authorization": {key}}
		for _, tool := range []*fetch.Tool{w.toolWithKey(p), {Transport: w.Transport(p), Header: fixed}, {Transport: w.Transport(open), Header: fixed}} {
			for _, err := range eachCall(t, tool, login) {
				wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonUserinfo)
			}
		}
		w.wantNoTraffic(t)
	})
}
