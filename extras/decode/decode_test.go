package decode_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/decode"
	"github.com/safehttp/safehttp/safehttptest"
)

var (
	codings = []string{"br", "gzip", "zstd"}
	page    = []byte(strings.Repeat("<p>Some words of a page.</p>\n", 3000))
)

type encoder interface {
	io.WriteCloser
	Flush() error
}

// newEncoder uses the largest window that the coding may have.
func newEncoder(coding string, w io.Writer) encoder {
	switch coding {
	case "br":
		return brotli.NewWriterOptions(w, brotli.WriterOptions{Quality: 2, LGWin: 24})
	case "zstd":
		z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(8<<20))
		return z
	}
	return gzip.NewWriter(w)
}

func encode(coding string, content []byte) []byte {
	var encoded bytes.Buffer
	w := newEncoder(coding, &encoded)
	_, _ = w.Write(content)
	w.Close()
	return encoded.Bytes()
}

// serve returns a guarded client, and the network on which handler is site.test.
func serve(t *testing.T, guard *safehttp.Transport, handler http.HandlerFunc) (*http.Client, *safehttptest.Network) {
	n := safehttptest.NewNetwork(t)
	n.Attach(guard)
	n.Handle("site.test", handler)
	return guard.Client(), n
}

func answer(coding string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", coding)
		_, _ = w.Write(body)
	}
}

func read(client *http.Client) ([]byte, error) {
	resp, err := client.Get("http://site.test/")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

func withAll() *safehttp.Transport { return &safehttp.Transport{Decoders: decode.All()} }

func fetch(t *testing.T, guard *safehttp.Transport, coding string, body []byte) ([]byte, error) {
	client, n := serve(t, guard, answer(coding, body))
	defer n.Close()
	return read(client)
}

func TestDecodesOneLayerOrTwo(t *testing.T) {
	for _, first := range codings {
		once := encode(first, page)
		bodies := map[string][]byte{first: once}
		for _, second := range codings {
			bodies[first+", "+second] = encode(second, once)
		}
		for coding, body := range bodies {
			if got, err := fetch(t, withAll(), coding, body); err != nil || !bytes.Equal(got, page) {
				t.Errorf("%s: got %d of %d bytes: %v", coding, len(got), len(page), err)
			}
		}
	}
}

func TestGzipIsLikeTheGuardsOwn(t *testing.T) {
	a, b := encode("gzip", []byte("a")), encode("gzip", []byte("b"))
	badSum := slices.Clone(a)
	badSum[len(badSum)-5]++
	for _, c := range []struct {
		name  string
		body  []byte
		want  string
		fails bool
	}{
		{"no body", nil, "", false},
		{"several members", slices.Concat(a, encode("gzip", nil), b), "ab", false},
		{"a newline after", slices.Concat(a, []byte("\n")), "a", false},
		{"padding after", slices.Concat(a, make([]byte, 9000)), "a", false},
		{"a member after other bytes", slices.Concat(a, []byte("\r\n"), b), "a", false},
		{"half of a second magic number", slices.Concat(a, b[:1]), "a", true},
		{"half of a second header", slices.Concat(a, b[:5]), "a", true},
		{"a wrong checksum", badSum, "a", true},
		{"not gzip", []byte("only some plain text"), "", true},
	} {
		got, err := fetch(t, withAll(), "gzip", c.body)
		if string(got) != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %q, %v", c.name, got, err)
		}
		own, ownErr := fetch(t, new(safehttp.Transport), "gzip", c.body)
		if !bytes.Equal(got, own) || safehttp.ReasonOf(err) != safehttp.ReasonOf(ownErr) {
			t.Errorf("%s: got %q, %v; the guard's own gives %q, %v", c.name, got, err, own, ownErr)
		}
	}
}

func TestTheEndOfAStream(t *testing.T) {
	for _, coding := range codings {
		whole := encode(coding, page)
		for size := 1; size < len(whole); size++ {
			if _, err := fetch(t, withAll(), coding, whole[:size]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%s, cut to %d of %d bytes: %v", coding, size, len(whole), err)
			}
		}
		client, _ := serve(t, withAll(), func(w http.ResponseWriter, r *http.Request) {
			answer(coding, nil)(w, r)
			w.(http.Flusher).Flush() // The length is then unknown.
		})
		if got, err := read(client); len(got) > 0 || err != nil {
			t.Errorf("%s, no body: %q, %v", coding, got, err)
		}
	}
	if got, err := fetch(t, withAll(), "br", append(encode("br", page), '\n')); err != nil || !bytes.Equal(got, page) {
		t.Errorf("br and a newline: got %d bytes: %v", len(got), err)
	}
	frame := encode("zstd", []byte("a"))
	if got, err := fetch(t, withAll(), "zstd", slices.Concat(frame, frame)); err != nil || string(got) != "aa" {
		t.Errorf("two zstd frames: %q, %v", got, err)
	}
}

func TestABrokenInputIsNotTheEnd(t *testing.T) {
	for coding, open := range decode.All() {
		r, err := open(io.MultiReader(bytes.NewReader(encode(coding, page)), iotest.ErrReader(io.ErrUnexpectedEOF)))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(r); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: %v", coding, err)
		}
	}
}

// The caller takes just the content, as json.Decoder does, and the last chunk is late.
func TestGzipLeavesTheConnectionReusable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, n := serve(t, withAll(), func(w http.ResponseWriter, r *http.Request) {
			answer("gzip", encode("gzip", page))(w, r)
			w.(http.Flusher).Flush()
			time.Sleep(time.Second)
		})
		for range 3 {
			resp, err := client.Get("http://site.test/")
			if err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(resp.Body, make([]byte, len(page))); err != nil {
				t.Error(err)
			}
			resp.Body.Close()
		}
		if dials := n.Dials(); len(dials) != 1 {
			t.Errorf("dialed %v", dials)
		}
	})
}

// synctest also fails the test if a decoder leaves a goroutine behind.
func TestAStreamArrivesAsItIsFlushedAndObeysTheDeadline(t *testing.T) {
	for _, coding := range codings {
		synctest.Test(t, func(t *testing.T) {
			client, _ := serve(t, withAll(), func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", coding)
				e := newEncoder(coding, w)
				_, _ = io.WriteString(e, "event")
				_ = e.Flush()
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			})
			start := time.Now()
			resp, err := client.Get("http://site.test/")
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			buf := make([]byte, 100)
			if n, err := resp.Body.Read(buf); string(buf[:n]) != "event" || time.Since(start) > 0 {
				t.Errorf("%s: got %q, %v after %v", coding, buf[:n], err, time.Since(start))
			}
			if _, err := resp.Body.Read(buf); !errors.Is(err, safehttp.ErrTimeout) {
				t.Errorf("%s: then %v", coding, err)
			}
		})
	}
}

func TestABombStopsAtTheLimitWithOneWindow(t *testing.T) {
	// Each of these frames has a larger window than the last, up to 8 MiB.
	var growing []byte
	for window := range byte(0x69) {
		growing = append(growing, 0x28, 0xb5, 0x2f, 0xfd, 0, window, 0x09, 0, 0, 0)
	}
	for _, c := range []struct {
		coding string
		prefix []byte
		mib    uint64
	}{{"br", nil, 16}, {"gzip", nil, 0}, {"zstd", growing, 8}} {
		// Small blocks make a br decoder enlarge its window step by step.
		bomb := bytes.NewBuffer(c.prefix)
		w := newEncoder(c.coding, bomb)
		for range 24 {
			_, _ = w.Write(make([]byte, 1<<20))
			_ = w.Flush()
		}
		w.Close()
		client, _ := serve(t, withAll(), answer(c.coding, bomb.Bytes()))
		runtime.GC() // Two collections empty the pools.
		runtime.GC()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		resp, err := client.Get("http://site.test/")
		if err != nil {
			t.Fatal(err)
		}
		n, err := io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		runtime.ReadMemStats(&after)
		if n != 20<<20 || !errors.Is(err, safehttp.ErrTooLarge) {
			t.Errorf("%s: got %d bytes, then %v", c.coding, n, err)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > (c.mib+4)<<20 {
			t.Errorf("%s: allocated %d bytes for a window of %d MiB", c.coding, allocated, c.mib)
		}
	}
}

func TestHugeWindowsAreRefused(t *testing.T) {
	for _, c := range []struct{ name, coding, body, want string }{
		{"9 MiB", "zstd", "\x28\xb5\x2f\xfd\x00\x69\x09\x00\x00x", "more than 8 MiB"},
		{"256 MiB, as the size", "zstd", "\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x10\x09\x00\x00x", "more than 8 MiB"},
		{"1 GiB", "br", "\x11\x1e\x00\x00\x02x\x03", "WINDOW_BITS"},
	} {
		if got, err := fetch(t, withAll(), c.coding, []byte(c.body)); len(got) > 0 || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, %s: got %q, %v", c.coding, c.name, got, err)
		}
	}
}

// Whole, abandoned and corrupt streams take turns with the pooled decoders.
func TestResponsesShareNothing(t *testing.T) {
	var wg sync.WaitGroup
	for coding, open := range decode.All() {
		for i := range 3 {
			content := bytes.Repeat(fmt.Appendf(nil, "%s %d ", coding, i), 30_000)
			whole := encode(coding, content)
			corrupt := slices.Concat(whole[:len(whole)/2], bytes.Repeat([]byte{0xff}, 50))
			wg.Go(func() {
				for range 10 {
					for _, body := range [][]byte{whole, corrupt} {
						if r, err := open(bytes.NewReader(body)); err == nil {
							_, _ = io.CopyN(io.Discard, r, 100_000)
							r.Close()
							r.Close()
							if n, err := r.Read(make([]byte, 1)); n > 0 || err == nil {
								t.Errorf("%s: a Read after Close gave %d, %v", coding, n, err)
							}
						}
					}
					r, err := open(iotest.OneByteReader(bytes.NewReader(whole)))
					if err != nil {
						t.Error(err)
						return
					}
					if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, content) {
						t.Errorf("%s: got %d of %d bytes: %v", coding, len(got), len(content), err)
					}
					r.Close()
				}
			})
		}
	}
	wg.Wait()
}
