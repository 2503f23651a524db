package safehttptest_test

import (
	"crypto/tls"
	"errors"
	"net/http"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

func TestAttachKeepsTheCallersSettings(t *testing.T) {
	shared := &http.Transport{TLSClientConfig: &tls.Config{NextProtos: []string{"http/1.1"}}}
	for base, major := range map[*http.Transport]int{nil: 2, {}: 2, shared: 1} {
		n := safehttptest.NewNetwork(t)
		n.Handle("127.0.0.1", http.NotFoundHandler()) // If Attach did nothing, no other machine would be reached.
		guard := &safehttp.Transport{Policy: safehttp.Policy{AllowPrivate: []string{"127.0.0.1"}}, Base: base}
		n.Attach(guard)
		resp, err := guard.Client().Get("https://127.0.0.1/")
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.ProtoMajor != major || len(n.Dials()) != 1 || guard.Resolver == nil {
			t.Errorf("got %s, after dials to %v", resp.Proto, n.Dials())
		}
		if err := guard.CheckURL("https://127.0.0.2/"); !errors.Is(err, safehttp.ErrBlocked) {
			t.Errorf("the policy was lost: %v", err)
		}
	}
	if shared.DialContext != nil || shared.TLSClientConfig.RootCAs != nil {
		t.Error("the caller's Base was changed")
	}
}

type fatalRecorder struct {
	testing.TB
	failed bool
}

func (r *fatalRecorder) Fatalf(string, ...any) { r.failed = true }

func TestAttachAfterFirstUseFailsTheTest(t *testing.T) {
	recorder, guard := &fatalRecorder{TB: t}, new(safehttp.Transport)
	_ = guard.CheckURL("")
	safehttptest.NewNetwork(recorder).Attach(guard)
	if !recorder.failed {
		t.Error("the Transport stayed on the real network in silence")
	}
}
