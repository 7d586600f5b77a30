package session

import (
	"time"

	"github.com/tableroute/tableroute/internal/transport"
)

// lastCommandPatience is how often the session looks at a command whose client has stopped sending.
const lastCommandPatience = time.Second

// onClientHangUp runs on another goroutine. A client that has only closed its sending side looks the same as
// one that has died, and a server runs what either has sent. So nothing is given up unless the client is gone.
func (s *Session) onClientHangUp(how transport.HangUp) {
	target := s.target.conn
	if how == transport.Gone || s.activity.state.Load() == streaming {
		target.Interrupt(s.client.conn.Blame(errHungUp))
		_ = target.Socket().SetWriteDeadline(closeDeadline())
		return
	}
	s.client.stoppedSending.CompareAndSwap(nil, new(time.Now()))
	target.WhileReading(lastCommandPatience, s.passOnHangUp)
}

// passOnHangUp runs now and then while the target is waited for. Once the client's last command has taken a while,
// it closes the sending side of the target's leg too. The target then decides whether to go on, as it would directly.
// Doing so at once would cut off the look-ups that follow a statement.
func (s *Session) passOnHangUp() error {
	command := s.activity.commands.Load()
	switch {
	case s.activity.state.Load() == streaming:
		return s.client.conn.Blame(errHungUp)
	case command != s.commandAtLastLook:
		s.commandAtLastLook = command
	case !s.client.conn.HasAnotherCommand():
		s.target.conn.CloseWrite(s.client.conn.Blame(errHungUp))
	}
	return nil
}

// ClientLeft tells package rewrite that a wait on the client's behalf is pointless: it is gone, it is being cut off,
// or it stopped sending a while ago and has no further command. It does not block.
func (t *targetLeg) ClientLeft() bool {
	if t.conn.Interrupted() {
		return true
	}
	since := t.client.stoppedSending.Load()
	return since != nil && time.Since(*since) > lastCommandPatience && !t.client.conn.HasAnotherCommand()
}
