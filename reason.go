package safehttp

// A Reason is a stable code for why a call ended, fit for a metric's label.
// It decides the class of an [Error].
type Reason string

// Reasons of class [ErrBlocked].
const (
	ReasonInvalidURL          Reason = "invalid_url"
	ReasonURLTooLong          Reason = "url_too_long"
	ReasonStrictURL           Reason = "strict_url"
	ReasonScheme              Reason = "scheme"
	ReasonUserinfo            Reason = "userinfo"
	ReasonPort                Reason = "port"
	ReasonNotAllowed          Reason = "not_allowed"    // no Allow entry matches
	ReasonPathTraversal       Reason = "path_traversal" // the path could leave its Allow entry
	ReasonDenied              Reason = "denied"         // a Deny entry matches
	ReasonPrivateAddress      Reason = "private_address"
	ReasonUnroutableAddress   Reason = "unroutable_address" // unspecified, multicast or broadcast
	ReasonMetadata            Reason = "metadata_endpoint"
	ReasonMethod              Reason = "method"
	ReasonUpgrade             Reason = "upgrade"
	ReasonRequestTooLarge     Reason = "request_too_large"
	ReasonRedirect            Reason = "redirect" // refused by Policy.Redirects
	ReasonTooManyRedirects    Reason = "too_many_redirects"
	ReasonDowngrade           Reason = "downgrade"
	ReasonCrossOriginBody     Reason = "cross_origin_body"
	ReasonBrokenRedirectChain Reason = "broken_redirect_chain"
	ReasonInvalidArgument     Reason = "invalid_argument"
	ReasonContentType         Reason = "content_type" // from packages fetch and media
	ReasonMediaDisabled       Reason = "media_disabled"
)

// Reasons of class [ErrFailed].
const (
	ReasonTooManyLookups Reason = "too_many_lookups"
	ReasonDNS            Reason = "dns"
	ReasonConnection     Reason = "connection"
	ReasonTLS            Reason = "tls"
	ReasonProxy          Reason = "proxy"
	ReasonHTTP           Reason = "http"
	ReasonShortBody      Reason = "short_body"
	ReasonStatus         Reason = "status" // from packages media and retry
	ReasonWrite          Reason = "write"  // a download could not be written
	ReasonCanceled       Reason = "canceled"
)

// The reasons of the classes that have only one.
const (
	ReasonTimeout          Reason = "timeout"            // ErrTimeout
	ReasonResponseTooLarge Reason = "response_too_large" // ErrTooLarge
	ReasonConfig           Reason = "config"             // ErrConfig
)

func (r Reason) class() error {
	switch r {
	case ReasonInvalidURL, ReasonURLTooLong, ReasonStrictURL, ReasonScheme, ReasonUserinfo,
		ReasonPort, ReasonNotAllowed, ReasonPathTraversal, ReasonDenied,
		ReasonPrivateAddress, ReasonUnroutableAddress, ReasonMetadata,
		ReasonMethod, ReasonUpgrade, ReasonRequestTooLarge,
		ReasonRedirect, ReasonTooManyRedirects, ReasonDowngrade, ReasonCrossOriginBody, ReasonBrokenRedirectChain,
		ReasonInvalidArgument, ReasonContentType, ReasonMediaDisabled:
		return ErrBlocked
	case ReasonTimeout:
		return ErrTimeout
	case ReasonResponseTooLarge:
		return ErrTooLarge
	case ReasonConfig:
		return ErrConfig
	default:
		return ErrFailed
	}
}
