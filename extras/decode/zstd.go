package decode

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the most that a server may use (RFC 9659). The format itself
// lets six bytes ask for terabytes.
const maxZstdWindow = 8 << 20

// zstdLargeFrame is a frame with a window of maxZstdWindow and one byte of content.
const zstdLargeFrame = "\x28\xb5\x2f\xfd\x00\x68" + "\x09\x00\x00" + "x"

var zstdPool = &pool{newDecompressor: func() decompressor { return new(zstdFrames) }}

// A zstdFrames decodes zstd frames for as long as they follow one another.
type zstdFrames struct{ decoder *zstd.Decoder }

func (z *zstdFrames) start(input *bufio.Reader) (err error) {
	if z.decoder == nil {
		if z.decoder, err = newZstdDecoder(); err != nil {
			return err
		}
	}
	return z.decoder.Reset(input)
}

// newZstdDecoder returns a decoder that has its largest window already. Otherwise
// a series of frames, each with a slightly larger one, would allocate them all.
func newZstdDecoder() (*zstd.Decoder, error) {
	decoder, err := zstd.NewReader(strings.NewReader(zstdLargeFrame),
		zstd.WithDecoderConcurrency(1), // It then works on the caller's goroutine, and needs no Close.
		zstd.WithDecoderMaxWindow(maxZstdWindow),
		zstd.WithDecoderMaxMemory(maxZstdWindow), // For a frame whose size stands in for its window.
	)
	if err != nil {
		return nil, err
	}
	if _, err := decoder.Read(make([]byte, 1)); err != nil {
		return nil, err
	}
	return decoder, nil
}

func (z *zstdFrames) Read(p []byte) (int, error) {
	n, err := z.decoder.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = fmt.Errorf("zstd: the response needs a window of more than %d MiB, or is corrupt: %w", maxZstdWindow>>20, err)
	}
	return n, err
}
