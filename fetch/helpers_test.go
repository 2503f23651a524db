package fetch_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
	"github.com/safehttp/safehttp/safehttptest"
)

const (
	api   = "https://api.example.com"
	other = "https://other.example.com"
	key   = "k-3f9a1c"
)

func bothHosts() safehttp.Policy {
	return safehttp.Policy{Allow: []string{"api.example.com", "other.example.com"}}
}

// A world is two hosts that share a handler and note what they are sent.
type world struct {
	*safehttptest.Network
	mu   sync.Mutex
	seen []received
}

type received struct {
	method, body string
	header       http.Header
}

// newWorld's hosts redirect when the query has "to", and otherwise call handler.
func newWorld(t testing.TB, handler http.HandlerFunc) *world {
	w := &world{Network: safehttptest.NewNetwork(t)}
	serve := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		w.seen = append(w.seen, received{r.Method, string(body), r.Header.Clone()})
		w.mu.Unlock()
		if to := r.URL.Query().Get("to"); to != "" {
			rw.Header().Set("Location", to)
			rw.WriteHeader(http.StatusFound)
			return
		}
		handler(rw, r)
	})
	w.Handle("api.example.com", serve)
	w.Handle("other.example.com", serve)
	w.Resolve("db.example.com", "10.0.0.5")
	return w
}

func (w *world) tool(p safehttp.Policy) *fetch.Tool { return &fetch.Tool{Transport: w.Transport(p)} }

func (w *world) toolWithKey(p safehttp.Policy) *fetch.Tool {
	return &fetch.Tool{Transport: w.Transport(p), Header: http.Header{"x-api-key": {key}}}
}

func (w *world) requests() []received {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen)
}

// wantSent checks one header of every request so far.
func (w *world) wantSent(t *testing.T, name string, want ...string) {
	t.Helper()
	var got []string
	for _, r := range w.requests() {
		got = append(got, strings.Join(r.header.Values(name), "|"))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s was sent as %q, want %q", name, got, want)
	}
}

func (w *world) wantNoTraffic(t *testing.T) {
	t.Helper()
	if len(w.Lookups())+len(w.Dials()) > 0 {
		t.Errorf("resolved %v and dialed %v, want nothing", w.Lookups(), w.Dials())
	}
}

// serve sends no Content-Type if contentType is empty.
func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		if contentType != "" {
			w.Header().Set("Content-Type", contentType)
		}
		_, _ = io.WriteString(w, body)
	}
}

var hello = serve("text/plain", "hello")

// countdown redirects /N to /N-1, and answers /0.
func countdown(w http.ResponseWriter, r *http.Request) {
	if n, _ := strconv.Atoi(r.URL.Path[1:]); n > 0 {
		w.Header().Set("Location", "/"+strconv.Itoa(n-1))
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatalf("unexpected error: %v", err)
		}
		return v
	}
}

func errorOf[T any](_ T, err error) error { return err }

// wantError also checks that the text gives nothing away.
func wantError(t *testing.T, err, class error, reason safehttp.Reason, phrases ...string) {
	t.Helper()
	e, ok := errors.AsType[*safehttp.Error](err)
	if !ok || !errors.Is(err, class) || e.Reason != reason {
		t.Fatalf("error = %#v, want %v with reason %s", err, class, reason)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q lacks %q", err, phrase)
		}
	}
	for _, private := range []string{key, "example.com", "10.0.0.5", "hello"} {
		if strings.Contains(err.Error(), private) {
			t.Errorf("error %q shows %q", err, private)
		}
	}
}

// eachCall makes the same call in the three ways.
func eachCall(t *testing.T, tool *fetch.Tool, url string) []error {
	return []error{
		errorOf(tool.Get(t.Context(), url)),
		errorOf(tool.Do(t.Context(), fetch.Request{URL: url, FollowRedirects: true})),
		errorOf(tool.Text(t.Context(), url, 0)),
	}
}
