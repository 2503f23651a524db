package egress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/safehttp/safehttp"
)

// lingerTime is how long a client that has been turned away may go on sending.
// To close a socket with unread data resets it, which can destroy the answer.
const lingerTime = 500 * time.Millisecond

// A failure is why the proxy turned a request away, or cut it short. It is not
// changed once it is made.
type failure struct {
	status  int
	kind    string          // an error type of RFC 9209
	message string          // safe to show to the client
	guard   *safehttp.Error // the details for the log, if there are any
}

var (
	unauthenticated = &failure{status: http.StatusProxyAuthRequired, kind: "http_request_denied", message: "the proxy needs valid credentials"}
	tooManyTunnels  = &failure{status: http.StatusServiceUnavailable, kind: "connection_limit_reached", message: "the proxy has too many tunnels open"}
	shuttingDown    = &failure{status: http.StatusServiceUnavailable, kind: "proxy_internal_response", message: "the proxy is shutting down"}
	cannotHijack    = &failure{status: http.StatusInternalServerError, kind: "proxy_internal_error", message: "the proxy's ResponseWriter does not support Hijack"}
	headersTooSlow  = requestFailure(http.StatusRequestTimeout, "the request's headers did not arrive in time")
	bodyTooSlow     = requestFailure(http.StatusRequestTimeout, "the request's body did not arrive in time")
	brokenBody      = badRequest("the request's body is malformed or incomplete")
	clientGone      = badRequest("the client closed its side of the connection before the answer")
	sentTooEarly    = badRequest("the client sent data before the tunnel was open; wait for the proxy's answer")
)

func requestFailure(status int, message string) *failure {
	return &failure{status: status, kind: "http_request_error", message: message}
}

func badRequest(message string) *failure { return requestFailure(http.StatusBadRequest, message) }

// failureOf turns an error from a guard, or from one of its connections, into a failure.
func failureOf(err error) *failure {
	e, _ := errors.AsType[*safehttp.Error](safehttp.Redact(err))
	f := &failure{kind: kindOf(e), message: e.Message, guard: e}
	switch {
	case e.Is(safehttp.ErrBlocked):
		f.status = http.StatusForbidden
	case e.Is(safehttp.ErrTimeout):
		f.status = http.StatusGatewayTimeout
	case e.Is(safehttp.ErrConfig):
		f.status = http.StatusInternalServerError
	default:
		f.status = http.StatusBadGateway
	}
	return f
}

func kindOf(e *safehttp.Error) string {
	switch e.Reason {
	case safehttp.ReasonPrivateAddress, safehttp.ReasonUnroutableAddress, safehttp.ReasonMetadata:
		return "destination_ip_prohibited"
	case safehttp.ReasonDNS, safehttp.ReasonTooManyLookups:
		return "dns_error"
	case safehttp.ReasonConnection, safehttp.ReasonProxy:
		return "destination_unavailable"
	case safehttp.ReasonCanceled:
		return "connection_terminated"
	case safehttp.ReasonTimeout:
		return "connection_timeout"
	case safehttp.ReasonShortBody:
		return "http_response_incomplete"
	case safehttp.ReasonResponseTooLarge:
		return "http_response_body_size"
	case safehttp.ReasonConfig:
		return "proxy_configuration_error"
	}
	if e.Is(safehttp.ErrBlocked) {
		return "http_request_denied"
	}
	return "http_protocol_error"
}

// send answers r with the failure.
func (f *failure) send(w http.ResponseWriter, r *http.Request) {
	f.setHeaders(w.Header())
	// What follows a refused CONNECT was meant for the tunnel, and must not be
	// read as another request. And net/http would wait for all of an unread body.
	if r.Method == http.MethodConnect || r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(lingerTime))
	}
	w.WriteHeader(f.status)
	_, _ = io.WriteString(w, f.body())
}

// sendAndClose answers on a connection that net/http is not going to answer on.
func (f *failure) sendAndClose(conn net.Conn) {
	defer conn.Close()
	resp := &http.Response{
		StatusCode: f.status, ProtoMajor: 1, ProtoMinor: 1, Close: true, Header: http.Header{},
		Body: io.NopCloser(strings.NewReader(f.body())), ContentLength: int64(len(f.body())),
	}
	f.setHeaders(resp.Header)
	_ = conn.SetDeadline(time.Now().Add(lingerTime))
	if resp.Write(conn) != nil {
		return
	}
	if c, ok := conn.(interface{ CloseWrite() error }); ok && c.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

func (f *failure) body() string { return f.message + "\n" }

func (f *failure) setHeaders(h http.Header) {
	h.Set("Content-Type", "text/plain; charset=utf-8")
	h.Set("Content-Length", strconv.Itoa(len(f.body())))
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	h.Set("Proxy-Status", f.proxyStatus())
	if f.status == http.StatusProxyAuthRequired {
		h.Set("Proxy-Authenticate", `Basic realm="safehttp"`)
	}
}

func (f *failure) proxyStatus() string {
	status := "safehttp; error=" + f.kind
	if f.guard != nil {
		status += "; reason=" + string(f.guard.Reason)
	}
	// A structured field's string (RFC 9651) is printable ASCII, which %q escapes in the same way.
	printable := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, f.message)
	return fmt.Sprintf("%s; details=%q", status, printable)
}
