package sqlconn

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/wire"
)

// keptBuffer is the most memory that a connection holds on to between statements.
const keptBuffer = 4 << 20

// Errors with which a server says that it is about to hang up.
const (
	connectionKilled = 1927 // MariaDB's ER_CONNECTION_KILLED
	idleTimeout      = 4031 // MySQL's ER_CLIENT_INTERACTION_TIMEOUT
)

var errMalformed = errors.New("the server's reply is malformed")

// reply collects the answer to one COM_QUERY.
type reply struct {
	onRow   func(Row) error // nil discards the rows
	columns []string
	results []Result
}

// send runs a statement and reads its whole reply.
func send[Text string | []byte](ctx context.Context, c *Conn, sql Text, r *reply) error {
	if c.lost != nil {
		return c.lost
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var deadline time.Time
	if c.timeout > 0 {
		deadline = time.Now().Add(c.timeout)
	}
	_ = c.socket.SetDeadline(deadline) // This fails only on a closed socket, as the write then does.
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })

	c.buffer = append(append(c.buffer[:0], 0, 0, 0, 0, mysql.COM_QUERY), sql...)
	err := c.exchange(r)
	if cap(c.buffer) > keptBuffer {
		c.buffer = nil
	}

	if !stop() {
		lost := c.lose(context.Cause(ctx))
		if err == nil {
			return nil // The whole answer came in time.
		}
		return lost
	}
	switch {
	case err == nil:
		return nil
	case mysqlerr.HasCode(err, connectionKilled, idleTimeout, mysql.ER_SERVER_SHUTDOWN):
		// The cause is kept as text: callers take a server's error to mean that the statement had no effect.
		return c.lose(errors.New(err.Error()))
	case mysqlerr.HasCode(err, mysql.ER_NET_PACKET_TOO_LARGE):
		_ = c.lose(errors.New(err.Error()))
		return err
	case mysqlerr.IsRefusal(err):
		return err
	case c.timeout > 0 && time.Now().After(deadline):
		return c.lose(fmt.Errorf("no answer within %s: %w", c.timeout, context.DeadlineExceeded))
	}
	return c.lose(err)
}

func (c *Conn) exchange(r *reply) error {
	c.packets.ResetSequence()
	if err := c.packets.WritePacket(c.buffer); err != nil {
		return err
	}
	for {
		if err := c.readResult(r); err != nil {
			return err
		}
		if c.status&mysql.SERVER_MORE_RESULTS_EXISTS == 0 {
			return nil
		}
	}
}

// read returns the next packet, which is valid until the one after. An ERR packet becomes an error.
func (c *Conn) read() ([]byte, error) {
	payload, err := c.packets.ReadPacketReuseMem(c.buffer[:0])
	switch {
	case err != nil:
		return nil, err
	case len(payload) == 0:
		return nil, errMalformed
	case payload[0] == mysql.ERR_HEADER:
		return nil, serverError(payload)
	}
	c.buffer = payload
	return payload, nil
}

func serverError(payload []byte) error {
	answer, err := wire.ParseErr(payload)
	if err != nil {
		return err
	}
	return answer
}

func (c *Conn) readResult(r *reply) error {
	payload, err := c.read()
	if err != nil {
		return err
	}
	if payload[0] == mysql.OK_HEADER {
		affected, _, n := mysql.LengthEncodedInt(payload[1:])
		_, _, m := mysql.LengthEncodedInt(payload[1+n:])
		rest := payload[1+n+m:]
		if len(rest) < 4 {
			return errMalformed
		}
		c.status = binary.LittleEndian.Uint16(rest)
		result := Result{AffectedRows: affected, Warnings: binary.LittleEndian.Uint16(rest[2:])}
		// Servers send it with its length, although the protocol's manual does not say so.
		if info := rest[4:]; len(info) > 0 && int(info[0]) < len(info) {
			result.Info = string(info[1:][:info[0]])
		}
		r.results = append(r.results, result)
		return nil
	}

	r.columns = r.columns[:0]
	err = c.readUntilEOF(func(payload []byte) error {
		field, err := mysql.FieldData(payload).Parse()
		if err == nil {
			r.columns = append(r.columns, string(field.Name))
		}
		return err
	})
	if err != nil {
		return err
	}
	row := make(Row, len(r.columns))
	err = c.readUntilEOF(func(payload []byte) error {
		if r.onRow == nil {
			return nil
		}
		if err := row.parse(payload); err != nil {
			return err
		}
		return r.onRow(row)
	})
	if err == nil {
		r.results = append(r.results, Result{})
	}
	return err
}

func (c *Conn) readUntilEOF(use func(payload []byte) error) error {
	for {
		payload, err := c.read()
		if err != nil {
			return err
		}
		if payload[0] == mysql.EOF_HEADER && len(payload) == 5 {
			c.status = binary.LittleEndian.Uint16(payload[3:])
			return nil
		}
		if err := use(payload); err != nil {
			return err
		}
	}
}

func (r Row) parse(payload []byte) error {
	for i := range r {
		value, isNull, n, err := mysql.LengthEncodedString(payload)
		if err != nil || n == 0 {
			return errMalformed
		}
		switch {
		case isNull:
			r[i] = nil
		case value == nil:
			r[i] = payload[:0]
		default:
			r[i] = value
		}
		payload = payload[n:]
	}
	return nil
}
