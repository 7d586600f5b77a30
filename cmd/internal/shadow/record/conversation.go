package record

import (
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/tap"
	"github.com/tableroute/tableroute/internal/wire"
	"github.com/tableroute/tableroute/routing"
)

// keptCommandBytes is the most that an idle conversation keeps of its copy of a command.
const keptCommandBytes = 4 << 10

// conversation records one client. Its methods follow those of [tap.Tap].
type conversation struct {
	recorder    *Recorder
	transaction transaction
	prepared    preparedStatements
	variables   variables
	router      *routing.Router // that routed the last statement
	status      uint16          // the target's latest

	isQuery bool            // the command in hand is a COM_QUERY
	waiting []profile.Piece // the statements behind current
	// current is at the target, if active. Its Command is reused.
	current        Request
	active, inRows bool
	uploaded       int // the bytes that are reserved for current
	hasher         Hasher
}

func (r *Recorder) converse(login tap.Connection) *conversation {
	who := Client{Opened: r.newOpened(), ID: login.ID, Collation: login.Collation, Capabilities: login.Capabilities}
	if rows, err := login.Ask(sqlconn.IdentityQuery); err == nil && len(rows) == 1 {
		who.Server = ServerIDOf(rows[0][0])
	}
	r.clients.Store(connection{who.Server, who.ID}, struct{}{})
	c := &conversation{
		recorder:    r,
		transaction: transaction{recorder: r, client: who},
		prepared:    preparedStatements{recorder: r, byID: map[uint32]*prepared{}},
		variables:   variables{ask: login.Ask, late: login.Late},
	}
	c.introduce(login)
	return c
}

// introduce records the state that a client has before its first recorded command.
func (c *conversation) introduce(login tap.Connection) {
	t := &c.transaction
	t.beginCommand()
	if login.Late {
		for _, setting := range askSettings(login.Ask) {
			t.hold(ownSet(setting))
		}
	}
	if login.Schema != "" {
		t.hold(&Request{Command: append([]byte{mysql.COM_INIT_DB}, login.Schema...), Sent: Now()})
	}
	for _, p := range login.Prepared {
		c.prepared.byID[p.ID] = &prepared{parameters: p.Parameters, types: slices.Clone(p.Types)}
		t.hold(&Request{
			Command: append([]byte{mysql.COM_STMT_PREPARE}, p.Text...), Sent: Now(),
			Prepared: wire.PrepareOK{ID: p.ID, Parameters: p.Parameters},
		})
	}
	t.flush(Closing{Ending: Commit})
}

func (c *conversation) begin(command []byte) {
	if c.recorder.stopped() {
		c.forget()
		return
	}
	c.transaction.beginCommand()
	c.isQuery = command[0] == mysql.COM_QUERY
	switch command[0] {
	case mysql.COM_INIT_DB, mysql.COM_STMT_PREPARE, mysql.COM_RESET_CONNECTION:
		c.start(nil, command)
	case mysql.COM_STMT_EXECUTE, mysql.COM_STMT_SEND_LONG_DATA, mysql.COM_STMT_RESET, mysql.COM_STMT_CLOSE:
		c.statementCommand(command)
	}
}

// forget lets go of what a recorder that has stopped will never write.
func (c *conversation) forget() {
	c.current, c.active, c.waiting, c.transaction.held = Request{}, false, nil, nil
	clear(c.prepared.byID)
}

func (c *conversation) statements(pieces []profile.Piece, router *routing.Router) {
	if c.recorder.stopped() || len(pieces) == 0 || !c.active && !c.isQuery {
		return
	}
	if rulesID := c.recorder.options.RulesID; router != c.router && rulesID != nil {
		c.router, c.transaction.rules = router, rulesID(router)
	}
	// Only the first of the pieces can name a variable.
	for _, setting := range c.variables.before(pieces[0]) {
		c.transaction.hold(ownSet(setting))
	}
	c.transaction.announce(pieces)
	if c.isQuery {
		c.waiting = pieces // which the session keeps until the step has ended
		c.startNext()
		return
	}
	c.current.Sent = Now()
	c.startStatement(pieces[0])
}

// startNext begins a packet's next statement.
// Each is replayed by itself, so one that fails or is left out spares the others.
func (c *conversation) startNext() {
	if len(c.waiting) == 0 {
		return
	}
	piece := c.waiting[0]
	c.waiting = c.waiting[1:]
	c.start(wire.QueryPrefix(0), piece.Text)
	c.startStatement(piece)
}

func (c *conversation) start(prefix, rest []byte) {
	c.current = Request{Command: append(append(c.current.Command[:0], prefix...), rest...), Sent: Now()}
	c.active = true
}

func (c *conversation) startStatement(piece profile.Piece) {
	r := &c.current
	r.Statement = piece.Statement
	if c.variables.follow(piece) {
		r.Flags |= UsesUnsureVariable
	}
	if c.status&mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED != 0 {
		r.Flags |= NoBackslashEscapes
	}
	r.Outcome.HasDigest = c.recorder.options.HashRows && returnsData(piece.Statement)
	c.hasher.Reset(!c.isQuery, piece.Has(profile.Sorts))
	c.transaction.takeTurn(piece.Statement)
}

func (c *conversation) upload(data []byte) {
	if c.active && len(data) > 0 && !c.recorder.stopped() {
		c.recorder.reserve(len(data))
		c.current.Upload, c.uploaded = append(c.current.Upload, slices.Clone(data)), c.uploaded+len(data)
	}
}

func (c *conversation) wantsRows(types []byte) bool {
	c.inRows = true
	if !c.active || !c.current.Outcome.HasDigest {
		return false
	}
	c.hasher.StartRows(types)
	return true
}

func (c *conversation) result(result tap.Result) {
	hadRows, statement := c.inRows, c.current.Statement
	c.inRows, c.status = false, result.Status
	switch {
	case c.recorder.stopped():
		c.forget()
	case !c.active:
		c.transaction.follow(result)
	case hadRows && result.Error == nil && statement != nil && RunsProgram(statement): // an OK is still to come
	default:
		c.finish(result)
		if result.Error == nil {
			c.startNext()
		}
	}
}

// finish records the target's answer to the current request.
func (c *conversation) finish(result tap.Result) {
	r, o := &c.current, &c.current.Outcome
	o.AffectedRows, o.InsertID, o.Warnings = result.AffectedRows, result.InsertID, result.Warnings
	o.Elapsed, o.Digest = time.Duration(Now()-r.Sent), c.hasher.Digest()
	o.HasDigest = o.HasDigest && result.Status&mysql.SERVER_STATUS_CURSOR_EXISTS == 0
	if result.Error != nil {
		o.Error = result.Error.Code
	}
	c.followPrepared(result)
	kept := r
	switch why := skipOf(r); {
	case why != NotSkipped && r.Statement != nil:
		kept = &Request{Skipped: why}
	case result.Refused, r.Statement == nil && result.Error != nil: // nothing has changed, and nothing can be compared
		kept = nil
	}
	c.transaction.answer(r.Statement, kept, result)
	c.dropCurrent()
}

func (c *conversation) dropCurrent() {
	c.recorder.release(c.uploaded)
	buffer := c.current.Command
	if cap(buffer) > keptCommandBytes {
		buffer = nil
	}
	c.current, c.active, c.uploaded = Request{Command: buffer}, false, 0
}

func (c *conversation) end() {
	c.waiting = nil
	c.transaction.endCommand()
}

func (c *conversation) close() {
	t := &c.transaction
	c.recorder.clients.Delete(connection{t.client.Server, t.client.ID})
	c.prepared.dropAll()
	if r := &c.current; c.active && r.Statement != nil && t.mayHaveCommitted(r.Statement) {
		r.Flags |= Unanswered
		r.Outcome = Outcome{Elapsed: time.Duration(Now() - r.Sent)}
		t.hold(r)
	}
	t.flush(Closing{Ending: RollBack, Aborted: true, HangUp: true})
	t.endCommand()
	c.dropCurrent()
}
