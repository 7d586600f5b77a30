package session

import "time"

// The values of Session.state.
const (
	loggingIn int32 = iota
	busy
	idle
	idleInTransaction
	streaming
	leaving
)

var stateNames = [...]string{"logging in", "busy", "idle", "idle in transaction", "sending a binary log", "closing"}

// Drain ends the session as soon as it is between commands and outside a transaction.
// It may be called from any goroutine.
func (s *Session) Drain() {
	s.draining.Store(true)
	if s.state.CompareAndSwap(idle, leaving) {
		s.client.Interrupt(errDrained)
	}
	if s.state.CompareAndSwap(streaming, leaving) { // a dump never ends by itself, and its replica can resume
		s.target.Interrupt(errDrained)
	}
}

// rest marks the session as waiting for a command, and reports whether it may stay.
func (s *Session) rest() bool {
	if s.inTransaction() {
		s.state.Store(idleInTransaction)
		return true
	}
	s.state.Store(idle)
	return !s.draining.Load()
}

// wake marks the session as busy, and reports whether that came before a drain.
func (s *Session) wake() bool { return s.state.Swap(busy) != leaving }

// identity is who a session has logged in as. It is replaced, never changed.
type identity struct {
	connectionID         uint32
	user, schema         string
	clientTLS, targetTLS bool
}

// Info describes a session. It holds no statement and no value.
type Info struct {
	ConnectionID  uint32    `json:"connection_id"` // the target's, as KILL takes it
	Client        string    `json:"client"`
	User          string    `json:"user"`
	Schema        string    `json:"schema"`
	State         string    `json:"state"`
	ClientTLS     bool      `json:"client_tls"`
	TargetTLS     bool      `json:"target_tls"`
	Started       time.Time `json:"started"`
	Commands      uint64    `json:"commands"`
	BytesReceived uint64    `json:"bytes_received"`
	BytesSent     uint64    `json:"bytes_sent"`
}

// Info may be called from any goroutine.
func (s *Session) Info() Info {
	who := s.identity.Load()
	received, sent := s.client.Traffic()
	return Info{
		ConnectionID: who.connectionID, Client: s.client.Socket().RemoteAddr().String(), User: who.user, Schema: who.schema,
		State: stateNames[s.state.Load()], ClientTLS: who.clientTLS, TargetTLS: who.targetTLS,
		Started: s.started, Commands: s.commands.Load(), BytesReceived: received, BytesSent: sent,
	}
}

// noteSchema records the source default schema, and reports whether it has changed.
func (s *Session) noteSchema(schema []byte) bool {
	who := s.identity.Load()
	if who.schema == string(schema) {
		return false
	}
	changed := *who
	changed.schema = string(schema)
	s.identity.Store(&changed)
	return true
}
