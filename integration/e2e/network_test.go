//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

// The guard refuses the addresses of its own machine, so the servers live in a
// second namespace, at the far end of a veth pair.
const (
	serverNamespace = "servers"

	ownAddr    = "93.184.216.1" // the client's
	publicAddr = "93.184.216.10"

	ownPrivateAddr = "10.99.0.1" // the client's
	privateAddr    = "10.99.0.10"
	dnsAddr        = "10.99.0.53"
	proxyAddr      = "10.99.0.80"
)

func buildNetwork(t *testing.T) {
	t.Helper()
	const far = "-n " + serverNamespace + " "
	ip(t, "netns add "+serverNamespace)
	ip(t, "link add name near type veth peer name far netns "+serverNamespace)
	for _, addr := range []string{ownAddr, ownPrivateAddr} {
		ip(t, "address add "+addr+"/24 dev near")
	}
	for _, addr := range []string{publicAddr, privateAddr, dnsAddr, proxyAddr} {
		ip(t, far+"address add "+addr+"/24 dev far")
	}
	for _, link := range []string{"link set dev lo", "link set dev near", far + "link set dev lo", far + "link set dev far"} {
		ip(t, link+" up")
	}

	for _, side := range []string{"", far} {
		for route := range strings.Lines(ip(t, side+"route show table all")) {
			onLink := strings.Contains(route, " dev lo ") || strings.Contains(route, " dev near ") || strings.Contains(route, " dev far ")
			if !onLink || strings.Contains(route, "default") || strings.Contains(route, " via ") {
				t.Fatalf("there is a route out: %s", route)
			}
		}
	}
}

func ip(t *testing.T, args string) string {
	t.Helper()
	out, err := exec.Command("ip", strings.Fields(args)...).CombinedOutput() //nolint:gosec // The arguments are the test's.
	if err != nil {
		t.Fatalf("ip %s: %v\n%s", args, err, out)
	}
	return string(out)
}
