package decode

import (
	"bufio"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
)

// The low five bits of a stream's first byte have this value if its window is
// 16 MiB and more than one block follows (RFC 7932, sections 9.1 and 9.2).
const (
	brotliHeaderMask  = 0x1f
	brotliLargeStream = 0x0f
)

// brotliLargeBlock is the start of a stream whose first block fills a 16 MiB window.
const brotliLargeBlock = "\xcf\xff\xff\xff\x00"

var brotliPool = &pool{newDecompressor: func() decompressor { return &brotliStream{decoder: brotli.NewReader(nil)} }}

// A brotliStream decodes br. The brotli package refuses the extension for windows
// over 16 MiB unless it is told otherwise.
type brotliStream struct{ decoder *brotli.Reader }

func (b *brotliStream) start(input *bufio.Reader) error {
	header, err := input.Peek(1)
	if err != nil {
		return err
	}
	if header[0]&brotliHeaderMask == brotliLargeStream {
		b.reserveWindow()
	}
	return b.decoder.Reset(input)
}

// reserveWindow makes the decoder allocate its largest window at once. Left to
// itself, it doubles the window block by block, which takes twice the memory.
func (b *brotliStream) reserveWindow() {
	_ = b.decoder.Reset(strings.NewReader(brotliLargeBlock))
	_, _ = b.decoder.Read(make([]byte, 1))
}

// Read ignores bytes after the end of the stream, as it does for gzip. The brotli
// package reports them once all the content is out, with an error that has no name.
func (b *brotliStream) Read(p []byte) (int, error) {
	n, err := b.decoder.Read(p)
	if err != nil && err.Error() == "brotli: excessive input" {
		return n, io.EOF
	}
	return n, err
}
