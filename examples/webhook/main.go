// Webhook checks a customer's endpoint for SSRF, then sends it one signed event.
//
//	echo '{"type":"invoice.paid"}' | WEBHOOK_URL=https://... WEBHOOK_SECRET=whsec_... go run ./webhook
//
// The URL comes from the environment because it is often a secret itself.
// Exit status: 0 delivered, 1 refused, 2 bad input, 3 failed, 4 endpoint disabled.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/retry"
)

// An endpoint is a customer's saved webhook. Both fields are secret, so never log them.
type endpoint struct {
	url    string
	signer *standardwebhooks.Webhook
}

// errGone is a 410, by which a receiver asks for no more events (Standard Webhooks).
var errGone = errors.New("the endpoint answered with status 410")

// A sender delivers events. One sender serves all endpoints, so that they share a
// connection pool. Its errors are safe to log and to show to the customer.
type sender struct{ guard *safehttp.Transport }

// save checks an endpoint when it is submitted, so that the customer can fix it
// right away. Its DNS may change later, so the guard also checks every delivery.
func (s sender) save(ctx context.Context, url string, signer *standardwebhooks.Webhook) (endpoint, error) {
	if _, err := s.guard.CheckDestination(ctx, url); err != nil {
		return endpoint{}, safehttp.Redact(err)
	}
	return endpoint{url, signer}, nil
}

// deliver sends an event, with retries. The receiver uses id to detect duplicates.
func (s sender) deliver(ctx context.Context, to endpoint, id string, payload []byte) error {
	// Receivers refuse an old timestamp, so each attempt is signed again.
	sign := func(req *http.Request) error {
		now := time.Now()
		signature, err := to.signer.Sign(id, now, payload)
		req.Header.Set(standardwebhooks.HeaderWebhookID, id)
		req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
		return err
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, to.url, payload)
	if err != nil {
		return safehttp.Redact(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if err := sign(req.Request); err != nil {
		return err
	}

	client := retry.NewClient(s.guard) // This is cheap, because the guard owns the connections.
	client.PrepareRetry = sign
	resp, err := client.Do(req)
	if err != nil {
		return safehttp.Redact(err)
	}
	defer resp.Body.Close()
	// Only the status matters, but reading the body lets the connection be reused.
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	if resp.StatusCode == http.StatusGone {
		return errGone
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the endpoint answered with status %d", resp.StatusCode)
	}
	return nil
}

// run checks the endpoint, delivers the event and returns the exit status.
func run(ctx context.Context, s sender, log *slog.Logger, url, secret string, event io.Reader) (status int) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		log.Error("the signing secret must be whsec_ and a key in base64")
		return 2
	}
	payload, err := io.ReadAll(event)
	if err != nil {
		log.Error("cannot read the event", "error", err)
		return 2
	}

	id := "msg_" + rand.Text()
	to, err := s.save(ctx, url, signer)
	if err == nil {
		err = s.deliver(ctx, to, id, payload)
	}
	switch {
	case err == nil:
		log.Info("delivered", "id", id)
		return 0
	case errors.Is(err, safehttp.ErrBlocked): // Retrying will not help, so tell the customer.
		log.Warn("refused", "id", id, "error", err)
		return 1
	case errors.Is(err, errGone): // A real service would store this, and tell the customer.
		log.Warn("endpoint disabled", "id", id, "error", err)
		return 4
	default: // A real service would queue the event and resend it with the same id.
		log.Warn("failed", "id", id, "error", err)
		return 3
	}
}

func main() {
	s := sender{guard: &safehttp.Transport{Policy: safehttp.WebhookPolicy()}}
	os.Exit(run(context.Background(), s, slog.Default(), os.Getenv("WEBHOOK_URL"), os.Getenv("WEBHOOK_SECRET"), os.Stdin))
}
