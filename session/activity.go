package session

import (
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/transport"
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
	idleWithTableLocks
	held
	closed
)

var stateNames = [...]string{
	loggingIn: "logging in", busy: "busy", idle: "idle", idleInTransaction: "idle in transaction",
	streaming: "sending a binary log", closing: "closing", idleWithTableLocks: "idle with locked tables",
	held: "held for a move", closed: "closing",
}

// activity is the part of a session that other goroutines look at and act on.
type activity struct {
	started  time.Time
	state    atomic.Int32
	draining atomic.Bool
	identity atomic.Pointer[identity]
	commands atomic.Uint64
	hold     atomic.Pointer[<-chan struct{}] // see Session.Hold

	busySince atomic.Int64                      // the age at which the latest command arrived
	running   atomic.Pointer[profile.Statement] // at the target now, or nil
}

// identity is who a session has logged in as. It is replaced, never changed.
type identity struct {
	connectionID                         uint32
	user, schema                         string
	clientTLS, targetTLS                 bool
	clientCompression, targetCompression transport.Algorithm
}

func (a *activity) start() {
	a.started = time.Now()
	a.identity.Store(&identity{})
}

// age is the clock for statements. It reads faster than the time of day.
func (a *activity) age() time.Duration { return time.Since(a.started) }

// drain asks the session to end. It returns the state in which the session waits, or busy if it does not.
func (a *activity) drain() state {
	a.draining.Store(true)
	for _, waiting := range [...]state{idle, idleWithTableLocks, streaming} {
		if a.state.CompareAndSwap(waiting, closing) {
			return waiting
		}
	}
	return busy
}

// becomeIdle marks the session as waiting for a command, and reports whether it may stay.
func (a *activity) becomeIdle(inTransaction, tablesLocked bool) bool {
	switch {
	case inTransaction:
		a.state.Store(idleInTransaction)
		return true
	case tablesLocked:
		a.state.Store(idleWithTableLocks)
	default:
		a.state.Store(idle)
	}
	return !a.draining.Load()
}

// becomeBusy marks the session as running a command, and reports whether that came before a drain.
func (a *activity) becomeBusy() bool {
	a.busySince.Store(int64(a.age()))
	return a.state.Swap(busy) != closing
}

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
