package clients

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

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
	n.Resolve("partner.test", "93.184.216.34")
	n.Handle("partner.test", site)
	client := n.Transport(safehttp.Policy{Networks: []string{"10.1.0.0/16", "93.184.216.0/24"}, AllowPrivate: []string{"10.1.0.0/16"}}).Client()

	wantBody(t, client, "https://service.test/", "hello")
	wantBody(t, client, "https://partner.test/", "hello")
	for _, outside := range []string{"https://api.test/", "https://internal.test/"} {
		_, err := get(t.Context(), client, outside)
		wantReason(t, err, safehttp.ReasonNotAllowed)
	}
}

// safeurl refuses IPv6 unless EnableIPv6 is set.
func TestPolicyForSafeurlWithoutIPv6(t *testing.T) {
	guard := &safehttp.Transport{Policy: safehttp.Policy{Networks: []string{"0.0.0.0/0"}}}
	must(t, guard.CheckURL("https://93.184.216.34/"))
	wantReason(t, guard.CheckURL("https://[2606:2800:220:1::1]/"), safehttp.ReasonNotAllowed)
	wantReason(t, guard.CheckURL("https://10.0.0.5/"), safehttp.ReasonPrivateAddress)
}

func TestTheTwoTimeoutsDifferOnlyInText(t *testing.T) {
	for text, policy := range map[string]safehttp.Policy{
		"(Client.Timeout exceeded while awaiting headers)": safehttp.CompatPolicy(),
		"the request took too long":                        {},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
			client, err := safehttp.Wrap(&http.Client{Timeout: time.Second, Transport: new(http.Transport)}, policy)
			must(t, err)
			n.Attach(client.Transport.(*safehttp.Transport))
			_, err = get(t.Context(), client, "https://api.test/")
			if !errors.Is(err, context.DeadlineExceeded) || !os.IsTimeout(err) || !strings.HasSuffix(err.Error(), text) {
				t.Errorf("got %v, want a timeout that ends with %q", err, text)
			}
		})
	}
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
