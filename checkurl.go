package safehttp

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/safehttp/safehttp/internal/canon"
	"github.com/safehttp/safehttp/internal/ipclass"
	"github.com/safehttp/safehttp/internal/rules"
)

// checkURL applies every rule that needs no network, to u and its parsed form t.
func (r *rulebook) checkURL(v *verdict, u *url.URL, t *target) error {
	switch {
	case exceeds(t.length(u), r.MaxURLLength):
		return refusal(ReasonURLTooLong, fmt.Sprintf("the URL is longer than %d bytes", r.MaxURLLength), "raise Policy.MaxURLLength")
	case !slices.Contains(r.Schemes, t.scheme):
		return refusal(ReasonScheme, "the URL must begin with "+r.Schemes[0]+"://", fmt.Sprintf("add %q to Policy.Schemes", t.scheme))
	case u.User != nil && !r.AllowUserinfo:
		return refusal(ReasonUserinfo, "the URL must not have a user name or password", "set Policy.AllowUserinfo")
	}
	if err := r.checkStrict(u); err != nil {
		return err
	}
	return r.checkEndpoint(v, t.origin, t.path)
}

func (r *rulebook) checkStrict(u *url.URL) error {
	if !r.StrictURLs {
		return nil
	}
	if err := canon.CheckStrict(u); err != nil {
		return refusal(ReasonStrictURL, err.Error(), "turn Policy.StrictURLs off")
	}
	return nil
}

// checkEndpoint applies the lists and the port rules, and the address rules
// too where the host needs no lookup.
func (r *rulebook) checkEndpoint(v *verdict, o origin, path string) error {
	if addr := o.host.Addr; addr.IsValid() {
		rule, e := r.judge(o, addr)
		if v.addr, v.rule = addr, rule; e != nil && v.enforce(e) != nil {
			return e
		}
	} else if err := r.checkDenied(v, o); err != nil {
		return err
	}
	if o.host.IsLocalhost() {
		if _, err := r.checkAnswers(v, o, loopbacks, true); err != nil {
			return err
		}
	}
	if err := r.checkAllowed(v, o, path); err != nil {
		return err
	}
	return r.checkPort(v, o)
}

// checkDenied applies the metadata list and Deny to a host as it is written.
func (r *rulebook) checkDenied(v *verdict, o origin) error {
	if ipclass.IsMetadataName(o.host.Name) {
		return metadataRefusal(o.host.Name)
	}
	if entry, _ := r.deny.Name(o.host, o.port); entry != "" {
		if err := v.enforce(denial(entry)); err != nil {
			return err
		}
	}
	for _, addr := range fixedAddrs(o.host) {
		if _, e := r.judge(o, addr); e != nil && (e.Reason == ReasonMetadata || e.Reason == ReasonDenied) {
			if err := v.enforce(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rulebook) checkAllowed(v *verdict, o origin, path string) error {
	if r.allow == nil {
		return nil
	}
	entry, byPath := r.allowEntry(o, path)
	switch {
	case entry == "":
		hint := fmt.Sprintf("add %q to Policy.Allow", strings.TrimPrefix(o.String(), "tcp://"))
		return v.enforce(refusal(ReasonNotAllowed, "the destination is not on the list of allowed ones", hint))
	case byPath && canon.Traverses(path):
		e := refusal(ReasonPathTraversal, "the URL's path could be read as leaving the allowed one", "write the Policy.Allow entry without a path")
		e.Rule = entry
		return v.enforce(e)
	}
	v.rule = cmp.Or(v.rule, entry)
	return nil
}

func (r *rulebook) allowEntry(o origin, path string) (entry string, byPath bool) {
	if isHTTP(o.scheme) {
		return r.allow.Match(o.scheme, o.host, o.port, path)
	}
	// A bare connection may carry any scheme, and has no path to match.
	for _, scheme := range r.Schemes {
		if entry, _ = r.allow.Match(scheme, o.host, o.port, ""); entry != "" {
			break
		}
	}
	return entry, false
}

func (r *rulebook) checkPort(v *verdict, o origin) error {
	listed := slices.Contains(r.Ports, int(o.port))
	if r.Ports == nil {
		_, bad := slices.BinarySearch(badPorts, o.port)
		listed = !bad
	}
	if listed || r.allowPorts.WritesPort(o.host, o.port) || r.allowPrivate.WritesPort(o.host, o.port) {
		return nil
	}
	return v.enforce(refusal(ReasonPort, "the port is not allowed", fmt.Sprintf("list %d in Policy.Ports", o.port)))
}

// badPorts are those that the Fetch standard refuses, in order: their services
// can take an HTTP request for commands of their own.
var badPorts = []uint16{
	1, 7, 9, 11, 13, 15, 17, 19, 20, 21, 22, 23, 25, 37, 42, 43, 53, 69, 77, 79, 87, 95,
	101, 102, 103, 104, 109, 110, 111, 113, 115, 117, 119, 123, 135, 137, 139, 143, 161, 179,
	389, 427, 465, 512, 513, 514, 515, 526, 530, 531, 532, 540, 548, 554, 556, 563, 587,
	601, 636, 989, 990, 993, 995, 1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061,
	6000, 6566, 6665, 6666, 6667, 6668, 6669, 6679, 6697, 10080,
}

// checkHostHeader vets a Request.Host, by which a server may route, and
// returns its canonical form.
func (r *rulebook) checkHostHeader(v *verdict, header string, t *target) (string, error) {
	host, port, err := canon.ParseAuthority(header)
	if err != nil {
		return "", refusal(ReasonInvalidURL, "the Host header is not valid: "+err.Error(), "")
	}
	canonical := authority(host, port, header)
	if host.Name == t.host.Name && (port == 0 || port == t.port) {
		return canonical, nil
	}
	// With no port, the header can mean the default port or the one that the
	// request arrives on. Deny holds for both, and Allow may grant either.
	named := origin{t.scheme, host, cmp.Or(port, rules.DefaultPort(t.scheme))}
	reached := origin{t.scheme, host, cmp.Or(port, t.port)}
	if err := cmp.Or(r.checkDenied(v, named), r.checkDenied(v, reached)); err != nil {
		return "", at(host, err)
	}
	if r.checkAllowed(new(verdict), reached, t.path) == nil {
		return canonical, nil
	}
	return canonical, at(host, r.checkAllowed(v, named, t.path))
}
