package bench

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/extras/decode"
)

func decodingClient(b *testing.B, s *httptest.Server) *http.Client {
	guard := guardFor(s)
	guard.Policy.MaxResponseBytes = 0 // the default
	guard.Decoders = decode.All()
	b.Cleanup(guard.CloseIdleConnections)
	return guard.Client()
}

// htmlPage returns markup around made-up words.
func htmlPage(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It is filler.
	const vocabulary = 5000
	words := make([]string, vocabulary)
	for i := range words {
		for range 2 + random.IntN(8) {
			words[i] += string("eeettaaooiinnsshrdlcumwfgypb"[random.IntN(28)])
		}
	}
	rank := rand.NewZipf(random, 1.1, 2, vocabulary-1)
	word := func() string { return words[rank.Uint64()] }
	var page bytes.Buffer
	for page.Len() < size {
		fmt.Fprintf(&page, "<div class=\"story story-%s\">\n  <a href=\"https://example.com/%s/%d\">%s</a>\n  <p>", word(), word(), random.IntN(1e4), word())
		for range random.IntN(30) {
			page.WriteString(word() + " ")
		}
		page.WriteString("</p>\n</div>\n")
	}
	return page.Bytes()[:size]
}

// compress uses the largest window that the coding may have.
func compress(coding string, parts ...[]byte) []byte {
	var encoded bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "br":
		w = brotli.NewWriterOptions(&encoded, brotli.WriterOptions{Quality: 2, LGWin: 24})
	case "zstd":
		w, _ = zstd.NewWriter(&encoded, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(8<<20))
	default:
		w = gzip.NewWriter(&encoded)
	}
	for _, part := range parts {
		_, _ = w.Write(part)
	}
	w.Close()
	return encoded.Bytes()
}

// The ratio is the time with decode.All over that of plain net/http.
func BenchmarkDecodeGzip(b *testing.B) {
	for _, kib := range []int{16, 128, 1024} {
		zipped := compress("gzip", htmlPage(kib<<10))
		s := serve(b, cleartext, answer(zipped, "gzip"))
		b.Run(fmt.Sprintf("page%dKiB", kib), func(b *testing.B) {
			paired(b, libraries(b, s)[0].client, decodingClient(b, s), func(b *testing.B, c doer) { get(b, c, s, kib<<10) })
			b.ReportMetric(float64(len(zipped))/(1<<10), "KiB-sent")
		})
	}
}

// bomb returns a stream that decodes to more than the default limit of 20 MiB. So
// that a layer around it fills its window too, it has 17 MiB that do not shrink.
func bomb(coding string, stacked bool) []byte {
	var filler []byte
	if stacked {
		filler = make([]byte, 17<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(filler)
	}
	return compress(coding, append([][]byte{filler}, slices.Repeat([][]byte{make([]byte, 1<<20)}, 128)...)...)
}

// MiB-allocated is all that one response allocates, with empty pools, so the peak
// is no higher. MiB-read is what the caller got before the error.
func BenchmarkDecodeBomb(b *testing.B) {
	run := func(name, coding string, body func() []byte, stopped func(error) bool) {
		b.Run(name, func(b *testing.B) {
			s := serve(b, cleartext, answer(body(), coding))
			client := decodingClient(b, s)
			var read int64
			var allocated uint64
			for b.Loop() {
				runtime.GC() // Two collections empty the pools.
				runtime.GC()
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				resp, err := client.Get(urlOf(s))
				if err != nil {
					b.Fatal(err)
				}
				read, err = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
				runtime.ReadMemStats(&after)
				if read > 20<<20 || !stopped(err) {
					b.Fatalf("read %d bytes, then %v", read, err)
				}
				allocated = max(allocated, after.TotalAlloc-before.TotalAlloc)
			}
			b.ReportMetric(float64(allocated)/(1<<20), "MiB-allocated")
			b.ReportMetric(float64(read)/(1<<20), "MiB-read")
		})
	}
	tooLarge := func(err error) bool { return errors.Is(err, safehttp.ErrTooLarge) }
	for _, inner := range []string{"br", "zstd"} {
		run(inner, inner, func() []byte { return bomb(inner, false) }, tooLarge)
		for _, outer := range []string{"br", "zstd"} {
			run(inner+"-in-"+outer, inner+", "+outer, func() []byte { return compress(outer, bomb(inner, true)) }, tooLarge)
		}
	}
	refused := func(err error) bool { return strings.Contains(strings.ToLower(fmt.Sprint(err)), "window") }
	run("br-1GiB-window", "br", func() []byte { return []byte("\x11\x1e\x00\x00\x02x\x03") }, refused)
	run("zstd-1GiB-window", "zstd", func() []byte { return []byte("\x28\xb5\x2f\xfd\x00\xa0\x09\x00\x00x") }, refused)
}
