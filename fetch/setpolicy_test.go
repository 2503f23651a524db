package fetch_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/fetch"
)

func setPolicy(t *testing.T, tool *fetch.Tool, p safehttp.Policy) {
	t.Helper()
	if err := tool.Transport.SetPolicy(p); err != nil {
		t.Error(err)
	}
}

func TestSetPolicyCannotLetASecretOut(t *testing.T) {
	forwarding := bothHosts()
	forwarding.InsecureForwardHeaders = true
	for phrase, unsafe := range map[string]safehttp.Policy{"set Policy.Allow": {}, "InsecureForwardHeaders": forwarding} {
		w := newWorld(t, hello)
		tool := w.toolWithKey(bothHosts())
		must(tool.Get(t.Context(), api))(t)

		setPolicy(t, tool, unsafe)
		if err := tool.Validate(); !errors.Is(err, safehttp.ErrConfig) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("Validate() = %v, want ErrConfig with %q", err, phrase)
		}
		for _, err := range eachCall(t, tool, api) {
			wantError(t, err, safehttp.ErrConfig, safehttp.ReasonConfig)
		}

		setPolicy(t, tool, bothHosts())
		must(tool.Get(t.Context(), api))(t)
		w.wantSent(t, "X-Api-Key", key, key)
	}
	if err := newWorld(t, hello).tool(forwarding).Validate(); err != nil {
		t.Errorf("with no secret: %v", err)
	}
}

func TestSetPolicyDuringARedirect(t *testing.T) {
	var tool *fetch.Tool
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		setPolicy(t, tool, safehttp.Policy{InsecureForwardHeaders: true})
		http.Redirect(w, r, other, http.StatusFound)
	})
	tool = w.toolWithKey(bothHosts())
	wantError(t, errorOf(tool.Get(t.Context(), api)), safehttp.ErrConfig, safehttp.ReasonConfig)
	w.wantSent(t, "X-Api-Key", key)
}

func TestToolFollowsTheNewPolicy(t *testing.T) {
	const plain = "http://api.example.com"
	w := newWorld(t, hello)
	inTheClear := bothHosts()
	inTheClear.Schemes = []string{"https", "http"}
	tool := w.toolWithKey(inTheClear)
	must(tool.Get(t.Context(), plain))(t)

	setPolicy(t, tool, safehttp.Policy{Allow: []string{"api.example.com"}, Methods: []string{"GET"}})
	wantError(t, errorOf(tool.Get(t.Context(), plain)), safehttp.ErrBlocked, safehttp.ReasonScheme)
	if got := tool.Describe(); strings.Contains(got, "other.example.com") || strings.Contains(got, "POST") {
		t.Errorf("Describe() shows the old policy:\n%s", got)
	}
}
