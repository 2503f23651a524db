package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/safehttp/safehttp"
)

// tenants holds the hosts that each tenant may fetch from, in canonical form.
type tenants map[string][]string

func loadTenants(path string) (tenants, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The operator chose the file.
	if err != nil {
		return nil, err
	}
	var t tenants
	if err := json.Unmarshal(data, &t); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for name, hosts := range t {
		for i, host := range hosts {
			if hosts[i], err = canonicalHost(host); err != nil {
				return nil, fmt.Errorf("%s: tenant %q, host %q: %w", path, name, host, err)
			}
		}
	}
	return t, nil
}

// canonicalHost spells a host as RefuseURL will get it.
func canonicalHost(host string) (string, error) {
	cleaned, err := safehttp.CleanURL("https://" + host)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(cleaned)
	if err != nil || u.Path != "/" || u.Port() != "" || u.User != nil || u.RawQuery != "" {
		return "", errors.New("write the host alone, such as example.com")
	}
	return strings.TrimSuffix(u.Hostname(), "."), nil
}

var errNotListed = errors.New("the host is not on this tenant's list")

// refuseURL is the guard's RefuseURL. It sees every redirect too, and runs even when
// another tenant has left a connection to the host in the pool. A request with no
// tenant has no list, so it is refused.
func (t tenants) refuseURL(ctx context.Context, u *url.URL) error {
	if !slices.Contains(t[tenantOf(ctx)], u.Hostname()) {
		return errNotListed
	}
	return nil
}

type tenantKey struct{}

func withTenant(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, tenantKey{}, name)
}

func tenantOf(ctx context.Context) string {
	name, _ := ctx.Value(tenantKey{}).(string)
	return name
}
