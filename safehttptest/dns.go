package safehttptest

import (
	"context"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

// A resolver implements safehttp.Resolver with a network's DNS records.
type resolver struct{ network *Network }

func (r resolver) LookupNetIP(_ context.Context, network, host string) ([]netip.Addr, error) {
	return r.network.lookup(network, host)
}

// inFamily reports whether addr belongs to network, which is "ip", "ip4" or "ip6".
func inFamily(addr netip.Addr, network string) bool {
	switch network {
	case "ip":
		return true
	case "ip4":
		return addr.Unmap().Is4()
	default:
		return !addr.Unmap().Is4()
	}
}

// canonical returns one spelling for all the ways to write a host, so that a
// test and the guard need not spell it alike.
func canonical(host string) string {
	host = strings.TrimSuffix(strings.Trim(host, "[]"), ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		return ascii
	}
	return strings.ToLower(host)
}
