package egress

import (
	"context"
	"sync"

	"github.com/safehttp/safehttp"
)

// A tunnelSet counts a proxy's tunnels, and can end them all.
type tunnelSet struct {
	limit    int
	ctx      context.Context // Every tunnel ends with it.
	closeAll context.CancelFunc

	mu       sync.Mutex
	open     int
	refusing bool
	drained  chan struct{} // closed once refusing is set and open is 0
}

func newTunnelSet(limit int) *tunnelSet {
	s := &tunnelSet{limit: limit, drained: make(chan struct{})}
	s.ctx, s.closeAll = context.WithCancel(context.Background())
	return s
}

// reserve takes a place for one tunnel. Unless it fails, release must follow.
func (s *tunnelSet) reserve() *failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusing {
		return shuttingDown
	}
	if s.limit != safehttp.NoLimit && s.open >= s.limit {
		return tooManyTunnels
	}
	s.open++
	return nil
}

func (s *tunnelSet) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
	if s.refusing && s.open == 0 {
		close(s.drained)
	}
}

func (s *tunnelSet) refuseNew() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.refusing && s.open == 0 {
		close(s.drained)
	}
	s.refusing = true
}

// wait returns once refuseNew has been called and every tunnel has ended, or ctx has.
func (s *tunnelSet) wait(ctx context.Context) error {
	select {
	case <-s.drained:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open > 0 {
		return ctx.Err()
	}
	return nil
}
