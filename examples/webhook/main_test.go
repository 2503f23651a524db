package main

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

const (
	key   = "whsec_SECRETSECRETSECRETSECRETSECRETAA"
	hook  = "https://me:SECRET@hooks.example.com/SECRET?token=SECRET"
	event = `{"type":"invoice.paid","card":"SECRET"}`
)

func TestRun(t *testing.T) {
	const rebind = 0 // a 503, after which the host's name leads inside
	for _, tt := range []struct {
		name, url, secret string
		answers           []int // one for each request that must arrive
		status            int
		logged            string
	}{
		{"delivered", hook, key, []int{204}, 0, "msg=delivered"},
		{"delivered in the end", hook, key, []int{503, 429, 200}, 0, "msg=delivered"},
		{"down", hook, key, []int{500, 500, 500, 500, 500}, 3, "giving up after 5 attempts"},
		{"gone", hook, key, []int{410}, 4, "endpoint disabled"},
		{"redirected", hook, key, []int{307}, 3, "status 307"},
		{"no such host", "https://gone.example.com/SECRET", key, nil, 3, "reason=dns"},
		{"refused when saved", "https://db.example.com/SECRET", key, nil, 1, "reason=private_address"},
		{"refused when retried", hook, key, []int{rebind}, 1, "reason=private_address"},
		{"bad URL", hook + "#%zz", key, nil, 1, "reason=invalid_url"},
		{"bad secret", hook, "SECRET!", nil, 2, "base64"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				verifier, _ := standardwebhooks.NewWebhook(key)
				requests, ids, timestamps := 0, map[string]bool{}, map[string]bool{}
				n := safehttptest.NewNetwork(t)
				n.Resolve("db.example.com", "10.0.0.5")
				n.Handle("hooks.example.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					_, password, _ := r.BasicAuth()
					if err := verifier.Verify(body, r.Header); err != nil || string(body) != event || password != "SECRET" {
						t.Errorf("got %q with the password %q; signature: %v", body, password, err)
					}
					ids[r.Header.Get("Webhook-Id")], timestamps[r.Header.Get("Webhook-Timestamp")] = true, true
					answer := tt.answers[requests]
					if requests++; answer == rebind {
						n.Resolve("hooks.example.com", "10.0.0.5")
						answer = 503
					}
					w.Header().Set("Location", "/elsewhere")
					w.WriteHeader(answer)
					_, _ = io.WriteString(w, "SECRET")
				}))
				guard := n.Transport(safehttp.WebhookPolicy())
				guard.Base.DisableKeepAlives = true // Each attempt then looks the host up.

				var log strings.Builder
				status := run(t.Context(), sender{guard}, slog.New(slog.NewTextHandler(&log, nil)), tt.url, tt.secret, strings.NewReader(event))

				if status != tt.status || !strings.Contains(log.String(), tt.logged) || strings.Contains(log.String(), "SECRET") {
					t.Errorf("status %d and log %s, want %d and %q with no secret", status, &log, tt.status, tt.logged)
				}
				if requests != len(tt.answers) || len(ids) > 1 || len(timestamps) != requests {
					t.Errorf("%d requests with ids %v and timestamps %v, want %d with one id, each signed afresh", requests, ids, timestamps, len(tt.answers))
				}
			})
		})
	}
}

func TestSaveRefusesWithoutConnecting(t *testing.T) {
	n := safehttptest.NewNetwork(t)
	n.Resolve("db.example.com", "10.0.0.5")
	n.Handle("hooks.example.com", http.NotFoundHandler())
	s := sender{n.Transport(safehttp.WebhookPolicy())}
	if _, err := s.save(t.Context(), hook, nil); err != nil {
		t.Error(err)
	}
	if _, err := s.save(t.Context(), "https://db.example.com/", nil); !errors.Is(err, safehttp.ErrBlocked) || strings.Contains(err.Error(), "10.0.0.5") {
		t.Errorf("error = %v, want a refusal that names no address", err)
	}
	if dials := n.Dials(); len(dials) > 0 {
		t.Errorf("dialed %q", dials)
	}
}
