package proxy

import (
	"maps"
	"slices"
	"sync"

	"github.com/tableroute/tableroute/session"
)

// sessionSet holds the open sessions.
type sessionSet struct {
	mu   sync.Mutex
	open map[*session.Session]struct{}
	hold <-chan struct{} // nil unless statements are held
}

// add reports false if limit sessions are open already. Zero is no limit.
func (set *sessionSet) add(s *session.Session, limit int) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if limit > 0 && len(set.open) >= limit {
		return false
	}
	if set.open == nil {
		set.open = map[*session.Session]struct{}{}
	}
	set.open[s] = struct{}{}
	s.Hold(set.hold)
	return true
}

func (set *sessionSet) remove(s *session.Session) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.open, s)
}

func (set *sessionSet) count() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return len(set.open)
}

func (set *sessionSet) list() []*session.Session {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.Collect(maps.Keys(set.open))
}

// setHold applies [session.Session.Hold] to the open sessions and to those that are added later.
func (set *sessionSet) setHold(released <-chan struct{}) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.hold = released
	for s := range set.open {
		s.Hold(released)
	}
}
