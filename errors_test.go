package safehttp_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/safehttp/safehttp"
)

func logged(v slog.LogValuer) string {
	var b bytes.Buffer
	slog.New(slog.NewTextHandler(&b, nil)).Info("", "v", v)
	return b.String()
}

func TestClasses(t *testing.T) {
	classes := []error{ErrBlocked, ErrTimeout, ErrTooLarge, ErrFailed, ErrConfig}
	for _, tt := range []struct {
		class     error
		retryable bool
		codes     string
	}{
		{ErrBlocked, false, `invalid_url url_too_long strict_url scheme userinfo port not_allowed path_traversal denied private_address
			unroutable_address metadata_endpoint custom method upgrade request_too_large redirect too_many_redirects downgrade cross_origin_body
			broken_redirect_chain invalid_argument content_type media_disabled`},
		{ErrTimeout, true, "timeout"},
		{ErrTooLarge, false, "response_too_large"},
		{ErrFailed, true, "too_many_lookups dns connection proxy http short_body status"},
		{ErrFailed, false, "tls invalid_response canceled write"},
		{ErrConfig, false, "config"},
	} {
		for code := range strings.FieldsSeq(tt.codes) {
			e := &Error{Reason: Reason(code)}
			for _, class := range classes {
				want(t, fmt.Sprint(code, " is ", class), errors.Is(e, class), errors.Is(class, tt.class))
			}
			want(t, code+" is retryable", e.RetryableError(), tt.retryable)
			want(t, code+" is temporary", net.Error(e).Temporary(), tt.retryable) //nolint:staticcheck // gRPC asks.
			want(t, code+" is a timeout", e.Timeout(), code == "timeout")
		}
	}
}

//safehttp:trusted a policy here is invalid on purpose
func TestRedact(t *testing.T) {
	const secretURL = "https://user:hunter2@hooks.example:8443/T1/SECRET?token=SECRET"
	answering := func(h http.HandlerFunc) func(*world, *Transport) {
		return func(w *world, _ *Transport) { w.serve("hooks.example", h) }
	}
	for name, tt := range map[string]struct {
		arrange func(*world, *Transport)
		reason  Reason
	}{
		"no such host":      {func(*world, *Transport) {}, ReasonDNS},
		"private":           {func(w *world, _ *Transport) { w.Resolve("hooks.example", "10.0.0.5") }, ReasonPrivateAddress},
		"nobody listens":    {func(w *world, _ *Transport) { w.Resolve("hooks.example", pub4) }, ReasonConnection},
		"configuration":     {func(_ *world, tr *Transport) { tr.Policy.Allow = list{"10.0.0.5, a"} }, ReasonConfig},
		"hang-up":           {answering(raw("")), ReasonConnection},
		"slow":              {answering(func(http.ResponseWriter, *http.Request) { time.Sleep(16 * time.Second) }), ReasonTimeout},
		"not HTTP":          {answering(raw("HTTP/1.1 200 OK\r\nSECRET line\r\n\r\n")), ReasonInvalidResponse},
		"short body":        {answering(raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nSECRET")), ReasonShortBody},
		"large body":        {answering(serveBytes(make([]byte, 2<<20))), ReasonResponseTooLarge},
		"bad Location":      {answering(raw("HTTP/1.1 302 Found\r\nLocation: //[SECRET\r\n\r\n")), ReasonInvalidURL},
		"Location's secret": {answering(raw("HTTP/1.1 302 Found\r\nLocation: //u:hunter2@b.example/SECRET\r\n\r\n")), ReasonUserinfo},
		"untrusted": {func(w *world, tr *Transport) {
			w.sites("hooks.example")
			tr.Base.TLSClientConfig.RootCAs = x509.NewCertPool()
		}, ReasonTLS},
		"TLS alert": {func(w *world, tr *Transport) {
			w.sites("hooks.example")
			tr.Base.TLSClientConfig.MinVersion, tr.Base.TLSClientConfig.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
		}, ReasonTLS},
		"proxy is down": {func(w *world, tr *Transport) {
			w.sites("hooks.example")
			tr.Proxy = proxyAt("http://user:hunter2@10.0.0.5:3128")
		}, ReasonProxy},
	} {
		t.Run(name, func(t *testing.T) {
			inWorldOf(t, 1, func(t *testing.T, w *world) {
				p := WebhookPolicy()
				p.Redirects = RedirectFollow
				tr := w.guard(p)
				tt.arrange(w, tr)
				cause := get(tr.Client(), secretURL).err
				err := Redact(cause)
				e := asError(t, err, tt.reason)
				wantNotIn(t, fmt.Sprintf("%v %+v", err, err), "SECRET", "hunter2", "hooks.example", "8443", "10.0.0", "93.184", "192.0.2")
				wantNotIn(t, logged(e), "SECRET", "hunter2", "T1")
				want(t, "keeps the cause", errors.Is(err, cause), true)
				want(t, "twice", Redact(err).Error(), err.Error())
			})
		})
	}
	want(t, "nil", Redact(nil), nil)
}

func TestWebhookWithUserinfoIsDelivered(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		w.sites("hooks.example")
		tr := w.guard(WebhookPolicy())
		var log string
		tr.OnDecision = func(_ context.Context, d Decision) { log += logged(d) }
		do(tr.Client(), newRequest(t, "POST", "https://user:hunter2@hooks.example:8443/in", strings.NewReader("{}"))).ok(t)
		_, password, _ := w.last().BasicAuth()
		want(t, "password", password, "hunter2")
		wantIn(t, log, "origin=https://hooks.example:8443 ")
		wantNotIn(t, log, "hunter2", "/in")
	})
}

func TestUnparsableURLIsBlocked(t *testing.T) {
	e := asError(t, new(Transport).CheckURL("https://user:hunter2/SECRET"), ReasonInvalidURL)
	wantNotIn(t, e.Error()+logged(e), "hunter2", "SECRET")
	wantIn(t, logged(e), "invalid port")
}

//safehttp:trusted a policy here is invalid on purpose
func TestLogValue(t *testing.T) {
	_, badEntry := NewClient(Policy{Allow: list{"https://u:hunter2@a.example"}})
	wantNotIn(t, logged(asError(t, badEntry, ReasonConfig)), "hunter2")
	wantNotIn(t, logged(asError(t, Redact(errors.New("GET https://a.example/SECRET giving up")), ReasonHTTP)), "SECRET")

	wantNotIn(t, logged(asError(t, Redact(new(Transport).CheckURL("http://10.0.0.5")), ReasonPrivateAddress)), "v.cause")

	inWorld(t, func(t *testing.T, w *world) {
		w.Resolve("db.example", "10.0.0.5")
		c := w.client(Policy{})
		wantIn(t, logged(asError(t, Redact(get(c, "https://db.example").err), ReasonPrivateAddress)),
			"v.reason=private_address", "v.host=db.example", "v.addr=10.0.0.5", "v.rule=10.0.0.0/8", "v.hint=")
		failure := logged(asError(t, Redact(get(c, "https://none.example").err), ReasonDNS))
		wantIn(t, failure, "lookup none.example: no such host")
		wantNotIn(t, failure, "v.addr", "v.hint")
	})
}

func TestNetworkErrorsPassThrough(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.sites("a.example")
		untrusting := w.guard(Policy{})
		untrusting.Base.TLSClientConfig.RootCAs = x509.NewCertPool()
		req := newRequest(t, "GET", "https://a.example/", nil)
		want(t, "type", fmt.Sprintf("%T", roundTrip(untrusting, req)), "*tls.CertificateVerificationError")

		cleartext := w.guard(Policy{})
		cleartext.Base.DialContext = scriptedPeer("HTTP/1.1 400 Bad Request\r\n\r\n")
		err := do(cleartext.Client(), req).err
		want(t, "is ErrSchemeMismatch", errors.Is(err, http.ErrSchemeMismatch), true)
		wantReason(t, Redact(err), ReasonTLS)
	})
}

// scriptedPeer connects to a peer that waits for the client to speak, says reply and hangs up.
func scriptedPeer(reply string) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			_, _ = theirs.Read(make([]byte, 1))
			go func() { _, _ = io.Copy(io.Discard, theirs) }()
			_, _ = io.WriteString(theirs, reply)
		}()
		return ours, nil
	}
}
