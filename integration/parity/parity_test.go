package parity

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/safehttp/safehttp"
)

func TestSameAnswers(t *testing.T) {
	for _, p := range protocols {
		for _, c := range calls {
			t.Run(p.name+"/"+c.line, func(t *testing.T) {
				upgrades := c.status == 101
				plain, guarded := run(t, p, nil, c), run(t, p, &safehttp.Policy{AllowUpgrade: upgrades}, c)
				if plain.err != nil || guarded.err != nil {
					t.Fatalf("plain: %v; guarded: %v", plain.err, guarded.err)
				}
				// net/http makes every WebSocket over HTTP/1.
				if plain.status != c.status || plain.major != p.major && !upgrades {
					t.Fatalf("the plain client got %d over HTTP/%d", plain.status, plain.major)
				}
				wantSame(t, plain.facts, guarded.facts)
			})
		}
	}
}

func TestOnlyRefererDiffersAcrossOrigins(t *testing.T) {
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			c := call{line: "GET /redirect-to?url=" + p.scheme + "://other.test/html", header: header("Accept", "text/html")}
			plain, guarded := run(t, p, nil, c), run(t, p, &safehttp.Policy{}, c)
			referer := slices.IndexFunc(plain.facts, func(f string) bool { return strings.HasPrefix(f, "server got Referer:") })
			if plain.status != 200 || referer < 0 {
				t.Fatalf("the plain client got %d, %v; its Referer is at %d", plain.status, plain.err, referer)
			}
			wantSame(t, slices.Delete(plain.facts, referer, referer+1), guarded.facts)
		})
	}
}

// Plain net/http completes each of these calls, and the default policy refuses it.
func TestRefusals(t *testing.T) {
	for _, p := range protocols {
		for reason, c := range map[safehttp.Reason]call{
			safehttp.ReasonMethod:           {line: "TRACE /anything", status: 200},
			safehttp.ReasonUpgrade:          {line: "GET /websocket/echo", status: 101, header: upgrade},
			safehttp.ReasonTooManyRedirects: {line: "GET /redirect/6", status: 200},
			safehttp.ReasonCrossOriginBody:  {line: "POST /redirect-to?status_code=307&url=https://other.test/post", status: 200, body: "x"},
		} {
			t.Run(p.name+"/"+string(reason), func(t *testing.T) {
				if plain := run(t, p, nil, c); plain.status != c.status {
					t.Errorf("the plain client got %d, %v", plain.status, plain.err)
				}
				err := run(t, p, &safehttp.Policy{}, c).err
				if e, ok := errors.AsType[*safehttp.Error](err); !ok || e.Reason != reason {
					t.Errorf("the guarded client got %v", err)
				}
			})
		}
	}
}

func wantSame(t *testing.T, plain, guarded []string) {
	t.Helper()
	if slices.Equal(plain, guarded) {
		return
	}
	t.Errorf("the exchanges differ (%d facts and %d)", len(plain), len(guarded))
	for _, fact := range plain {
		if !slices.Contains(guarded, fact) {
			t.Logf("only plain:   %.500s", fact)
		}
	}
	for _, fact := range guarded {
		if !slices.Contains(plain, fact) {
			t.Logf("only guarded: %.500s", fact)
		}
	}
}
