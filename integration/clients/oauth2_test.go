package clients

import (
	"context"
	"net/http"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/safehttp/safehttp"
)

var (
	staticToken = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "secret"})

	tokenEndpoint = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		reply(`{"access_token": "secret", "token_type": "bearer"}`)(w, r)
	})
)

func TestOAuth2(t *testing.T) {
	n := newNetwork(t, site)
	n.Handle("login.test", tokenEndpoint)
	guard := n.Transport(safehttp.Policy{})
	config := clientcredentials.Config{TokenURL: "https://login.test/"}

	ctx := context.WithValue(t.Context(), oauth2.HTTPClient, guard.Client())
	client := config.Client(ctx)

	wantBody(t, client, "https://api.test/?echo=Authorization", "Bearer secret")
	wantInwardRefused(t, client)

	config.TokenURL = "https://internal.test/"
	_, err := config.Token(ctx)
	wantReason(t, err, safehttp.ReasonPrivateAddress)
}

func TestOAuth2AddsItsTokenOnEveryHop(t *testing.T) {
	const (
		sameOrigin  = "https://api.test/?to=/?echo=Authorization"
		otherOrigin = "https://api.test/?to=https://other.test/?echo=Authorization"
	)
	guard := newNetwork(t, site).Transport(safehttp.Policy{})

	plain := &http.Client{Transport: &oauth2.Transport{Source: staticToken, Base: guard.Base.Clone()}}
	wantBody(t, plain, otherOrigin, "Bearer secret")

	guarded := oauth2.NewClient(context.WithValue(t.Context(), oauth2.HTTPClient, guard.Client()), staticToken)
	wantBody(t, guarded, otherOrigin, "")
	wantBody(t, guarded, sameOrigin, "Bearer secret")
}

//safehttp:trusted it shows the trap on purpose
func TestOAuth2BaseDoesNotGuardTheTokenURL(t *testing.T) {
	loopback, hits := loopbackServer(t, tokenEndpoint)
	config := clientcredentials.Config{TokenURL: loopback}
	client := &http.Client{Transport: &oauth2.Transport{Source: config.TokenSource(t.Context()), Base: &safehttp.Transport{}}}

	_, err := get(t.Context(), client, loopback)

	wantReason(t, err, safehttp.ReasonPrivateAddress)
	if hits.Load() != 1 {
		t.Errorf("the server saw %d requests, want the one for the token", hits.Load())
	}
}
