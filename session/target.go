package session

import (
	"context"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// targetLeg is the connection to the target, and what its packets have told about its state.
type targetLeg struct {
	conn         *transport.Conn
	client       *clientLeg // gets the error with which the target hangs up
	greeting     wire.Greeting
	capabilities wire.Capabilities // they say how payloads are laid out, on both legs
	status       uint16            // from the latest OK or EOF
	tablesLocked bool              // by LOCK TABLES
	lost         error             // why a look-up could not be finished

	reply wire.Reply // to the latest command
	held  []byte     // the storage of the latest result
}

func (t *targetLeg) dial(ctx context.Context, target Target, timeout time.Duration) error {
	var client *transport.Conn
	if t.client != nil {
		client = t.client.conn
	}
	conn, err := transport.Dial(ctx, client, target.Network(), target.Address, timeout)
	if err != nil {
		return err
	}
	t.conn = conn
	t.conn.SetLimit(loginPacketLimit)
	t.conn.SetDeadline(time.Now().Add(timeout))
	return nil
}

// readGreeting returns a *mysql.MyError if the target sent one instead.
func (t *targetLeg) readGreeting() error {
	payload, err := t.conn.ReadPacket()
	if err != nil {
		return err
	}
	if failure, err := wire.ParseErr(payload); err == nil {
		return t.conn.Blame(failure)
	}
	t.greeting, err = wire.ParseGreeting(payload)
	if err != nil {
		return t.conn.Blame(err)
	}
	return nil
}

func (t *targetLeg) isMariaDB() bool { return strings.Contains(t.greeting.ServerVersion, "MariaDB") }

// ConnectionID returns the id by which the target knows this connection.
func (t *targetLeg) ConnectionID() uint32 { return t.greeting.ConnectionID }

// InTransaction reports whether a transaction is open.
func (t *targetLeg) InTransaction() bool { return t.status&mysql.SERVER_STATUS_IN_TRANS != 0 }

// send starts a command, whose reply the caller reads with next.
func (t *targetLeg) send(pieces ...[]byte) error {
	t.reply = wire.NewReply(pieces[0], t.capabilities)
	t.conn.StartCommand()
	err := t.conn.Send(pieces...)
	if err != nil {
		t.forwardFinalError()
	}
	return err
}

// post queues a command that has no reply. It travels with the next one, or when the client falls silent.
func (t *targetLeg) post(command []byte) error {
	t.conn.StartCommand()
	return t.conn.WritePacket(command)
}

// next reads a packet of the reply, and follows the transaction's state. The payload is valid until the next read.
func (t *targetLeg) next() (wire.Part, []byte, error) {
	payload, err := t.conn.ReadPacket()
	if err != nil {
		return 0, nil, err
	}
	part, err := t.accept(payload)
	return part, payload, err
}

// accept is next for a packet that has been read already.
func (t *targetLeg) accept(payload []byte) (wire.Part, error) {
	part, err := t.reply.Next(payload)
	switch {
	case err != nil:
		return 0, t.conn.Blame(err)
	case part != wire.PartEnd && part != wire.PartSeparator:
	case t.reply.Err == nil:
		t.status = t.reply.OK.Status
	case t.reply.Err.Code == mysql.ER_LOCK_DEADLOCK: // an error has no status, but this one always rolls back
		t.status &^= mysql.SERVER_STATUS_IN_TRANS
	}
	return part, nil
}

// result returns the reply's latest PartEnd or PartSeparator. It is valid until the next call.
func (t *targetLeg) result() result {
	end := result{ok: t.reply.OK, failure: t.reply.Err}
	t.held = end.ok.MoveTo(t.held)
	return end
}

// skipReply reads a reply that the client is not to see.
func (t *targetLeg) skipReply() error {
	for !t.reply.Done() {
		if _, _, err := t.next(); err != nil {
			return err
		}
	}
	return nil
}

// quit says goodbye, as the target otherwise counts an aborted client.
func (t *targetLeg) quit() {
	_ = t.conn.Socket().SetWriteDeadline(closeDeadline())
	t.conn.StartCommand()
	_ = t.conn.Send([]byte{mysql.COM_QUIT})
}

// forwardFinalError gives the client the reason that the target sent as it hung up: a timeout, or a packet too large.
// The proxy adds no error of its own here, as a client would take it to mean that the statement did not happen.
func (t *targetLeg) forwardFinalError() {
	t.conn.SetDeadline(closeDeadline())
	payload, err := t.conn.ReadPacket()
	if err != nil {
		return
	}
	if failure, err := wire.ParseErr(payload); err == nil {
		t.client.sendFinalError(failure)
	}
}

// trim gives back the memory that the last command needed.
func (t *targetLeg) trim() {
	t.conn.Trim()
	t.reply, t.held = wire.Reply{}, trimmed(t.held)
}
