package main

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/internal/ipclass"
	"github.com/safehttp/safehttp/internal/policytext"
)

// advice is the change to the command line that gets a URL past the check that
// stopped it. It is zero if no flag can do that.
type advice struct {
	addFlag, removeFlag string
}

// advise returns the advice for an attempt that ended in e. The policy p has
// its defaults filled in.
func advise(p safehttp.Policy, a attempt, e *safehttp.Error) advice {
	if e.Reason == safehttp.ReasonDenied {
		return advice{removeFlag: "-deny=" + e.Rule}
	}
	u, err := url.Parse(a.url)
	if err != nil {
		return advice{}
	}
	if u.Scheme != "https" && u.Scheme != "http" { // No flag allows another scheme.
		return advice{}
	}
	return advice{addFlag: flagToAdd(p, u, a.decision.Hop, e)}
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
		return "-max-url-length=" + policytext.None
	case safehttp.ReasonResponseTooLarge:
		return "-max-response-bytes=" + policytext.None
	case safehttp.ReasonTooManyLookups:
		return "-max-lookups=" + policytext.None
	case safehttp.ReasonTimeout:
		if p.Timeout != safehttp.NoLimit { // Otherwise a lookup or a connect ran into its own limit.
			return "-timeout=" + policytext.None
		}
	}
	return ""
}

// privateEntry returns the AllowPrivate entry that opens the address refused in
// e. It prefers the host's name, which covers all of its DNS answers. A name
// opens only @private and @loopback addresses, so other ranges need the address.
func privateEntry(e *safehttp.Error) string {
	// The guard judges a NAT64 address as the IPv4 address inside it.
	addr := ipclass.NAT64(nil).Unwrap(e.Addr.WithZone(""))
	class := ipclass.Of(addr).Class
	opensByName := class == ipclass.Private || class == ipclass.Loopback || e.Rule == "@loopback"
	if opensByName && isNameEntry(e.Host) {
		return e.Host
	}
	return addr.String()
}

// isNameEntry reports whether host is a name that can be written as an entry.
// A host may be called "private", which a policy refuses as a slip for "@private".
func isNameEntry(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	t := safehttp.Transport{Policy: safehttp.Policy{AllowPrivate: []string{host}}}
	return t.Validate() == nil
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
