package safehttp

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/safehttp/safehttp/internal/canon"
	"github.com/safehttp/safehttp/internal/ipclass"
	"github.com/safehttp/safehttp/internal/rules"
)

// A rulebook is an effective Policy with its lists parsed and indexed.
// It does not change once made.
type rulebook struct {
	Policy
	nat64        ipclass.NAT64
	allow        *rules.Allowlist // nil: any host
	allowPorts   *rules.Set       // Allow again, for the ports written in it
	deny         *rules.Set
	allowPrivate *rules.Set
}

func newRulebook(p Policy, nat64 []netip.Prefix) (*rulebook, error) {
	p, err := p.effective()
	if err != nil {
		return nil, err
	}
	r := &rulebook{Policy: p}
	for _, prefix := range nat64 {
		if r.nat64, err = r.nat64.With(prefix); err != nil {
			return nil, entryError("Transport.NAT64Prefixes", prefix.String(), err.Error())
		}
	}
	allow, err1 := parseList("Policy.Allow", p.Allow, r.fitsAllow)
	deny, err2 := parseList("Policy.Deny", p.Deny, r.fitsDeny)
	private, err3 := parseList("Policy.AllowPrivate", p.AllowPrivate, r.fitsAllowPrivate)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	if allow != nil {
		r.allow = rules.NewAllowlist(allow)
	}
	r.allowPorts = rules.NewSet(slices.DeleteFunc(allow, func(e rules.Entry) bool { return e.Port == 0 }))
	r.deny, r.allowPrivate = rules.NewSet(deny), rules.NewSet(private)
	return r, nil
}

// parseList parses a list. fits refuses the entries that could never match in it.
func parseList(field string, list []string, fits func(rules.Entry) error) ([]rules.Entry, error) {
	entries := slices.Grow([]rules.Entry(nil), len(list))
	for _, text := range list {
		e, err := rules.Parse(text)
		if err == nil {
			err = fits(e)
		}
		if err != nil {
			return nil, entryError(field, text, err.Error())
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (r *rulebook) fitsAllow(e rules.Entry) error {
	switch {
	case e.Keyword != "" || e.Prefix.IsValid():
		return errors.New("this list matches the host in the URL; write a range of addresses in AllowPrivate or Deny")
	case e.Scheme != "" && !slices.Contains(r.Schemes, e.Scheme):
		return fmt.Errorf("add %q to Policy.Schemes, or write another scheme", e.Scheme)
	case e.Port == 0 && !e.AnyPort && !r.allowsDefaultPort(e.Scheme):
		return errors.New("it means the default port, which Policy.Ports refuses; write a port, or :* for all in Ports")
	case r.StrictURLs && canon.CheckStrict(&url.URL{RawPath: e.Path}) != nil:
		return errors.New("Policy.StrictURLs refuses this path; write a shorter one, or turn that off")
	}
	return r.canOpen(e)
}

func (r *rulebook) allowsDefaultPort(scheme string) bool {
	return r.Ports == nil || slices.ContainsFunc(r.Schemes, func(s string) bool {
		return (scheme == "" || scheme == s) && slices.Contains(r.Ports, int(rules.DefaultPort(s)))
	})
}

func (r *rulebook) fitsDeny(e rules.Entry) error {
	if e.Scheme != "" || e.Path != "" {
		return errors.New("only Allow takes a scheme or a path; write the host alone")
	}
	return nil
}

func (r *rulebook) fitsAllowPrivate(e rules.Entry) error {
	block := addresses(e)
	translator, translated := r.nat64.Prefix(block.Addr())
	switch {
	case e.Keyword == rules.Public:
		return errors.New("public addresses need no opening; write @private or @loopback")
	case e.Wildcard && e.Host.IsLocalhost():
		return errors.New("a wildcard does not open loopback; write each name, or @loopback")
	case translated && translator.Bits() <= block.Bits():
		return errors.New("a NAT64 address is judged as the IPv4 address inside; write that one")
	}
	return cmp.Or(r.fitsDeny(e), r.canOpen(e))
}

// canOpen refuses an entry that names only what no setting opens.
func (r *rulebook) canOpen(e rules.Entry) error {
	block := addresses(e)
	first := ipclass.Of(block.Addr())
	if block.IsValid() && first.Class.Closed() && first.Prefix.Bits() <= block.Bits() ||
		!e.Wildcard && ipclass.IsMetadataName(e.Host.Name) {
		return errors.New("no setting opens a metadata endpoint or an unspecified, multicast or broadcast address; remove it")
	}
	return nil
}

// addresses returns the block that an entry spells out, if it is not a name or keyword.
func addresses(e rules.Entry) netip.Prefix {
	if addr := e.Host.Addr; addr.IsValid() {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	return e.Prefix
}
