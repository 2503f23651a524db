package safehttp

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/safehttp/safehttp/internal/canon"
	"github.com/safehttp/safehttp/internal/ipclass"
	"github.com/safehttp/safehttp/internal/rules"
)

// IsPublic reports whether addr is an ordinary address of the internet: outside
// multicast and every block of IANA's special-purpose registries, inside
// 2000::/3 if it is IPv6, and not a cloud metadata endpoint.
//
// An IPv4-mapped address, or one in 64:ff9b::/96, is judged as the IPv4 address
// inside. An ISATAP address that holds a non-public one is not public; nor is
// the zero Addr, or an address with a zone. IsPublic does not know this
// machine's own addresses, which a [Transport] refuses too.
func IsPublic(addr netip.Addr) bool { return ipclass.IsPublic(addr) }

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// fixedAddrs returns the addresses of a host that needs no lookup, or nil.
func fixedAddrs(host canon.Host) []netip.Addr {
	switch {
	case host.Addr.IsValid():
		return []netip.Addr{host.Addr}
	case host.IsLocalhost():
		return loopbacks
	}
	return nil
}

// checkAnswers judges every address of a host, of which there is at least one,
// and returns those that may be dialed. With skip, a refused address is dropped
// as long as another is left; without, it refuses the host.
func (r *rulebook) checkAnswers(v *verdict, o origin, answers []netip.Addr, skip bool) ([]netip.Addr, error) {
	var (
		allowed, waivable []netip.Addr
		refused, closed   *Error // the first of each kind
	)
	for _, addr := range answers {
		switch rule, e := r.judge(o, addr); {
		case e == nil:
			if allowed = append(allowed, addr); len(allowed) == 1 {
				v.addr, v.rule = addr, cmp.Or(rule, v.rule)
			}
		case e.Reason.waivable():
			waivable, refused = append(waivable, addr), cmp.Or(refused, e)
		default:
			closed = cmp.Or(closed, e)
		}
	}
	switch {
	case refused == nil && closed == nil, skip && allowed != nil:
		return allowed, nil
	case skip && v.reportOnly && refused != nil:
		return waivable, v.enforce(refused)
	}
	worst := cmp.Or(closed, refused)
	if allowed != nil {
		worst.Hint = strings.TrimSuffix("set Policy.SkipBlockedAnswers to use the host's other addresses, or "+worst.Hint, ", or ")
	}
	// What report-only mode lets through keeps the resolver's order.
	return answers, v.enforce(worst)
}

// judge decides about one address of o's host. In order, it refuses what no
// setting opens, refuses what Deny lists, allows a public address that is not
// this machine's, and allows what AllowPrivate opens, returning that entry.
func (r *rulebook) judge(o origin, addr netip.Addr) (rule string, e *Error) {
	inner := r.nat64.Unwrap(addr)
	block, own := ipclass.Of(addr), ownAddrs.contains(addr)
	if inner != addr && !block.Class.Closed() {
		block, own = ipclass.Of(inner), own || ownAddrs.contains(inner)
	}

	if block.Class.Closed() {
		e = closedRefusal(block)
	} else if entry := r.denyEntry(o, addr, inner, block.Class, own); entry != "" {
		e = denial(entry)
	} else if block.Class == ipclass.Public && !own {
		return "", nil
	} else if entry := r.privateEntry(o, inner, block.Class, own); entry != "" {
		return entry, nil
	} else {
		e = privateRefusal(inner, block, own)
	}
	e.Addr = addr
	return "", e
}

func (r *rulebook) denyEntry(o origin, addr, inner netip.Addr, class ipclass.Class, own bool) string {
	entry := cmp.Or(r.deny.Addr(inner, o.port), keywordEntry(r.deny, class, own))
	if entry == "" && addr != inner {
		return r.deny.Addr(addr, o.port)
	}
	return entry
}

func (r *rulebook) privateEntry(o origin, addr netip.Addr, class ipclass.Class, own bool) string {
	if entry := cmp.Or(r.allowPrivate.Addr(addr, o.port), keywordEntry(r.allowPrivate, class, own)); entry != "" {
		return entry
	}
	// A stranger may own a name below a wildcard, so that never opens this machine.
	local := own || class == ipclass.Loopback
	if entry, exact := r.allowPrivate.Name(o.host, o.port); local && exact || !local && class == ipclass.Private {
		return entry
	}
	return ""
}

// keywordEntry returns the keyword in list that covers an address.
func keywordEntry(list *rules.Set, class ipclass.Class, own bool) (entry string) {
	if own || class == ipclass.Loopback {
		entry = list.Keyword(rules.Loopback)
	}
	switch class {
	case ipclass.Private:
		return cmp.Or(entry, list.Keyword(rules.Private))
	case ipclass.Public:
		return cmp.Or(entry, list.Keyword(rules.Public))
	default:
		return entry
	}
}

func denial(entry string) *Error {
	e := refusal(ReasonDenied, "the destination is on the list of refused ones", fmt.Sprintf("remove %q from Policy.Deny", entry))
	e.Rule = entry
	return e
}

func metadataRefusal(rule string) *Error {
	return &Error{Reason: ReasonMetadata, Message: "the destination is a cloud metadata endpoint", Rule: rule}
}

func closedRefusal(block ipclass.Range) *Error {
	if block.Class == ipclass.Metadata {
		return metadataRefusal(block.Prefix.String())
	}
	e := refusal(ReasonUnroutableAddress, "the destination is not the address of a host", "")
	if block.Prefix.IsValid() {
		e.Rule = block.Prefix.String()
	}
	return e
}

func privateRefusal(addr netip.Addr, block ipclass.Range, own bool) *Error {
	e := refusal(ReasonPrivateAddress, "the destination is not a public address", "")
	if e.Rule = block.Prefix.String(); own && block.Class != ipclass.Loopback {
		e.Rule = rules.Loopback
	}
	e.Hint = fmt.Sprintf("add %q, or all of %q, to Policy.AllowPrivate", addr, e.Rule)
	return e
}
