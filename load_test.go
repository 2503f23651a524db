package safehttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	. "github.com/safehttp/safehttp"
)

// scaled returns n, or a twentieth of it with -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 20
	}
	return n
}

var steps = list{"dns", "connect", "handshake", "headers", "body", "upload"}

// stallEachStep makes a call hang at the step that its URL names. All that gets
// connected goes through serve.
func stallEachStep(tr *Transport, serve, mute func(context.Context, string, string) (net.Conn, error)) {
	tr.Resolver = resolverFunc(stalledResolver)
	tr.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch _, port, _ := net.SplitHostPort(address); port {
		case "8001":
			return stalledDial(ctx, network, address)
		case "8002":
			return mute(ctx, network, address)
		default:
			return serve(ctx, network, address)
		}
	}
}

func stallingHandler(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if r.URL.Path == "/body" {
		flush(w)
	}
	stall(w, r)
}

// callEachStep makes n calls at once, and hands each one's end to check.
func callEachStep(t *testing.T, c *http.Client, addr string, n int, check func(err error, took time.Duration)) {
	var wg sync.WaitGroup
	for i := range n {
		step, scheme, host := steps[i%len(steps)], "http", addr
		switch step {
		case "dns":
			host = "dns" + strconv.Itoa(i) + ".example"
		case "handshake":
			scheme = "https"
		}
		req := newRequest(t, "POST", fmt.Sprintf("%s://%s:%d/%s", scheme, host, 8000+i%len(steps), step), nil)
		if step == "upload" {
			req.Body, _ = io.Pipe()
		}
		wg.Go(func() {
			start := time.Now()
			err := do(c, req).err
			check(err, time.Since(start))
		})
	}
	wg.Wait()
}

func TestStalledCallsAllEndAtTheirDeadline(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		calls := scaled(10000)
		w.Handle(pub4, http.HandlerFunc(stallingHandler))
		tr := w.guard(Policy{Timeout: 5 * time.Second, MaxLookups: calls / 10})
		stallEachStep(tr, tr.Base.DialContext, mutePeer(func() {}))
		synctest.Wait()
		before := goleak.IgnoreCurrent()

		var timedOut, turnedAway atomic.Int32
		callEachStep(t, tr.Client(), pub4, calls, func(err error, took time.Duration) {
			switch {
			case errors.Is(err, ErrTimeout) && took == 5*time.Second:
				timedOut.Add(1)
			case reasonOf(err) == ReasonTooManyLookups && took == 0:
				turnedAway.Add(1)
			default:
				t.Errorf("after %v: %v", took, err)
			}
		})
		want(t, "both ends occur", timedOut.Load() > 0 && turnedAway.Load() > 0, true)
		t.Logf("%d timed out, %d were past MaxLookups", timedOut.Load(), turnedAway.Load())
		time.Sleep(time.Second)
		goleak.VerifyNone(t, before)
	})
}

func TestStalledCallsLeaveNoDescriptors(t *testing.T) {
	open := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Skip("this system does not list open descriptors")
		}
		return len(entries)
	}
	server := httptest.NewServer(http.HandlerFunc(stallingHandler))
	defer server.Close()
	mute, err := net.Listen("tcp", "127.0.0.1:0") // It never accepts.
	wantReason(t, err, allowed)
	defer mute.Close()
	dialTo := func(l net.Listener) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
		}
	}
	tr := &Transport{Policy: Policy{Timeout: time.Second / 4, AllowPrivate: list{"@loopback"}}, Base: new(http.Transport)}
	stallEachStep(tr, dialTo(server.Listener), dialTo(mute))
	before, goroutines := open(), goleak.IgnoreCurrent()

	callEachStep(t, tr.Client(), "127.0.0.1", scaled(600), func(err error, _ time.Duration) { want(t, "reason", reasonOf(err), ReasonTimeout) })
	for i := 0; i < 1000 && open() > before; i++ {
		tr.CloseIdleConnections() // A dial may have finished just as its request ended.
		time.Sleep(10 * time.Millisecond)
	}
	want(t, "descriptors are back", open() <= before, true)
	goleak.VerifyNone(t, goroutines)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // A sync.Pool outlives one collection.
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc) //nolint:gosec // It is far below 2^63.
}

// wantFlat makes n calls. What is still held after all of them must be little
// more than after the first fifth.
func wantFlat(t *testing.T, n int, call func(i int)) {
	t.Helper()
	var early int64
	for i := range n {
		if i == n/5 {
			early = liveHeap()
		}
		call(i)
	}
	growth := liveHeap() - early
	t.Logf("%d calls: the heap grew by %d KiB over the last four fifths", n, growth>>10)
	// Stopped timers hold closed connections for a while, so the figure wanders by about 1 MiB.
	want(t, "flat", growth < 4<<20, true)
}

// okPeer connects to a peer that answers every read with an empty 200, which
// serves as a proxy's reply too. Unlike a network, it keeps no record.
func okPeer(open *atomic.Int32) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		open.Add(1)
		go func() {
			for buf := make([]byte, 1024); ; {
				if _, err := theirs.Read(buf); err != nil {
					return
				}
				_, _ = io.WriteString(theirs, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			}
		}()
		return countedConn{ours, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
}

func anyName(context.Context, string) ([]netip.Addr, error) { return addrs(pub4), nil }

// These two run on the real clock: a fake one that never advances keeps every stopped timer.

func TestManyHostsLeaveMemoryFlat(t *testing.T) {
	var open atomic.Int32
	tr := &Transport{Resolver: resolverFunc(anyName), Base: &http.Transport{DialContext: okPeer(&open)}}
	defer tr.CloseIdleConnections()
	wantFlat(t, scaled(100000), func(i int) { get(tr.Client(), "http://h"+strconv.Itoa(i)+".example/").ok(t) })
	want(t, "within MaxIdleConns", open.Load() <= 1000, true)
}

func TestManyProxiesLeaveMemoryFlat(t *testing.T) {
	var open atomic.Int32
	var proxy url.URL
	tr := &Transport{Base: &http.Transport{DialContext: okPeer(&open)}, Proxy: func(*http.Request) (*url.URL, error) { return &proxy, nil }}
	defer tr.CloseIdleConnections()
	wantFlat(t, 1000, func(i int) {
		proxy = url.URL{Scheme: "http", Host: "p" + strconv.Itoa(i) + ".example"}
		get(tr.Client(), "http://"+pub4).ok(t)
	})
	want(t, "one connection for each proxy that is kept", open.Load(), 64)
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func countConns(tr *Transport) *atomic.Int32 {
	open, dial := new(atomic.Int32), tr.Base.DialContext
	tr.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
	return open
}

func TestIdleHTTP2ConnectionsAreBounded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites(pub4)
		tr := w.guard(Policy{})
		tr.Resolver, tr.Base.MaxIdleConns = resolverFunc(anyName), 100
		open := countConns(tr)
		for i := range 120 {
			want(t, "version", get(tr.Client(), "https://h"+strconv.Itoa(i)+".example/").ok(t).ProtoMajor, 2)
		}
		synctest.Wait()
		want(t, "within MaxIdleConns", open.Load() <= 100, true)
	})
}

func TestEvictedProxyKeepsNoConnection(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			site(rw, r)
		})
		tr, _ := w.proxied(Policy{}, "http://proxy.example")
		tr.Proxy = func(r *http.Request) (*url.URL, error) { return url.Parse("http:/" + r.URL.Path) }
		open := countConns(tr)
		time.AfterFunc(time.Second/2, func() {
			for i := range 64 {
				get(tr.Client(), "https://a.example/none"+strconv.Itoa(i)+".example")
			}
		})
		get(tr.Client(), "https://a.example/proxy.example").ok(t)
		synctest.Wait()
		want(t, "open connections", open.Load(), 0)
	})
}

func TestFloodsAreStoppedInBoundedMemory(t *testing.T) {
	const limit = 1 << 20
	var sent atomic.Int64
	bigHeader := slices.Repeat(list{strings.Repeat("a", 1<<10)}, 8<<10)
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		reason  Reason
	}{
		"endless body":       {repeat(make([]byte, 32<<10), "identity", &sent), ReasonResponseTooLarge},
		"gzip bomb":          {repeat(gzipped(make([]byte, 4<<20)), "gzip", &sent), ReasonResponseTooLarge},
		"empty gzip members": {repeat(bytes.Repeat(gzipped(nil), 1000), "gzip", &sent), ReasonResponseTooLarge},
		"header flood":       {func(w http.ResponseWriter, _ *http.Request) { w.Header()["X-Pad"] = bigHeader }, ReasonHTTP},
		"1xx flood":          {earlyHints(20000), ReasonHTTP},
		"redirect loop":      {http.RedirectHandler("/", http.StatusFound).ServeHTTP, ReasonTooManyRedirects},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, w *world) {
				sent.Store(0)
				w.serve("a.example", tt.handler)
				c := w.client(Policy{MaxResponseBytes: limit, Timeout: NoLimit})
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				resp, err := c.Get("https://a.example/")
				if err == nil {
					var n int64
					n, err = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
					want(t, "read within the cap", n <= limit, true)
				}
				runtime.ReadMemStats(&after)
				wantReason(t, Redact(err), tt.reason)
				allocated := after.TotalAlloc - before.TotalAlloc
				t.Logf("client and server allocated %d KiB", allocated>>10)
				want(t, "bounded", allocated < 12<<20, true) // HTTP/2 may buffer 4 MiB of a stream.
			})
		})
	}
}
