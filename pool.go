package safehttp

import (
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
)

// maxProxyPools bounds the proxies, or credentials, whose connections are kept.
const maxProxyPools = 64

// A pool holds the connections of one route: direct, or through one proxy with
// one set of credentials. net/http files HTTP/2 connections by target alone,
// so routes cannot share a transport.
type pool struct {
	*http.Transport
	proxy      string
	http2Conns atomic.Int64 // ever made
	retired    atomic.Bool
}

func newPool(base *http.Transport, proxy string) *pool {
	t := base.Clone()
	t.DialContext = dialHop
	t.DisableCompression = true // See askForGzip.
	t.Proxy = nil
	if proxy != "" {
		t.Proxy = forwardProxy
	}
	return &pool{Transport: t, proxy: proxy}
}

// addedHTTP2 keeps idle HTTP/2 connections in bounds. net/http does not close
// them for MaxIdleConns, so each host would hold one until IdleConnTimeout.
func (p *pool) addedHTTP2() {
	if p.http2Conns.Add(1)%int64(max(p.MaxIdleConns, 100)) == 0 {
		p.CloseIdleConnections()
	}
}

// tidy closes the connection that a request has just returned to a retired pool.
func (p *pool) tidy() {
	if p.retired.Load() {
		p.CloseIdleConnections()
	}
}

type poolSet struct {
	base   *http.Transport
	direct *pool

	mu      sync.Mutex
	proxied []*pool // the most recently used last
}

func newPoolSet(base *http.Transport) *poolSet {
	return &poolSet{base: base, direct: newPool(base, "")}
}

// get returns the pool for a proxy, or the direct one for nil.
func (s *poolSet) get(proxy *url.URL) *pool {
	if proxy == nil {
		return s.direct
	}
	p, evicted := s.promote(proxy.String())
	if evicted != nil {
		evicted.retired.Store(true)
		evicted.tidy()
	}
	return p
}

func (s *poolSet) promote(proxy string) (p, evicted *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.proxied, func(p *pool) bool { return p.proxy == proxy }); i >= 0 {
		p = s.proxied[i]
		s.proxied = slices.Delete(s.proxied, i, i+1)
	} else {
		p = newPool(s.base, proxy)
	}
	if len(s.proxied) == maxProxyPools {
		evicted = s.proxied[0]
		s.proxied = slices.Delete(s.proxied, 0, 1)
	}
	s.proxied = append(s.proxied, p)
	return p, evicted
}

func (s *poolSet) closeIdle() {
	s.mu.Lock()
	pools := append(slices.Clone(s.proxied), s.direct)
	s.mu.Unlock()
	for _, p := range pools {
		p.CloseIdleConnections()
	}
}
