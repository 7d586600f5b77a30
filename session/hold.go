package session

import "context"

// Hold makes the session wait before it logs in, and before any command outside a transaction or LOCK TABLES,
// until released is closed. Call it with nil before closing that channel. It may be called from any goroutine.
func (s *Session) Hold(released <-chan struct{}) {
	if released == nil {
		s.activity.hold.Store(nil)
		return
	}
	s.activity.hold.Store(&released)
}

// Quiet reports whether the session has nothing running on the target and no transaction or table lock there.
// Under a hold it then stays so. It may be called from any goroutine.
func (s *Session) Quiet() bool {
	state := s.activity.state.Load()
	return state == idle || state == held || state == closed
}

// waitWhileHeld must be called in an active state, which is how a hold that it misses will see the session.
func (s *Session) waitWhileHeld(ctx context.Context) error {
	for !s.holdsLocks() {
		released := s.activity.hold.Load()
		if released == nil {
			break
		}
		s.client.conn.LeaveLoop()
		active := s.activity.state.Swap(held)
		select {
		case <-*released:
		case <-ctx.Done():
			return errDrained
		}
		s.activity.state.Store(active)
	}
	return nil
}

// holdsLocks reports whether others may be waiting for this session to go on.
func (s *Session) holdsLocks() bool { return s.target.InTransaction() || s.target.tablesLocked }
