package egress_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/egress"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a proxy that is being served, with its log.
type fixture struct {
	t     *testing.T
	proxy *egress.Proxy
	dial  func() (net.Conn, error)
	logs  logSink
}

// serve serves p on loopback.
func serve(t *testing.T, p *egress.Proxy) *fixture {
	l := listen(t)
	return serveOn(t, p, l, func() (net.Conn, error) { return net.Dial("tcp", l.Addr().String()) })
}

// serveInMemory serves p with no sockets, for synctest.
func serveInMemory(t *testing.T, p *egress.Proxy) *fixture {
	l := &pipeListener{conns: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return serveOn(t, p, l, l.dial)
}

func serveOn(t *testing.T, p *egress.Proxy, l net.Listener, dial func() (net.Conn, error)) *fixture {
	f := &fixture{t: t, proxy: p, dial: dial, logs: make(logSink, 10_000)}
	p.Logger = slog.New(slog.NewJSONHandler(f.logs, nil))
	served := make(chan error, 1)
	go func() { served <- p.Serve(l) }()
	t.Cleanup(func() {
		must(t, p.Close())
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("Serve returned %v", err)
		}
	})
	return f
}

// A client is a connection to the proxy.
type client struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func (c *client) Read(p []byte) (int, error) { return c.reader.Read(p) }

// send opens a connection and writes text, with "\n" for each line's end.
func (f *fixture) send(text string) *client {
	f.t.Helper()
	conn, err := f.dial()
	must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	c := &client{Conn: conn, t: f.t, reader: bufio.NewReaderSize(conn, 16)}
	c.send(text)
	return c
}

func (c *client) send(text string) {
	c.t.Helper()
	if text != "" {
		_, err := io.WriteString(c, strings.ReplaceAll(text, "\n", "\r\n"))
		must(c.t, err)
	}
}

// response reads a response's headers.
func (c *client) response() *http.Response {
	c.t.Helper()
	resp, err := http.ReadResponse(c.reader, nil)
	must(c.t, err)
	return resp
}

// expect reads a whole response that must have this status, and returns its header and body.
func (c *client) expect(status int) (http.Header, string) {
	c.t.Helper()
	resp := c.response()
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(c.t, err)
	if resp.StatusCode != status {
		c.t.Fatalf("got %s (%q), want %d", resp.Status, body, status)
	}
	return resp.Header, string(body)
}

// expectText reads want from a tunnel.
func (c *client) expectText(want string) {
	c.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); err != nil || string(got) != want {
		c.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

// expectEnd requires that the proxy closes the connection with nothing more to say.
func (c *client) expectEnd() {
	c.t.Helper()
	if rest, _ := io.ReadAll(c); len(rest) > 0 {
		c.t.Fatalf("read %q, want the end", rest)
	}
}

func (f *fixture) tunnel(target string) *client {
	f.t.Helper()
	c := f.send("CONNECT " + target + " HTTP/1.1\n\n")
	if resp := c.response(); resp.StatusCode != http.StatusOK { //nolint:bodyclose // The body is the tunnel.
		f.t.Fatalf("CONNECT %s: %s, %s", target, resp.Status, resp.Header.Get("Proxy-Status"))
	}
	return c
}

func get(url string, headers ...string) string {
	return strings.Join(append([]string{"GET " + url + " HTTP/1.1", "Host: ignored.example"}, headers...), "\n") + "\n\n"
}

type logSink chan []byte

func (s logSink) Write(p []byte) (int, error) {
	s <- bytes.Clone(p)
	return len(p), nil
}

type record struct {
	Level, Msg, Client, Method, Target string
	Status                             int
	Sent                               int `json:"bytes_sent"`
	Received                           int `json:"bytes_received"`
	Error                              struct{ Reason, Message, Host, Addr string }

	line string
}

// logged waits for the next record.
func (f *fixture) logged() record {
	f.t.Helper()
	line := <-f.logs
	r := record{line: string(line)}
	must(f.t, json.Unmarshal(line, &r))
	return r
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// everyName gives every name the same public address, as a CDN would.
type everyName struct{}

func (everyName) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
}

// guardWith returns a guard for which dial makes every connection.
func guardWith(p safehttp.Policy, dial func(context.Context) (net.Conn, error)) *safehttp.Transport {
	return &safehttp.Transport{
		Policy:   p,
		Resolver: everyName{},
		Base: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		},
	}
}

// guardTo returns a guard whose every connection goes to origin, over loopback.
func guardTo(t *testing.T, p safehttp.Policy, origin func(*net.TCPConn)) *safehttp.Transport {
	l := listen(t)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			wg.Go(func() {
				defer conn.Close()
				origin(conn.(*net.TCPConn))
			})
		}
	})
	t.Cleanup(func() {
		l.Close()
		wg.Wait()
	})
	return guardWith(p, func(context.Context) (net.Conn, error) { return net.Dial("tcp", l.Addr().String()) })
}

func echo(conn *net.TCPConn) {
	// A bare io.Copy would splice, and leave pipes for the tests that count descriptors.
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 64))
}

type pipeListener struct {
	conns  chan net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.cancel()
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
