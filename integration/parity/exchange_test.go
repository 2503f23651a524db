package parity

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mccutchen/go-httpbin/v2/httpbin"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

type protocol struct {
	name, scheme string
	major        int
}

var protocols = []protocol{{"HTTP1", "http", 1}, {"HTTP1 over TLS", "https", 1}, {"HTTP2", "https", 2}}

// An exchange is all that either side can observe of a call.
type exchange struct {
	facts    []string // in an order that does not depend on timing
	patterns []string // the routes that answered
	status   int
	major    int
	err      error
}

// random matches what go-httpbin draws afresh for each answer.
var random = regexp.MustCompile(`(nonce|opaque)=[0-9a-f]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// run makes c under policy, or with plain net/http if policy is nil. Each run has
// its own network and fake clock, so dates and durations compare exactly.
func run(t *testing.T, p protocol, policy *safehttp.Policy, c call) (x exchange) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var received []string
		bin := httpbin.New()
		server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			received = append(received, fmt.Sprintf("server got %s %s %s %s, length %d %v", r.Method, r.Host, r.RequestURI, r.Proto, r.ContentLength, r.TransferEncoding))
			received = append(received, headerFacts("server got", r.Header)...)
			mu.Unlock()
			bin.ServeHTTP(w, r)
			mu.Lock()
			defer mu.Unlock()
			x.patterns = append(x.patterns, r.Pattern)
		})
		n := safehttptest.NewNetwork(t)
		n.Handle("httpbin.test", server)
		n.Handle("other.test", server)

		facts := x.do(t, newClient(t, n, p, policy), p, c)
		n.Close()
		x.facts = slices.Concat(received, facts, []string{fmt.Sprint("connections ", len(n.Dials()))})
	})
	return x
}

func newClient(t *testing.T, n *safehttptest.Network, p protocol, policy *safehttp.Policy) *http.Client {
	guard := n.Transport(safehttp.Policy{})
	guard.Base.Protocols = new(http.Protocols)
	guard.Base.Protocols.SetHTTP1(true)
	guard.Base.Protocols.SetHTTP2(p.major == 2)
	client := &http.Client{Transport: guard.Base}
	if policy != nil {
		guard.Policy = *policy
		client = guard.Client()
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	client.Jar = jar
	return client
}

// do sends c and returns what the client saw.
func (x *exchange) do(t *testing.T, client *http.Client, p protocol, c call) []string {
	method, path, _ := strings.Cut(c.line, " ")
	var body io.Reader = strings.NewReader(c.body)
	if c.chunks {
		body = io.MultiReader(body)
	}
	req, err := http.NewRequestWithContext(t.Context(), method, p.scheme+"://httpbin.test"+path, body)
	if err != nil {
		t.Fatal(err)
	}
	if c.header != nil {
		req.Header = c.header.Clone()
	}

	start := time.Now()
	resp, err := client.Do(req)
	if err != nil {
		x.err = err
		return nil
	}
	defer resp.Body.Close()
	x.status, x.major = resp.StatusCode, resp.ProtoMajor
	facts := []string{
		fmt.Sprint("headers after ", time.Since(start)),
		fmt.Sprint("status ", resp.Proto, " ", resp.Status),
		fmt.Sprint("final request ", resp.Request.Method, " ", resp.Request.URL),
		fmt.Sprint("ContentLength ", resp.ContentLength),
		fmt.Sprint("TransferEncoding ", resp.TransferEncoding),
		fmt.Sprint("Uncompressed ", resp.Uncompressed),
		fmt.Sprint("Close ", resp.Close),
		fmt.Sprint("TLS ", resp.TLS != nil),
	}
	facts = append(facts, headerFacts("header", resp.Header)...)
	facts = append(facts, headerFacts("announced trailer", resp.Trailer)...)

	if stream, ok := resp.Body.(io.Writer); ok {
		// A WebSocket text frame and a close frame, each with a zero mask.
		_, x.err = io.WriteString(stream, "\x81\x82\x00\x00\x00\x00hi"+"\x88\x80\x00\x00\x00\x00")
	}
	arrivals := arrivalLog{start: start}
	if _, err := io.Copy(&arrivals, resp.Body); err != nil {
		x.err = err
	}
	for i, when := range arrivals.times {
		facts = append(facts, fmt.Sprintf("body after %v: %q", when, random.ReplaceAll(arrivals.parts[i], nil)))
	}
	return append(facts, headerFacts("trailer", resp.Trailer)...)
}

func headerFacts(kind string, h http.Header) (facts []string) {
	for name, values := range h {
		facts = append(facts, random.ReplaceAllString(fmt.Sprintf("%s %s: %q", kind, name, values), ""))
	}
	slices.Sort(facts)
	return facts
}

// An arrivalLog groups bytes by when they came, which shows any buffering.
type arrivalLog struct {
	start time.Time
	times []time.Duration
	parts [][]byte
}

func (l *arrivalLog) Write(p []byte) (int, error) {
	if now := time.Since(l.start); !slices.Contains(l.times, now) {
		l.times, l.parts = append(l.times, now), append(l.parts, nil)
	}
	last := &l.parts[len(l.parts)-1]
	*last = append(*last, p...)
	return len(p), nil
}
