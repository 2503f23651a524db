package safehttp

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A headerFilter decides which headers and trailers of one request go out, and
// which of its response's come back.
//
// Its methods take names in canonical form. The keys of a header map need not
// be: net/http sends "authorization", though Header.Del cannot see it.
type headerFilter struct {
	policy      *Policy
	req         *http.Request // the caller's
	crossOrigin bool          // a redirect has left the first origin
	upgrade     bool          // the request asks for a WebSocket
}

// sends reports whether the request may send a header or trailer.
func (f *headerFilter) sends(name string) bool {
	switch name {
	case "Host", "Content-Length", "Transfer-Encoding":
		return false // net/http writes these itself. A second copy could smuggle a request.
	case "Proxy-Authorization":
		return false // Through a tunnel, it would reach the origin.
	}
	// Any header can hold a credential, so only listed ones go to another origin.
	if f.crossOrigin && !f.crossesOrigins(name) {
		if name != "Cookie" || !f.hasOnlyJarCookies() {
			return false
		}
	}
	return f.isListed(name) || f.upgrade && isHandshakeHeader(name)
}

func (f *headerFilter) crossesOrigins(name string) bool {
	return slices.Contains(f.policy.CrossOriginHeaders, name)
}

func (f *headerFilter) isListed(name string) bool {
	return f.policy.RequestHeaders == nil || slices.Contains(f.policy.RequestHeaders, name)
}

func isHandshakeHeader(name string) bool {
	return name == "Upgrade" || name == "Connection" || strings.HasPrefix(name, "Sec-Websocket-")
}

// filterRequest gives out its own copy of the headers that may be sent.
func (f *headerFilter) filterRequest(out *http.Request) {
	out.Header = make(http.Header, len(f.req.Header)+1)
	f.copySent(out.Header, f.req.Header)
	if f.req.Trailer != nil {
		out.Trailer = http.Header{}
		f.copyTrailer(out.Trailer)
	}
	// An allowed userinfo needs an Authorization header. It is made anew, so
	// that a URL with a userinfo cannot let the caller's own one through.
	if user := f.req.URL.User; user != nil && !f.isListed("Authorization") {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	f.upgrade = f.upgrade && f.sends("Upgrade")
}

// copyTrailer copies the trailers that may be sent, with their current values.
func (f *headerFilter) copyTrailer(dst http.Header) { f.copySent(dst, f.req.Trailer) }

// copySent keeps the keys as they are, because some servers care about case.
func (f *headerFilter) copySent(dst, src http.Header) {
	for key, values := range src {
		if f.sends(http.CanonicalHeaderKey(key)) {
			dst[key] = values
		}
	}
}

// clearedKey marks a request that clearForJar has changed. Its value is the
// redirect response, so that no other request can inherit the mark.
type clearedKey struct{}

// clearForJar removes the caller's credentials from a redirect to another
// origin. It runs in CheckRedirect, before http.Client adds the jar's cookies.
// Afterwards, those could not be told from the caller's own Cookie header.
func (f *headerFilter) clearForJar() {
	if !f.crossOrigin {
		return
	}
	req := f.req
	maps.DeleteFunc(req.Header, func(key string, _ []string) bool {
		return !f.crossesOrigins(http.CanonicalHeaderKey(key))
	})
	req.Host = "" // The jar picks cookies by it.
	*req = *req.WithContext(context.WithValue(req.Context(), clearedKey{}, req.Response))
}

// hasOnlyJarCookies reports whether the jar chose the request's cookies, for its URL.
func (f *headerFilter) hasOnlyJarCookies() bool {
	redirect, _ := f.req.Context().Value(clearedKey{}).(*http.Response)
	return redirect == f.req.Response && !hasCustomHost(f.req)
}

func hasCustomHost(req *http.Request) bool { return req.Host != "" && req.Host != req.URL.Host }

func (f *headerFilter) filterResponse(resp *http.Response) {
	f.filterReceived(resp.Header, resp.StatusCode)
	f.filterReceived(resp.Trailer, 0)
	if f.crossOrigin && hasCustomHost(f.req) {
		// The jar would store this origin's cookies under the first origin's Host.
		delete(resp.Header, "Set-Cookie")
	}
}

// filterReceived filters, in place, the headers of a response with the given
// status, or its trailers if status is 0.
func (f *headerFilter) filterReceived(header http.Header, status int) {
	if f.policy.ResponseHeaders == nil {
		return
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		if status/100 == 3 && name == "Location" {
			return false
		}
		if status == http.StatusSwitchingProtocols && isHandshakeHeader(name) {
			return false
		}
		return !slices.Contains(f.policy.ResponseHeaders, name)
	})
}
