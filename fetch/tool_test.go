package fetch_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

//safehttp:trusted a policy here is invalid on purpose
func TestInvalidConfiguration(t *testing.T) {
	header := func(h http.Header) func(*fetch.Tool) { return func(tool *fetch.Tool) { tool.Header = h } }
	for phrase, spoil := range map[string]func(*fetch.Tool){
		"Tool.Transport":         func(tool *fetch.Tool) { tool.Transport = nil },
		"InsecureReportOnly":     func(tool *fetch.Tool) { tool.Transport.InsecureReportOnly = true },
		"InsecureSkipVerify":     func(tool *fetch.Tool) { tool.Transport.Base.TLSClientConfig.InsecureSkipVerify = true },
		"Policy.Deny":            func(tool *fetch.Tool) { tool.Transport.Policy.Deny = []string{"10.0.0.5/99"} },
		"set Policy.Allow":       func(tool *fetch.Tool) { tool.Transport.Policy.Allow = nil },
		"Policy.RequestHeaders":  func(tool *fetch.Tool) { tool.Transport.Policy.RequestHeaders = []string{"Accept"} },
		"not a header name":      header(http.Header{"Authorization: " + key: {"x"}}),
		"Host belongs":           header(http.Header{"host": {"x"}}),
		"Proxy-Anything belongs": header(http.Header{"proxy-anything": {key}}),
		"twice":                  header(http.Header{"x-key": {key}, "X-KEY": {key}}),
		"empty value":            header(http.Header{"Authorization": {""}}),
		"control character":      header(http.Header{"Authorization": {key + "\n"}}),
	} {
		t.Run(phrase, func(t *testing.T) {
			w := newWorld(t, hello)
			tool := w.toolWithKey(bothHosts())
			if err := tool.Validate(); err != nil {
				t.Fatal(err)
			}
			spoil(tool) // It takes effect, since Validate is not a use.
			err := tool.Validate()
			if !errors.Is(err, safehttp.ErrConfig) || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), key) {
				t.Errorf("Validate() = %v, want ErrConfig with %q and without the key", err, phrase)
			}
			for _, err := range eachCall(t, tool, api) {
				wantError(t, err, safehttp.ErrConfig, safehttp.ReasonConfig, "the HTTP client's configuration is invalid")
			}
			if got := tool.Describe(); !strings.Contains(got, "every call fails") {
				t.Errorf("Describe() = %q", got)
			}
			w.wantNoTraffic(t)
		})
	}
}

func TestFieldsAreCopiedAtFirstUse(t *testing.T) {
	w := newWorld(t, hello)
	tool := w.toolWithKey(bothHosts())
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			if _, err := tool.Get(t.Context(), api); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, values := range tool.Header {
		values[0] = "changed"
	}
	must(tool.Get(t.Context(), api))(t)
	w.wantSent(t, "X-Api-Key", key, key, key)
}

func TestNothingIsRegisteredByImporting(t *testing.T) {
	if _, ok := http.DefaultTransport.(*http.Transport); !ok || !reflect.DeepEqual(http.DefaultClient, &http.Client{}) {
		t.Error("net/http's defaults have changed")
	}
}

func TestErrorsAreRedacted(t *testing.T) {
	tool := newWorld(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }).tool(safehttp.Policy{})
	for _, tt := range []struct {
		url    string
		class  error
		reason safehttp.Reason
	}{
		{"", safehttp.ErrBlocked, safehttp.ReasonInvalidArgument},
		{"https://db.example.com/" + key, safehttp.ErrBlocked, safehttp.ReasonPrivateAddress},
		{api + "/?to=https://db.example.com", safehttp.ErrBlocked, safehttp.ReasonPrivateAddress},
		{api + ":port/" + key, safehttp.ErrBlocked, safehttp.ReasonInvalidURL},
		{"ftp://api.example.com/", safehttp.ErrBlocked, safehttp.ReasonScheme},
		{"https://missing.example.com/" + key, safehttp.ErrFailed, safehttp.ReasonDNS},
		{api + "/" + key, safehttp.ErrFailed, safehttp.ReasonHTTP},
	} {
		for _, err := range eachCall(t, tool, tt.url) {
			wantError(t, err, tt.class, tt.reason)
		}
	}
}

func TestFailingStatusIsAResult(t *testing.T) {
	for _, status := range []int{404, 500} {
		tool := newWorld(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "sorry", status) }).tool(safehttp.Policy{})
		if r := must(tool.Get(t.Context(), api))(t); r.Status != status || r.Body != "sorry\n" {
			t.Errorf("Get = %+v", r)
		}
		if p := must(tool.Text(t.Context(), api, 0))(t); p.Status != status || p.Text != "sorry\n" {
			t.Errorf("Text = %+v", p)
		}
	}
}

func TestNoCookieJar(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "id=1")
		countdown(w, r)
	})
	tool := w.tool(safehttp.Policy{})
	must(tool.Get(t.Context(), api+"/1"))(t)
	must(tool.Get(t.Context(), api+"/0"))(t)
	w.wantSent(t, "Cookie", "", "", "")
}

func TestTimeLimits(t *testing.T) {
	type caller func(context.Context, *fetch.Tool) error
	get := func(ctx context.Context, tool *fetch.Tool) error { return errorOf(tool.Get(ctx, api)) }
	text := func(ctx context.Context, tool *fetch.Tool) error { return errorOf(tool.Text(ctx, api, 0)) }
	do := func(seconds float64) caller {
		return func(ctx context.Context, tool *fetch.Tool) error {
			return errorOf(tool.Do(ctx, fetch.Request{URL: api, TimeoutSeconds: seconds}))
		}
	}
	for name, tt := range map[string]struct {
		call         caller
		policy, want time.Duration
	}{
		"Get has the policy's": {get, 200 * time.Second, 200 * time.Second},
		"Do by default":        {do(0), safehttp.NoLimit, 30 * time.Second},
		"Do as asked":          {do(1.5), 0, 1500 * time.Millisecond},
		"Do at most":           {do(120), time.Hour, 120 * time.Second},
		"Do clamped":           {do(120), 10 * time.Second, 10 * time.Second},
		"Text at most":         {text, safehttp.NoLimit, 30 * time.Second},
		"Text clamped":         {text, 10 * time.Second, 10 * time.Second},
		"the caller's own, with a cause": {func(ctx context.Context, tool *fetch.Tool) error {
			ctx, cancel := context.WithTimeoutCause(ctx, time.Second, errors.New("the turn is over"))
			defer cancel()
			return get(ctx, tool)
		}, 0, time.Second},
	} {
		for _, inBody := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
						if inBody {
							w.Header().Set("Content-Length", "100")
							_, _ = io.WriteString(w, "hello")
							_ = http.NewResponseController(w).Flush()
						}
						<-r.Context().Done()
					})
					start := time.Now()
					err := tt.call(t.Context(), w.tool(safehttp.Policy{Timeout: tt.policy}))
					wantError(t, err, safehttp.ErrTimeout, safehttp.ReasonTimeout)
					if took := time.Since(start); took != tt.want {
						t.Errorf("took %v, want %v", took, tt.want)
					}
				})
			})
		}
	}
}

func TestSizeLimits(t *testing.T) {
	const size = 4<<20 + 1
	w := newWorld(t, serve("text/plain", strings.Repeat("a", size)))
	for name, tt := range map[string]struct{ policy, asked, want int64 }{
		"default":           {0, 0, 4 << 20},
		"as asked":          {0, 1024, 1024},
		"clamped":           {2000, 16 << 20, 2000},
		"exactly the limit": {safehttp.NoLimit, size, size},
	} {
		tool := w.tool(safehttp.Policy{MaxResponseBytes: tt.policy})
		r := must(tool.Do(t.Context(), fetch.Request{URL: api, MaxBytes: tt.asked}))(t)
		if r.BodyBytes != tt.want || int64(len(r.Body)) != tt.want || r.Truncated != (tt.want < size) {
			t.Errorf("%s: %d bytes, truncated %v; want %d", name, r.BodyBytes, r.Truncated, tt.want)
		}
	}
	for policy, want := range map[int64]int64{10: 10, 0: size} {
		r := must(w.tool(safehttp.Policy{MaxResponseBytes: policy}).Get(t.Context(), api))(t)
		if r.BodyBytes != want || r.Truncated != (want < size) {
			t.Errorf("Get: %d bytes, truncated %v; want %d", r.BodyBytes, r.Truncated, want)
		}
	}
}

func TestRedirects(t *testing.T) {
	w := newWorld(t, countdown)
	never := safehttp.Policy{Redirects: safehttp.RedirectNever}
	for name, tt := range map[string]struct {
		policy       safehttp.Policy
		req          fetch.Request
		status, hops int
		refusal      string
	}{
		"not by default":   {req: fetch.Request{URL: "/1"}, status: 307},
		"three by default": {req: fetch.Request{URL: "/3", FollowRedirects: true}, status: 200, hops: 3},
		"not four":         {req: fetch.Request{URL: "/4", FollowRedirects: true}, refusal: "after 3 redirects"},
		"five":             {req: fetch.Request{URL: "/5", FollowRedirects: true, MaxRedirects: new(5)}, status: 200, hops: 5},
		"zero":             {req: fetch.Request{URL: "/1", FollowRedirects: true, MaxRedirects: new(0)}, refusal: "after 0 redirects"},
		"clamped":          {policy: safehttp.Policy{MaxRedirects: 1}, req: fetch.Request{URL: "/2", FollowRedirects: true}, refusal: "after 1 redirects"},
		"never":            {policy: never, req: fetch.Request{URL: "/1", FollowRedirects: true}, status: 307},
	} {
		t.Run(name, func(t *testing.T) {
			tt.req.URL = api + tt.req.URL
			r, err := w.tool(tt.policy).Do(t.Context(), tt.req)
			if tt.refusal != "" {
				wantError(t, err, safehttp.ErrBlocked, safehttp.ReasonTooManyRedirects, tt.refusal)
			} else if must(r, err)(t); r.Status != tt.status || len(r.Redirects) != tt.hops {
				t.Errorf("got %+v, want status %d after %d hops", r, tt.status, tt.hops)
			}
		})
	}
	t.Run("Get has the policy's", func(t *testing.T) {
		tool := w.tool(safehttp.Policy{MaxRedirects: 12})
		if r := must(tool.Get(t.Context(), api+"/12"))(t); len(r.Redirects) != 12 {
			t.Errorf("followed %d redirects, want 12", len(r.Redirects))
		}
		wantError(t, errorOf(tool.Get(t.Context(), api+"/13")), safehttp.ErrBlocked, safehttp.ReasonTooManyRedirects)
		if r := must(w.tool(never).Get(t.Context(), api+"/1"))(t); r.Status != 307 {
			t.Errorf("status %d, want 307", r.Status)
		}
	})
}

func TestDescribe(t *testing.T) {
	w := newWorld(t, hello)
	wide := safehttp.Policy{
		Allow: []string{"api.example.com"}, Deny: []string{"hidden.example.com"}, AllowPrivate: []string{"10.0.0.5"},
		Ports: []int{443}, RequestHeaders: []string{"X-Api-Key", "Accept"}, MaxRequestBytes: 100,
		Redirects: safehttp.RedirectNever, Timeout: safehttp.NoLimit, MaxResponseBytes: safehttp.NoLimit,
	}
	const legend = " (a path includes all below it; *. means any subdomain)"
	for want, tool := range map[string]*fetch.Tool{
		"Allowed URLs: any public host\nSchemes: https, http\nMethods: GET, HEAD\nRedirects: at most 5\n" +
			"Response body: cut after at most 16777216 bytes\nTime: at most 30 seconds": w.tool(safehttp.Policy{}),
		"Allowed URLs: api.example.com" + legend + "\nSchemes: https\nPorts: 443, and any that an allowed URL names\n" +
			"Methods: GET, HEAD, POST\nRequest headers: Accept\nRequest body: at most 100 bytes\nRedirects: never followed\n" +
			"Response body: cut after at most 16777216 bytes\nTime: at most 120 seconds": w.toolWithKey(wide),
	} {
		if got := tool.Describe(); got != want {
			t.Errorf("Describe() =\n%s\nwant\n%s", got, want)
		}
	}
	long := w.tool(safehttp.AgentPolicy(strings.Fields(strings.Repeat("a.example ", 150))...)).Describe()
	if strings.Count(long, "a.example") != 100 || !strings.Contains(long, "and 50 more") {
		t.Errorf("Describe() = %s, want 100 entries and a count", long)
	}
}
