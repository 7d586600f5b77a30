package sqlconn

import (
	"context"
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

// reply collects the answer to one COM_QUERY.
type reply struct {
	onRow   func(Row) error // nil discards the rows
	columns []string
	row     Row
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
	case mysqlerr.IsServerError(err):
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
	progress := wire.NewReply([]byte{mysql.COM_QUERY}, 0)
	for !progress.Done() {
		payload, err := c.packets.ReadPacketReuseMem(c.buffer[:0])
		if err != nil {
			return err
		}
		if len(payload) == 0 {
			return wire.ErrMalformed
		}
		c.buffer = payload
		part, err := progress.Next(payload)
		switch {
		case err != nil:
			return err
		case progress.Err != nil:
			return progress.Err
		case part == wire.PartEnd:
			c.status, c.warnings = progress.OK.Status, progress.OK.Warnings
			r.results = append(r.results, Result{progress.OK.AffectedRows, progress.OK.Warnings, progress.OK.Message()})
		default:
			if err := r.take(part, payload); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reply) take(part wire.Part, payload []byte) error {
	switch {
	case part == wire.PartUploadRequest:
		return errors.New("the server asks for a local file")
	case r.onRow == nil:
	case part == wire.PartColumnCount:
		r.columns, r.row = r.columns[:0], r.row[:0]
	case part == wire.PartColumn:
		column, err := wire.ParseColumn(payload)
		r.columns, r.row = append(r.columns, string(column.Name)), append(r.row, nil)
		return err
	case part == wire.PartRow:
		if err := wire.ParseTextRow(payload, r.row); err != nil {
			return err
		}
		return r.onRow(r.row)
	}
	return nil
}

func serverError(payload []byte) error {
	answer, err := wire.ParseErr(payload)
	if err != nil {
		return err
	}
	return answer
}
