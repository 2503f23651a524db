package main

import (
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/safehttp/safehttp"
)

const (
	// maxNewLookups keeps a long list from flooding the resolver. A policy's
	// own limit is far higher, since it is meant for a whole server.
	maxNewLookups = 64
	// A lookup that has taken slowLookup is waiting for a silent name server,
	// which costs the resolver little. It then counts only against maxLookups.
	slowLookup = time.Second
	maxLookups = 256
	// maxChecks bounds the goroutines, since many URLs may wait for one name.
	maxChecks = 4096
)

// A lookupLimiter runs checks concurrently, so that the resolver is not
// flooded, and names that get no answer do not hold up the others.
type lookupLimiter struct {
	// Each channel has an element for each name or check that it counts.
	newNames, allNames, checks chan struct{}

	mu    sync.Mutex
	names map[string]*pendingName
}

// A pendingName is a name that is being looked up. The guard makes one lookup
// for all the checks of a name, so the name counts only once.
type pendingName struct {
	checks int
	slow   *time.Timer // takes the name out of newNames
}

// newLookupLimiter returns a limiter that also keeps to a policy's MaxLookups.
func newLookupLimiter(policyLimit int) *lookupLimiter {
	limit := maxLookups
	if policyLimit != safehttp.NoLimit {
		limit = min(limit, policyLimit)
	}
	return &lookupLimiter{
		newNames: make(chan struct{}, maxNewLookups),
		allNames: make(chan struct{}, limit),
		checks:   make(chan struct{}, maxChecks),
		names:    map[string]*pendingName{},
	}
}

// start waits until rawURL's host may be looked up, and then runs check in a
// goroutine. Calls of start must not be concurrent.
func (l *lookupLimiter) start(rawURL string, check func()) {
	var name string
	if u, err := url.Parse(rawURL); err == nil {
		name = strings.ToLower(u.Hostname())
	}
	l.checks <- struct{}{}
	if !l.join(name) {
		l.add(name)
	}
	go func() {
		defer l.leave(name)
		check()
	}()
}

// join counts one more check of name, if it is being looked up already.
func (l *lookupLimiter) join(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	pending, ok := l.names[name]
	if ok {
		pending.checks++
	}
	return ok
}

// add waits until there is room for another name.
func (l *lookupLimiter) add(name string) {
	l.allNames <- struct{}{}
	l.newNames <- struct{}{}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.names[name] = &pendingName{checks: 1, slow: time.AfterFunc(slowLookup, func() { <-l.newNames })}
}

func (l *lookupLimiter) leave(name string) {
	<-l.checks
	l.mu.Lock()
	defer l.mu.Unlock()
	pending := l.names[name]
	if pending.checks--; pending.checks > 0 {
		return
	}
	delete(l.names, name)
	if pending.slow.Stop() {
		<-l.newNames
	}
	<-l.allNames
}
