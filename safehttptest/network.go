// Package safehttptest runs tests with the guard on, over a network in memory.
//
//	n := safehttptest.NewNetwork(t)
//	n.Handle("api.example.com", handler)
//	n.Resolve("db.example.com", "10.0.0.5")
//	client := n.Transport(policy).Client()
//
// The network plugs in through a Transport's Resolver and Base, so the lookup,
// the dialer and TLS all run. It opens no socket, and works inside
// [testing/synctest].
package safehttptest

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/idna"

	"github.com/safehttp/safehttp"
)

// A Network is a set of made-up hosts and their DNS. It is safe for concurrent use.
type Network struct {
	errorf func(format string, args ...any)
	ca     *authority
	server *server

	mu       sync.Mutex
	answers  map[string][]netip.Addr
	handlers map[string]http.Handler
	names    map[netip.Addr][]string // every name that has had the address
	lastAddr netip.Addr
	lookups  []string
	dials    []string
}

// NewNetwork returns an empty network, which t closes when the test ends.
//
// Outside a test, as in an Example, t may be nil. The caller must then call
// [Network.Close], and misuse is logged where it would have failed the test.
func NewNetwork(t testing.TB) *Network {
	n := &Network{
		errorf:   log.Printf,
		ca:       newAuthority(),
		answers:  map[string][]netip.Addr{},
		handlers: map[string]http.Handler{},
		names:    map[netip.Addr][]string{},
		lastAddr: netip.MustParseAddr("93.184.0.0"),
	}
	if t != nil {
		n.errorf = t.Errorf
		t.Cleanup(n.Close)
	}
	n.server = newServer(n)
	return n
}

// Close ends every connection, cancels the handlers' contexts, and waits up to
// five seconds for them to return.
func (n *Network) Close() { n.server.close() }

// Handle serves host with handler: over http and https, HTTP/1 and HTTP/2, on
// any port. host is a name or an IP address. A name gets a public address,
// unless [Network.Resolve] has given it others. Handle returns the host's first
// address.
func (n *Network) Handle(host string, handler http.Handler) netip.Addr {
	name := canonical(host)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[name] = handler
	if len(n.answers[name]) == 0 {
		addr, err := netip.ParseAddr(name)
		switch {
		case err == nil:
		case name == "localhost" || strings.HasSuffix(name, ".localhost"):
			addr = netip.MustParseAddr("127.0.0.1")
		default:
			n.lastAddr = n.lastAddr.Next()
			addr = n.lastAddr
		}
		n.bind(name, []netip.Addr{addr})
	}
	return n.answers[name][0]
}

// Resolve sets the answers for name; call it again to rebind. With no
// addresses, the name does not exist. The name's handler, if it has one, serves
// at these addresses as well as at its earlier ones.
func (n *Network) Resolve(name string, addrs ...string) {
	var answers []netip.Addr
	for _, s := range addrs {
		addr, err := netip.ParseAddr(s)
		if err != nil {
			n.errorf("safehttptest: Resolve(%q): %v", name, err)
			return
		}
		answers = append(answers, addr)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.bind(canonical(name), answers)
}

func (n *Network) bind(name string, addrs []netip.Addr) {
	n.answers[name] = addrs
	for _, addr := range addrs {
		if addr = addr.Unmap(); !slices.Contains(n.names[addr], name) {
			n.names[addr] = append(n.names[addr], name)
		}
	}
}

// Transport returns a guard with policy p that uses this network and trusts its
// certificates. Its fields can be changed until its first use.
//
// Its Base also works alone, as a plain transport on this network. A host that
// acts as a proxy can dial onward with Base.DialContext.
func (n *Network) Transport(p safehttp.Policy) *safehttp.Transport {
	return &safehttp.Transport{
		Policy:   p,
		Resolver: resolver{n},
		Base: &http.Transport{
			DialContext:       n.dial,
			TLSClientConfig:   &tls.Config{RootCAs: n.ca.roots},
			ForceAttemptHTTP2: true,
		},
	}
}

// Lookups returns the names that were resolved, in order.
func (n *Network) Lookups() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.lookups)
}

// Dials returns what was dialed, as "ip:port", in order and whether or not
// anything answered. A proxy appears as its URL names it.
func (n *Network) Dials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dials)
}

type resolver struct{ *Network }

func (r resolver) LookupNetIP(_ context.Context, network, host string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookups = append(r.lookups, host)
	addrs := slices.DeleteFunc(slices.Clone(r.answers[canonical(host)]), func(a netip.Addr) bool {
		return network != "ip" && a.Unmap().Is4() != (network == "ip4")
	})
	if len(addrs) == 0 {
		return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
	}
	return addrs, nil
}

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	remote, err := n.route(address)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: net.TCPAddrFromAddrPort(remote), Err: err}
	}
	client, server := newPipe(remote)
	n.server.accept(server)
	return client, nil
}

// route records a dial, and finds the address that answers it.
func (n *Network) route(address string) (netip.AddrPort, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dials = append(n.dials, address)
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		host, port, _ := net.SplitHostPort(address)
		addrs := n.answers[canonical(host)]
		if len(addrs) == 0 {
			return remote, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
		}
		if remote, err = netip.ParseAddrPort(net.JoinHostPort(addrs[0].String(), port)); err != nil {
			return remote, err
		}
	}
	if n.handlerLocked(remote.Addr(), "") == nil {
		return remote, errRefused
	}
	return remote, nil
}

// handler returns what serves host at addr: its own handler, or else the first one there.
func (n *Network) handler(addr netip.Addr, host string) http.Handler {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.handlerLocked(addr, canonical(host))
}

func (n *Network) handlerLocked(addr netip.Addr, name string) (found http.Handler) {
	for _, candidate := range n.names[addr.Unmap()] {
		if h := n.handlers[candidate]; h != nil && (found == nil || candidate == name) {
			found = h
		}
	}
	return found
}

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
