package differential

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A server answers each call as the scenario says, for every host.
type server struct {
	t        *testing.T
	calls    []*call
	received []atomic.Int32 // how often each call has arrived whole
	http     atomic.Pointer[http.Server]
}

func newServer(t *testing.T, calls []*call) *server {
	return &server{t: t, calls: calls, received: make([]atomic.Int32, len(calls))}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.http.Store(r.Context().Value(http.ServerContextKey).(*http.Server))
	id, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil {
		s.t.Errorf("a request for %s arrived", r.URL)
		return
	}
	c := s.calls[id]
	upload, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if r.Host != c.host.name || !bytes.Equal(upload, c.content(c.upload.size)) {
		s.t.Errorf("%v\narrived at %s, with %d bytes that should be its upload", c, r.Host, len(upload))
	}
	s.received[id].Add(1)
	time.Sleep(c.think)
	respond(w, c)
}

func respond(w http.ResponseWriter, c *call) {
	content := c.content(c.download.size)
	if c.gzip {
		w.Header().Set("Content-Encoding", "gzip")
		content = compress(content)
	}
	if c.ending == goAway {
		w.Header().Set("Connection", "close")
	}
	if len(content) == 0 && c.ending == keepAlive {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	for i, part := range parts(content) {
		_ = http.NewResponseController(w).Flush()
		time.Sleep(c.download.pause)
		if i == 2 && c.ending == cutOff {
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(part)
	}
}

func compress(content []byte) []byte {
	var encoded bytes.Buffer
	w, _ := gzip.NewWriterLevel(&encoded, gzip.HuffmanOnly)
	_, _ = w.Write(content)
	_ = w.Close()
	return encoded.Bytes()
}

// hangUp closes the idle connections, without notice to the client.
func (s *server) hangUp() {
	if server := s.http.Load(); server != nil {
		server.SetKeepAlivesEnabled(false)
		server.SetKeepAlivesEnabled(true)
	}
}
