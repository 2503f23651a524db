package egress_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/egress"
)

// clientHello returns the first bytes of a TLS handshake with this server name, or with none.
func clientHello(t *testing.T, name string) []byte {
	t.Helper()
	near, far := net.Pipe()
	defer far.Close()
	go func() {
		_ = tls.Client(near, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() //nolint:gosec // No server answers.
	}()
	buf := make([]byte, 16<<10)
	n, err := far.Read(buf)
	must(t, err)
	return buf[:n]
}

// fragmented spreads a hello over records of seven bytes, so that none holds the name.
func fragmented(hello []byte) (out []byte) {
	for part := range slices.Chunk(hello[5:], 7) {
		out = append(append(out, 22, 3, 1, 0, byte(len(part))), part...) //nolint:gosec // It is at most 7.
	}
	return out
}

// recordingOrigin returns a guard, and all that each of its connections delivers.
func recordingOrigin(t *testing.T, policy safehttp.Policy) (*safehttp.Transport, <-chan []byte) {
	received := make(chan []byte, 1)
	return guardTo(t, policy, func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		received <- all
	}), received
}

// arrives sends data through a tunnel, and reports whether all of it arrived, or none.
func arrives(f *fixture, target string, data []byte, received <-chan []byte) bool {
	f.t.Helper()
	c := f.tunnel(target)
	_, _ = c.Write(data)
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	got := <-received
	if len(got) > 0 && !bytes.Equal(got, data) {
		f.t.Fatalf("%d of %d bytes arrived", len(got), len(data))
	}
	return len(got) > 0
}

func TestServerName(t *testing.T) {
	allow := safehttp.Policy{Allow: []string{"a.example", "*.b.example", "c.example/v1", "d.example:8443", "93.184.216.34"}}
	deny := safehttp.Policy{Deny: []string{"10.0.0.0/8", "*.bad.example"}}
	noNames := safehttp.Policy{Deny: []string{"@private", "93.184.0.0/24", "93.184.1.1:443", "[2606:2800::1]:443", "2606:2801::/32"}}
	for _, test := range []struct {
		policy       safehttp.Policy
		target, name string
		reason       string // "" if it may pass
	}{
		{allow, "a.example:443", "a.example", ""},
		{allow, "A.example.:443", "a.EXAMPLE", ""},
		{allow, "a.example:80", "a.example", ""},
		{allow, "a.example:443", "x.b.example", ""},
		{allow, "93.184.216.34:443", "", ""},
		{allow, "93.184.216.34:443", "a.example", ""},
		{allow, "d.example:8443", "d.example", ""},
		{allow, "a.example:443", "other.example", "not_allowed"},
		{allow, "a.example:443", "c.example", "not_allowed"},
		{allow, "a.example:443", "d.example", "not_allowed"},
		{allow, "a.example:443", "", "not_allowed"},
		{allow, "a.example:443", "a.example#.other.example", "not_allowed"},
		{allow, "a.example:443", "c.example/v1/", "not_allowed"},
		{allow, "a.example:443", "a.example\x00.other.example", "not_allowed"},
		{allow, "a.example:443", "ａ.example", "not_allowed"},
		{allow, "93.184.216.34:443", "other.example", "not_allowed"},

		{deny, "a.example:443", "other.example", ""},
		{deny, "93.184.216.34:443", "", ""},
		{deny, "a.example:443", "x.bad.example", "denied"},
		{deny, "93.184.216.34:443", "X.BAD.example", "denied"},
		{deny, "a.example:443", "", "not_allowed"},

		{noNames, "a.example:443", "other.example", ""},
		{noNames, "a.example:443", "", ""},
	} {
		guard, received := recordingOrigin(t, test.policy)
		f := serve(t, &egress.Proxy{Transport: guard})
		hello := clientHello(t, test.name)
		for _, data := range [][]byte{hello, fragmented(hello)} {
			arrived := arrives(f, test.target, data, received)
			if r := f.logged(); arrived != (test.reason == "") || r.Error.Reason != test.reason {
				t.Errorf("%q in a tunnel to %s: arrived is %v, and the log has %s", test.name, test.target, arrived, r.line)
			}
		}
	}
}

func TestServerNameFollowsSetPolicy(t *testing.T) {
	guard, received := recordingOrigin(t, safehttp.Policy{})
	f := serve(t, &egress.Proxy{Transport: guard})
	hello := clientHello(t, "b.example")
	before := arrives(f, "a.example:443", hello, received)
	must(t, guard.SetPolicy(safehttp.Policy{Deny: []string{"b.example"}}))
	if after := arrives(f, "a.example:443", hello, received); !before || after {
		t.Errorf("arrived is %v before the name was denied, and %v after", before, after)
	}
}

func TestMalformedHandshakeIsHeldBack(t *testing.T) {
	guard, received := recordingOrigin(t, safehttp.Policy{Allow: []string{"a.example"}})
	f := serve(t, &egress.Proxy{Transport: guard})
	if arrives(f, "a.example:443", clientHello(t, "a.example")[:200], received) {
		t.Error("part of a hello arrived")
	}
	if r := f.logged(); r.Msg != "refused" || !strings.Contains(r.Error.Message, "malformed") {
		t.Errorf("logged %s", r.line)
	}
}

func TestHandshakeInATunnel(t *testing.T) {
	n := site(t, hello)
	guard := n.Transport(safehttp.Policy{Allow: []string{"example.com", "unresolved.example"}})
	f := serve(t, &egress.Proxy{Transport: guard})
	handshake := func(name string) error {
		config := guard.Base.TLSClientConfig.Clone()
		config.ServerName = name
		return tls.Client(f.tunnel("example.com:443"), config).Handshake()
	}
	must(t, handshake("example.com"))
	must(t, handshake("unresolved.example"))
	if err := handshake("other.example"); err == nil || !strings.Contains(err.Error(), "access denied") {
		t.Errorf("got %v, want the alert access_denied", err)
	}
	if slices.Contains(n.Lookups(), "other.example") {
		t.Error("the refused name was looked up")
	}
}

func TestServerThatSpeaksFirst(t *testing.T) {
	f := serve(t, &egress.Proxy{Transport: guardTo(t, safehttp.Policy{Allow: []string{"git.example:22"}}, func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, "SSH-2.0-server")
		echo(conn)
	})})
	c := f.tunnel("git.example:22")
	c.expectText("SSH-2.0-server")
	c.send("S")
	c.expectText("S")
}

func TestServerNameUnderReportOnly(t *testing.T) {
	guard, received := recordingOrigin(t, safehttp.Policy{Allow: []string{"a.example"}})
	guard.InsecureReportOnly = true
	if !arrives(serve(t, &egress.Proxy{Transport: guard}), "b.example:443", clientHello(t, "c.example"), received) {
		t.Error("a guard that only reports refused a handshake")
	}
}

func TestServerNameGoesToRefuseURL(t *testing.T) {
	type tenantKey struct{}
	guard, received := recordingOrigin(t, safehttp.Policy{})
	guard.RefuseURL = func(ctx context.Context, u *url.URL) error {
		if tenant, _ := ctx.Value(tenantKey{}).(string); tenant == "" || !strings.HasSuffix(u.Hostname(), tenant) {
			return errors.New("not the tenant's host")
		}
		return nil
	}
	p := &egress.Proxy{Transport: guard}
	defer p.Close()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tenantKey{}, ".acme.example")))
	}))
	defer s.Close()
	f := &fixture{t: t, dial: func() (net.Conn, error) { return net.Dial("tcp", s.Listener.Addr().String()) }}

	for name, want := range map[string]bool{"b.acme.example": true, "b.other.example": false} {
		if got := arrives(f, "a.acme.example:443", clientHello(t, name), received); got != want {
			t.Errorf("%s: arrived is %v", name, got)
		}
	}
}
