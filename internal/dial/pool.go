package dial

import (
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
)

// maxProxyPools bounds the proxies, or credentials, whose connections are kept.
const maxProxyPools = 64

// A Pool holds the connections of one route: direct, or through one proxy with
// one set of credentials. net/http files HTTP/2 connections by target alone,
// so routes cannot share a transport.
type Pool struct {
	transport  *http.Transport
	proxy      string
	http2Conns atomic.Int64 // ever made
	retired    atomic.Bool
}

// RoundTrip sends req over one of the pool's connections.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	return p.transport.RoundTrip(req)
}

// AddedHTTP2 keeps idle HTTP/2 connections in bounds. net/http does not close
// them for MaxIdleConns, so each host would hold one until IdleConnTimeout.
func (p *Pool) AddedHTTP2() {
	if p.http2Conns.Add(1)%int64(max(p.transport.MaxIdleConns, 100)) == 0 {
		p.transport.CloseIdleConnections()
	}
}

// CloseIdleIfRetired closes the connection that a request has just returned to
// a pool that is no longer used.
func (p *Pool) CloseIdleIfRetired() {
	if p.retired.Load() {
		p.transport.CloseIdleConnections()
	}
}

// Pools holds a Pool for each route.
type Pools struct {
	template *http.Transport
	direct   *Pool

	mu      sync.Mutex
	proxied []*Pool // the most recently used last
}

// NewPools returns pools that are clones of template.
func NewPools(template *http.Transport) *Pools {
	direct := &Pool{transport: template.Clone()}
	direct.transport.Proxy = nil
	return &Pools{template: template, direct: direct}
}

// Get returns the pool for a proxy, or the direct one for nil.
func (s *Pools) Get(proxy *url.URL) *Pool {
	if proxy == nil {
		return s.direct
	}
	p, evicted := s.promote(proxy.String())
	if evicted != nil {
		evicted.retired.Store(true)
		evicted.CloseIdleIfRetired()
	}
	return p
}

func (s *Pools) promote(proxy string) (p, evicted *Pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.proxied, func(p *Pool) bool { return p.proxy == proxy }); i >= 0 {
		p = s.proxied[i]
		s.proxied = slices.Delete(s.proxied, i, i+1)
	} else {
		p = &Pool{transport: s.template.Clone(), proxy: proxy}
	}
	if len(s.proxied) == maxProxyPools {
		evicted = s.proxied[0]
		s.proxied = slices.Delete(s.proxied, 0, 1)
	}
	s.proxied = append(s.proxied, p)
	return p, evicted
}

// CloseIdle closes the idle connections of every pool.
func (s *Pools) CloseIdle() {
	s.mu.Lock()
	pools := append(slices.Clone(s.proxied), s.direct)
	s.mu.Unlock()
	for _, p := range pools {
		p.transport.CloseIdleConnections()
	}
}
