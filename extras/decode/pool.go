package decode

import (
	"bufio"
	"errors"
	"io"
	"sync"
)

// A decompressor undoes one coding, for one response after another.
type decompressor interface {
	// start begins a stream. Each call has the same input, with new content.
	start(input *bufio.Reader) error
	io.Reader
}

// A pool keeps idle decompressors, whose windows and tables are costly to make.
// The garbage collector empties it.
type pool struct {
	newDecompressor func() decompressor
	idle            sync.Pool // of *state
}

// A state is all that is reused.
type state struct {
	source       source
	input        *bufio.Reader
	decompressor decompressor
}

func (p *pool) open(encoded io.Reader) (io.ReadCloser, error) {
	s, ok := p.idle.Get().(*state)
	if !ok {
		s = &state{input: bufio.NewReaderSize(nil, 32<<10), decompressor: p.newDecompressor()}
	}
	s.source = source{reader: encoded}
	s.input.Reset(&s.source)

	r := &reader{pool: p, state: s}
	if err := s.decompressor.start(s.input); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

var errClosed = errors.New("decode: read after Close")

// A reader lends a state to one response. It is never reused itself, so that a late
// Read or a second Close cannot reach another response's data.
type reader struct {
	pool  *pool
	state *state // nil once closed
	err   error  // what ended the reading
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	n, r.err = r.state.decompressor.Read(p)
	// Between two frames, the zstd package takes a broken connection for the end.
	if cause := r.state.source.err; r.err == io.EOF && cause != nil { //nolint:errorlint // A wrapped EOF is a failure.
		r.err = cause
	}
	return n, r.err
}

func (r *reader) Close() error {
	if r.state != nil {
		r.state.source = source{}
		r.pool.idle.Put(r.state)
	}
	r.state, r.err = nil, errClosed
	return nil
}

// A source remembers the error that ended the encoded input.
type source struct {
	reader io.Reader
	err    error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.reader.Read(p)
	}
	return n, s.err
}
