package retry_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/jarcoal/httpmock"

	"github.com/safehttp/safehttp"
)

func send(f *fixture, req *retryablehttp.Request) ([]byte, error) {
	resp, err := f.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// A stallingReader takes long over its second Read, as a network file system can.
type stallingReader struct {
	stall time.Duration

	mu      sync.Mutex
	content *bytes.Reader
	reads   int
}

func (r *stallingReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	r.reads++
	stalls := r.reads == 2
	r.mu.Unlock()
	if stalls {
		time.Sleep(r.stall)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.content.Read(p)
}

func (r *stallingReader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.content.Seek(offset, whence)
}

func TestBodyIsNotRewoundUnderARead(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789abcdef"), 8<<16)
	for name, tt := range map[string]struct {
		first     int // the status of the first attempt, sent at once; 0 to read the body
		stall     time.Duration
		delivered bool
	}{
		"timeout, brief stall": {0, 30*time.Second + time.Second/2, true},
		"timeout, long stall":  {0, 35 * time.Second, false},
		"503, brief stall":     {503, time.Second / 2, true},
		"503, long stall":      {503, 5 * time.Second, false},
		"302, long stall":      {302, 5 * time.Second, false},
		"307, long stall":      {307, 5 * time.Second, false},
	} {
		run(t, name, nil, func(t *testing.T, f *fixture) {
			var first sync.Once
			f.network.Handle("upload.example.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status := 0
				first.Do(func() { status = tt.first })
				if status != 0 {
					time.Sleep(time.Millisecond)
					w.Header().Set("Location", "/")
					w.WriteHeader(status)
					return
				}
				start, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20))
				time.Sleep(10 * time.Second) // A late Read would now take bytes from this attempt.
				rest, _ := io.ReadAll(r.Body)
				_, _ = w.Write(append(start, rest...))
			}))
			req, _ := retryablehttp.NewRequest("POST", "https://upload.example.com/", &stallingReader{stall: tt.stall, content: bytes.NewReader(content)})
			echoed, err := send(f, req)
			if tt.delivered != (err == nil) || err == nil && !bytes.Equal(echoed, content) {
				t.Errorf("the server got %d of %d bytes; error: %v", len(echoed), len(content), err)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestWhatCannotChangeIsTriedOnce(t *testing.T) {
	for reason, arrange := range map[safehttp.Reason]func(*fixture, *retryablehttp.Request){
		safehttp.ReasonInvalidArgument: func(_ *fixture, req *retryablehttp.Request) { req.Header.Set("X-Key", "k\n") },
		safehttp.ReasonTLS: func(f *fixture, _ *retryablehttp.Request) {
			f.guard.Base.TLSClientConfig.VerifyConnection = func(tls.ConnectionState) error { return errors.New("not pinned") }
		},
		safehttp.ReasonInvalidResponse: func(f *fixture, req *retryablehttp.Request) {
			req.URL.Scheme = "http"
			f.network.Handle("hooks.example.com", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nno colon\r\n\r\n")
			}))
		},
	} {
		run(t, string(reason), answer(200), func(t *testing.T, f *fixture) {
			req, _ := retryablehttp.NewRequest("POST", hook, []byte("{}"))
			arrange(f, req)
			_, err := send(f, req)
			wantReason(t, err, reason)
			if f.attempts != 1 {
				t.Errorf("made %d attempts", f.attempts)
			}
		})
	}
}

func TestSiblingsRefusalIsACancellation(t *testing.T) {
	for name, responder := range map[string]httpmock.Responder{"during an attempt": hang, "between attempts": answer(503)} {
		run(t, name, responder, func(t *testing.T, f *fixture) {
			sibling := f.guard.CheckURL("http://10.0.0.5")
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(time.Second/2, func() { cancel(sibling) })
			req, _ := retryablehttp.NewRequestWithContext(ctx, "GET", hook, nil)
			_, err := send(f, req)
			wantReason(t, safehttp.Redact(err), safehttp.ReasonCanceled)
			if errors.Is(err, safehttp.ErrBlocked) || name == "during an attempt" && !errors.Is(err, sibling) {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestLastStatusAndRetryAfterAreVisible(t *testing.T) {
	run(t, "429", answerWith(429, "Retry-After", "3600"), func(t *testing.T, f *fixture) {
		_, err := get(f, hook)
		if e, _ := errors.AsType[*safehttp.Error](err); e == nil || e.Status != 429 || e.RetryAfter != time.Hour || !e.RetryableError() {
			t.Errorf("got %#v", err)
		}
	})
}
