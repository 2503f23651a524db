package dest

import "net/netip"

// A Reason says which rule refused. The values are those of safehttp.Reason.
type Reason string

// The reasons for which a destination is refused.
const (
	InvalidURL        Reason = "invalid_url"
	InvalidArgument   Reason = "invalid_argument"
	URLTooLong        Reason = "url_too_long"
	StrictURL         Reason = "strict_url"
	Scheme            Reason = "scheme"
	Userinfo          Reason = "userinfo"
	Port              Reason = "port"
	NotAllowed        Reason = "not_allowed"
	PathTraversal     Reason = "path_traversal"
	Denied            Reason = "denied"
	PrivateAddress    Reason = "private_address"
	UnroutableAddress Reason = "unroutable_address"
	Metadata          Reason = "metadata_endpoint"
)

// waivable reports whether report-only mode lets such a refusal through.
func (r Reason) waivable() bool {
	switch r {
	case NotAllowed, PathTraversal, Denied, Port, PrivateAddress:
		return true
	default:
		return false
	}
}

// A Refusal says why a destination is not allowed.
//
// It is deliberately not an error. Callers must convert it to their own error
// type, and one that forgets to does not compile.
type Refusal struct {
	Reason  Reason
	Message string // safe to show to whoever chose the URL

	Host string     // set only if it is not the URL's host
	Addr netip.Addr // the address that was judged, if any
	Rule string     // the entry or range that decided
	Hint string     // the setting that would allow the destination
}

// InvalidURLMessage begins the message of every InvalidURL refusal of a URL.
const InvalidURLMessage = "the URL is not valid"

// Invalid refuses a malformed URL. why must not quote the URL.
func Invalid(why string) *Refusal {
	return &Refusal{Reason: InvalidURL, Message: InvalidURLMessage + ": " + why}
}
