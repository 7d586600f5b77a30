package session

import "time"

// Info describes a session. It holds no value from a statement.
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

	// ClientCompression and TargetCompression are zlib, zstd or empty.
	ClientCompression string `json:"client_compression,omitempty"`
	TargetCompression string `json:"target_compression,omitempty"`
	// BusySince is when the current command arrived.
	BusySince time.Time `json:"busy_since,omitzero"`
	// Shape is the statement that the target is running, with ? for each value.
	Shape string `json:"shape,omitempty"`
	// Stream is set while a relay's session is sending a binary log.
	Stream *StreamInfo `json:"stream,omitempty"`
}

// Info may be called from any goroutine.
func (s *Session) Info() Info {
	who := s.activity.identity.Load()
	received, sent := s.client.conn.Traffic()
	state := s.activity.state.Load()
	info := Info{
		ConnectionID: who.connectionID, Client: s.client.conn.Socket().RemoteAddr().String(),
		User: who.user, Schema: who.schema, ClientTLS: who.clientTLS, TargetTLS: who.targetTLS,
		State: stateNames[state], Started: s.activity.started,
		Commands: s.activity.commands.Load(), BytesReceived: received, BytesSent: sent,
		ClientCompression: string(who.clientCompression), TargetCompression: string(who.targetCompression),
		Stream: s.options.Relay.streamOf(&s.activity),
	}
	if state == busy || state == held {
		info.BusySince = s.activity.started.Add(time.Duration(s.activity.busySince.Load()))
	}
	if statement := s.activity.running.Load(); statement != nil {
		info.Shape = statement.Shape
	}
	return info
}
