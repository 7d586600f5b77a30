package session

import (
	"sync/atomic"
	"time"
)

// state is what a session is doing.
type state = int32

const (
	loggingIn state = iota
	busy
	idle
	idleInTransaction
	streaming
	closing
)

var stateNames = [...]string{"logging in", "busy", "idle", "idle in transaction", "sending a binary log", "closing"}

// activity is the part of a session that other goroutines look at and act on.
type activity struct {
	started  time.Time
	state    atomic.Int32
	draining atomic.Bool
	identity atomic.Pointer[identity]
	commands atomic.Uint64
}

// identity is who a session has logged in as. It is replaced, never changed.
type identity struct {
	connectionID         uint32
	user, schema         string
	clientTLS, targetTLS bool
}

func (a *activity) start() {
	a.started = time.Now()
	a.identity.Store(&identity{})
}

// drain asks the session to end. It returns idle or streaming if the caller must end the session's wait.
func (a *activity) drain() state {
	a.draining.Store(true)
	for _, waiting := range [...]state{idle, streaming} {
		if a.state.CompareAndSwap(waiting, closing) {
			return waiting
		}
	}
	return busy
}

// becomeIdle marks the session as waiting for a command, and reports whether it may stay.
func (a *activity) becomeIdle(inTransaction bool) bool {
	if inTransaction {
		a.state.Store(idleInTransaction)
		return true
	}
	a.state.Store(idle)
	return !a.draining.Load()
}

// becomeBusy marks the session as running a command, and reports whether that came before a drain.
func (a *activity) becomeBusy() bool { return a.state.Swap(busy) != closing }

// becomeStreaming marks the session as sending a binary log, and reports whether it may.
func (a *activity) becomeStreaming() bool {
	a.state.Store(streaming)
	return !a.draining.Load()
}

// setSchema records the source default schema, and reports whether it has changed.
func (a *activity) setSchema(schema []byte) bool {
	who := a.identity.Load()
	if who.schema == string(schema) {
		return false
	}
	changed := *who
	changed.schema = string(schema)
	a.identity.Store(&changed)
	return true
}
