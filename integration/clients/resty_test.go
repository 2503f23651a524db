package clients

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/go-resty/resty/v2"

	"github.com/safehttp/safehttp"
)

func TestResty(t *testing.T) {
	guard := newNetwork(t, site).Transport(safehttp.Policy{})

	client := resty.NewWithClient(guard.Client())

	if resp, err := client.R().Get("https://api.test/"); err != nil || resp.String() != "hello" {
		t.Errorf("got %q, %v", resp, err)
	}
	for _, url := range inwardURLs {
		_, err := client.R().Get(url)
		wantReason(t, err, safehttp.ReasonPrivateAddress)
	}
}

func TestRestySettersDoNothing(t *testing.T) {
	// Either setting would fail the request if it took effect.
	for name, set := range map[string]func(*resty.Client){
		"SetProxy":           func(c *resty.Client) { c.SetProxy("http://no-such-proxy.test") },
		"SetTLSClientConfig": func(c *resty.Client) { c.SetTLSClientConfig(&tls.Config{RootCAs: x509.NewCertPool()}) },
	} {
		t.Run(name, func(t *testing.T) {
			var log errorCounter
			client := resty.NewWithClient(newNetwork(t, site).Transport(safehttp.Policy{}).Client()).SetLogger(&log)
			set(client)

			if log.errors != 1 {
				t.Errorf("resty logged %d errors, want 1", log.errors)
			}
			wantBody(t, client.GetClient(), "https://api.test/", "hello")
			wantInwardRefused(t, client.GetClient())
		})
	}
}

type errorCounter struct{ errors int }

func (c *errorCounter) Errorf(string, ...any) { c.errors++ }
func (*errorCounter) Warnf(string, ...any)    {}
func (*errorCounter) Debugf(string, ...any)   {}
