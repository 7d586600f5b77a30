package session

import "time"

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
	who := s.activity.identity.Load()
	received, sent := s.client.conn.Traffic()
	return Info{
		ConnectionID: who.connectionID, Client: s.client.conn.Socket().RemoteAddr().String(),
		User: who.user, Schema: who.schema, ClientTLS: who.clientTLS, TargetTLS: who.targetTLS,
		State: stateNames[s.activity.state.Load()], Started: s.activity.started,
		Commands: s.activity.commands.Load(), BytesReceived: received, BytesSent: sent,
	}
}
