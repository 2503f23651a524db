package safehttp_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	. "github.com/safehttp/safehttp"
)

func serveBytes(body []byte, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		_, _ = w.Write(body)
	}
}

// repeat sends chunk until the client leaves, or 256 MiB have gone.
func repeat(chunk []byte, encoding string, sent *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", encoding)
		for sent.Add(int64(len(chunk))) < 256<<20 {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
}

func wantTooLarge(t *testing.T, err error, limit int64) {
	t.Helper()
	wantReason(t, err, ReasonResponseTooLarge)
	want(t, "is ErrTooLarge", errors.Is(err, ErrTooLarge), true)
	e, ok := errors.AsType[*http.MaxBytesError](err)
	want(t, "has the limit", ok && e.Limit == limit, true)
}

func TestResponseCap(t *testing.T) {
	const limit = 1 << 20
	noise := make([]byte, 2*limit) // It does not compress, so gzip makes it larger.
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, size := range []int{limit, limit + 1, 2 * limit} {
		body := noise[:size]
		for name, handler := range map[string]http.HandlerFunc{
			"length":  serveBytes(body, "Content-Length", strconv.Itoa(size)),
			"chunked": serveBytes(body),
			"gzip":    serveBytes(gzipped(body), "Content-Encoding", "GZIP"),
		} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				overBoth(t, func(t *testing.T, w *world) {
					w.serve("a.example", handler)
					c := w.client(Policy{MaxResponseBytes: limit})
					r := get(c, "https://a.example/")
					want(t, "has the start", r.body == string(noise[:limit]), true)
					if size > limit {
						wantTooLarge(t, r.err, limit)
					} else {
						r.ok(t)
						get(c, "https://a.example/").ok(t)
						want(t, "dials", len(w.Dials()), 1)
					}
					do(c, newRequest(t, "HEAD", "https://a.example/", nil)).ok(t)
					for _, lifted := range []int64{NoLimit, math.MaxInt64} {
						want(t, "uncapped", len(get(w.client(Policy{MaxResponseBytes: lifted}), "https://a.example/").ok(t).body), size)
					}
				})
			})
		}
	}
}

func TestGzipBomb(t *testing.T) {
	bomb := gzipped(make([]byte, 2<<20))
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("a.example", serveBytes(bomb, "Content-Encoding", "gzip"))
		resp, err := w.client(Policy{MaxResponseBytes: 4 << 10}).Get("https://a.example/")
		wantReason(t, err, allowed)
		defer resp.Body.Close()
		body, err := io.ReadAll(iotest.OneByteReader(resp.Body))
		want(t, "bytes", len(body), 4<<10)
		wantTooLarge(t, err, 4<<10)
		_, err = resp.Body.Read(body)
		wantTooLarge(t, err, 4<<10)
	})
}

func TestEmptyGzipMembers(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		var sent atomic.Int64
		w.serve("a.example", repeat(bytes.Repeat(gzipped(nil), 1000), "gzip", &sent))
		resp, err := w.client(Policy{MaxResponseBytes: 4 << 10, Timeout: NoLimit}).Get("https://a.example/")
		wantReason(t, err, allowed)
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		wantTooLarge(t, err, 4<<10)
		synctest.Wait()
		want(t, "the server was stopped", sent.Load() < 8<<20, true) // HTTP/2 buffers 4 MiB.
	})
}

func TestGzipIsDecodedWhereNetHTTPWould(t *testing.T) {
	encoded := gzipped([]byte("plain"))
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			rw.Header().Set("Content-Encoding", "gzip")
			switch r.URL.Path {
			case "/304":
				rw.Header().Set("Content-Length", "99")
				rw.WriteHeader(http.StatusNotModified)
			case "/empty":
			case "/flushed":
				flush(rw)
			case "/corrupt":
				_, _ = io.WriteString(rw, "this is not gzip")
			case "/short":
				_, _ = rw.Write(encoded[:len(encoded)-4])
			default:
				_, _ = rw.Write(encoded)
			}
		})
		summary := func(c *http.Client, method, path string, header ...string) string {
			r := do(c, newRequest(t, method, "https://a.example"+path, nil, header...))
			return fmt.Sprintf("%q %v %v %v %v %q", r.body, r.err, r.Uncompressed, r.ContentLength, r.Header, w.last().Header["Accept-Encoding"])
		}
		for _, disable := range []bool{false, true} {
			tr, plain := w.guard(Policy{}), &http.Client{Transport: w.guard(Policy{}).Base}
			tr.Base.DisableCompression, plain.Transport.(*http.Transport).DisableCompression = disable, disable
			for _, args := range []list{
				{"GET", "/"}, {"HEAD", "/"}, {"GET", "/304"}, {"GET", "/empty"}, {"GET", "/flushed"}, {"GET", "/corrupt"}, {"GET", "/short"},
				{"GET", "/", "Accept-Encoding", "gzip"}, {"GET", "/", "Range", "bytes=0-"},
			} {
				want(t, fmt.Sprint(args), summary(tr.Client(), args[0], args[1], args[2:]...), summary(plain, args[0], args[1], args[2:]...))
			}
		}
		wantReason(t, Redact(get(w.client(Policy{}), "https://a.example/corrupt").err), ReasonInvalidResponse)
		want(t, "cause", errors.Is(get(w.client(Policy{}), "https://a.example/corrupt").err, gzip.ErrHeader), true)

		// A caller that asks for an encoding gets the encoded bytes, capped.
		r := do(w.client(Policy{MaxResponseBytes: 10}), newRequest(t, "GET", "https://a.example/", nil, "accept-encoding", "gzip"))
		want(t, "encoded", r.body, string(encoded[:10]))
		wantTooLarge(t, r.err, 10)
	})
}

func TestCloseInterruptsRead(t *testing.T) {
	for _, encoding := range (list{"identity", "gzip"}) {
		overBoth(t, func(t *testing.T, w *world) {
			w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("Content-Encoding", encoding)
				flush(rw)
				stall(rw, r)
			})
			resp, err := w.client(Policy{Timeout: NoLimit}).Get("https://a.example/")
			wantReason(t, err, allowed)
			time.AfterFunc(time.Second, func() { resp.Body.Close() })
			_, err = io.ReadAll(resp.Body)
			want(t, "during Close", err, http.ErrBodyReadAfterClose)
			_, err = io.ReadAll(resp.Body)
			want(t, "after Close", err, http.ErrBodyReadAfterClose)
		})
	}
}

func TestEventStream(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.serve("a.example", func(rw http.ResponseWriter, _ *http.Request) {
			for range 100 {
				_, _ = io.WriteString(rw, "data: x\n")
				flush(rw)
				time.Sleep(time.Minute)
			}
		})
		start := time.Now()
		resp, err := w.client(Policy{Timeout: NoLimit, MaxResponseBytes: NoLimit}).Get("https://a.example/")
		wantReason(t, err, allowed)
		defer resp.Body.Close()
		events, lines := 0, bufio.NewScanner(resp.Body)
		for ; lines.Scan(); events++ {
			want(t, "arrival", time.Since(start), time.Duration(events)*time.Minute)
		}
		wantReason(t, lines.Err(), allowed)
		want(t, "events", events, 100)
	})
}

func TestRequestCap(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		var received atomic.Int64
		w.serve("a.example", func(_ http.ResponseWriter, r *http.Request) {
			n, _ := io.Copy(io.Discard, r.Body)
			received.Store(n)
		})
		c := w.client(Policy{MaxRequestBytes: 10})
		post := func(body io.Reader) error { return do(c, newRequest(t, "POST", "https://a.example/", body)).err }
		sized := func(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }

		wantReason(t, post(sized(11)), ReasonRequestTooLarge)
		w.wantUntouched()
		for _, unsized := range []io.Reader{iotest.OneByteReader(sized(11)), io.NopCloser(sized(11))} {
			want(t, "is ErrBlocked", asError(t, post(unsized), ReasonRequestTooLarge).Is(ErrBlocked), true)
			synctest.Wait()
			want(t, "kept within the cap", received.Load() <= 10, true)
		}
		if w.major == 1 { // HTTP/2 holds a body to its length, chunked or not.
			understated := newRequest(t, "POST", "https://a.example/", sized(11))
			understated.ContentLength, understated.TransferEncoding = 1, list{"chunked"}
			wantReason(t, do(c, understated).err, ReasonRequestTooLarge)
			synctest.Wait()
		}
		for _, body := range []io.Reader{sized(10), iotest.OneByteReader(sized(10))} {
			wantReason(t, post(body), allowed)
			want(t, "received", received.Load(), 10)
		}
	})
}

// net/http takes a new body from GetBody when a reused connection fails.
func TestRequestCapHoldsOnRetry(t *testing.T) {
	for name, tt := range map[string]struct {
		second string
		err    error
		reason Reason
	}{
		"within":   {"x", nil, allowed},
		"too long": {strings.Repeat("x", 11), nil, ReasonRequestTooLarge},
		"no body":  {"", &Error{Reason: "gone"}, "gone"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorldOf(t, 1, func(t *testing.T, w *world) {
				w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
					if site(rw, r); len(w.requests()) == 2 {
						panic(http.ErrAbortHandler)
					}
				})
				c := w.client(Policy{MaxRequestBytes: 10})
				get(c, "http://a.example/").ok(t)
				req := newRequest(t, "POST", "http://a.example/", io.MultiReader(strings.NewReader("x")), "Idempotency-Key", "k")
				req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(tt.second)), tt.err }
				wantReason(t, do(c, req).err, tt.reason)
			})
		})
	}
}

// An HTTP/2 server may finish its response and go on reading. net/http's own server does not.
func TestUploadIsNotCutAtTheResponsesEOF(t *testing.T) {
	inWorldOf(t, 1, func(t *testing.T, w *world) {
		w.serve("a.example", raw("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"))
		var hop context.Context
		tr := w.guard(Policy{})
		tr.Proxy = func(r *http.Request) (*url.URL, error) {
			hop = r.Context()
			return nil, nil
		}
		unfinished, _ := io.Pipe()
		for body, released := range map[io.Reader]bool{http.NoBody: true, strings.NewReader("x"): true, unfinished: false} {
			resp, err := tr.Client().Post("http://a.example/", "", body)
			wantReason(t, err, allowed)
			_, _ = io.ReadAll(resp.Body)
			synctest.Wait()
			want(t, "released at EOF", hop.Err() != nil, released)
			resp.Body.Close()
			want(t, "released at Close", hop.Err() != nil, true)
			tr.CloseIdleConnections()
		}
	})
}

func TestFullDuplex(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve("a.example", func(rw http.ResponseWriter, r *http.Request) {
			flush(rw)
			_, _ = io.Copy(rw, r.Body)
		})
		upload, feed := io.Pipe()
		resp, err := w.client(Policy{}).Post("https://a.example/", "", upload)
		wantReason(t, err, allowed)
		defer resp.Body.Close()
		_, _ = io.WriteString(feed, "late")
		feed.Close()
		echo, err := io.ReadAll(resp.Body)
		wantReason(t, err, allowed)
		want(t, "echo", string(echo), "late")
	})
}
