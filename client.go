package safehttp

import (
	"fmt"
	"net/http"
)

// Client returns a client that uses t and its CheckRedirect. It is not a use:
// the fields of t can still be changed.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: t.CheckRedirect}
}

// NewClient returns a guarded client, or the error in p.
func NewClient(p Policy) (*http.Client, error) {
	return Wrap(nil, p)
}

// Wrap returns a guarded client with the settings of c, which it leaves alone.
//
// The new client keeps c's Jar and takes c's [*http.Transport] as
// [Transport.Base]. It runs c's CheckRedirect before the guard's. If p.Timeout
// is zero it takes over c.Timeout; if both are set, both hold.
//
// The new client's Transport is a [*Transport], whose other fields can be set
// until its first use. If c uses a proxy, the environment's included, requests
// fail until [Transport.Proxy] is set. Wrap cannot put a dialer into any other
// kind of RoundTripper, so that is an error.
func Wrap(c *http.Client, p Policy) (*http.Client, error) {
	var wrapped http.Client
	if c != nil {
		wrapped = *c
		if c.Transport == nil {
			// c uses the environment's proxy, which must not be dropped in silence.
			wrapped.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment}
		}
	}
	base, ok := wrapped.Transport.(*http.Transport)
	if !ok && wrapped.Transport != nil {
		return nil, configError(fmt.Sprintf("Client.Transport is a %T", wrapped.Transport),
			"only a *http.Transport can be wrapped; put the guard innermost, by giving that RoundTripper a *safehttp.Transport to send through")
	}
	if p.Timeout == 0 && wrapped.Timeout > 0 {
		p.Timeout, wrapped.Timeout = wrapped.Timeout, 0
	}
	t := &Transport{Policy: p.clone(), Base: base}
	if err := t.Validate(); err != nil {
		return nil, err
	}
	theirs := wrapped.CheckRedirect
	wrapped.Transport = t
	wrapped.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		if theirs != nil {
			if err := theirs(req, via); err != nil {
				return err
			}
		}
		return t.CheckRedirect(req, via)
	}
	return &wrapped, nil
}
