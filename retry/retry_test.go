package retry_test

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/jarcoal/httpmock"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/retry"
	"github.com/safehttp/safehttp/safehttptest"
)

const hook = "https://hooks.example.com/SECRET?key=SECRET"

var _ retryablehttp.CheckRetry = retry.Policy

// A fixture is a retrying client whose only host is a mock.
type fixture struct {
	*retryablehttp.Client
	network  *safehttptest.Network
	guard    *safehttp.Transport
	mock     *httpmock.MockTransport
	attempts int
}

// run calls test under a fake clock. responder answers what the mock has no other responder for.
func run(t *testing.T, name string, responder httpmock.Responder, test func(*testing.T, *fixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{network: safehttptest.NewNetwork(t), mock: httpmock.NewMockTransport()}
			f.mock.RegisterNoResponder(responder)
			f.network.Mock("hooks.example.com", f.mock)
			f.network.Resolve("db.example.com", "10.0.0.5")
			f.guard = f.network.Transport(safehttp.Policy{})
			f.Client = retry.NewClient(f.guard)
			f.RequestLogHook = func(retryablehttp.Logger, *http.Request, int) { f.attempts++ }
			test(t, f)
		})
	})
}

func answer(status int) httpmock.Responder { return httpmock.NewStringResponder(status, "SECRET") }

func answerWith(status int, key, value string) httpmock.Responder {
	return answer(status).HeaderSet(http.Header{key: {value}})
}

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func echo(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	return httpmock.NewBytesResponse(200, body), err
}

type getter interface {
	Get(url string) (*http.Response, error)
}

// get returns the status of a GET through client.
func get(client getter, url string) (int, error) {
	resp, err := client.Get(url)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func wantReason(t *testing.T, err error, want safehttp.Reason) {
	t.Helper()
	if e, ok := errors.AsType[*safehttp.Error](err); !ok || e.Reason != want {
		t.Fatalf("error = %#v, want reason %s", err, want)
	}
}

//safehttp:trusted a policy here is invalid on purpose
func TestAttempts(t *testing.T) {
	for _, tt := range []struct {
		name      string
		url       string
		responder httpmock.Responder
		adjust    func(*safehttp.Transport)
		attempts  int
		class     error
		reason    safehttp.Reason
	}{
		{"refused URL", "ftp://hooks.example.com/SECRET", answer(200), nil, 1, safehttp.ErrBlocked, safehttp.ReasonScheme},
		{"refused answer", "https://db.example.com/SECRET", answer(200), nil, 1, safehttp.ErrBlocked, safehttp.ReasonPrivateAddress},
		{"refused redirect", hook, answerWith(302, "Location", "https://db.example.com/"), nil, 1, safehttp.ErrBlocked, safehttp.ReasonPrivateAddress},
		{"redirect with a password", hook, answerWith(302, "Location", "https://me:SECRET@a.example.com/"), nil, 1, safehttp.ErrBlocked, safehttp.ReasonUserinfo},
		{"redirect loop", hook, answerWith(302, "Location", "/"), nil, 1, safehttp.ErrBlocked, safehttp.ReasonTooManyRedirects},
		{"configuration", hook, answer(200), func(t *safehttp.Transport) { t.Policy.Allow = []string{"SECRET /"} }, 1, safehttp.ErrConfig, safehttp.ReasonConfig},
		{"certificate", hook, answer(200), func(t *safehttp.Transport) { t.Base.TLSClientConfig.RootCAs = x509.NewCertPool() }, 1, safehttp.ErrFailed, safehttp.ReasonTLS},
		{"DNS", "https://gone.example.com/SECRET", answer(200), nil, 5, safehttp.ErrFailed, safehttp.ReasonDNS},
		{"connection", "https://93.184.216.34/SECRET", answer(200), nil, 5, safehttp.ErrFailed, safehttp.ReasonConnection},
		{"timeout", hook, hang, nil, 5, safehttp.ErrTimeout, safehttp.ReasonTimeout},
		{"429", hook, answer(429), nil, 5, safehttp.ErrFailed, safehttp.ReasonStatus},
		{"500", hook, answer(500), nil, 5, safehttp.ErrFailed, safehttp.ReasonStatus},
		{"501", hook, answer(501), nil, 5, safehttp.ErrFailed, safehttp.ReasonStatus},
		{"503", hook, answer(503), nil, 5, safehttp.ErrFailed, safehttp.ReasonStatus},
	} {
		run(t, tt.name, tt.responder, func(t *testing.T, f *fixture) {
			if tt.adjust != nil {
				tt.adjust(f.guard)
			}
			_, err := get(f, tt.url)
			wantReason(t, err, tt.reason)
			if !errors.Is(err, tt.class) || f.attempts != tt.attempts {
				t.Errorf("got %v after %d attempts, want %v after %d", err, f.attempts, tt.class, tt.attempts)
			}
			text := err.Error()
			if strings.HasPrefix(text, "giving up after 5 attempts: ") != (tt.attempts == 5) {
				t.Errorf("error %q misreports %d attempts", text, tt.attempts)
			}
			for _, secret := range []string{"SECRET", "example", "10.0.", "93.184"} {
				if strings.Contains(text, secret) {
					t.Errorf("error %q holds %q", text, secret)
				}
			}

			f.attempts = 0
			if _, err = get(f.StandardClient(), tt.url); !errors.Is(err, tt.class) || f.attempts != tt.attempts {
				t.Errorf("StandardClient: got %v after %d attempts", err, f.attempts)
			}
		})
	}
}

func TestOtherStatusesAreResults(t *testing.T) {
	for _, want := range []int{200, 304, 400, 404, 410} {
		run(t, http.StatusText(want), answer(want), func(t *testing.T, f *fixture) {
			if status, err := get(f, hook); status != want || err != nil || f.attempts != 1 {
				t.Errorf("got %d, %v after %d attempts", status, err, f.attempts)
			}
		})
	}
}

func TestOversizedBodyGetsOneAttempt(t *testing.T) {
	run(t, "handler", answer(200), func(t *testing.T, f *fixture) {
		f.guard.Policy.MaxResponseBytes = 3
		req, _ := retryablehttp.NewRequest("GET", hook, nil)
		req.SetResponseHandler(func(resp *http.Response) error {
			_, err := io.ReadAll(resp.Body)
			return err
		})
		resp, err := f.Do(req) //nolint:bodyclose // There must be none.
		if resp != nil || !errors.Is(err, safehttp.ErrTooLarge) || f.attempts != 1 {
			t.Errorf("got %v, %v after %d attempts", resp, err, f.attempts)
		}
	})
}

func TestRecovers(t *testing.T) {
	responder := httpmock.Responder(hang).Then(httpmock.NewErrorResponder(io.EOF)).Then(answer(502)).Then(echo)
	run(t, "POST", responder, func(t *testing.T, f *fixture) {
		start := time.Now()
		resp, err := f.Post(hook, "text/plain", []byte("event"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		// The first attempt used a whole Policy.Timeout, so the others had their own.
		body, _ := io.ReadAll(resp.Body)
		if took := time.Since(start); string(body) != "event" || f.attempts != 4 || took != (30+1+2+4)*time.Second {
			t.Errorf("got %q after %d attempts and %v", body, f.attempts, took)
		}
	})
}

func TestEachAttemptIsVetted(t *testing.T) {
	run(t, "rebinding", answer(503), func(t *testing.T, f *fixture) {
		f.guard.Base.DisableKeepAlives = true
		f.PrepareRetry = func(*http.Request) error {
			f.network.Resolve("hooks.example.com", "10.0.0.5")
			return nil
		}
		_, err := get(f, hook)
		wantReason(t, err, safehttp.ReasonPrivateAddress)
		if dials := f.network.Dials(); f.attempts != 2 || len(dials) != 1 {
			t.Errorf("made %d attempts and dialed %q", f.attempts, dials)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	const longest, usual = 20 * time.Second, time.Second
	for value, want := range map[string]time.Duration{
		"0":                             usual,
		"7":                             7 * time.Second,
		"86400":                         longest,
		"9223372037":                    longest, // As a Duration, it is negative.
		"99999999999999999999999":       longest,
		"Sat, 01 Jan 2000 00:00:09 GMT": 9 * time.Second,
		"Fri, 31 Dec 9999 00:00:00 GMT": longest,
		"Fri, 31 Dec 1999 00:00:00 GMT": usual,
		"-5":                            usual,
		"soon":                          usual,
		"":                              usual,
	} {
		for _, code := range []int{429, 503} {
			run(t, value, answerWith(code, "Retry-After", value).Then(answer(200)), func(t *testing.T, f *fixture) {
				f.RetryWaitMax = longest
				start := time.Now()
				if status, err := get(f, hook); status != 200 || time.Since(start) != want {
					t.Errorf("got %d, %v after %v, want 200 after %v", status, err, time.Since(start), want)
				}
			})
		}
	}
}

func TestContextEndsTheRetries(t *testing.T) {
	for name, responder := range map[string]httpmock.Responder{"in an attempt": hang, "between attempts": answer(503)} {
		run(t, name, responder, func(t *testing.T, f *fixture) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			req, _ := retryablehttp.NewRequestWithContext(ctx, "GET", hook, nil)
			_, err := f.Do(req) //nolint:bodyclose // It fails.
			if !errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "SECRET") || f.attempts != 1 {
				t.Errorf("got %v after %d attempts", err, f.attempts)
			}
		})
	}
}

func TestFailuresLeaveThePoolAlone(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		run(t, scheme, answer(200), func(t *testing.T, f *fixture) {
			base := scheme + "://hooks.example.com/"
			f.mock.RegisterResponder("GET", base+"down", answer(503))
			var statuses []int
			for _, url := range []string{base, "https://db.example.com/", base, base + "down", base} {
				status, _ := get(f, url)
				statuses = append(statuses, status)
				synctest.Wait()
			}
			if dials := f.network.Dials(); len(dials) != 1 || !slices.Equal(statuses, []int{200, 0, 200, 0, 200}) {
				t.Errorf("got %v and dialed %q, want one connection", statuses, dials)
			}
			f.guard.CloseIdleConnections()
			if _, err := get(f, base); err != nil || len(f.network.Dials()) != 2 {
				t.Errorf("once the guard closed its pool: %v, dialed %q", err, f.network.Dials())
			}
		})
	}
}

func TestRedirectNever(t *testing.T) {
	run(t, "Do and StandardClient", answer(200), func(t *testing.T, f *fixture) {
		f.guard.Policy = safehttp.WebhookPolicy()
		f.mock.RegisterResponder("GET", hook, answerWith(302, "Location", "/next"))
		if status, err := get(f, hook); status != 302 {
			t.Errorf("Do gave %d, %v, want the 302", status, err)
		}
		_, err := get(f.StandardClient(), hook)
		wantReason(t, err, safehttp.ReasonRedirect)
		if calls := f.mock.GetTotalCallCount(); calls != 2 {
			t.Errorf("the server got %d requests, want the first hop of each call", calls)
		}
	})
}

func TestStandardClientFollowsThePolicy(t *testing.T) {
	run(t, "hop limit", answerWith(302, "Location", "/"), func(t *testing.T, f *fixture) {
		f.guard.Policy.MaxRedirects = 12
		_, err := get(f.StandardClient(), hook)
		wantReason(t, err, safehttp.ReasonTooManyRedirects)
		if calls := f.mock.GetTotalCallCount(); calls != 13 {
			t.Errorf("the server got %d requests, want 13", calls)
		}
	})
	run(t, "other origin", answerWith(302, "Location", "https://other.example.com/"), func(t *testing.T, f *fixture) {
		f.network.Mock("other.example.com", answerUnlessKeyed())
		req, _ := http.NewRequest("GET", hook, nil)
		req.Header.Set("X-Api-Key", "SECRET")
		resp, err := f.StandardClient().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != 200 {
			t.Errorf("status = %d: the key left its origin", resp.StatusCode)
		}
	})
}

func answerUnlessKeyed() http.RoundTripper {
	mock := httpmock.NewMockTransport()
	mock.RegisterMatcherResponder("GET", "/", httpmock.HeaderExists("X-Api-Key"), answer(400))
	mock.RegisterResponder("GET", "/", answer(200))
	return mock
}

func TestRequestBodyIsCappedThroughStandardClient(t *testing.T) {
	run(t, "POST", echo, func(t *testing.T, f *fixture) {
		f.guard.Policy.MaxRequestBytes = 3
		_, err := f.StandardClient().Post(hook, "text/plain", io.MultiReader(strings.NewReader("event"))) //nolint:bodyclose // It fails.
		wantReason(t, err, safehttp.ReasonRequestTooLarge)
		if f.attempts != 1 {
			t.Errorf("made %d attempts, want 1", f.attempts)
		}
	})
}

func TestReportOnly(t *testing.T) {
	run(t, "a waived refusal is retried as usual", answer(503).Then(answer(200)), func(t *testing.T, f *fixture) {
		var waived []bool
		f.guard.Policy.Deny, f.guard.InsecureReportOnly = []string{"hooks.example.com"}, true
		f.guard.OnDecision = func(_ context.Context, d safehttp.Decision) { waived = append(waived, d.Waived) }
		if status, err := get(f, hook); status != 200 || !slices.Equal(waived, []bool{true, true}) {
			t.Errorf("got %d, %v; waived: %v", status, err, waived)
		}
	})
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.example.com")
	run(t, "direct", answer(200), func(t *testing.T, f *fixture) {
		status, err := get(f, hook)
		if dials := f.network.Dials(); status != 200 || len(dials) != 1 || !strings.HasSuffix(dials[0], ":443") {
			t.Errorf("got %d, %v and dialed %q", status, err, dials)
		}
	})
}

func TestNothingIsLogged(t *testing.T) {
	// retryablehttp writes only to its Logger, whose default holds the real standard error.
	if logger := retry.NewClient(nil).Logger; logger != nil {
		t.Errorf("Logger = %#v, want nil", logger)
	}
}

func TestNilTransportIsGuarded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") }))
	defer server.Close()
	_, err := get(retry.NewClient(nil), server.URL)
	wantReason(t, err, safehttp.ReasonPrivateAddress)
}
