// Package decode gives a safehttp.Transport the content codings br and zstd, and
// a faster gzip:
//
//	guard := &safehttp.Transport{Decoders: decode.All()}
//
// The guard then asks for all three, and applies its size limits and its deadline
// on both sides of each decoder.
//
// # Memory
//
// A decoder keeps a window of its recent output, whose size the server chooses.
// That memory does not count towards MaxResponseBytes, so it is bounded here:
//
//	gzip  32 KiB
//	zstd   8 MiB, the limit for HTTP (RFC 9659)
//	br    16 MiB, the limit of the format (RFC 7932)
//
// A response that asks for more fails before the window is allocated. A response
// that was encoded twice needs a window for each layer. No decoder starts a goroutine.
package decode

import "io"

// All returns a new map of the decoders for "br", "gzip" and "zstd", for
// Transport.Decoders. Delete an entry to stop asking for br or zstd.
//
// The decoders do not limit their output; the guard does. Their readers are not
// safe for concurrent use, and closing one does not close its input.
func All() map[string]func(io.Reader) (io.ReadCloser, error) {
	return map[string]func(io.Reader) (io.ReadCloser, error){
		"br":   brotliPool.open,
		"gzip": gzipPool.open,
		"zstd": zstdPool.open,
	}
}
