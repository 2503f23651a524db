package safehttp_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/safehttp/safehttp"
)

func wantPermanent(t *testing.T, err error, reason Reason) {
	t.Helper()
	want(t, "retryable", asError(t, Redact(err), reason).RetryableError(), false)
}

func TestInvalidResponses(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	const chunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
	for _, response := range (list{
		ok + "no colon\r\n\r\n", ok + " folded\r\n\r\n", ok + "X: \x00\r\n\r\n", "SSH-2.0-OpenSSH\r\n", "HTTP/1.1 2x0 OK\r\n\r\n", "HTTP/x 200 OK\r\n\r\n",
		ok + "Content-Length: x\r\n\r\n", ok + "Content-Length:\r\n\r\n", ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
		ok + "Transfer-Encoding: zip\r\n\r\n", ok + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
		ok + "Transfer-Encoding: chunked\r\nTrailer: Content-Length\r\n\r\n",
		chunked + "zz\r\n", chunked + "\r\n", chunked + "1\r\nabc\r\n", chunked + "1\na\n", chunked + "11111111111111111\r\n", chunked + "0\r\nno colon\r\n\r\n",
	}) {
		t.Run(response, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.serve("a.example", raw(response))
				wantPermanent(t, get(w.client(Policy{}), "http://a.example/").err, ReasonInvalidResponse)
			})
		})
	}
	// The URL is the attacker's, and must not decide the reason.
	wantReason(t, Redact(&url.Error{Op: "malformed ", URL: "malformed ", Err: io.ErrNoProgress}), ReasonHTTP)
	wantPermanent(t, errors.New("stream error: stream ID 1; PROTOCOL_ERROR; malformed response from server"), ReasonInvalidResponse)
	wantReason(t, Redact(errors.New("stream error: stream ID 1; PROTOCOL_ERROR; received from peer")), ReasonHTTP)
}

func TestRefusedHandshakeIsATLSError(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		pinned := errors.New("the key is not pinned")
		direct := w.guard(Policy{})
		proxied, _ := w.proxied(Policy{}, "https://proxy.example")
		for _, tr := range []*Transport{direct, proxied} {
			tr.Base.TLSClientConfig.VerifyConnection = func(tls.ConnectionState) error { return pinned }
			err := get(tr.Client(), "https://a.example/").err
			wantPermanent(t, err, ReasonTLS)
			want(t, "has the cause", errors.Is(err, pinned), true)
			wantIn(t, err.Error(), pinned.Error())
		}
	})
}

func TestInvalidRequests(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		send := func(p Policy, change func(*http.Request)) error {
			req := newRequest(t, "POST", "https://a.example/", strings.NewReader("abc"))
			change(req)
			return roundTrip(w.guard(p), req)
		}
		newline := func(r *http.Request) { r.Header.Set("Authorization", "SECRET\n") }
		for _, change := range []func(*http.Request){
			newline,
			func(r *http.Request) { r.Header["Bad Name"] = list{"x"} },
			func(r *http.Request) { r.Trailer = http.Header{"X-Sum": {"\x00"}} },
			func(r *http.Request) { r.Method = "G T" },
		} {
			err := send(Policy{}, change)
			wantPermanent(t, err, ReasonInvalidArgument)
			wantNotIn(t, logged(asError(t, err, ReasonInvalidArgument)), "SECRET")
		}
		w.wantUntouched()
		wantReason(t, send(Policy{RequestHeaders: list{}}, newline), allowed) // It is not sent.
		wantPermanent(t, send(Policy{}, func(r *http.Request) { r.ContentLength = 2 }), ReasonInvalidArgument)
		wantPermanent(t, send(Policy{}, func(r *http.Request) { r.ContentLength, r.Trailer = -1, http.Header{"Trailer": nil} }), ReasonInvalidArgument)
	})
}

func TestProxyLoginIsTriedOnce(t *testing.T) {
	for proxy, replies := range map[string]list{
		"socks5://u:p@proxy.example": {"\x05\x02", "\x01\x01"},
		"socks5://proxy.example":     {"\x05\xff"},
		"http://u:p@proxy.example":   {"HTTP/1.1 407 No\r\n\r\n"},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.Resolve("a.example", eightAddresses()...)
			tr := w.guard(Policy{})
			var logins atomic.Int32
			tr.Proxy, tr.Base.DialContext = proxyAt(proxy), func(context.Context, string, string) (net.Conn, error) {
				logins.Add(1)
				ours, theirs := net.Pipe()
				go func() {
					for _, reply := range replies {
						_, _ = theirs.Read(make([]byte, 1024))
						time.Sleep(time.Second) // Slow enough for a second attempt to have begun.
						_, _ = io.WriteString(theirs, reply)
					}
				}()
				return ours, nil
			}
			wantPermanent(t, get(tr.Client(), "https://a.example/").err, ReasonProxy)
			want(t, "logins", logins.Load(), 1)
		})
	}
}

func TestProxyThatDoesNotResolve(t *testing.T) {
	for _, mode := range []ProxyMode{ProxyPinned, InsecureProxyByName} {
		inWorld(t, func(t *testing.T, w *world) {
			w.Resolve("a.example", eightAddresses()...)
			tr := w.guard(Policy{})
			tr.Proxy, tr.ProxyMode = proxyAt("http://none.example:3128"), mode
			want(t, "retryable", asError(t, Redact(get(tr.Client(), "http://a.example/").err), ReasonProxy).RetryableError(), true)
			wantList(t, "dials", w.Dials(), "none.example:3128")
		})
	}
}

func TestProxyItselfIsNoDestination(t *testing.T) {
	for _, mode := range []ProxyMode{ProxyPinned, InsecureProxyByName, InsecureProxyResolves} {
		inWorld(t, func(t *testing.T, w *world) {
			w.Resolve("proxy.example", pub4)
			w.Resolve("alias.example", pub4)
			w.sites("a.example")
			tr, proxy := w.proxied(Policy{}, "http://proxy.example:3128")
			tr.ProxyMode, tr.InsecureReportOnly = mode, true
			for _, u := range (list{"http://Proxy.example.:3128/squid-internal-mgr/", "https://proxy.example:3128/"}) {
				wantReason(t, get(tr.Client(), u).err, ReasonDenied)
				_, err := tr.CheckDestination(t.Context(), u)
				wantReason(t, err, ReasonDenied)
			}
			if mode != InsecureProxyResolves {
				for _, u := range (list{"http://alias.example:3128/", "https://alias.example:3128/", "http://" + pub4 + ":3128/"}) {
					wantReason(t, get(tr.Client(), u).err, ReasonDenied)
				}
				literal := w.guard(Policy{})
				literal.Proxy, literal.ProxyMode = proxyAt("http://"+pub4+":3128"), mode
				_, err := literal.CheckDestination(t.Context(), "http://alias.example:3128/")
				wantReason(t, err, ReasonDenied)
			}
			wantList(t, "asked of the proxy", proxy.asked())
			get(tr.Client(), "http://a.example:3128/").ok(t)
		})
	}
}

func TestContextsCauseDoesNotDecideTheClass(t *testing.T) {
	sibling := fmt.Errorf("sibling: %w", new(Transport).CheckURL("http://10.0.0.5"))
	for step, s := range stallings {
		t.Run(step, func(t *testing.T) {
			overBoth(t, func(t *testing.T, w *world) {
				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(time.Second, func() { cancel(sibling) })
				err := stalled(ctx, t, w, Policy{}, s, time.Second)
				for _, err := range []error{err, Redact(err)} {
					want(t, "Host", asError(t, err, ReasonCanceled).Host, "a.example")
					want(t, "is ErrBlocked", errors.Is(err, ErrBlocked), false)
					want(t, "is Canceled, and has the cause", errors.Is(err, context.Canceled) && errors.Is(err, sibling), true)
				}

				ctx, stop := context.WithTimeoutCause(t.Context(), time.Second, sibling)
				defer stop()
				wantTimeout(t, stalled(ctx, t, w, Policy{}, s, time.Second))
			})
		})
	}
}

func TestCallersOwnLimitIsNotOurs(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(rw).EnableFullDuplex()
			flush(rw)
			_, _ = io.Copy(io.Discard, r.Body)
			stall(rw, r)
		})
		upload, feed := io.Pipe()
		go func() {
			_, _ = io.WriteString(feed, "a")
			time.Sleep(time.Second)
			_, _ = io.WriteString(feed, "too much")
		}()
		r := do(w.client(Policy{}), newRequest(t, "POST", "https://a.example/", http.MaxBytesReader(nil, upload, 3)))
		theirs, ok := errors.AsType[*http.MaxBytesError](r.err)
		want(t, "the caller's error, during the response", ok && theirs.Limit == 3 && r.Response != nil, true)
		want(t, "is ErrTooLarge", errors.Is(Redact(r.err), ErrTooLarge), false)
	})
}

func TestStatusDecidesWhetherToRetry(t *testing.T) {
	for status, retryable := range map[int]bool{403: false, 410: false, 408: true, 425: true, 429: true, 503: true} {
		want(t, fmt.Sprint(status), (&Error{Reason: ReasonStatus, Status: status}).RetryableError(), retryable)
	}
}

func TestErrorAsJSON(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("db.example", "10.0.0.5")
		e := asError(t, Redact(get(w.client(Policy{}), "https://db.example/?token=SECRET").err), ReasonPrivateAddress)
		encoded, err := json.Marshal([]any{e, *e})
		wantReason(t, err, allowed)
		const one = `{"Reason":"private_address","Message":"the destination is not a public address"}`
		want(t, "JSON", string(encoded), "["+one+","+one+"]")
	})
}

//safehttp:trusted a policy here is invalid on purpose
func TestEntrysPathIsNotLogged(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("hooks.example")
		tr := w.guard(Policy{Allow: list{"https://hooks.example/T0/SECRET"}})
		var log string
		tr.OnDecision = func(_ context.Context, d Decision) {
			want(t, "Rule", d.Rule, "https://hooks.example")
			log += logged(d)
		}
		get(tr.Client(), "https://hooks.example/T0/SECRET").ok(t)
		log += logged(asError(t, get(tr.Client(), "https://hooks.example/T0/SECRET/%2e%2e/x").err, ReasonPathTraversal))

		for _, p := range []Policy{{Allow: list{"hooks.example/T0/SECRET/*"}}, {Allow: list{"hooks.example?SECRET"}}, {Deny: list{"https://hooks.example/SECRET"}}} {
			e := asError(t, (&Transport{Policy: p}).Validate(), ReasonConfig)
			encoded, _ := json.Marshal(e)
			wantIn(t, logged(e), "hooks.example")
			log += logged(e) + string(encoded)
		}
		wantNotIn(t, log, "SECRET")
	})
}
