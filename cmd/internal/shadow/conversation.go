package shadow

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// identityQuery tells servers apart, whatever their addresses. MariaDB passes over the comment.
const identityQuery = "SELECT CAST(CONCAT_WS(':', HEX(@@hostname), @@port, HEX(@@datadir) /*!50700 , HEX(@@server_uuid) */) AS BINARY) LIMIT 1"

var rowSeed = maphash.MakeSeed()

// connectionID names a connection among those of all servers.
type connectionID struct {
	server string // the answer to identityQuery; empty if there was none
	id     uint32
}

// client is what the replayer knows of a conversation.
type client struct {
	connectionID
	collation    uint16
	capabilities wire.Capabilities
}

// conversation records one client. It is a [tap.Tap].
type conversation struct {
	*Mirror
	client   *client
	rules    *generation
	prepared map[uint32]*prepared

	command []byte          // in hand; it is the session's
	waiting []profile.Piece // the statements behind current
	current *request        // at the target
	inRows  bool

	inTransaction bool
	held          []*request // of the open transaction
	turn          *unit      // the place of that transaction, if current may end it
}

// Tap is a [tap.Opener].
func (m *Mirror) Tap(login tap.Connection) tap.Tap {
	if m.stopped() {
		return nil
	}
	who := &client{connectionID{id: login.ID}, login.Collation, login.Capabilities}
	if rows, err := login.Ask(identityQuery); err == nil && len(rows) == 1 {
		who.server = rows[0][0]
	}
	m.clients.Store(who.connectionID, who)
	c := &conversation{Mirror: m, client: who, rules: m.rules.Load().current, prepared: map[uint32]*prepared{}}
	if login.Schema != "" {
		c.start(nil, []byte{mysql.COM_INIT_DB}, []byte(login.Schema))
		c.finish(tap.Result{})
	}
	return c
}

func (c *conversation) Begin(command []byte) {
	if c.stopped() {
		c.held, c.prepared = nil, nil
		return
	}
	c.command = command
	switch command[0] {
	case mysql.COM_INIT_DB, mysql.COM_PING, mysql.COM_STMT_PREPARE, mysql.COM_RESET_CONNECTION:
		c.start(nil, command)
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_SEND_LONG_DATA, mysql.COM_STMT_RESET, mysql.COM_STMT_CLOSE:
		c.statementCommand(command)
	}
}

func (c *conversation) Statements(pieces []profile.Piece, primary *routing.Router) {
	if c.rules.Primary != primary {
		c.rules = c.generationOf(primary)
	}
	switch {
	case c.stopped() || len(pieces) == 0:
	case c.current != nil: // an execution
		c.current.statement, c.current.rules = pieces[0].Statement, c.rules
		c.takeTurn()
	case c.command[0] == mysql.COM_QUERY:
		c.waiting = pieces
		c.startNext()
	}
}

// startNext begins a packet's next statement. Each is replayed by itself, so one that fails or is left out spares the others.
func (c *conversation) startNext() {
	if len(c.waiting) > 0 {
		piece := c.waiting[0]
		c.waiting = c.waiting[1:]
		c.start(piece.Statement, wire.QueryPrefix(0), piece.Text)
		c.takeTurn()
	}
}

// start makes a request the current one, unless the queue has no room for it.
func (c *conversation) start(statement *profile.Statement, command ...[]byte) {
	size := requestOverhead
	for _, part := range command {
		size += len(part)
	}
	if c.reserve(size) {
		c.current = &request{statement: statement, rules: c.rules, command: slices.Concat(command...), sentAt: time.Now(), reserved: size}
	}
}

func (c *conversation) Upload(data []byte) {
	if r := c.current; r != nil && len(data) > 0 && c.reserve(len(data)+packetOverhead) {
		r.upload, r.reserved = append(r.upload, slices.Clone(data)), r.reserved+len(data)+packetOverhead
	}
}

func (c *conversation) WantsRows([]byte) bool {
	c.inRows = true
	return c.options.CompareResults && c.current != nil
}

func (c *conversation) Row(payload []byte) {
	c.current.outcome.Rows++
	c.current.outcome.Hash += maphash.Bytes(rowSeed, payload)
}

func (c *conversation) Result(result tap.Result) {
	hadRows := c.inRows
	c.inRows = false
	switch r := c.current; {
	case c.stopped():
		c.current, c.waiting, c.held, c.turn = nil, nil, nil, nil
	case r == nil:
		c.follow(result)
	case hadRows && result.Error == nil && r.statement != nil && isAny(r.statement.Verb, "CALL BLOCK"): // an OK is still to come
	default:
		if c.finish(result); result.Error == nil {
			c.startNext()
		}
	}
}

// finish records the target's answer to the current request.
func (c *conversation) finish(result tap.Result) {
	r := c.current
	if r == nil {
		return
	}
	c.current = nil
	r.outcome.AffectedRows, r.outcome.InsertID, r.outcome.Elapsed = result.AffectedRows, result.InsertID, time.Since(r.sentAt)
	r.noRows = result.Status&mysql.SERVER_STATUS_CURSOR_EXISTS != 0
	if result.Error != nil {
		r.outcome.Error = result.Error.Code
	}
	c.followPrepared(r, result)
	why := skipOf(r)
	if why != mirrored && r.statement != nil {
		c.skipped[why].Add(1)
	}
	// A command that failed has changed nothing, and there is nothing to compare.
	keep := why == mirrored && !result.Refused && (r.statement != nil || result.Error == nil)
	if !keep {
		c.queue.release(r.reserved)
	}
	c.sequence(r, keep, result)
}

func (c *conversation) End() { c.command, c.waiting = nil, nil }

func (c *conversation) Close() {
	c.clients.CompareAndDelete(c.client.connectionID, c.client)
	c.dropPrepared()
	if r := c.current; r != nil && r.statement != nil && c.mayHaveCommitted(r.statement) {
		r.unknown = true
		c.held = append(c.held, r)
	} else if r != nil {
		c.queue.release(r.reserved)
	}
	c.flush(closing{ending: rollBack, aborted: true, hangUp: true})
}

func (c *conversation) Stale() bool { return false }
