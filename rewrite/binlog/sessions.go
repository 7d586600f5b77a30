package binlog

import (
	"slices"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// sessions route a stream's statements under one set of rules, each against another ledger.
type sessions struct {
	rewriter *rewrite.Rewriter
	router   *routing.Router // which compares names as the source does
	version  string
	foldCase bool

	// live has the real ledger, which describes the furthest point that any stream has reached.
	live *rewrite.Session
	// byRules has a ledger that stays empty, so its answers depend on the rules alone.
	byRules *rewrite.Session
	// past serves events that the real ledger has left behind.
	past past

	skipped    map[routing.Name]bool // the tables whose filtered rows have been noticed
	lastSchema struct{ source, target string }
}

// past is a session whose ledger is the stream's own.
type past struct {
	session *rewrite.Session
	// ledger is nil until a definition needs all that the journal knows. Till then the
	// session knows only what has passed through it, which is enough to notice a conflict.
	ledger *routing.Ledger
}

const scratchCacheBytes = 1 << 20

func newSessions(rewriter *rewrite.Rewriter, options *Options) *sessions {
	s := &sessions{
		rewriter: rewriter, router: rewriter.Router(), version: options.ServerVersion, foldCase: options.FoldCase,
		skipped: map[routing.Name]bool{},
	}
	if s.foldCase {
		s.router = s.router.Folded()
	}
	s.live, s.byRules = s.open(rewriter), s.scratch(rewriter.Router(), nil)
	return s
}

// open returns a session that is ready for rows, which bring no context of their own.
func (s *sessions) open(rewriter *rewrite.Rewriter) *rewrite.Session {
	session := rewriter.NewSession(s.version, nil)
	session.Assume(rewrite.Context{FoldCase: s.foldCase})
	return session
}

// scratch returns a session on a ledger other than the real one; nil stands for an empty one.
func (s *sessions) scratch(router *routing.Router, ledger *routing.Ledger) *rewrite.Session {
	return s.open(rewrite.New(router, rewrite.Options{Ledger: ledger, CacheBytes: scratchCacheBytes}))
}

// pick returns the session for an event of the past or of the present.
func (s *sessions) pick(isPast bool) *rewrite.Session {
	if !isPast {
		return s.live
	}
	if s.past.session == nil {
		s.past.session = s.scratch(s.rewriter.Router(), nil)
	}
	return s.past.session
}

// restorePast gives the past the ledger of its time, unless it has that already.
func (s *sessions) restorePast(journal *Journal, now moment) error {
	if s.past.ledger != nil {
		return nil
	}
	ledger, err := journal.ledgerAt(now, s.rewriter.Router())
	if err == nil {
		s.past = past{s.scratch(s.rewriter.Router(), ledger), ledger}
	}
	return err
}

// forgetPast is for DDL that did not pass through the past's ledger.
func (s *sessions) forgetPast() { s.past = past{} }

// statement is SQL with all that decides its meaning.
type statement struct {
	context     rewrite.Context
	temporaries []routing.Name
	timestamp   uint32
	sql         []byte
}

func assume(session *rewrite.Session, st statement) {
	session.Assume(st.context)
	session.AssumeTemporaries(st.temporaries)
}

// prepare routes a statement. The caller must end the step.
func prepare(session *rewrite.Session, st statement) (outcome, *rewrite.Step, error) {
	assume(session, st)
	schema := session.TargetSchema()
	step, err := session.Query(st.sql, false)
	if err != nil {
		return outcome{}, nil, err
	}
	routed := outcome{schema: schema, before: slices.Clone(step.Before)}
	if !step.Skipped {
		routed.sql = step.SQL.AppendTo(nil)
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

// targetSchema returns the default schema that stands for a context's.
// Every transaction asks, so the last answer is kept.
func (s *sessions) targetSchema(context rewrite.Context) string {
	if context.Schema != s.lastSchema.source {
		s.byRules.Assume(context)
		s.lastSchema.source, s.lastSchema.target = context.Schema, s.byRules.TargetSchema()
	}
	return s.lastSchema.target
}
