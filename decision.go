package safehttp

import (
	"cmp"
	"errors"
	"log/slog"
	"net/netip"

	"github.com/safehttp/safehttp/internal/canon"
)

// A Decision is what the guard concluded about one hop, or about one
// connection made by [Transport.DialContext]. It holds no path, query or
// userinfo, so it is safe to log.
type Decision struct {
	Method string     // "" where there is no request
	Origin string     // such as "https://example.com:8443"; "" if the URL is not valid
	Hop    int        // 0 for the first request
	Addr   netip.Addr // the address connected to or refused, where there is one
	Rule   string     // the entry or range that decided
	Err    error      // the refusal, an *Error; nil if the hop was allowed, even if it then failed
	Waived bool       // refused, but let through by InsecureReportOnly
}

// LogValue shows the decision as a group, with the refusal's reason and hint.
func (d Decision) LogValue() slog.Value {
	verdict := "allowed"
	switch {
	case d.Waived:
		verdict = "waived"
	case d.Err != nil:
		verdict = "refused"
	}
	e, ok := errors.AsType[*Error](d.Err)
	if !ok {
		e = new(Error)
	}
	return group(
		slog.String("verdict", verdict),
		slog.String("method", d.Method),
		slog.String("origin", d.Origin),
		slog.Int("hop", d.Hop),
		slog.String("addr", addrText(d.Addr)),
		slog.String("rule", d.Rule),
		slog.String("reason", string(e.Reason)),
		slog.String("hint", e.Hint),
	)
}

// A verdict gathers what the checks of one destination find.
type verdict struct {
	reportOnly bool
	addr       netip.Addr
	rule       string
	waived     *Error // the first refusal that was let through
}

// waivable reports whether InsecureReportOnly lets a refusal through.
func (r Reason) waivable() bool {
	return r == ReasonNotAllowed || r == ReasonPathTraversal || r == ReasonDenied ||
		r == ReasonPort || r == ReasonPrivateAddress
}

// enforce returns the refusal e, unless report-only mode waives it.
func (v *verdict) enforce(e *Error) error {
	if !v.reportOnly || !e.Reason.waivable() {
		return e
	}
	v.waived = cmp.Or(v.waived, e)
	return nil
}

// merge adds what a later check of the addresses found.
func (v verdict) merge(later verdict) verdict {
	v.addr = cmp.Or(later.addr, v.addr)
	v.rule = cmp.Or(later.rule, v.rule)
	v.waived = cmp.Or(v.waived, later.waived)
	return v
}

// decision sums up a call to o that ended in err.
func (v verdict) decision(o origin, err error) Decision {
	d := Decision{Origin: o.String(), Addr: v.addr, Rule: v.rule}
	e, ok := errors.AsType[*Error](err)
	if !ok || !e.Is(ErrBlocked) {
		if v.waived == nil {
			return d
		}
		e, d.Waived = v.waived, true
	}
	d.Addr, d.Rule, d.Err = cmp.Or(e.Addr, d.Addr), e.Rule, at(o.host, e)
	return d
}

// at notes the host in an error of the guard's. It makes a copy, since requests
// can share one: that of a connection, or of a configuration.
func at(host canon.Host, err error) error {
	e, ok := err.(*Error) //nolint:errorlint // A wrapped one stays as it is.
	if !ok || e.Host != "" {
		return err
	}
	noted := *e
	noted.Host = host.Name
	return &noted
}
