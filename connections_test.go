package safehttp_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	. "github.com/safehttp/safehttp"
)

// aroundDial makes tr dial through f. n counts the dials from 1.
func aroundDial(tr *Transport, f func(ctx context.Context, n int, address string, dial func() (net.Conn, error)) (net.Conn, error)) {
	var count atomic.Int32
	next := tr.Base.DialContext
	tr.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return f(ctx, int(count.Add(1)), address, func() (net.Conn, error) { return next(ctx, network, address) })
	}
}

// slowDials makes the nth dial take delay(n), and returns the number of dials begun.
func slowDials(tr *Transport, delay func(n int) time.Duration) *atomic.Int32 {
	begun := new(atomic.Int32)
	aroundDial(tr, func(ctx context.Context, n int, _ string, dial func() (net.Conn, error)) (net.Conn, error) {
		begun.Add(1)
		select {
		case <-time.After(delay(n)):
			return dial()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	return begun
}

func always(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }

// together runs f n times at once.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func getWithin(t *testing.T, tr *Transport, url string, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return do(tr.Client(), newRequest(t, "GET", url, nil).WithContext(ctx)).err
}

type hookedConn struct {
	net.Conn
	write func(p []byte) (int, error)
}

func (c *hookedConn) Write(p []byte) (int, error) { return c.write(p) }

func TestCancelingOneRequestDoesNotFailAnother(t *testing.T) {
	for range 50 {
		inWorldOf(t, 1, func(t *testing.T, w *world) {
			w.sites("a.example")
			tr := w.guard(Policy{})
			ctx, cancel := context.WithCancel(t.Context())
			aroundDial(tr, func(_ context.Context, n int, _ string, dial func() (net.Conn, error)) (net.Conn, error) {
				time.Sleep(time.Duration(n) * time.Second)
				conn, err := dial()
				writes := 0
				return &hookedConn{conn, func(p []byte) (int, error) {
					if writes++; n == 1 && writes == 2 { // The last write of the handshake.
						defer cancel()
					}
					return conn.Write(p)
				}}, err
			})
			go do(tr.Client(), newRequest(t, "GET", "https://a.example/", nil).WithContext(ctx))
			synctest.Wait()
			do(tr.Client(), newRequest(t, "POST", "https://a.example/", io.MultiReader(strings.NewReader("x")))).ok(t)
			time.Sleep(time.Minute)
		})
	}
}

func TestDeadHTTP2ConnectionIsReplaced(t *testing.T) {
	for basePing, lostAtMost := range map[time.Duration]int{0: 2, time.Second: 1} {
		inWorld(t, func(t *testing.T, w *world) {
			w.sites("a.example")
			tr := w.guard(WebhookPolicy())
			tr.Base.HTTP2 = &http.HTTP2Config{SendPingTimeout: basePing, PingTimeout: basePing}
			var dropping atomic.Bool
			aroundDial(tr, func(_ context.Context, n int, _ string, dial func() (net.Conn, error)) (net.Conn, error) {
				conn, err := dial()
				return &hookedConn{conn, func(p []byte) (int, error) {
					if n == 1 && dropping.Load() {
						return len(p), nil
					}
					return conn.Write(p)
				}}, err
			})
			get(tr.Client(), "https://a.example/").ok(t)
			synctest.Wait()
			dropping.Store(true)
			start, lost := time.Now(), 0
			for lost < 10 && get(tr.Client(), "https://a.example/").err != nil {
				lost++
			}
			if took := time.Since(start); lost > lostAtMost || took > 30*time.Second {
				t.Errorf("lost %d requests over %v", lost, took)
			}
		})
	}
}

// A gauge records the most that were in progress at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
}

func (g *gauge) read() (now, most int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.now, g.most
}

func eightAddresses() (texts list) {
	for i := range 8 {
		texts = append(texts, fmt.Sprint("93.184.216.", i+1))
	}
	return texts
}

// deadDials makes every dial hang, but those to alive.
func deadDials(tr *Transport, alive string) *gauge {
	g := new(gauge)
	aroundDial(tr, func(ctx context.Context, _ int, address string, dial func() (net.Conn, error)) (net.Conn, error) {
		if address == alive {
			return dial()
		}
		g.add(1)
		defer g.add(-1)
		return stalledDial(ctx, "", "")
	})
	return g
}

func TestDeadHostCostsTwoSocketsARequest(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("a.example", eightAddresses()...)
		w.sites("a.example")
		tr := w.guard(WebhookPolicy())
		dialing := deadDials(tr, "93.184.216.8:80")
		together(150, func(int) {
			want(t, "error", reasonOf(Redact(get(tr.Client(), "https://a.example/").err)), ReasonTimeout)
		})
		_, most := dialing.read()
		want(t, "sockets", most, 300)
		get(tr.Client(), "http://a.example/").ok(t) // The last address gets its turn.
	})
}

func TestOneTunnelAtATime(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("a.example", eightAddresses()...)
		var asking gauge
		w.serve("proxy.example", func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Millisecond) // Let the last attempt's hang-up arrive.
			asking.add(1)
			defer asking.add(-1)
			stall(rw, r)
		})
		tr := w.guard(WebhookPolicy())
		tr.Proxy = proxyAt("http://proxy.example")
		wantTimeout(t, get(tr.Client(), "https://a.example/").err)
		_, most := asking.read()
		want(t, "tunnels at once", most, 1)
		want(t, "addresses tried", len(w.requests()), 8)
	})
}

func TestOnlyTheExcessConnectionsAreClosed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites(pub4)
		tr := w.guard(Policy{})
		tr.Resolver, tr.Base.MaxIdleConns = resolverFunc(anyName), 100
		get(tr.Client(), "http://old.example/").ok(t)
		for i := range 4 * 105 {
			get(tr.Client(), "https://h"+strconv.Itoa(i%105)+".example/").ok(t)
		}
		dials := len(w.Dials())
		t.Logf("%d dials", dials)
		want(t, "most requests reuse a connection", dials < 160, true)
		get(tr.Client(), "http://old.example/").ok(t)
		want(t, "dials for the HTTP/1 host", len(w.Dials()), dials)
	})
}

func TestIdleConnectionsAreBoundedAfterABurst(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.serve(pub4, func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })
		tr := w.guard(Policy{})
		tr.Resolver, tr.Base.MaxIdleConns, tr.Base.TLSClientConfig.ServerName = resolverFunc(anyName), 20, "any.example"
		open := countConns(tr)
		together(80, func(i int) { wantReason(t, get(tr.Client(), "https://h"+strconv.Itoa(i)+".example/").err, allowed) })
		synctest.Wait()
		want(t, "open", open.Load(), 20)
	})
}

func TestIdleLimitHoldsAcrossProxies(t *testing.T) {
	var open atomic.Int32
	var login int
	tr := &Transport{Resolver: resolverFunc(anyName), Base: &http.Transport{DialContext: okPeer(&open)}}
	tr.Proxy = func(*http.Request) (*url.URL, error) {
		return url.Parse("http://u" + strconv.Itoa(login) + "@proxy.example:3128")
	}
	defer tr.CloseIdleConnections()
	for login = range 64 {
		for host := range 100 {
			get(tr.Client(), "http://h"+strconv.Itoa(host)+".example/").ok(t)
		}
	}
	want(t, "open", open.Load(), 1000)
}

// Connections that the server has closed must not push out those that are in use.
func TestClosedConnectionsDoNotCountAsIdle(t *testing.T) {
	inWorldOf(t, 1, func(t *testing.T, w *world) {
		w.serve(pub4, func(rw http.ResponseWriter, r *http.Request) { rw.Header().Set("Connection", r.URL.RawQuery) })
		tr := w.guard(Policy{})
		tr.Resolver, tr.Base.MaxIdleConns = resolverFunc(anyName), 4
		for i := range 200 {
			get(tr.Client(), "http://kept"+strconv.Itoa(i%3)+".example/").ok(t)
			get(tr.Client(), "http://h"+strconv.Itoa(i)+".example/?close").ok(t)
			synctest.Wait()
		}
		t.Logf("%d dials", len(w.Dials()))
		want(t, "few extra dials", len(w.Dials()) < 206, true)
	})
}

func TestDialOutlivesAnImpatientCaller(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		tr := w.guard(Policy{})
		slowDials(tr, always(600*time.Millisecond))
		failed := 0
		for range 100 {
			if getWithin(t, tr, "https://a.example/", 500*time.Millisecond) != nil {
				failed++
			}
		}
		want(t, "failed", failed, 1)
	})
}

func TestOrphanedDialsAreBounded(t *testing.T) {
	for hosts, bound := range map[int]int{1: 32, 500: 128} {
		inWorld(t, func(t *testing.T, w *world) {
			tr := w.guard(Policy{})
			tr.Resolver = resolverFunc(anyName)
			dialing := deadDials(tr, "")
			together(500, func(i int) { _ = getWithin(t, tr, "https://h"+strconv.Itoa(i%hosts)+".example/", time.Second) })
			synctest.Wait()
			now, _ := dialing.read()
			want(t, "dials that go on", now, bound)
			time.Sleep(30 * time.Second)
			now, _ = dialing.read()
			want(t, "dials after the policy's deadline", now, 0)
		})
	}
}

func TestLargeHeaderFailsOnlyItsOwnResponse(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/header":
				rw.Header().Set("X-Pad", strings.Repeat("a", 70_000))
			case "/trailer":
				flush(rw)
				rw.Header().Set(http.TrailerPrefix+"X-Pad", strings.Repeat("a", 70_000))
			default:
				time.Sleep(2 * time.Second)
			}
		})
		c := w.client(Policy{})
		time.AfterFunc(time.Second, func() {
			for _, u := range (list{"https://a.example/header", "http://a.example/header"}) {
				wantIn(t, asError(t, get(c, u).err, ReasonHTTP).Error(), "65536 bytes")
			}
			want(t, "a large trailer fails", get(c, "https://a.example/trailer").err != nil, true)
		})
		together(20, func(int) { want(t, "the others", reasonOf(get(c, "https://a.example/").err), allowed) })
	})
}

func TestFinishedRequestHoldsNothing(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.Handle("a.example", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			rw.WriteHeader(http.StatusNoContent)
		}))
		tr := w.guard(Policy{})
		var hop context.Context
		tr.Proxy = func(r *http.Request) (*url.URL, error) {
			hop = r.Context()
			return nil, nil
		}
		for _, body := range []io.Reader{strings.NewReader("x"), io.MultiReader(strings.NewReader("x"))} {
			_, err := tr.Client().Post("https://a.example/", "", body) //nolint:bodyclose // That is the test.
			wantReason(t, err, allowed)
			synctest.Wait()
			want(t, "released", hop.Err() != nil, true)
		}
	})
}

// This runs on the real clock, since a fake one keeps every stopped timer.
func TestUnclosedResponsesDoNotKeepTheirUploads(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	c, _ := NewClient(Policy{AllowPrivate: list{"127.0.0.1"}})
	defer c.CloseIdleConnections()
	var uploads []weak.Pointer[[1 << 20]byte]
	for range 50 {
		upload := new([1 << 20]byte)
		uploads = append(uploads, weak.Make(upload))
		_, err := c.Post(server.URL, "", bytes.NewReader(upload[:])) //nolint:bodyclose // That is the test.
		wantReason(t, err, allowed)
	}
	runtime.GC()
	kept := 0
	for _, upload := range uploads {
		if upload.Value() != nil {
			kept++
		}
	}
	t.Logf("%d are kept", kept)
	want(t, "nearly all are freed", kept <= 10, true)
}

func TestWrapTakesDefaultTransport(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		fake, original := w.guard(Policy{}), http.DefaultTransport
		http.DefaultTransport = fake.Base // with its private CA
		defer func() { http.DefaultTransport = original }()
		through := func() error {
			c, err := Wrap(&http.Client{}, Policy{})
			wantReason(t, err, allowed)
			if tr := c.Transport.(*Transport); tr.Base.DialContext != nil {
				tr.Resolver = fake.Resolver
				return get(c, "https://a.example/").err
			}
			return errors.New("DefaultTransport's dialer was lost")
		}
		wantReason(t, through(), allowed)
		fake.Base.Proxy = proxyAt("http://proxy.example")
		wantConfigError(t, through(), "set Transport.Proxy")
	})
}

// This can fail only under the race detector.
func TestWrappedClientMayBeInUse(t *testing.T) {
	c := &http.Client{Transport: new(http.Transport)}
	var wg sync.WaitGroup
	wg.Go(c.CloseIdleConnections) // It sets the transport up, as a first request does.
	_, err := Wrap(c, Policy{})
	wantReason(t, err, allowed)
	wg.Wait()
}

func TestNextProtosTurnsHTTP2Off(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		for protos, major := range map[string]int{"http/1.1": 1, "h2 http/1.1": 2} {
			tr := w.Transport(Policy{})
			tr.Base.TLSClientConfig.NextProtos = strings.Fields(protos)
			want(t, protos, get(tr.Client(), "https://a.example/").ok(t).ProtoMajor, major)
		}
	})
}

func TestTraceSeesTheDialersOwnConnection(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		tr := w.guard(Policy{})
		taken := record(tr)
		var dialed, seen net.Conn
		aroundDial(tr, func(_ context.Context, _ int, _ string, dial func() (net.Conn, error)) (conn net.Conn, err error) {
			dialed, err = dial()
			return dialed, err
		})
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(i httptrace.GotConnInfo) { seen = i.Conn }})
		do(tr.Client(), newRequest(t, "GET", "http://a.example/", nil).WithContext(ctx)).ok(t)
		want(t, "over http", seen, dialed)
		do(tr.Client(), newRequest(t, "GET", "https://a.example/", nil).WithContext(ctx)).ok(t)
		want(t, "over https", seen.(*tls.Conn).NetConn(), dialed)
		wantIn(t, taken()[1], " at 93.184.")
	})
}

// net/http's server sets Request.Trailer at EOF, even if no trailer was declared.
func TestBodyThatGainsATrailer(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		req := newRequest(t, "POST", "https://a.example/", nil)
		req.Body = io.NopCloser(io.MultiReader(strings.NewReader("x"), readFunc(func([]byte) (int, error) {
			req.Trailer = http.Header{"X-Sum": {"1"}}
			return 0, io.EOF
		})))
		wantReason(t, roundTrip(w.guard(Policy{}), req), allowed)
	})
}

func TestSlowProxyWithManyAddresses(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("a.example", eightAddresses()...)
		w.sites("a.example")
		tr, _ := w.proxied(MediaPolicy(), "http://proxy.example")
		slowDials(tr, always(3*time.Second))
		get(tr.Client(), "https://a.example/").ok(t)
	})
}

func TestBrokenFamilyDoesNotTakeBothSlots(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("a.example", pub6, "2606:2800::2", "93.184.216.1", pub4)
		w.sites(pub4)
		tr := w.guard(Policy{})
		aroundDial(tr, func(ctx context.Context, _ int, address string, dial func() (net.Conn, error)) (net.Conn, error) {
			if address[0] == '[' {
				return stalledDial(ctx, "", "")
			}
			return dial()
		})
		start := time.Now()
		get(tr.Client(), "https://a.example/").ok(t)
		want(t, "took", time.Since(start), 250*time.Millisecond)
	})
}

func TestOneHostThatFillsThePoolStarvesNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve(pub4, func(http.ResponseWriter, *http.Request) { time.Sleep(time.Millisecond) })
		tr := w.guard(Policy{})
		tr.Resolver, tr.Base.MaxIdleConns = resolverFunc(anyName), 100
		for range 5 {
			together(100, func(int) { get(tr.Client(), "http://burst.example/") })
			for i := range 100 {
				get(tr.Client(), "http://h"+strconv.Itoa(i%2)+".example/").ok(t)
			}
		}
		t.Logf("%d dials", len(w.Dials()))
		want(t, "few extra dials", len(w.Dials()) < 130, true)
	})
}

func TestMaxConnsPerHostHoldsWhenThePoolIsFull(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		serving := map[string]*gauge{"a.example": {}, "b.example": {}}
		for host, g := range serving {
			w.serve(host, func(_ http.ResponseWriter, r *http.Request) {
				g.add(1)
				defer g.add(-1)
				took, _ := time.ParseDuration(r.URL.RawQuery)
				time.Sleep(took)
			})
		}
		tr := w.guard(Policy{})
		tr.Base.MaxConnsPerHost, tr.Base.MaxIdleConns = 4, 2
		for host := range serving {
			go get(tr.Client(), "http://"+host+"/?20s")
		}
		for range 3 {
			together(12, func(i int) { get(tr.Client(), "http://"+list{"a", "b"}[i%2]+".example/?1s") })
		}
		for host, g := range serving {
			_, most := g.read()
			want(t, host, most, 4)
		}
		time.Sleep(time.Minute)
	})
}

// net/http itself calls only Read, Write and Close on a cleartext connection.
func TestConnectionThatHasOnlyThreeMethods(t *testing.T) {
	type stub struct {
		io.ReadWriteCloser
		deeper
	}
	var open atomic.Int32
	tr := &Transport{Resolver: resolverFunc(anyName), Base: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := okPeer(&open)(ctx, "", "")
		return &stub{ReadWriteCloser: conn}, err
	}}}
	get(tr.Client(), "http://a.example/").ok(t)
	get(tr.Client(), "http://b.example/").ok(t)
	tr.CloseIdleConnections()
	want(t, "open", open.Load(), 0)
}

type deeper struct{ net.Conn }
