package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/keeper"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/ownership"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/restore"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Target is a conversation's own connection to the server, on which a Session
// looks things up and runs any extra statements with the client's grants.
//
// It should also have the methods ConnectionID() uint32, which returns the number in the server's greeting,
// and ClientLeft() bool. The Session then need not ask for the first, and stops waiting once the second is true.
type Target interface {
	// Query runs one statement. NULL comes back as an empty string. A refusal by
	// the server is a *mysql.MyError; any other error means the connection is lost.
	Query(sql string) ([][]string, error)
	// InTransaction reports whether a transaction is open.
	InTransaction() bool
}

// Session rewrites the statements of one conversation, in order. Its errors
// are refusals, which wrap a [routing.Cause]; a *mysql.MyError, which is meant
// for the client as it is; or the Target's. It is not safe for concurrent use.
type Session struct {
	rewriter *Rewriter
	conn     *state.Conn
	server   *lookup.Server
	planner  *plan.Planner
	owners   *ownership.Ownership
	restorer *restore.Restorer
	keeper   *keeper.Keeper // nil unless it keeps histories

	login           loginSchema // waits for LoggedIn
	schemaMoved     bool        // new rules may give the default schema another home
	pausesAtCommits bool
	named           map[string]*Prepared // by SQL-level PREPARE

	// These are reused, so that a statement allocates nothing.
	statement plan.Statement
	step      Step
}

// NewSession starts a conversation with a server of the given version, as its
// greeting spells it; "" stands for MySQL 8.4. With a nil target the Session
// works offline: it looks nothing up, and hands extra statements to its caller.
func (r *Rewriter) NewSession(serverVersion string, target Target) *Session {
	conn := &state.Conn{ResultsCharset: lex.UTF8, ModeKnown: target == nil}
	conn.SetRules(r.rules, r.folded)
	conn.SetContext(state.Context{Dialect: lex.ForServer(serverVersion)})
	s := &Session{rewriter: r, conn: conn, restorer: restore.New(conn)}
	way := lookup.Offline(&s.step.Before)
	if target != nil {
		way = lookup.Live(target)
	}
	s.server = lookup.NewServer(way, conn)
	s.planner = plan.NewPlanner(r.cache, conn, s.server)
	s.owners = ownership.New(r.ledger, conn, s.server)
	s.startKeeper()
	return s
}

// SetRewriter switches to other rules. Call it between transactions.
func (s *Session) SetRewriter(r *Rewriter) {
	s.rewriter, s.planner.Cache = r, r.cache
	s.conn.SetRules(r.rules, r.folded)
	s.owners.SetLedger(r.ledger)
	s.startKeeper()
	s.schemaMoved = s.conn.Schema != ""
}

// Schema returns the source default schema, in the client's charset. The caller must not change it.
func (s *Session) Schema() []byte { return s.conn.EncodedSchema() }

// TargetSchema returns the default schema that rewritten statements must run under.
func (s *Session) TargetSchema() string { return s.conn.TargetSchema }

// Reset forgets what COM_RESET_CONNECTION makes the target forget.
func (s *Session) Reset() {
	s.conn.RowsByPosition = false
	s.conn.Temporaries, s.named, s.conn.Functions = state.Temporaries{}, nil, nil
	s.conn.ModeKnown, s.conn.GTIDMayBeSet = s.server.Offline(), false
}

// Context describes the connection on which a logged statement ran.
type Context struct {
	Schema    string
	SQLMode   uint64 // as in a binlog event
	Collation uint16 // of character_set_client; 0 stands for UTF-8
	FoldCase  bool   // the server's lower_case_table_names is not 0
	// SQLModeNames is the mode as @@sql_mode spells it. If it is set, SQLMode is not read.
	SQLModeNames string
	// RowsByPosition is set if the target also gets row events, whose values go to columns in their order.
	// A filter may then not skip a change of columns.
	RowsByPosition bool
}

// Assume sets the context of an offline Session's next statements.
func (s *Session) Assume(c Context) {
	s.conn.Dialect.SetModeBits(c.SQLMode)
	if c.SQLModeNames != "" {
		s.conn.Dialect.SetMode(c.SQLModeNames)
	}
	s.conn.Dialect.Charset = lex.CharsetOfCollation(c.Collation)
	s.conn.Dialect.FoldCase, s.conn.RowsByPosition = c.FoldCase, c.RowsByPosition
	source := s.conn.Fold(routing.Name{Schema: c.Schema}).Schema
	home, err := s.server.DefaultSchema(source)
	if err != nil { // it has no valid target, and neither has any bare name in it
		home = ""
	}
	s.conn.SetSchema(source, home)
}

// PauseAtCommits serves the proxy's shadow, which must learn of a commit before the target does.
// While it is on, a statement that may commit, or that names a variable, starts a step of its own.
func (s *Session) PauseAtCommits(on bool) { s.pausesAtCommits = on }

// Temporaries lists, in order, the source names of the temporary tables that the Session has seen created.
func (s *Session) Temporaries() []routing.Name { return s.conn.Temporaries.Sources() }

// AssumeTemporaries replaces those tables, for an offline Session that follows several connections.
func (s *Session) AssumeTemporaries(sources []routing.Name) {
	s.conn.Temporaries.Clear()
	for _, source := range sources {
		if target, _, err := s.conn.Router().Route(source); err == nil { // else any statement that names it is refused
			s.conn.Temporaries.Add(source, target)
		}
	}
}
