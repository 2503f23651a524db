package safehttp_test

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"testing"

	. "github.com/safehttp/safehttp"
)

func TestConceal(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		hidden := map[string]string{
			"private": "10.0.0.5", "meta": "169.254.169.254", "zero": "0.0.0.0", "denied": pub4, "outside": pub6, "hooked": "93.184.216.35",
		}
		tr := w.guard(Policy{Deny: list{pub4, "listed.example"}, Networks: list{"0.0.0.0/0"}})
		tr.RefuseAddr = func(string, netip.AddrPort) error { return io.EOF }
		missing := Conceal(get(tr.Client(), "https://none.example/").err)
		wantReason(t, missing, ReasonDNS)
		for name, addr := range hidden {
			w.Resolve(name+".example", addr)
			_, checkErr := tr.CheckDestination(t.Context(), "https://"+name+".example/")
			for _, err := range []error{get(tr.Client(), "https://"+name+".example/").err, checkErr, fmt.Errorf("wrapped: %w", checkErr)} {
				want(t, name+" reads as missing", reflect.DeepEqual(Conceal(err), missing), true)
			}
		}
		// These say nothing about DNS, and the user can fix them.
		for u, reason := range map[string]Reason{
			"https://10.0.0.5": ReasonPrivateAddress, "https://[fd00::1]": ReasonNotAllowed, "https://listed.example": ReasonDenied, "https://a.example:25": ReasonPort,
		} {
			wantReason(t, Conceal(get(tr.Client(), u).err), reason)
		}
	})
	want(t, "nil", Conceal(nil), nil)
}

func TestReasonOf(t *testing.T) {
	refusal := fmt.Errorf("wrapped: %w", new(Transport).CheckURL("ftp://a.example"))
	for err, reason := range map[error]Reason{nil: "", refusal: ReasonScheme, context.Canceled: ReasonCanceled, io.ErrUnexpectedEOF: ReasonShortBody} {
		want(t, fmt.Sprint(err), ReasonOf(err), reason)
	}
}
