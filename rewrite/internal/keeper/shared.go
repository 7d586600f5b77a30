package keeper

import (
	"sync"

	"github.com/tableroute/tableroute/routing"
)

// Shared is what the connections under one set of rules have found out. The zero value is ready to use.
type Shared struct {
	mu    sync.RWMutex
	ready map[routing.Name]bool // source tables with no history, or with one in order

	sweeping sync.Mutex
	swept    map[string]bool // by account
}

// maxReady bounds the memory for names, which clients choose.
const maxReady = 1 << 18

func (s *Shared) isReady(source routing.Name) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.ready[source]
}

func (s *Shared) setReady(source routing.Name, ready bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ready == nil || len(s.ready) >= maxReady {
		s.ready = map[routing.Name]bool{}
	}
	if ready {
		s.ready[source] = true
	} else {
		delete(s.ready, source)
	}
}

func (s *Shared) setSwept(account string, swept bool) {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	if s.swept == nil {
		s.swept = map[string]bool{}
	}
	s.swept[account] = swept
}

func (s *Shared) sweepAgain() {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	clear(s.swept)
}
