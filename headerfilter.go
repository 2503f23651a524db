package safehttp

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// crossOriginHeaders carry no credential, so they may follow any redirect.
var crossOriginHeaders = []string{
	"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Content-Encoding", "Content-Type",
	"If-Modified-Since", "If-None-Match", "If-Range", "Range", "User-Agent",
}

// The functions here take header names in canonical form. A map's keys need
// not be: net/http sends "authorization" though Header.Del cannot see it.

func (p *Policy) crossesOrigins(name string) bool { return slices.Contains(p.CrossOriginHeaders, name) }

// onList treats a nil list as holding every name.
func onList(list []string, name string) bool { return list == nil || slices.Contains(list, name) }

func isHandshakeHeader(name string) bool {
	return name == "Upgrade" || name == "Connection" || strings.HasPrefix(name, "Sec-Websocket-")
}

// sends reports whether the hop may send a header or trailer.
func (h *hop) sends(name string) bool {
	switch name {
	case "Host", "Content-Length", "Transfer-Encoding", "Proxy-Authorization":
		return false
	}
	if h.chain.left && !h.crossesOrigins(name) && (name != "Cookie" || !hasOnlyJarCookies(h.req)) {
		return false
	}
	return onList(h.RequestHeaders, name) || h.upgrade && isHandshakeHeader(name)
}

// copySent copies what the hop may send. It keeps the keys as they are, for
// the sake of servers that mind their case.
func (h *hop) copySent(dst, src http.Header) http.Header {
	for key, values := range src {
		if h.sends(http.CanonicalHeaderKey(key)) {
			dst[key] = values
		}
	}
	return dst
}

func (h *hop) filterRequest() {
	h.out.Header = h.copySent(make(http.Header, len(h.req.Header)+1), h.req.Header)
	if h.req.Trailer != nil {
		h.out.Trailer = h.copySent(http.Header{}, h.req.Trailer)
	}
	// A userinfo needs its own Authorization, and opens the way for no other.
	if user := h.req.URL.User; user != nil && !onList(h.RequestHeaders, "Authorization") {
		password, _ := user.Password()
		h.out.SetBasicAuth(user.Username(), password)
	}
	h.upgrade = h.upgrade && h.sends("Upgrade")
}

func (h *hop) filterResponse(resp *http.Response) {
	h.filterReceived(resp.Header, resp.StatusCode)
	h.filterReceived(resp.Trailer, 0)
	if h.chain.left && hasCustomHost(h.req) {
		// The jar would file this origin's cookies under the first one's Host.
		delete(resp.Header, "Set-Cookie")
	}
}

// filterReceived filters, in place, the headers of a response with the given
// status, or trailers if that is 0.
func (p *Policy) filterReceived(header http.Header, status int) {
	if p.ResponseHeaders == nil {
		return
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		needed := status/100 == 3 && name == "Location" ||
			status == http.StatusSwitchingProtocols && isHandshakeHeader(name)
		return !needed && !slices.Contains(p.ResponseHeaders, name)
	})
}
