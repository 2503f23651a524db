package differential

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// A caller makes one call.
type caller struct {
	call *call

	active   atomic.Bool
	dials    atomic.Int32 // how often net/http has looked for a connection
	bodyOpen atomic.Bool  // the streamed upload has not been closed
	result   atomic.Pointer[result]
}

type result struct {
	head     string // the protocol, status and encoding; empty if no response came
	body     []byte
	err      error
	took     time.Duration
	canceled bool
}

func (r *result) String() string {
	return fmt.Sprintf("%q and %d bytes after %v, error: %v", r.head, len(r.body), r.took, r.err)
}

func (c *caller) run(client *http.Client) {
	time.Sleep(c.call.start)
	c.active.Store(true)
	defer c.active.Store(false)

	// The context is not canceled after a call that ends by itself, since that
	// would release whatever the client had forgotten to.
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, c.call))
	defer time.AfterFunc(cmp.Or(c.call.patience, forever), cancel).Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {
		c.dials.Add(1)
		if c.call.patience == 0 {
			go cancel()
		}
	}})

	start := time.Now()
	var r result
	r.head, r.body, r.err = c.exchange(ctx, client)
	r.took, r.canceled = time.Since(start), ctx.Err() != nil
	c.result.Store(&r)
}

func (c *caller) exchange(ctx context.Context, client *http.Client) (head string, body []byte, err error) {
	method, upload := http.MethodGet, c.newUpload()
	if upload != nil {
		method = http.MethodPost
	}
	url := fmt.Sprintf("%s://%s/%d", c.call.host.scheme, c.call.host.name, c.call.id)
	req, err := http.NewRequestWithContext(ctx, method, url, upload)
	if err != nil {
		return "", nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return fmt.Sprint(resp.Proto, " ", resp.Status, " ", resp.Header["Content-Encoding"]), body, err
}

func (c *caller) newUpload() io.Reader {
	content := c.call.content(c.call.upload.size)
	switch {
	case c.call.streamed:
		c.bodyOpen.Store(true)
		return &stream{parts: parts(content), pause: c.call.upload.pause, open: &c.bodyOpen}
	case len(content) > 0:
		return bytes.NewReader(content)
	}
	return nil
}

// A stream is an upload that is produced slowly.
type stream struct {
	parts   [][]byte
	current []byte
	pause   time.Duration
	open    *atomic.Bool
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.current) == 0 {
		if len(s.parts) == 0 {
			return 0, io.EOF
		}
		time.Sleep(s.pause)
		s.current, s.parts = s.parts[0], s.parts[1:]
	}
	if !s.open.Load() {
		return 0, io.ErrClosedPipe
	}
	n := copy(p, s.current)
	s.current = s.current[n:]
	return n, nil
}

func (s *stream) Close() error {
	s.open.Store(false)
	return nil
}
