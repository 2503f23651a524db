package decode

import (
	"bufio"
	"io"

	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b"

var gzipPool = &pool{newDecompressor: func() decompressor { return new(gzipMembers) }}

// A gzipMembers decodes gzip members for as long as they follow one another. Like
// the guard's own gzip, and like browsers, it ignores other bytes after the last.
type gzipMembers struct {
	input  *bufio.Reader
	member gzip.Reader
}

func (g *gzipMembers) start(input *bufio.Reader) error {
	g.input = input
	err := g.member.Reset(input)
	g.member.Multistream(false)
	return err
}

// Read looks past a member before it returns that member's last bytes. A caller
// that stops there, as json.Decoder does, then leaves a connection that can be reused.
func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if n, err = g.member.Read(p); err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
			err = g.startNext()
		}
	}
	return n, err
}

// startNext returns io.EOF if no member follows.
func (g *gzipMembers) startNext() error {
	next, err := g.input.Peek(len(gzipMagic))
	if string(next) == gzipMagic {
		return g.start(g.input)
	}
	if err == nil {
		return io.EOF
	}
	if err == io.EOF && string(next) == gzipMagic[:1] {
		return io.ErrUnexpectedEOF
	}
	return err
}
