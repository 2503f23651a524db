package fetch_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

func TestResultAsJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(1500 * time.Millisecond)
			serve("text/plain; charset=latin1", "caf\xe9")(w, r)
		})
		r := must(w.tool(safehttp.Policy{ResponseHeaders: []string{"content-type"}}).Get(t.Context(), api+"/?to="+other))(t)
		const want = `{"url":"https://other.example.com","status":200,"headers":{"content-type":"text/plain; charset=latin1"},` +
			`"body":"café","encoding":"utf-8","body_bytes":4,"truncated":false,"redirects":[{"from":` +
			`"https://api.example.com/?to=https://other.example.com","to":"https://other.example.com","status":302}],"duration_s":1.5}`
		if got := string(must(json.Marshal(r))(t)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestResultHeaders(t *testing.T) {
	for _, tt := range []struct {
		list   []string
		status int
		want   string
	}{
		{nil, 201, "content-length date etag"},
		{nil, 301, "content-length date etag location"},
		{[]string{}, 301, "location"},
		{[]string{"x-many", "Set-Cookie"}, 200, "set-cookie x-many"},
	} {
		w := newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), http.Header{"Etag": {"1"}, "Location": {"/next"}, "Set-Cookie": {"a=1"}, "X-Many": {"1", "2"}})
			w.WriteHeader(tt.status)
		})
		r := must(w.tool(safehttp.Policy{ResponseHeaders: tt.list}).Do(t.Context(), fetch.Request{URL: api}))(t)
		if got := strings.Join(slices.Sorted(maps.Keys(r.Headers)), " "); got != tt.want {
			t.Errorf("list %q, status %d: got %s, want %s", tt.list, tt.status, got, tt.want)
		}
		if many, ok := r.Headers["x-many"]; ok && many != "1, 2" {
			t.Errorf("x-many = %q", many)
		}
	}
}

func TestResultBody(t *testing.T) {
	ascii := strings.Repeat(" ", 2000)
	for name, tt := range map[string]struct {
		contentType, body string
		limit             int64
		text              string
		binary            bool
	}{
		"empty":                {},
		"UTF-8":                {contentType: "text/plain", body: "é", text: "é"},
		"bad bytes":            {contentType: "text/plain; charset=utf-8", body: "a\xffb\xc3", text: "a\uFFFDb\uFFFD"},
		"late UTF-8 in JSON":   {contentType: "application/problem+json", body: ascii + `"é"`, text: ascii + `"é"`},
		"unlabelled":           {body: ascii + "é", text: ascii + "é"},
		"malformed parameter":  {contentType: `TEXT/plain; x; Charset="Shift_JIS"`, body: "\x93\xfa", text: "日"},
		"unknown charset":      {contentType: "text/plain; charset=klingon", body: "é", text: "é"},
		"mark beats label":     {contentType: "text/plain; charset=latin1", body: "\xff\xfea\x00\xe9\x00", text: "aé"},
		"XML declaration":      {contentType: "application/xml", body: "<?xml version='1.0' encoding='koi8-r'?>\xd1", text: "<?xml version='1.0' encoding='koi8-r'?>я"},
		"cut in UTF-8":         {contentType: "text/plain", body: "a日本", limit: 6, text: "a日"},
		"cut in Shift_JIS":     {contentType: "text/plain; charset=sjis", body: "\x93\xfa\x96\x7b", limit: 3, text: "日"},
		"cut in a UTF-16 pair": {contentType: "text/plain; charset=utf-16be", body: "\x00a\xd8\x3d\xde\x00", limit: 4, text: "a"},
		"image":                {contentType: "image/png; charset=utf-8", body: png, binary: true},
		"unlabelled image":     {body: png, binary: true},
		"image called text":    {contentType: "text/plain", body: png, binary: true},
		"octet-stream":         {contentType: "application/octet-stream", body: "abc", binary: true},
	} {
		t.Run(name, func(t *testing.T) {
			tool := newWorld(t, serve(tt.contentType, tt.body)).tool(safehttp.Policy{MaxResponseBytes: tt.limit})
			r, raw, err := tool.DoRaw(t.Context(), fetch.Request{URL: api})
			must(r, err)(t)
			kept, body, encoding := tt.body, tt.text, "utf-8"
			if tt.limit > 0 {
				kept = kept[:tt.limit]
			}
			if tt.binary {
				body, encoding = base64.StdEncoding.EncodeToString([]byte(kept)), "base64"
			}
			if r.Body != body || r.Encoding != encoding || r.BodyBytes != int64(len(kept)) || r.Truncated != (tt.limit > 0) || string(raw) != kept {
				t.Errorf("got %+v and %q, want %q as %s", r, raw, body, encoding)
			}
		})
	}
}

func TestCompressedBody(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = z.Write(bytes.Repeat([]byte("a"), 1<<20))
		_ = z.Close()
	})
	for _, p := range []safehttp.Policy{{}, safehttp.AgentPolicy("api.example.com")} {
		req := fetch.Request{URL: api, MaxBytes: 1024}
		if r := must(w.tool(p).Do(t.Context(), req))(t); r.Body != strings.Repeat("a", 1024) || !r.Truncated {
			t.Errorf("got %+v, want the start of the text", r)
		}
		req.Headers = map[string]string{"Accept-Encoding": "gzip"}
		if r := must(w.tool(p).Do(t.Context(), req))(t); r.Body != strings.Repeat("a", 1024) {
			t.Errorf("with the caller's own Accept-Encoding, got %+v, want the start of the text", r)
		}
	}
}

func TestEncodedBytesAreNeverContent(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, "hello")
	_ = z.Close()
	for _, tt := range []struct{ encoding, body, failure string }{
		{"x-gzip", zipped.String(), ""},
		{"utf8", "hello", ""},
		{"br", "hello", "br"},
		{"gzip, zstd", zipped.String(), "zstd"},
	} {
		w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", tt.encoding)
			serve("text/plain", tt.body)(w, r)
		})
		// AgentPolicy drops Content-Encoding from the response.
		for _, p := range []safehttp.Policy{{}, safehttp.AgentPolicy("api.example.com")} {
			for _, header := range []http.Header{nil, {"Accept-Encoding": {"br"}}, {"Range": {"bytes=0-"}}} {
				tool := &fetch.Tool{Transport: w.Transport(p), Header: header}
				if tt.failure != "" {
					for _, err := range eachCall(t, tool, api) {
						wantError(t, err, safehttp.ErrFailed, safehttp.ReasonInvalidResponse, tt.failure)
					}
				} else if r := must(tool.Get(t.Context(), api))(t); r.Body != "hello" {
					t.Errorf("%s with %v gave %+v", tt.encoding, header, r)
				}
			}
		}
	}
}

func TestShortBodyIsTruncated(t *testing.T) {
	for _, abort := range []bool{false, true} {
		for _, url := range []string{api, "http://api.example.com"} { // HTTP/2 and HTTP/1
			synctest.Test(t, func(t *testing.T) {
				tool := newWorld(t, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Length", "100")
					_, _ = io.WriteString(w, "a日本"[:6])
					_ = http.NewResponseController(w).Flush()
					if time.Sleep(time.Second); abort {
						panic(http.ErrAbortHandler)
					}
				}).tool(safehttp.Policy{})
				if r := must(tool.Get(t.Context(), url))(t); r.Body != "a日" || !r.Truncated {
					t.Errorf("%s: Get = %+v", url, r)
				}
				if p := must(tool.Text(t.Context(), url, 0))(t); p.Text != "a日" || !p.Truncated {
					t.Errorf("%s: Text = %+v", url, p)
				}
			})
		}
	}
}

func TestResultSurvivesJSON(t *testing.T) {
	var handler atomic.Value
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) { handler.Load().(http.HandlerFunc)(w, r) })
	tools := []*fetch.Tool{w.tool(safehttp.Policy{MaxResponseBytes: 12}), w.tool(safehttp.Policy{ResponseHeaders: []string{}})}
	anyBytes := func(lowest byte) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOf(rapid.ByteMin(lowest)), func(b []byte) string { return string(b) })
	}
	contentTypes := []string{"", "text/plain", "text/html", "application/json", "image/png", "text/plain; charset=utf-16", "text/html; charset=gb18030"}

	rapid.Check(t, func(t *rapid.T) {
		body := rapid.OneOf(anyBytes(0), rapid.String()).Draw(t, "body")
		etag, status := anyBytes(0x80).Draw(t, "etag"), rapid.SampledFrom([]int{200, 204, 300, 404}).Draw(t, "status")
		contentType := rapid.SampledFrom(contentTypes).Draw(t, "label")
		handler.Store(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), http.Header{"Etag": {etag}, "Location": {etag}, "Content-Type": {contentType}})
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		url := api + rapid.SampledFrom([]string{"/?q=", "/?to=/end?"}).Draw(t, "path") + anyBytes(0x80).Draw(t, "query")
		want, err := tools[rapid.IntRange(0, 1).Draw(t, "tool")].Get(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		var got *fetch.Result
		if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%#v came back as %#v, %v", want, got, err)
		}
	})
}
