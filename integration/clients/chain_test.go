package clients

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"golang.org/x/oauth2"

	"github.com/safehttp/safehttp"
)

// Each wrapper copies the request or replaces the body, which could lose what
// the guard carries from hop to hop.
var wrappers = map[string]func(http.RoundTripper) *http.Client{
	"otelhttp": func(rt http.RoundTripper) *http.Client {
		return &http.Client{Transport: otelhttp.NewTransport(rt)}
	},
	"oauth2": func(rt http.RoundTripper) *http.Client {
		return &http.Client{Transport: &oauth2.Transport{Source: staticToken, Base: rt}}
	},
	"Client.Timeout": func(rt http.RoundTripper) *http.Client {
		return &http.Client{Transport: rt, Timeout: time.Hour}
	},
	"all three": func(rt http.RoundTripper) *http.Client {
		return &http.Client{Transport: otelhttp.NewTransport(&oauth2.Transport{Source: staticToken, Base: rt}), Timeout: time.Hour}
	},
}

// eachWrapper runs test on a fake clock for every wrapper, with and without CheckRedirect.
func eachWrapper(t *testing.T, policy safehttp.Policy, h http.Handler, test func(*testing.T, *http.Client)) {
	for name, wrap := range wrappers {
		for _, mode := range []string{"RoundTrip alone", "with CheckRedirect"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					guard := newNetwork(t, h).Transport(policy)
					client := wrap(guard)
					if mode == "with CheckRedirect" {
						client.CheckRedirect = guard.CheckRedirect
					}
					test(t, client)
				})
			})
		}
	}
}

// chain returns a URL at which site redirects n times.
func chain(scheme string, n int) string {
	return scheme + "://api.test/" + strings.Repeat("?to=/", n)
}

func TestHopsAreCountedBeneathWrappers(t *testing.T) {
	eachWrapper(t, safehttp.Policy{MaxRedirects: 3}, site, func(t *testing.T, client *http.Client) {
		wantBody(t, client, chain("https", 3), "hello")
		_, err := get(t.Context(), client, chain("https", 4))
		wantReason(t, err, safehttp.ReasonTooManyRedirects)
	})
}

func TestFirstOriginIsKeptBeneathWrappers(t *testing.T) {
	// net/http alone would send a Referer to every host, and oauth2 its token.
	eachWrapper(t, safehttp.Policy{}, site, func(t *testing.T, client *http.Client) {
		wantBody(t, client, "https://api.test/?to=/?echo=Referer", "https://api.test/?to=/?echo=Referer")
		wantBody(t, client, "https://api.test/?to=https://other.test/?to=/?echo=Referer", "")
		wantBody(t, client, "https://api.test/?to=https://other.test/?to=https://api.test/?echo=Authorization", "")
	})
}

func TestOneDeadlineSpansTheChainBeneathWrappers(t *testing.T) {
	const timeout, pause = 10 * time.Second, 3 * time.Second
	// A hop takes one pause. The last takes another in its body.
	slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(pause)
		if !r.URL.Query().Has("to") {
			w.(http.Flusher).Flush()
			time.Sleep(pause)
		}
		site(w, r)
	})
	eachWrapper(t, safehttp.Policy{Timeout: timeout}, slow, func(t *testing.T, client *http.Client) {
		for _, scheme := range []string{"http", "https"} { // HTTP/1 and HTTP/2
			wantBody(t, client, chain(scheme, 1), "hello")
			for during, redirects := range map[string]int{"the body": 2, "a hop": 4} {
				start := time.Now()
				_, err := get(t.Context(), client, chain(scheme, redirects))
				if took := time.Since(start); !errors.Is(err, safehttp.ErrTimeout) || took != timeout {
					t.Errorf("%s, during %s: got %v after %v, want ErrTimeout after %v", scheme, during, err, took, timeout)
				}
			}
		}
	})
}
