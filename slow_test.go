package safehttp_test

// This file is a slow, plain twin of the policy. It shares no code with the
// guard, and its entries are values, so that it needs no parser.

import (
	"cmp"
	"context"
	"io"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/safehttp/safehttp"
)

func within(addr netip.Addr, prefixes string) bool {
	return slices.ContainsFunc(strings.Fields(prefixes), func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
}

const (
	slowPrivate  = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7"
	slowLoopback = "127.0.0.0/8 ::1/128"
	slowSpecial  = `0.0.0.0/8 169.254.0.0/16 192.0.0.0/24 192.0.2.0/24 192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.175.48.0/24
		198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20`
	slowClosed = `0.0.0.0/32 ::/128 224.0.0.0/4 ff00::/8 255.255.255.255/32
		169.254.169.254/32 169.254.170.2/32 169.254.170.23/32 169.254.0.23/32 169.254.42.42/32 100.100.100.200/32 192.0.0.192/32
		168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128 fd00:42::42/128 fd00:a9fe:a9fe::1/128 fe80::a9fe:a9fe/128
		100.96.0.96/32 fd00:c1::a9fe:a9fe/128 fd00:100::100:200/128`
)

// slowSelf is the address of the machine on which the twin runs. It is public.
var slowSelf = netip.MustParseAddr("93.184.216.99")

func slowInner(addr netip.Addr) netip.Addr {
	if b := addr.As16(); within(addr, "64:ff9b::/96 ::ffff:0:0/96") {
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return addr
}

func slowIsPublic(addr netip.Addr) bool {
	addr = slowInner(addr)
	if b := addr.As16(); addr.Is6() && b[8] < 4 && string(b[9:12]) == "\x00\x5e\xfe" && !slowIsPublic(netip.AddrFrom4([4]byte(b[12:]))) {
		return false
	}
	return within(addr, "0.0.0.0/0 2000::/3") && !within(addr, slowPrivate+" "+slowLoopback+" "+slowSpecial+" "+slowClosed)
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// slowTraverses looks at the path after each round of decoding.
func slowTraverses(path string) bool {
	for segment := range strings.SplitSeq(strings.ReplaceAll(path, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(strings.NewReplacer("?", ";", "#", ";").Replace(segment), ";"); name == "." || name == ".." || strings.Contains(segment, "\x00") {
			return true
		}
	}
	decoded := escape.ReplaceAllStringFunc(path, func(s string) string {
		s, _ = url.PathUnescape(s)
		return s
	})
	return decoded != path && slowTraverses(decoded)
}

// A slowURL is a URL in parts. Its host is canonical, and an address has no brackets.
type slowURL struct {
	scheme, host string
	port         int
	path         string
}

func (u slowURL) String() string {
	return u.scheme + "://" + bracketed(u.host) + ":" + strconv.Itoa(u.port) + u.path
}

func bracketed(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// A slowEntry has a range (a keyword or a prefix) or a host.
type slowEntry struct{ block, scheme, host, port, path string }

func (e slowEntry) String() string {
	s := cmp.Or(e.block, bracketed(e.host))
	if e.scheme != "" {
		s = e.scheme + "://" + s
	}
	if e.port != "" {
		s += ":" + e.port
	}
	return s + e.path
}

func (e slowEntry) hasHost(host string) bool {
	suffix, wildcard := strings.CutPrefix(e.host, "*")
	return e.host == host || wildcard && strings.HasSuffix(host, suffix)
}

func (e slowEntry) hasPort(port int) bool {
	return e.port == "" || e.port == "*" || e.port == strconv.Itoa(port)
}

func (e slowEntry) hasAddr(addr netip.Addr, port int) bool {
	switch e.block {
	case "":
		return e.host == addr.String() && e.hasPort(port)
	case "@private":
		return within(addr, slowPrivate)
	case "@loopback":
		return within(addr, slowLoopback) || addr == slowSelf
	case "@public":
		return slowIsPublic(addr)
	case "@self":
		return addr == slowSelf
	case "@any":
		return true
	}
	return within(addr, e.block)
}

func (e slowEntry) grants(u slowURL) bool {
	e.port = cmp.Or(e.port, map[string]string{"http": "80", "https": "443"}[u.scheme])
	return e.hasHost(u.host) && e.hasPort(u.port) && cmp.Or(e.scheme, u.scheme) == u.scheme &&
		(e.path == "" || strings.HasPrefix(u.path+"/", e.path+"/") && !slowTraverses(u.path))
}

type slowPolicy struct {
	allow, deny, private, networks []slowEntry
	skip, badPorts, forwardHeaders bool

	// What the hooks refuse, if anything.
	refusedPath string
	refusedAddr netip.Addr
}

func (p slowPolicy) Policy() Policy {
	texts := func(entries []slowEntry) (l list) {
		for _, e := range entries {
			l = append(l, e.String())
		}
		return l
	}
	return Policy{
		Allow: texts(p.allow), Deny: texts(p.deny), AllowPrivate: texts(p.private), Networks: texts(p.networks),
		SkipBlockedAnswers: p.skip, AllowBadPorts: p.badPorts, InsecureForwardHeaders: p.forwardHeaders, AllowDowngrade: true,
	}
}

func (p slowPolicy) setHooks(tr *Transport) {
	refuseIf := func(refused bool) error { return map[bool]error{true: io.ErrNoProgress}[refused] }
	if p.refusedPath != "" {
		tr.RefuseURL = func(_ context.Context, u *url.URL) error { return refuseIf(u.Path == p.refusedPath) }
	}
	if p.refusedAddr.IsValid() {
		tr.RefuseAddr = func(_ string, to netip.AddrPort) error { return refuseIf(to.Addr() == p.refusedAddr) }
	}
}

// allowsURL applies the rules for names, ports and paths. Port 25 stands for the bad ports.
func (p slowPolicy) allowsURL(u slowURL) bool {
	return u.host != "metadata.goog" && u.path != p.refusedPath &&
		!slices.ContainsFunc(p.deny, func(e slowEntry) bool { return e.hasHost(u.host) && e.hasPort(u.port) }) &&
		(len(p.allow) == 0 || slices.ContainsFunc(p.allow, func(e slowEntry) bool { return e.grants(u) })) &&
		(u.port != 25 || p.badPorts || slices.ContainsFunc(slices.Concat(p.allow, p.private), func(e slowEntry) bool { return e.hasHost(u.host) && e.port == "25" }))
}

func (p slowPolicy) allowsAddr(u slowURL, addr netip.Addr) bool {
	addr = slowInner(addr)
	if within(addr, slowClosed) || slices.ContainsFunc(p.deny, func(e slowEntry) bool { return e.hasAddr(addr, u.port) }) {
		return false
	}
	if addr == p.refusedAddr || p.networks != nil && !slices.ContainsFunc(p.networks, func(e slowEntry) bool { return e.hasAddr(addr, u.port) }) {
		return false
	}
	local := within(addr, slowLoopback) || addr == slowSelf
	return slowIsPublic(addr) && !local || slices.ContainsFunc(p.private, func(e slowEntry) bool {
		return e.hasAddr(addr, u.port) ||
			e.hasHost(u.host) && e.hasPort(u.port) && (within(addr, slowPrivate) || e.host == u.host && local)
	})
}

// dialable returns the addresses that a request for u may connect to.
func (p slowPolicy) dialable(u slowURL, answers []netip.Addr) []netip.Addr {
	if addr, err := netip.ParseAddr(u.host); err == nil {
		answers = []netip.Addr{addr}
	}
	good := slices.DeleteFunc(slices.Clone(answers), func(a netip.Addr) bool { return !p.allowsAddr(u, a) })
	if !p.allowsURL(u) || len(good) < len(answers) && !p.skip {
		return nil
	}
	return good
}
