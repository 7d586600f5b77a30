package rewrite

import (
	"bytes"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/find"
)

// Query returns the first step for a packet of SQL: as many statements as can
// be sent together. Since the first error ends a packet, that is all of them
// unless one needs the target's answer to those before it. multi says whether
// the client turned multi-statements on.
func (s *Session) Query(sql []byte, multi bool) (*Step, error) {
	step := s.newStep()
	var p *plan
	for {
		if p = s.tentativePlan(sql); p == nil || !s.isOrdinary(p, sql) || step.Count > 0 && s.pausesBefore(p) {
			break
		}
		if step.Count > 0 {
			step.SQL = append(step.SQL, semicolon)
		}
		s.count(p, p.routes)
		step.SQL = s.splice(step.SQL, sql, p.routes.edits)
		tail := sql[s.shape.End:]
		if sql = s.following(tail, multi); sql == nil {
			step.SQL = append(step.SQL, tail)
			return step, nil
		}
	}
	switch {
	case step.Count == 0 && (p == nil || s.needsMode(p, sql)):
		return s.finish(s.alone(sql, multi))
	case step.Count == 0:
		return s.finish(s.aloneAs(p, sql, multi))
	case !multi:
		return s.finish(errSeveralStatements())
	}
	step.Rest = sql
	return step, nil
}

var semicolon = []byte{';'}

// errSeveralStatements is what the target would answer, if the statements could be sent together.
func errSeveralStatements() error {
	return mysql.NewError(mysql.ER_PARSE_ERROR,
		"You have an error in your SQL syntax; only one statement is allowed here")
}

// following returns the statements after the semicolon that tail starts with, or nil if there are none.
func (s *Session) following(tail []byte, multi bool) []byte {
	if len(bytes.TrimLeft(tail, "; \t\n\v\f\r")) == 0 {
		return nil
	}
	if !multi && s.dialect.IsBlank(tail[1:]) { // otherwise even a comment gets an answer of its own
		return nil
	}
	return tail[1:]
}

// tentativePlan returns the plan of the first statement, or nil if it has none without the target's help.
func (s *Session) tentativePlan(sql []byte) *plan {
	if s.schemaMoved {
		return nil
	}
	p, _ := s.plan(sql) // settledPlan reports the error, if it is still one then
	return p
}

// isOrdinary reports whether splicing is all that the statement last planned
// needs. It changes no state, so whatever it declines can be tried alone.
func (s *Session) isOrdinary(p *plan, sql []byte) bool {
	return p.routes != nil && p.routes.reply == nil && !s.needsMode(p, sql) && s.cleared(p) &&
		(!p.found.ChangesMode || !s.offline())
}

// alone makes a step of the first statement only.
func (s *Session) alone(sql []byte, multi bool) error {
	p, err := s.settledPlan(sql)
	if err != nil {
		return err
	}
	return s.aloneAs(p, sql, multi)
}

// aloneAs is alone for the statement last planned, which saves parsing one that is not cached again.
func (s *Session) aloneAs(p *plan, sql []byte, multi bool) (err error) {
	tail := sql[s.shape.End:]
	if s.step.Rest = s.following(tail, multi); s.step.Rest != nil && !multi {
		return errSeveralStatements()
	}
	s.step.SQL, err = s.perform(p, sql)
	if s.step.Rest == nil && len(s.step.SQL) > 0 {
		s.step.SQL = append(s.step.SQL, tail)
	}
	return err
}

// settledPlan returns the plan of the first statement, having first asked the
// target about any state that it depends on.
func (s *Session) settledPlan(sql []byte) (*plan, error) {
	if err := s.followRules(); err != nil {
		return nil, err
	}
	p, err := s.plan(sql)
	if s.needsMode(p, sql) {
		if err := s.learnMode(); err != nil {
			return nil, err
		}
		return s.plan(sql)
	}
	return p, err
}

// perform does all that must precede the statement last planned, and returns what to send for it.
func (s *Session) perform(p *plan, sql []byte) (Text, error) {
	r, err := s.routesOf(p, sql)
	if err != nil {
		return nil, err
	}
	if err := s.askGuard(p, r); err != nil {
		return nil, err
	}
	s.count(p, r)
	if s.noteFiltered(r.filtered); r.skip {
		return s.skipStatement(p.found)
	}
	if p.found.DynamicSQL && !s.rewriter.changesNothing() {
		s.notice("%s runs dynamic SQL, whose names cannot be seen or routed; write target names in it", r.subject())
	}
	if p.found.ChangesMode && s.offline() {
		s.assumeMode(p.found)
	}
	switch p.found.Kind {
	case find.CreateSchema, find.AlterSchema, find.DropSchema:
		return s.schemaStatement(p.found, sql)
	case find.Prepare, find.Execute, find.ExecuteImmediate, find.Deallocate:
		return s.dynamic(p.found, r, sql)
	case find.Binlog:
		return s.binlog(p.found, sql)
	case find.Use:
		for _, b := range r.bindings {
			if b.Object == p.found.Subject {
				s.thenUse(b.Name.Schema, b.target.Schema)
			}
		}
	default:
		err = s.reserve(func() (*change, error) { return s.changeFor(p.found, r, sql) })
	}
	return s.splice(nil, sql, r.edits), err
}

func (s *Session) notice(format string, args ...any) {
	s.step.Notices = append(s.step.Notices, fmt.Sprintf(format, args...))
}
