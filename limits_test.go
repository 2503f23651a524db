package safehttp_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/safehttp/safehttp"
)

func TestWithLimitsOnlyLowers(t *testing.T) {
	policy := Policy{Timeout: 10 * time.Second, MaxResponseBytes: 10, MaxRequestBytes: 10}
	low := Limits{Timeout: 5 * time.Second, MaxResponseBytes: 5, MaxRequestBytes: 5}
	high := Limits{Timeout: time.Hour, MaxResponseBytes: 99, MaxRequestBytes: 99}
	for name, tt := range map[string]struct {
		policy Policy
		limits []Limits
		n      int // seconds, and bytes
	}{
		"lower":        {policy, []Limits{low}, 5},
		"from none":    {CompatPolicy(), []Limits{low}, 5},
		"higher":       {policy, []Limits{high}, 10},
		"zero":         {policy, []Limits{{}}, 10},
		"NoLimit":      {policy, []Limits{{Timeout: NoLimit, MaxResponseBytes: NoLimit, MaxRequestBytes: -7}}, 10},
		"raised again": {policy, []Limits{low, high, {}}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, w *world) {
				w.serve("slow.example", func(rw http.ResponseWriter, r *http.Request) {
					time.Sleep(4 * time.Second)
					site(rw, r)
				})
				w.sites("a.example")
				w.serve("big.example", serveBytes(gzipped(make([]byte, 50)), "Content-Encoding", "gzip"))
				ctx := t.Context()
				for _, l := range tt.limits {
					ctx = WithLimits(ctx, l)
				}
				send := func(url string, body io.Reader) result {
					return do(w.client(tt.policy), newRequest(t, "POST", url, body).WithContext(ctx))
				}
				start := time.Now()
				err := send(via("https://slow.example/", "/2", "/3"), nil).err
				wantIn(t, asError(t, err, ReasonTimeout).Hint, "WithLimits")
				want(t, "took", time.Since(start), time.Duration(tt.n)*time.Second)
				wantTooLarge(t, send(via("https://a.example/", "https://big.example/"), nil).err, int64(tt.n))
				text := strings.Repeat("x", tt.n)
				send("https://a.example/", strings.NewReader(text)).ok(t)
				wantReason(t, send("https://a.example/", strings.NewReader(text+"x")).err, ReasonRequestTooLarge)
				wantReason(t, send("https://a.example/", io.MultiReader(strings.NewReader(text+"x"))).err, ReasonRequestTooLarge)
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestWithLimitsBoundsDialsAndLookups(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		tr := w.guard(Policy{})
		tr.Resolver = resolverFunc(stalledResolver)
		ctx, start := WithLimits(t.Context(), Limits{Timeout: time.Second}), time.Now()
		_, err := tr.DialContext(ctx, "tcp", "a.example:443")
		wantTimeout(t, err)
		_, err = tr.CheckDestination(ctx, "https://a.example")
		wantTimeout(t, err)
		_, err = tr.DialContext(WithLimits(t.Context(), Limits{StallTimeout: time.Second}), "tcp", "a.example:443")
		wantTimeout(t, err)
		want(t, "took", time.Since(start), 3*time.Second)
	})
}

func TestStallTimeoutCoversEveryWaitForThePeer(t *testing.T) {
	for step, s := range stallings {
		if step == "request body" {
			continue // That is the caller's stall.
		}
		t.Run(step, func(t *testing.T) {
			overBoth(t, func(t *testing.T, w *world) {
				ctx, p := t.Context(), Policy{StallTimeout: 5 * time.Second}
				if w.major == 2 {
					ctx, p = WithLimits(ctx, Limits{StallTimeout: 5 * time.Second}), Policy{}
				}
				if step == "body of a redirect" { // The client drops that error, and goes on to stall again.
					p.Redirects = RedirectNever
				}
				err := stalled(ctx, t, w, p, s, 5*time.Second)
				wantTimeout(t, err)
				wantIn(t, err.Error(), "no progress for 5s")
			})
		})
	}
}

func TestStallTimeoutAllowsSlowProgress(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		const size = 16 << 20
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			for r.ContentLength == size {
				time.Sleep(time.Second)
				if _, err := io.CopyN(io.Discard, r.Body, 1<<20); err != nil {
					break
				}
			}
			_, _ = io.Copy(io.Discard, r.Body)
			for range 10 {
				_, _ = io.WriteString(rw, "x")
				flush(rw)
				time.Sleep(4 * time.Second)
			}
		})
		w.serve("deaf.example", func(http.ResponseWriter, *http.Request) { time.Sleep(6 * time.Second) })
		c := w.client(Policy{Timeout: NoLimit, StallTimeout: 5 * time.Second})
		upload := func(url string) result {
			return do(c, newRequest(t, "POST", url, strings.NewReader(strings.Repeat("x", size))))
		}
		want(t, "from a slow server", upload("https://a.example/").ok(t).body, "xxxxxxxxxx")
		wantTimeout(t, upload("https://deaf.example/").err)

		// Neither a slow writer nor a slow reader is the peer's fault.
		resp, err := c.Post("https://a.example/", "", readFunc(func([]byte) (int, error) {
			time.Sleep(time.Minute)
			return 0, io.EOF
		}))
		wantReason(t, err, allowed)
		defer resp.Body.Close()
		for range 2 {
			time.Sleep(time.Minute)
			_, err = io.ReadFull(resp.Body, make([]byte, 1))
			wantReason(t, err, allowed)
		}
	})
}

// Programs recognize this timeout by its text, which depends on a race in http.Client.
func TestClientTimeoutKeepsItsText(t *testing.T) {
	for range 20 {
		overBoth(t, func(t *testing.T, w *world) {
			w.serve("a.example", stallingHandler)
			c := w.wrap(&http.Client{Timeout: time.Second}, CompatPolicy())
			wantIn(t, get(c, "https://a.example/").err.Error(), "context deadline exceeded (Client.Timeout exceeded while awaiting headers)")
			wantIn(t, get(c, "https://a.example/body").err.Error(), "context deadline exceeded (Client.Timeout or context cancellation while reading body)")

			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			wantNotIn(t, do(c, newRequest(t, "GET", "https://a.example/", nil).WithContext(ctx)).err.Error(), "Client.Timeout")
		})
	}
}

func TestTimeoutWaitsForTheClientsOwnTimer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve("a.example", stall)
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		cancel, start := make(chan struct{}), time.Now()
		time.AfterFunc(time.Second+time.Millisecond, func() { close(cancel) })
		req := newRequest(t, "GET", "https://a.example/", nil).WithContext(ctx)
		req.Cancel = cancel //nolint:staticcheck // As http.Client does.
		wantTimeout(t, Redact(roundTrip(w.guard(CompatPolicy()), req)))
		want(t, "took", time.Since(start), time.Second+time.Millisecond)
	})
}
