package rewrite

import (
	"bytes"
	"fmt"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Prepared is a prepared statement as its client wrote it.
type Prepared struct {
	sql     []byte
	context context // in which it was prepared

	// What the target has prepared, and why.
	sent     string
	plan     *plan
	rewriter *Rewriter
}

// Prepare returns the step for COM_STMT_PREPARE. Nothing changes in the ledger until the statement is executed.
func (s *Session) Prepare(sql []byte) (*Prepared, *Step, error) {
	s.newStep()
	prepared, err := s.prepare(bytes.Clone(sql))
	if err == nil {
		s.step.SQL = append(s.step.SQL, []byte(prepared.sent))
	}
	step, err := s.finish(err)
	return prepared, step, err
}

func (s *Session) prepare(sql []byte) (*Prepared, error) {
	defer s.bindArguments(arguments{unbound: true})()
	p, err := s.settledPlan(sql)
	if err != nil {
		return nil, err
	}
	if s.following(sql[s.shape.End:], false) != nil {
		return nil, errSeveralStatements()
	}
	r, err := s.routesOf(p, sql)
	if err != nil {
		return nil, err
	}
	s.step.routes = append(s.step.routes, r)
	text := s.splice(nil, sql, r.edits)
	switch kind := p.found.Kind; {
	case r.skip, kind == find.CreateSchema, kind == find.DropSchema, kind == find.Binlog:
		text = s.nothing() // what to send is known only when it is executed
	case kind == find.Plain:
		err = s.reserve(func() (*change, error) {
			_, err := s.changeFor(p.found, r, sql)
			return &change{}, err
		})
	}
	return &Prepared{sql: sql, context: s.context, sent: text.String(), plan: p, rewriter: s.rewriter}, err
}

// Execute returns the step for one execution of a prepared statement. Its SQL
// is empty if what the target has prepared is still right. Otherwise the caller
// must prepare that SQL, which has the same parameters, and execute it instead.
// params returns the bound values, with nil for any that is not a string.
func (s *Session) Execute(prepared *Prepared, params func() [][]byte) (*Step, error) {
	step := s.newStep()
	changed, err := s.execute(prepared, params)
	if changed {
		step.SQL = append(step.SQL, []byte(prepared.sent))
	}
	return s.finish(err)
}

// execute checks a prepared statement again, as the target opens its tables
// again, and reports whether prepared.sent has changed.
func (s *Session) execute(prepared *Prepared, params func() [][]byte) (changed bool, err error) {
	if p := prepared.plan; prepared.rewriter == s.rewriter && p.routes != nil && s.cleared(p) {
		s.count(p, p.routes)
		return false, nil
	}
	if err := s.followRules(); err != nil {
		return false, err
	}
	if !s.modeKnown {
		if err := s.learnMode(); err != nil {
			return false, err
		}
	}
	defer s.bindArguments(arguments{values: params})()
	p, text, err := s.performIn(prepared.context, prepared.sql)
	if err != nil {
		return false, err
	}
	changed = text != prepared.sent
	if changed && !prepared.readsTheSameIn(s.dialect, text) {
		return false, fmt.Errorf("%w: the statement's route has changed, and so has the SQL mode or charset "+
			"since it was prepared; prepare it again", routing.ErrTableRoutingFailed)
	}
	if changed {
		// After a failure it is not known which text the target has.
		s.step.onFailure = func() { prepared.sent, prepared.rewriter = "", nil }
	}
	prepared.sent, prepared.plan, prepared.rewriter = text, p, s.rewriter
	return changed, nil
}

// performIn is perform for a statement that was written in another context.
func (s *Session) performIn(then context, sql []byte) (*plan, string, error) {
	if now := s.context; then != now {
		s.context = then
		s.contextChanged()
		defer func() {
			s.context = now
			s.contextChanged()
		}()
	}
	p, err := s.plan(sql)
	if err != nil {
		return nil, "", err
	}
	switch p.found.Kind {
	case find.Prepare, find.Execute, find.ExecuteImmediate, find.Deallocate: // no server lets these nest
		return p, string(sql[:s.shape.End]), nil
	default:
		text, err := s.perform(p, sql)
		return p, text.String(), err
	}
}

func (p *Prepared) readsTheSameIn(dialect lex.Dialect, text string) bool {
	return p.context.dialect == dialect || !lex.DependsOnMode([]byte(text))
}
