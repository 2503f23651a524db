package main

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/safehttp/safehttp"
)

// advice is the change to the command line that gets a URL past the check that
// stopped it. It is zero where no flag does.
type advice struct {
	AddFlag    string `json:"add_flag,omitempty"`
	RemoveFlag string `json:"remove_flag,omitempty"`
}

// advise takes the effective policy under which a ended in e.
func advise(p safehttp.Policy, a attempt, e *safehttp.Error) advice {
	if e.Reason == safehttp.ReasonDenied {
		return advice{RemoveFlag: "-deny=" + e.Rule}
	}
	u, err := url.Parse(a.url)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return advice{}
	}
	return advice{AddFlag: flagToAdd(p, u, a.decision.Hop, e)}
}

func flagToAdd(p safehttp.Policy, u *url.URL, hop int, e *safehttp.Error) string {
	switch e.Reason {
	case safehttp.ReasonPrivateAddress:
		return "-allow-private=" + privateEntry(e)
	case safehttp.ReasonNotAllowed, safehttp.ReasonPathTraversal:
		return "-allow=" + originEntry(p, u, e.Host)
	case safehttp.ReasonPort:
		if p.Ports == nil { // The flag replaces the default, so keep the usual ports open.
			return "-ports=80,443," + portOf(u)
		}
		return "-ports=" + portOf(u)
	case safehttp.ReasonScheme:
		return "-schemes=https,http"
	case safehttp.ReasonUserinfo:
		if hop == 0 { // No setting lets a redirect bring its own.
			return "-allow-userinfo"
		}
	case safehttp.ReasonStrictURL:
		return "-strict-urls=false"
	case safehttp.ReasonRedirect:
		return "-redirects=follow"
	case safehttp.ReasonDowngrade:
		return "-allow-downgrade"
	case safehttp.ReasonTooManyRedirects:
		return "-max-redirects=" + strconv.Itoa(max(2*p.MaxRedirects, 20)) // Browsers follow 20.
	case safehttp.ReasonURLTooLong:
		return "-max-url-length=" + noLimit
	case safehttp.ReasonResponseTooLarge:
		return "-max-response-bytes=" + noLimit
	case safehttp.ReasonTooManyLookups:
		return "-max-lookups=" + noLimit
	case safehttp.ReasonTimeout:
		if p.Timeout != safehttp.NoLimit { // A lookup or a connect has a limit of its own.
			return "-timeout=" + noLimit
		}
	}
	return ""
}

var (
	nat64        = netip.MustParsePrefix("64:ff9b::/96")
	carrierSpace = netip.MustParsePrefix("100.64.0.0/10")
)

// privateEntry prefers the host's name, which covers all its answers. A name
// opens only @private and @loopback, so any other range needs the address.
func privateEntry(e *safehttp.Error) string {
	addr := e.Addr.WithZone("")
	if nat64.Contains(addr) { // It is judged as the IPv4 address inside.
		addr, _ = netip.AddrFromSlice(addr.AsSlice()[12:])
	}
	_, err := netip.ParseAddr(e.Host)
	isName := err != nil
	opensByName := addr.IsPrivate() || addr.IsLoopback() || carrierSpace.Contains(addr) || e.Rule == "@loopback"
	// A host may be called "private", which is not a valid entry.
	byName := safehttp.Transport{Policy: safehttp.Policy{AllowPrivate: []string{e.Host}}}
	if isName && opensByName && byName.Validate() == nil {
		return e.Host
	}
	return addr.String()
}

// originEntry returns the entry that allows u's origin, whose canonical host is host.
func originEntry(p safehttp.Policy, u *url.URL, host string) string {
	authority := net.JoinHostPort(host, portOf(u))
	if u.Port() == "" && p.Ports == nil { // -ports may refuse an entry for the default port.
		authority = strings.TrimSuffix(authority, ":"+portOf(u))
	}
	return u.Scheme + "://" + authority
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
