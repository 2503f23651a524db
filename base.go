package safehttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"time"
)

// copyBase copies the settings of base that are safe to take, and fills in the
// defaults. It copies field by field, so that a field which a later Go release
// adds cannot open a way around the dialer.
func copyBase(base *http.Transport, p *Policy) (*http.Transport, error) {
	if base == nil {
		base = new(http.Transport)
	}
	// A transport writes to its own fields during its first request, and any
	// goroutine may be using DefaultTransport. Clone waits for those writes.
	// Other transports are not cloned, because Clone can change their tls.Config.
	if base == http.DefaultTransport {
		base = base.Clone()
	}
	switch {
	case base.DialTLSContext != nil || base.DialTLS != nil: //nolint:staticcheck // net/http still honors DialTLS.
		return nil, configError("Transport.Base.DialTLSContext", "a TLS dialer would connect without the guard; set DialContext and TLSClientConfig instead")
	case base.Protocols != nil && base.Protocols.UnencryptedHTTP2():
		return nil, configError("Transport.Base.Protocols", "with cleartext HTTP/2, an https request can be sent in the clear; turn UnencryptedHTTP2 off")
	}
	tlsConfig := cmp.Or(base.TLSClientConfig.Clone(), new(tls.Config))
	tlsConfig.NextProtos = nil // net/http sets it to match Protocols.

	return &http.Transport{
		DialContext:     baseDialer(base),
		TLSClientConfig: tlsConfig,
		Protocols:       baseProtocols(base),
		HTTP2:           new(*cmp.Or(base.HTTP2, new(http.HTTP2Config))),

		Proxy:                  base.Proxy,
		ProxyConnectHeader:     base.ProxyConnectHeader.Clone(),
		GetProxyConnectHeader:  base.GetProxyConnectHeader,
		OnProxyConnectResponse: base.OnProxyConnectResponse,

		DisableCompression:  base.DisableCompression,
		DisableKeepAlives:   base.DisableKeepAlives,
		MaxConnsPerHost:     base.MaxConnsPerHost,
		MaxIdleConnsPerHost: cmp.Or(base.MaxIdleConnsPerHost, 100),
		MaxIdleConns:        cmp.Or(base.MaxIdleConns, 1000),
		IdleConnTimeout:     cmp.Or(base.IdleConnTimeout, 90*time.Second),

		TLSHandshakeTimeout:    base.TLSHandshakeTimeout,
		ResponseHeaderTimeout:  base.ResponseHeaderTimeout,
		ExpectContinueTimeout:  base.ExpectContinueTimeout,
		MaxResponseHeaderBytes: headerLimit(p.MaxResponseHeaderBytes, base.MaxResponseHeaderBytes),
		ReadBufferSize:         base.ReadBufferSize,
		WriteBufferSize:        base.WriteBufferSize,
	}, nil
}

func baseDialer(base *http.Transport) func(context.Context, string, string) (net.Conn, error) {
	if base.DialContext != nil {
		return base.DialContext
	}
	if legacy := base.Dial; legacy != nil { //nolint:staticcheck // net/http still honors Dial.
		return func(_ context.Context, network, address string) (net.Conn, error) { return legacy(network, address) }
	}
	return new(net.Dialer).DialContext
}

// baseProtocols returns the HTTP versions that base asks for. TLSNextProto is
// read but not copied: its functions would send requests over the unchecked
// connections of the transport that they were made for.
func baseProtocols(base *http.Transport) *http.Protocols {
	var p http.Protocols
	if base.Protocols != nil {
		p.SetHTTP1(base.Protocols.HTTP1())
		p.SetHTTP2(base.Protocols.HTTP2())
		return &p
	}
	// These are the two older ways to turn HTTP/2 off.
	offByMap := base.TLSNextProto != nil && base.TLSNextProto["h2"] == nil
	offByALPN := base.TLSClientConfig != nil && len(base.TLSClientConfig.NextProtos) > 0 &&
		!slices.Contains(base.TLSClientConfig.NextProtos, "h2")
	p.SetHTTP1(true)
	p.SetHTTP2(!offByMap && !offByALPN)
	return &p
}

// headerLimit returns the lowest limit that is set. net/http has no value for
// "none", so that becomes 1 GiB.
func headerLimit(limits ...int64) int64 {
	lowest := int64(1 << 30)
	for _, limit := range limits {
		if limit > 0 {
			lowest = min(lowest, limit)
		}
	}
	return lowest
}
