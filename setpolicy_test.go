package safehttp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/safehttp/safehttp"
)

//safehttp:trusted a policy here is invalid on purpose
func TestSetPolicyClosesWarmConnections(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.Resolve("a.example", pub4)
		w.serve("a.example", func(rw http.ResponseWriter, _ *http.Request) {
			flush(rw)
			time.Sleep(time.Second)
			_, _ = io.WriteString(rw, "whole")
		})
		tr := w.guard(Policy{})
		open := countConns(tr)
		together(2, func(int) { get(tr.Client(), "https://a.example/") })
		resp, err := tr.Client().Get("https://a.example/")
		wantReason(t, err, allowed)
		defer resp.Body.Close()

		wantConfigError(t, tr.SetPolicy(Policy{Deny: list{pub4, "*"}}), "Policy.Deny")
		wantReason(t, tr.CheckURL("https://"+pub4), allowed)

		deny := list{pub4}
		wantReason(t, tr.SetPolicy(Policy{Deny: deny}), allowed)
		deny[0] = "b.example"
		wantReason(t, get(tr.Client(), "https://a.example/").err, ReasonDenied)
		effective, _ := tr.EffectivePolicy()
		wantList(t, "Deny", effective.Deny, pub4)

		body, err := io.ReadAll(resp.Body)
		want(t, "the body in flight", string(body)+string(reasonOf(err)), "whole")
		synctest.Wait()
		want(t, "open connections", open.Load(), 0)
	})
}

func TestSetPolicyReachesCallsThatAreStillConnecting(t *testing.T) {
	slowLookup := func(_ *world, tr *Transport) {
		tr.Resolver = resolverFunc(func(ctx context.Context, host string) ([]netip.Addr, error) {
			time.Sleep(2 * time.Second)
			return anyName(ctx, host)
		})
	}
	slowConnect := func(_ *world, tr *Transport) { slowDials(tr, always(2*time.Second)) }
	steps := map[string]func(*world, *Transport){
		"lookup":  slowLookup,
		"connect": slowConnect,
		"proxy": func(w *world, tr *Transport) {
			proxied, _ := w.proxied(Policy{}, "http://proxy.example:3128")
			tr.Proxy, tr.ProxyMode = proxied.Proxy, InsecureProxyByName
			slowConnect(w, tr)
		},
	}
	for step, slow := range steps {
		for denied, reason := range map[string]Reason{pub4: ReasonDenied, "a.example": ReasonDenied, "b.example": allowed} {
			for _, scheme := range (list{"http", "https", "tcp"}) {
				t.Run(step+"/"+denied+"/"+scheme, func(t *testing.T) {
					overBoth(t, func(t *testing.T, w *world) {
						w.Resolve("a.example", pub4)
						w.sites("a.example")
						tr := w.guard(Policy{})
						slow(w, tr)
						open := countConns(tr)
						time.AfterFunc(time.Second, func() { want(t, "SetPolicy", tr.SetPolicy(Policy{Deny: list{denied}}), nil) })
						if scheme == "tcp" {
							conn, err := tr.DialContext(t.Context(), "tcp", "a.example:443")
							if wantReason(t, err, reason); err == nil {
								conn.Close()
							}
						} else {
							wantReason(t, get(tr.Client(), scheme+"://a.example/").err, reason)
							synctest.Wait()
							want(t, "the server saw it", len(w.requests()) == 1, reason == allowed)
						}
						want(t, "dialed", len(w.Dials()) > 0, step != "lookup" || reason == allowed)
						synctest.Wait()
						want(t, "open connections", open.Load(), 0)
					})
				})
			}
		}
	}
}

func TestSetPolicyReachesARequestThatWaitsForAConnection(t *testing.T) {
	inWorldOf(t, 1, func(t *testing.T, w *world) {
		w.Resolve("a.example", pub4)
		w.serve("a.example", func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) })
		tr := w.guard(Policy{})
		tr.Base.MaxConnsPerHost = 1
		time.AfterFunc(time.Second, func() { _ = tr.SetPolicy(Policy{Deny: list{pub4}}) })
		var refused atomic.Int32
		together(3, func(int) {
			if errors.Is(get(tr.Client(), "https://a.example/").err, ErrBlocked) {
				refused.Add(1)
			}
		})
		want(t, "refused", refused.Load(), 2)
		want(t, "requests", len(w.requests()), 1)
	})
}

func TestSetPolicyAppliesToTheNextRedirect(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		tr := w.guard(Policy{})
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			_ = tr.SetPolicy(Policy{Deny: list{"a.example"}})
			site(rw, r)
		})
		wantReason(t, get(tr.Client(), via("https://a.example/", "/next")).err, ReasonDenied)
	})
}

//safehttp:trusted a policy here is invalid on purpose
func TestSetPolicyOnAnInvalidTransport(t *testing.T) {
	tr := &Transport{Policy: Policy{Allow: list{}}}
	wantConfigError(t, tr.SetPolicy(Policy{Ports: []int{0}}), "Policy.Ports")
	wantConfigError(t, tr.CheckURL("https://a.example"), "Policy.Allow")
	wantReason(t, tr.SetPolicy(Policy{}), allowed)
	wantReason(t, tr.CheckURL("https://a.example"), allowed)

	tr = &Transport{ProxyMode: 9}
	for range 2 {
		wantConfigError(t, tr.SetPolicy(Policy{}), "ProxyMode")
		wantConfigError(t, tr.CheckURL("https://a.example"), "ProxyMode")
	}
}

// Each round denies one more host while requests run. It is for the race detector too.
func TestSetPolicyUnderLoad(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		const hosts = 8
		var denied atomic.Int32 // SetPolicy has returned for the hosts below this
		var addresses list
		for i := range hosts + 1 {
			addresses = append(addresses, w.Handle("h"+strconv.Itoa(i)+".example", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				if i < int(denied.Load()) {
					t.Errorf("a request reached host %d after it was denied", i)
				}
				time.Sleep(time.Millisecond)
			})).String())
		}
		tr := w.guard(Policy{})
		aroundDial(tr, func(_ context.Context, n int, _ string, dial func() (net.Conn, error)) (net.Conn, error) {
			time.Sleep(time.Duration(n%7) * time.Millisecond)
			return dial()
		})
		open := countConns(tr)
		together(3*(hosts+1)+1, func(worker int) {
			if worker == 0 {
				for i := range hosts {
					time.Sleep(5 * time.Millisecond)
					want(t, "SetPolicy", tr.SetPolicy(Policy{Deny: addresses[:i+1]}), nil)
					synctest.Wait() // What was already on the wire arrives.
					denied.Add(1)
				}
				return
			}
			host := worker % (hosts + 1)
			for range 50 {
				if err := get(tr.Client(), "https://h"+strconv.Itoa(host)+".example/").err; err != nil && (host == hosts || reasonOf(err) != ReasonDenied) {
					t.Errorf("host %d: %v", host, err)
				}
			}
		})
		time.Sleep(time.Second)
		tr.CloseIdleConnections()
		want(t, "open connections", open.Load(), 0)
	})
}

func TestSetPolicyRechecksTheHostHeader(t *testing.T) {
	for _, reportOnly := range []bool{false, true} {
		inWorld(t, func(t *testing.T, w *world) {
			w.sites("a.example")
			tr := w.guard(Policy{})
			tr.InsecureReportOnly = reportOnly
			slowDials(tr, always(2*time.Second))
			taken := record(tr)
			time.AfterFunc(time.Second, func() { _ = tr.SetPolicy(Policy{Deny: list{"b.example"}}) })
			req := newRequest(t, "GET", "https://a.example/", nil)
			req.Host = "b.example"
			want(t, "sent", do(tr.Client(), req).err == nil, reportOnly)
			wantIn(t, taken()[0], "by b.example denied")
		})
	}
}
