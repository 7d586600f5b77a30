package binlog

import (
	"bytes"
	"slices"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// sessions route a stream's statements under one set of rules, each against another ledger.
type sessions struct {
	rewriter *rewrite.Rewriter
	version  string
	foldCase bool

	// live has the real ledger, which describes the furthest point that any stream has reached.
	live *rewrite.Session
	// byRules has a ledger that stays empty, so its answers depend on the rules alone.
	byRules *rewrite.Session
	// replay serves events that the real ledger has left behind. See [sessions.past].
	replay *rewrite.Session

	skipped map[routing.Name]bool // the tables whose filtered rows have been noticed
}

const scratchCacheBytes = 1 << 20

// followRules takes up a reload.
func (s *Stream) followRules() {
	rewriter := s.options.Rewriter()
	if s.sessions != nil && s.sessions.rewriter == rewriter {
		return
	}
	s.sessions = &sessions{
		rewriter: rewriter, version: s.options.ServerVersion, foldCase: s.options.FoldCase, skipped: map[routing.Name]bool{},
	}
	s.sessions.live = s.sessions.open(rewriter)
	s.sessions.byRules = s.sessions.scratch(rewriter.Router())
	s.rows.Router = rewriter.Router()
}

// open returns a session that is ready for rows, which bring no context of their own.
func (s *sessions) open(rewriter *rewrite.Rewriter) *rewrite.Session {
	session := rewriter.NewSession(s.version, nil)
	session.Assume(rewrite.Context{FoldCase: s.foldCase})
	return session
}

// scratch returns a session with an empty ledger of its own.
func (s *sessions) scratch(router *routing.Router) *rewrite.Session {
	return s.open(rewrite.New(router, rewrite.Options{CacheBytes: scratchCacheBytes}))
}

// past returns a session whose ledger is the stream's own. It knows only what
// has passed since [sessions.forgetPast], which is enough to notice a conflict.
func (s *sessions) past() *rewrite.Session {
	if s.replay == nil {
		s.replay = s.scratch(s.rewriter.Router())
	}
	return s.replay
}

// forgetPast is for DDL that came from the journal, and so did not pass through that ledger.
func (s *sessions) forgetPast() { s.replay = nil }

// statement is SQL with all that decides its meaning.
type statement struct {
	context     rewrite.Context
	temporaries []routing.Name
	sql         []byte
}

// outcome is what a replica has to run for a statement. It is part of the journal's format.
type outcome struct {
	Schema string   `json:"schema,omitempty"`
	Before []string `json:"before,omitempty"`
	SQL    []byte   `json:"sql,omitempty"` // empty if there is nothing to run
}

func (o outcome) equal(other outcome) bool {
	return o.Schema == other.Schema && slices.Equal(o.Before, other.Before) && bytes.Equal(o.SQL, other.SQL)
}

// prepare routes a statement. The caller must end the step.
func prepare(session *rewrite.Session, st statement) (outcome, *rewrite.Step, error) {
	session.Assume(st.context)
	session.AssumeTemporaries(st.temporaries)
	schema := session.TargetSchema()
	step, err := session.Query(st.sql, false)
	if err != nil {
		return outcome{}, nil, err
	}
	routed := outcome{Schema: schema, Before: slices.Clone(step.Before)}
	if !step.Skipped {
		routed.SQL = step.SQL.AppendTo(nil)
	}
	return routed, step, nil
}

// preview returns what the rules alone make of a statement, and whether it may change who owns a name.
func (s *sessions) preview(st statement) (routed outcome, defines bool, err error) {
	routed, step, err := prepare(s.byRules, st)
	if err != nil {
		return outcome{}, true, err
	}
	switch step.Kind {
	case "select", "insert", "update", "delete", "transaction":
	default:
		defines = true
	}
	return routed, defines, step.Discard()
}

// withSession calls use with the session whose ledger fits the stream's place.
func (s *Stream) withSession(use func(*rewrite.Session) error) error {
	return s.options.Journal.read(s.place(), s.position.place(), func(past bool) error {
		if past {
			return use(s.sessions.past())
		}
		return use(s.sessions.live)
	})
}

func (s *Stream) writeRows(source routing.Name, change routing.Event) (target routing.Name, err error) {
	err = s.withSession(func(session *rewrite.Session) (err error) {
		session.AssumeTemporaries(nil) // their rows are never logged
		target, _, err = session.RouteRows(source, change)
		return err
	})
	return target, err
}

func (s *Stream) skipRows(source routing.Name, change routing.Event) {
	_, _, _ = s.sessions.live.RouteRows(source, change) // only counts it, and so cannot fail
	if !s.sessions.skipped[source] {
		s.sessions.skipped[source] = true
		s.options.Notice("a filter skips rows of " + source.String() + "; later ones are only counted")
	}
}

// annotate routes SQL that is only for information. Its event gives no context,
// so the default schema is that of BEGIN or, failing that, of the first table.
func (s *Stream) annotate(sql []byte, schema string) ([]byte, bool) {
	if s.transaction.schema != "" {
		schema = s.transaction.schema
	}
	routed, _, err := s.sessions.preview(statement{sql: sql, context: rewrite.Context{Schema: schema, FoldCase: s.options.FoldCase}})
	return routed.SQL, err == nil && len(routed.SQL) > 0
}
