package safehttp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// The classes of [Error], for errors.Is.
var (
	// ErrBlocked means that the policy refused the request. Trying again will not help.
	ErrBlocked = errors.New("safehttp: blocked")
	// ErrTimeout means that Policy.Timeout passed or, after [Redact], that any
	// deadline did. Such an error is [context.DeadlineExceeded] too.
	ErrTimeout = errors.New("safehttp: timeout")
	// ErrTooLarge means that the response body passed its cap. errors.As
	// finds a [net/http.MaxBytesError] in such an error.
	ErrTooLarge = errors.New("safehttp: response too large")
	// ErrFailed means that the request was allowed, but failed. Network and
	// TLS errors have this class only after [Redact].
	ErrFailed = errors.New("safehttp: failed")
	// ErrConfig means that the configuration is invalid. Until [Redact], the
	// text of such an error is for the operator and quotes the entry at fault.
	ErrConfig = errors.New("safehttp: invalid configuration")
)

// An Error is a refusal or a failure. Its text is for whoever chose the URL,
// and its other fields, which log/slog shows, are for the operator.
type Error struct {
	Reason  Reason
	Message string // says why; holds no address, host, path, header value or body

	Host string     // the canonical host, where there is one
	Addr netip.Addr // the address that was judged, where there is one
	Rule string     // the entry or range that decided
	Hint string     // the setting that would change the outcome
	Err  error      // the cause; its text may hold the URL
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is reports whether target is the error's class.
func (e *Error) Is(target error) bool {
	return target == e.Reason.class() || target == context.DeadlineExceeded && e.Timeout()
}

// Timeout reports whether the error's class is [ErrTimeout].
func (e *Error) Timeout() bool { return e.Reason == ReasonTimeout }

// Temporary is [Error.RetryableError] under the name that [net.Error] has for it.
func (e *Error) Temporary() bool { return e.RetryableError() }

// RetryableError reports whether the same call may succeed later: after a
// timeout, or any failure but a TLS error, a cancellation or a failed Writer.
func (e *Error) RetryableError() bool {
	return e.Timeout() || e.Is(ErrFailed) && !slices.Contains([]Reason{ReasonTLS, ReasonCanceled, ReasonWrite}, e.Reason)
}

// LogValue shows the operator's fields. It leaves out the URL, which may be a secret.
func (e *Error) LogValue() slog.Value {
	return group(
		slog.String("reason", string(e.Reason)),
		slog.String("message", e.Message),
		slog.String("host", e.Host),
		slog.String("addr", addrText(e.Addr)),
		slog.String("rule", e.Rule),
		slog.String("hint", e.Hint),
		slog.String("cause", causeText(e.Err)),
	)
}

// group makes a value of the attributes that are not empty strings.
func group(attrs ...slog.Attr) slog.Value {
	return slog.GroupValue(slices.DeleteFunc(attrs, func(a slog.Attr) bool {
		return a.Value.Kind() == slog.KindString && a.Value.String() == ""
	})...)
}

func addrText(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

// causeText describes err without the URLs and the peer's bytes that net/http
// and its wrappers put in their errors: in a url.Error, in quotes, or bare.
func causeText(err error) string {
	for err != nil {
		if e, ok := errors.AsType[*Error](err); ok {
			err = e.Err
		} else if e, ok := errors.AsType[*url.Error](err); ok {
			err = e.Err
		} else {
			text, _, _ := strings.Cut(err.Error(), `"`)
			text, _, _ = strings.Cut(text, "://")
			return strings.TrimRight(text, ": ")
		}
	}
	return ""
}

func refusal(reason Reason, message, hint string) *Error {
	return &Error{Reason: reason, Message: message, Hint: hint}
}

// configError names the field at fault and says how to mend it.
func configError(field, mend string) *Error {
	return &Error{Reason: ReasonConfig, Message: "safehttp: " + field + ": " + mend, Hint: mend}
}

// entryError is a configError that quotes one entry of a list.
func entryError(field, entry, mend string) *Error {
	if i := strings.LastIndexByte(entry, '@'); i > 0 && strings.Contains(entry[:i], ":") {
		entry = "***" + entry[i:] // It may hold a password.
	}
	e := configError(fmt.Sprintf("%s entry %q", field, entry), mend)
	e.Rule = entry
	return e
}
