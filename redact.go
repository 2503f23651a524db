package safehttp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/safehttp/safehttp/internal/dest"
)

// Redact turns any error from a guarded client, or from reading one of its
// bodies, into an [*Error] of the right class whose text is safe to show to
// whoever chose the URL. err stays reachable through Unwrap. Redact(nil) is nil.
//
// It is needed because [net/http.Client] puts the whole URL into every error,
// and network errors name internal addresses.
func Redact(err error) error {
	if err == nil {
		return nil
	}
	ours, ok := errors.AsType[*Error](err)
	if !ok {
		reason, message := classify(err)
		return &Error{Reason: reason, Message: message, Err: err}
	}
	redacted := *ours
	redacted.Err = err
	if ours.Reason == ReasonConfig {
		redacted.Message = "the HTTP client's configuration is invalid"
	}
	return &redacted
}

const timeoutMessage = "the request took too long"

// classify names the failure behind an error that the guard did not make.
func classify(err error) (Reason, string) {
	urlErr, hasURL := errors.AsType[*url.Error](err)
	opErr, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case hasURL && urlErr.Op == "parse":
		return ReasonInvalidURL, dest.InvalidURLMessage
	case errors.Is(err, context.DeadlineExceeded):
		return ReasonTimeout, timeoutMessage
	case errors.Is(err, context.Canceled):
		return ReasonCanceled, "the request was canceled"
	case has[*net.DNSError](err):
		return ReasonDNS, "the host name could not be resolved"
	case isTimeout(err):
		return ReasonTimeout, timeoutMessage
	case has[*tls.CertificateVerificationError](err):
		return ReasonTLS, "the server's certificate is not valid"
	case has[tls.RecordHeaderError](err), errors.Is(err, http.ErrSchemeMismatch),
		isNetwork && (opErr.Op == "remote error" || opErr.Op == "local error"): // how crypto/tls reports an alert
		return ReasonTLS, "the TLS handshake failed"
	case isNetwork && opErr.Op == "proxyconnect":
		return ReasonProxy, "the proxy could not be reached"
	case isNetwork, errors.Is(err, io.EOF):
		return ReasonConnection, "the connection failed"
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ReasonShortBody, "the response ended early"
	default:
		return ReasonHTTP, "the request failed"
	}
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// isTimeout asks every error in the chain. url.Error.Timeout asks only the next one.
func isTimeout(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if t, ok := err.(interface{ Timeout() bool }); ok && t.Timeout() {
			return true
		}
	}
	return false
}
