package clients

import (
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/safehttp/safehttp"
)

func TestControlHookStillRunsBeneathTheGuard(t *testing.T) {
	loopback, hits := loopbackServer(t, site)
	errHook := errors.New("refused by the old hook")
	dialer := &net.Dialer{Control: func(string, string, syscall.RawConn) error { return errHook }}
	old := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}

	client, err := safehttp.Wrap(old, safehttp.Policy{})
	must(t, err)
	_, err = get(t.Context(), client, loopback)
	wantReason(t, err, safehttp.ReasonPrivateAddress)

	opened := safehttp.Policy{AllowPrivate: []string{"127.0.0.1"}}
	client, err = safehttp.Wrap(old, opened)
	must(t, err)
	if _, err = get(t.Context(), client, loopback); !errors.Is(err, errHook) || hits.Load() != 0 {
		t.Errorf("got %v and %d requests, want the hook's refusal", err, hits.Load())
	}

	dialer.Control = nil
	wantBody(t, client, loopback, "hello")
}

// safeurl's SetAllowedIPsCIDR opens a range and closes all others.
func TestPolicyForSafeurlAllowedRange(t *testing.T) {
	n := newNetwork(t, site)
	n.Resolve("service.test", "10.1.0.7")
	n.Handle("service.test", site)
	client := n.Transport(safehttp.Policy{AllowPrivate: []string{"10.1.0.0/16"}, Deny: []string{"@public"}}).Client()

	wantBody(t, client, "https://service.test/", "hello")
	_, err := get(t.Context(), client, "https://api.test/")
	wantReason(t, err, safehttp.ReasonDenied)
	_, err = get(t.Context(), client, "https://internal.test/")
	wantReason(t, err, safehttp.ReasonPrivateAddress)
}

// safeurl's SetAllowedHosts matches a name on every allowed port.
func TestPolicyForSafeurlAllowedHosts(t *testing.T) {
	client := newNetwork(t, site).Transport(safehttp.Policy{Allow: []string{"api.test:*"}, Ports: []int{443, 8443}}).Client()

	wantBody(t, client, "https://api.test:8443/", "hello")
	_, err := get(t.Context(), client, "https://api.test:9443/")
	wantReason(t, err, safehttp.ReasonPort)
	_, err = get(t.Context(), client, "https://api.test/?to=https://other.test/")
	wantReason(t, err, safehttp.ReasonNotAllowed)
}
