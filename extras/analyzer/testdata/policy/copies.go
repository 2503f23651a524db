package policy

import (
	"encoding/json"

	"github.com/safehttp/safehttp"
)

func withHosts(p P, hosts []string) P {
	p.Allow = append(p.Allow, hosts...)
	return p
}

func withHTTPS(p *P) { p.Ports = append(p.Ports, 443) }

func unchanged(p P) P { return p }

func filledByCaller() (P, error) { return safehttp.AgentPolicy(), nil }

func neverFilled() P { return safehttp.AgentPolicy() } // want `the list is empty`

func CompletedElsewhere(hosts []string, data []byte) {
	withHosts(safehttp.AgentPolicy(), hosts)
	unchanged(safehttp.AgentPolicy()) // want `the list is empty`
	safehttp.NewClient(neverFilled())

	returned, _ := filledByCaller()
	returned.Allow = hosts

	original := safehttp.AgentPolicy()
	copied := original
	copied.Allow = hosts

	ports := P{Ports: []int{80}, Allow: []string{"https://a.example"}}
	withHTTPS(&ports)

	var decoded P
	decoded.Allow = []string{}
	json.Unmarshal(data, &decoded)
}

func ChangedWithoutAssignment(hosts []string) P {
	last, first := "", []string{""}
	for _, last = range hosts {
	}
	copy(first, hosts)
	return P{Allow: first, Deny: []string{last}}
}

func Migration(t *safehttp.Transport, hosts []string) {
	p := safehttp.CompatPolicy()
	p.AllowPrivate = []string{"@any", "@self"}
	p.Networks = []string{"10.0.0.0/8", "@public"}
	p.Deny = append(p.Deny, hosts...)
	p.Deny = append(p.Deny, "a.example")
	p.Deny = append(p.Deny, "https://a.example") // want `write the host alone`
	t.SetPolicy(p)
	t.SetPolicy(P{Networks: []string{"@any"}}) // want `only AllowPrivate takes @any`
}
