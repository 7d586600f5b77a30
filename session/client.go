package session

import (
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/transport"
	"github.com/tableroute/tableroute/internal/wire"
)

// keptScratch is the most that an idle session keeps of each scratch buffer, in elements.
const keptScratch = 1 << 10

// result is the packet that ends one result: an OK or EOF, or a failure. It is held back,
// and outlives look-ups, so that the proxy's state follows the target's before the client gets it.
type result struct {
	ok      wire.OK
	failure *mysql.MyError
	refused bool // the failure did not come from running the statement
}

// outcome is the result as package rewrite takes it.
func (r *result) outcome() error {
	if r.failure == nil {
		return nil
	}
	return r.failure
}

// clientLeg is the connection to the client.
type clientLeg struct {
	conn           *transport.Conn
	greeted        bool
	stoppedSending atomic.Pointer[time.Time]
	scratch        []byte // the packet being encoded
}

func (c *clientLeg) writeResult(end *result) error {
	if end.failure != nil {
		return c.writeError(end.failure)
	}
	c.scratch = end.ok.Append(c.scratch[:0])
	return c.conn.WritePacket(c.scratch)
}

func (c *clientLeg) writeError(failure *mysql.MyError) error {
	c.scratch = wire.AppendErr(c.scratch[:0], failure)
	return c.conn.WritePacket(c.scratch)
}

// sendFinalError sends the error with which a connection ends, if the client is still there to take it.
func (c *clientLeg) sendFinalError(failure *mysql.MyError) {
	if !c.greeted { // a client would show the SQLSTATE as part of the message
		failure = &mysql.MyError{Code: failure.Code, Message: failure.Message}
	}
	_ = c.conn.Socket().SetWriteDeadline(closeDeadline())
	if c.writeError(failure) == nil {
		_ = c.conn.Flush()
	}
}

// ask sends a challenge of the login and returns the client's answer.
func (c *clientLeg) ask(challenge ...[]byte) ([]byte, error) {
	if err := c.conn.Send(challenge...); err != nil {
		return nil, err
	}
	return c.conn.ReadPacket()
}

// trim gives back the memory that the last command needed.
func (c *clientLeg) trim() {
	c.conn.Trim()
	c.scratch = trimmed(c.scratch)
}

func trimmed[T any](scratch []T) []T {
	if cap(scratch) > keptScratch {
		return nil
	}
	return scratch
}
