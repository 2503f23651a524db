package safehttp_test

import (
	"net/http"
	"testing"

	. "github.com/safehttp/safehttp"
)

func TestLocationIsReadAsABrowserReadsIt(t *testing.T) {
	for location, sent := range map[string]string{
		"/sale-30%-off":                 "a.example /sale-30%25-off",
		"/100%":                         "a.example /100%25",
		"/o/a%2Fb c.png":                "a.example /o/a%2Fb%20c.png",
		"/o/a%2Fb/é|{}":                 "a.example /o/a%2Fb/%C3%A9%7C%7B%7D",
		"//b.example/a%3Fb c?q=50% é":   "b.example /a%3Fb%20c?q=50%%20%C3%A9",
		"/x#100%":                       "a.example /x",
		"/a\tb?c\td":                    "a.example /ab?cd",
		`/dir\file?a\b`:                 `a.example /dir/file?a\b`,
		`https://a.example\@b.example/`: "a.example /@b.example/",
		"12:30.html":                    "a.example /v1/12:30.html",
		"/a%2Fb;c=[d]?e=%zz":            "a.example /a%2Fb;c=[d]?e=%zz",
	} {
		overBoth(t, func(t *testing.T, w *world) {
			w.sites("a.example", "b.example")
			for name, c := range w.clients(Policy{}) {
				want(t, name+": "+location, reasonOf(get(c, via("https://a.example/v1/p", location)).err), allowed)
				want(t, name+": "+location, w.last().Host+" "+w.last().RequestURI, sent)
			}
		})
	}
}

func TestStrictURLsJudgesTheLocationAsItArrived(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		for location, reason := range map[string]Reason{
			"/a b": ReasonStrictURL, "/é": ReasonStrictURL, `/a\b`: ReasonStrictURL, "/a\tb": ReasonStrictURL, "/30%-off": ReasonStrictURL,
			"/a%20b": allowed, "/x#é%": allowed,
		} {
			want(t, location, reasonOf(get(w.client(Policy{StrictURLs: true}), via("https://a.example/", location)).err), reason)
		}
	})
}

func TestRedirectThatIsNotFollowedKeepsItsLocation(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		stopping := w.wrap(&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, Policy{})
		for _, location := range (list{"/sale-30%-off", "http://[bad", "https://a b/", "myapp://%zz", "///u:p@b.example"}) {
			for _, c := range []*http.Client{w.client(WebhookPolicy()), stopping} {
				want(t, "Location", get(c, via("https://a.example/", location)).ok(t).Header.Get("Location"), location)
			}

			relayed := newRequest(t, "GET", via("https://a.example/", location), nil)
			relayed.RequestURI = "/"
			resp, err := w.guard(Policy{}).RoundTrip(relayed)
			wantReason(t, err, allowed)
			resp.Body.Close()
			want(t, "a relayed Location", resp.Header.Get("Location"), location)
		}
	})
}

func TestRefusedLocationHidesItsPassword(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example", "b.example")
		for location, reason := range map[string]Reason{
			"https://bob:hunter2@b.example/": ReasonUserinfo,
			"//bob:hunter2@10.0.0.5/":        ReasonUserinfo,
			"ftp://bob:hunter2@b.example/":   ReasonScheme,
			"https://bob:hunter2@[b/":        ReasonInvalidURL,
			"https:bob:hunter2@b.example/":   ReasonInvalidURL,
			"ftp:bob:hunter2@b.example/":     ReasonInvalidURL,
			"///bob:hunter2@b.example/":      ReasonInvalidURL,
		} {
			for name, c := range w.clients(Policy{}) {
				err := get(c, "https://a.example/?"+viaQuery(location)).err
				want(t, name+": "+location, reasonOf(err), reason)
				wantNotIn(t, err.Error(), "hunter2")
			}
		}
		for _, r := range w.requests() {
			want(t, "Host", r.Host, "a.example")
		}
	})
}

func viaQuery(location string) string { return via("", location)[1:] }

func TestSiteThatInsistsOnTheFinalDot(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("site.example", func(rw http.ResponseWriter, r *http.Request) {
			if r.Host != "site.example." {
				http.Redirect(rw, r, "https://site.example./", http.StatusFound)
			}
		})
		get(w.client(Policy{Redirects: RedirectSameOrigin}), "https://site.example/").ok(t)
	})
}

func TestLoopAndPreconditionHeadersFollowARedirect(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example", "b.example")
		for _, c := range w.clients(Policy{}) {
			do(c, newRequest(t, "DELETE", via("https://a.example/?code=307", "https://b.example/"), nil,
				"Via", "1.1 p", "If-Match", `"1"`, "If-Unmodified-Since", "x", "X-Api-Key", "k")).ok(t)
			wantList(t, "headers", names(w.last().Header), "Accept-Encoding", "If-Match", "If-Unmodified-Since", "User-Agent", "Via")
		}
	})
}
