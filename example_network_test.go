package safehttp_test

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

// The examples that use the network are never run. This test makes their calls
// on an in-memory network, and checks what a user would see.
func TestExamplesOnANetwork(t *testing.T) {
	tests := []struct {
		name string
		run  func(context.Context, *safehttptest.Network) string
		want string
	}{
		{"Transport", func(_ context.Context, n *safehttptest.Network) string {
			resp, err := (&http.Client{Transport: n.Transport(safehttp.Policy{})}).Get("http://localhost:9/admin")
			if err == nil {
				resp.Body.Close()
			}
			return fmt.Sprint(errors.Is(err, safehttp.ErrBlocked))
		}, "true"},

		{"CheckDestination", func(ctx context.Context, n *safehttptest.Network) string {
			n.Resolve("hooks.example", "10.0.0.5")
			decision, err := n.Transport(safehttp.WebhookPolicy()).CheckDestination(ctx, "https://hooks.example/in")
			return fmt.Sprintf("%v: %v %v", err, decision.Addr, decision.Rule)
		}, "the destination is not a public address: 10.0.0.5 10.0.0.0/8"},

		{"DialContext", func(ctx context.Context, n *safehttptest.Network) string {
			_, err := n.Transport(safehttp.Policy{}).DialContext(ctx, "tcp", "mail.example:25")
			return fmt.Sprint(err)
		}, "the port is not allowed"},

		{"Redact", func(_ context.Context, n *safehttptest.Network) string {
			resp, err := n.Transport(safehttp.Policy{}).Client().Get("https://hooks.example/T1/SECRET")
			if err == nil {
				resp.Body.Close()
			}
			return fmt.Sprintf("%v\n%v", err, safehttp.Redact(err))
		}, `Get "https://hooks.example/T1/SECRET": dial tcp: lookup hooks.example: no such host` +
			"\nthe host name could not be resolved"},

		{"rollout", rolloutLogAndCounts,
			"level=WARN msg=egress d.verdict=waived d.method=GET d.origin=https://ci.example d.hop=0 " +
				"d.addr=10.0.0.5 d.rule=10.0.0.0/8 d.reason=private_address\n" + `{"private_address": 1}`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.run(t.Context(), safehttptest.NewNetwork(t)); got != tt.want {
				t.Errorf("got\n%s\nwant\n%s", got, tt.want)
			}
		})
	}
}

func rolloutLogAndCounts(_ context.Context, n *safehttptest.Network) string {
	n.Resolve("ci.example", "10.0.0.5")
	n.Handle("ci.example", http.NotFoundHandler())
	var logged strings.Builder
	logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{ReplaceAttr: withoutTimeAndHint}))
	refusals := new(expvar.Map)

	guard := n.Transport(safehttp.WebhookPolicy())
	guard.InsecureReportOnly = true
	guard.OnDecision = func(ctx context.Context, d safehttp.Decision) {
		if e, ok := errors.AsType[*safehttp.Error](d.Err); ok {
			refusals.Add(string(e.Reason), 1)
			logger.WarnContext(ctx, "egress", "d", d)
		}
	}
	resp, err := guard.Client().Get("https://ci.example/hook?token=secret")
	if err != nil {
		return err.Error()
	}
	resp.Body.Close()
	return logged.String() + refusals.String()
}

func withoutTimeAndHint(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey || a.Key == "hint" {
		return slog.Attr{}
	}
	return a
}
