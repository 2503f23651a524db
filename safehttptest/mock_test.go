package safehttptest_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

const hook = "https://hooks.example.com/"

func newMock(t *testing.T) (*httpmock.MockTransport, *safehttptest.Network) {
	mock, n := httpmock.NewMockTransport(), safehttptest.NewNetwork(t)
	n.Mock("hooks.example.com", mock)
	return mock, n
}

func TestMockSeesWhatWasSent(t *testing.T) {
	mock, n := newMock(t)
	mock.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(req.Body)
		seen := []string{req.Method, req.URL.String(), req.Header.Get("X-Forwarded-For"), string(body)}
		return httpmock.NewStringResponse(201, strings.Join(seen, " ")), err
	})
	for _, url := range []string{hook + "a%2Fb?z=1;y&a=%zz", "http://hooks.example.com:8080/"} {
		req, _ := http.NewRequest("PUT", url, strings.NewReader("event"))
		req.Header.Set("X-Forwarded-For", "me")
		resp, err := newClient(n).Do(req)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if want := "PUT " + url + " me event"; string(got) != want || resp.StatusCode != 201 {
			t.Errorf("got %d %q, want 201 %q", resp.StatusCode, got, want)
		}
		if label, ok := resp.Header["Content-Type"]; ok {
			t.Errorf("Content-Type = %q, which the mock did not send", label)
		}
	}
}

func TestMockRunsUnderTheWholeGuard(t *testing.T) {
	mock, n := newMock(t)
	// httpmock gives no length for a string, so only counting finds its size.
	mock.RegisterResponder("GET", hook, httpmock.NewStringResponder(200, "hello"))
	wantReason(t, n.Transport(safehttp.Policy{MaxResponseBytes: 4}).Client(), hook, safehttp.ReasonResponseTooLarge)
	if len(n.Lookups()) != 1 || len(n.Dials()) != 1 {
		t.Errorf("looked up %q and dialed %q, want one of each", n.Lookups(), n.Dials())
	}
	n.Resolve("hooks.example.com", "10.0.0.5")
	wantReason(t, newClient(n), hook, safehttp.ReasonPrivateAddress)
	if calls := mock.GetTotalCallCount(); calls != 1 {
		t.Errorf("the mock got %d calls, want only the first", calls)
	}
}

func TestMockTakesBareResponses(t *testing.T) {
	mock, n := newMock(t)
	mock.RegisterResponder("GET", hook, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 302, Header: http.Header{"Location": {"/next"}}}, nil
	})
	mock.RegisterResponder("GET", hook+"next", func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader("ok"))}, nil
	})
	wantBody(t, newClient(n), hook, "ok")
}

func TestMockDropsABodyThatTheStatusForbids(t *testing.T) {
	for _, status := range []int{204, 304} {
		mock, n := newMock(t)
		mock.RegisterNoResponder(httpmock.NewStringResponder(status, "ok"))
		wantBody(t, newClient(n), hook, "")
		wantBody(t, newClient(n), "http://hooks.example.com/", "")
	}
}

func TestMockLeavesFixturesAlone(t *testing.T) {
	mock, n := newMock(t)
	fixture := httpmock.NewStringResponse(200, "ok") //nolint:bodyclose // It is in memory.
	fixture.Header = http.Header{"Set-Cookie": {"a=b"}, "Keep-Alive": {"timeout=5"}}
	mock.RegisterResponder("GET", hook, httpmock.ResponderFromResponse(fixture))
	client := n.Transport(safehttp.Policy{ResponseHeaders: []string{}}).Client()
	wantBody(t, client, hook, "ok")
	wantBody(t, client, hook, "ok")
	if len(fixture.Header) != 2 {
		t.Errorf("the fixture's header is now %v", fixture.Header)
	}
}

func TestMockErrorBreaksTheConnection(t *testing.T) {
	mock, n := newMock(t)
	mock.RegisterResponder("GET", "/down", httpmock.NewErrorResponder(errors.New("down")))
	for _, url := range []string{hook + "down", "http://hooks.example.com/down", hook + "unregistered"} {
		if body, err := get(newClient(n), url); !errors.Is(safehttp.Redact(err), safehttp.ErrFailed) {
			t.Errorf("GET %s = %q, %v, want a failure", url, body, err)
		}
	}
}

// httpmock tells these two URLs apart, so the guard must neither add nor drop a default port.
func TestMockSeesThePortAsWritten(t *testing.T) {
	const withPort = "https://hooks.example.com:443/"
	mock, n := newMock(t)
	mock.RegisterResponder("GET", hook, httpmock.NewStringResponder(200, "without"))
	mock.RegisterResponder("GET", withPort, httpmock.NewStringResponder(200, "with"))
	wantBody(t, newClient(n), hook, "without")
	wantBody(t, newClient(n), withPort, "with")
}

func TestActivateDoesNotReachTheGuard(t *testing.T) {
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", hook, httpmock.NewStringResponder(200, "ok"))
	n := safehttptest.NewNetwork(t)
	wantReason(t, newClient(n), hook, safehttp.ReasonDNS)
	if err := new(safehttp.Transport).Validate(); err != nil {
		t.Errorf("with http.DefaultTransport replaced: %v", err)
	}

	n.Mock("hooks.example.com", httpmock.DefaultTransport)
	wantBody(t, newClient(n), hook, "ok")
}

//safehttp:trusted it shows the trap on purpose
func TestActivateNonDefaultRemovesTheGuard(t *testing.T) {
	const inside = "http://10.0.0.5/"
	client := newClient(safehttptest.NewNetwork(t))
	wantReason(t, client, inside, safehttp.ReasonPrivateAddress)

	httpmock.ActivateNonDefault(client)
	defer httpmock.DeactivateAndReset()
	httpmock.RegisterResponder("GET", inside, httpmock.NewStringResponder(200, "unguarded"))
	wantBody(t, client, inside, "unguarded")
}
