package rewrite

import (
	"bytes"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
)

// Query returns the first step for a packet of SQL: as many statements as can
// be sent together. Since the first error ends a packet, that is all of them
// unless one needs the target's answer to those before it. multi says whether
// the client turned multi-statements on.
func (s *Session) Query(sql []byte, multi bool) (*Step, error) {
	step, st := s.newStep(), &s.statement
	if err := s.followRules(); err != nil {
		return s.finish(err)
	}
	unread := s.planner.Read(st, sql)
	for unread == nil && s.addToBatch(st, multi) {
		if step.Rest == nil {
			return step, nil
		}
		unread = s.planner.Read(st, step.Rest)
	}
	if step.Count > 0 {
		return step, nil
	}
	if err := s.rereadInMode(st, unread); err != nil {
		return s.finish(err)
	}
	return s.finish(s.addAlone(st, multi))
}

// TryCached is [Session.Query] for a caller that must not block. It parses nothing, asks the target
// nothing and waits for no ledger, and neither does the step's Done. If that is not enough for the first
// statement it reports false, and the caller goes on with Query.
func (s *Session) TryCached(sql []byte, multi bool) (*Step, bool) {
	step, st := s.newStep(), &s.statement
	for !s.schemaMoved && sql != nil && s.planner.Cached(st, sql) && s.addToBatch(st, multi) {
		sql = step.Rest
	}
	if step.Count == 0 {
		_ = step.Discard() // nothing was begun, so nothing can fail
		return nil, false
	}
	s.rewriter.cache.Hits.Add(uint64(step.Count))
	return step, true
}

// addToBatch adds a statement to the step if splicing is all that it needs. Otherwise it changes nothing.
func (s *Session) addToBatch(st *plan.Statement, multi bool) bool {
	p, step := st.Plan, &s.step
	rest := s.following(st, multi)
	switch {
	case p.Routes == nil || p.Routes.Reply != nil || st.NeedsMode():
		return false
	case p.Found.ChangesMode && s.server.Offline(), rest != nil && !multi:
		return false
	case step.Count > 0 && s.pausesAtCommits && p.Profile.Has(profile.Ends|profile.MayCommit|profile.Variables):
		return false
	case !s.cleared(p):
		return false
	}
	if step.Count > 0 {
		step.SQL = append(step.SQL, semicolon)
	}
	s.count(p, p.Routes, st.Shape.End)
	step.SQL, step.Rest = st.Splice(step.SQL, p.Routes.Edits), rest
	if rest == nil {
		step.SQL = append(step.SQL, st.Tail())
	}
	return true
}

// cleared reports whether a plan with routes needs no check beyond those made earlier.
func (s *Session) cleared(p *plan.Plan) bool {
	return s.rewriter.guard == nil && s.owners.Cleared(p) && s.keeper.Ready(p.Routes)
}

// addAlone makes a step of one statement.
func (s *Session) addAlone(st *plan.Statement, multi bool) error {
	step := &s.step
	step.Rest = s.following(st, multi)
	if step.Rest != nil && !multi {
		return refusal.SeveralStatements()
	}
	text, err := s.route(st)
	if step.Rest == nil && len(text) > 0 {
		text = append(text, st.Tail())
	}
	step.SQL = text
	return err
}

// single makes a step of a statement that was written here for a command.
func (s *Session) single(sql []byte) error {
	if err := s.read(&s.statement, sql); err != nil {
		return err
	}
	return s.addAlone(&s.statement, false)
}

var semicolon = []byte{';'}

// following returns the statements of a packet that come after st, or nil if there are none.
func (s *Session) following(st *plan.Statement, multi bool) []byte {
	tail := st.Tail()
	if len(tail) == 0 || len(bytes.TrimLeft(tail, "; \t\n\v\f\r")) == 0 {
		return nil
	}
	if !multi && s.conn.Dialect.IsBlank(tail[1:]) { // otherwise even a comment gets an answer of its own
		return nil
	}
	return tail[1:]
}

// read makes st the first statement in sql, having asked the target about any state that it depends on.
func (s *Session) read(st *plan.Statement, sql []byte) error {
	if err := s.followRules(); err != nil {
		return err
	}
	return s.rereadInMode(st, s.planner.Read(st, sql))
}

// rereadInMode reads a statement again if it depends on an SQL mode or charset that was not known.
// Otherwise it returns the error of the first reading.
func (s *Session) rereadInMode(st *plan.Statement, first error) error {
	if !st.NeedsMode() {
		return first
	}
	if err := s.server.LearnMode(); err != nil {
		return err
	}
	return s.planner.Read(st, st.SQL)
}
