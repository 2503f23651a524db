package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"os"

	"github.com/safehttp/safehttp"
)

// An attempt is one URL that was given to the guard, and the outcome.
type attempt struct {
	url      string
	decision safehttp.Decision // zero where the guard gave none
	err      error
}

// report describes the attempt. It needs the effective policy to give advice.
func (a attempt) report(p safehttp.Policy) report {
	r := report{URL: hideUserinfo(a.url), Verdict: allowed, Address: a.decision.Addr, Rule: a.decision.Rule}
	if a.err == nil {
		return r
	}
	e, _ := errors.AsType[*safehttp.Error](safehttp.Redact(a.err))
	r.Verdict = failed
	if errors.Is(e, safehttp.ErrBlocked) {
		r.Verdict = refused
	}
	r.Reason, r.Message, r.Cause, r.Host = e.Reason, e.Message, causeOf(e), e.Host
	r.Address, r.Rule = cmp.Or(e.Addr, r.Address), cmp.Or(e.Rule, r.Rule)
	advice := advise(p, a, e)
	r.AddFlag, r.RemoveFlag, r.Hint = advice.addFlag, advice.removeFlag, advice.hint
	return r
}

// causeOf returns the text of the system's own error. It reads only the types
// of error that are known to hold no URL, since a URL may hold a secret.
func causeOf(err error) string {
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return e.Err.Error()
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err.Error()
	}
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return e.Err.Error()
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err.Error()
	}
	return ""
}
