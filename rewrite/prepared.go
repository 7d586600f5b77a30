package rewrite

import (
	"bytes"
	"fmt"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Prepared is a prepared statement as its client wrote it.
type Prepared struct {
	sql     []byte
	context state.Context // in which it was prepared

	// What the target has prepared, and why.
	sent     string
	plan     *plan.Plan
	rewriter *Rewriter
}

// Text returns the statement as its client wrote it. The caller must not change it.
func (p *Prepared) Text() []byte { return p.sql }

// Prepare returns the step for COM_STMT_PREPARE. Nothing changes in the ledger until the statement is executed.
func (s *Session) Prepare(sql []byte) (*Prepared, *Step, error) {
	s.newStep()
	prepared, err := s.prepare(&s.statement, bytes.Clone(sql))
	if err == nil {
		s.step.SQL = append(s.step.SQL, []byte(prepared.sent))
	}
	step, err := s.finish(err)
	return prepared, step, err
}

func (s *Session) prepare(st *plan.Statement, sql []byte) (*Prepared, error) {
	st.Arguments = plan.Arguments{Unbound: true}
	if err := s.read(st, sql); err != nil {
		return nil, err
	}
	if s.following(st, false) != nil {
		return nil, refusal.SeveralStatements()
	}
	err := s.resolve(st)
	if err != nil {
		return nil, err
	}
	s.restorer.Describe(st.Routes)
	text := Text(st.Splice(nil, st.Routes.Edits))
	switch kind := st.Plan.Found.Kind; {
	case st.Routes.Skip, kind == find.CreateSchema, kind == find.DropSchema, kind == find.Binlog:
		text = nothing(st) // what to send is known only when it is executed
	case kind == find.Plain:
		err = s.owners.Check(st)
	}
	return &Prepared{sql: sql, context: s.conn.Context, sent: text.String(), plan: st.Plan, rewriter: s.rewriter}, err
}

// Execute returns the step for one execution of a prepared statement. Its SQL
// is empty if what the target has prepared is still right. Otherwise the caller
// must prepare that SQL, which has the same parameters, and execute it instead.
// params returns the bound values, with nil for any that is not a string.
func (s *Session) Execute(prepared *Prepared, params func() [][]byte) (*Step, error) {
	step := s.newStep()
	changed, err := s.execute(&s.statement, prepared, params)
	if changed {
		step.SQL = append(step.SQL, []byte(prepared.sent))
	}
	return s.finish(err)
}

// TryExecute is to [Session.Execute] what [Session.TryCached] is to Query. The step's SQL is always empty.
func (s *Session) TryExecute(prepared *Prepared) (*Step, bool) {
	step := s.newStep()
	if !s.executeCached(prepared) {
		_ = step.Discard() // nothing was begun, so nothing can fail
		return nil, false
	}
	return step, true
}

// executeCached adds a prepared statement to the step if it needs no new check.
func (s *Session) executeCached(prepared *Prepared) bool {
	p := prepared.plan
	if prepared.rewriter != s.rewriter || p.Routes == nil || !s.cleared(p) {
		return false
	}
	s.count(p, p.Routes, 0)
	return true
}

// execute checks a prepared statement again, as the target opens its tables
// again, and reports whether prepared.sent has changed. It reads the statement into st.
func (s *Session) execute(st *plan.Statement, prepared *Prepared, params func() [][]byte) (changed bool, err error) {
	if s.executeCached(prepared) {
		return false, nil
	}
	if err := s.followRules(); err != nil {
		return false, err
	}
	if err := s.server.KnowMode(); err != nil {
		return false, err
	}
	st.Arguments = plan.Arguments{Values: params}
	text, err := s.routeIn(prepared.context, st, prepared.sql)
	if err != nil {
		return false, err
	}
	changed = text != prepared.sent
	if changed && !prepared.readsTheSameIn(s.conn.Dialect, text) {
		return false, fmt.Errorf("%w: the statement's route has changed, and so has the SQL mode or charset "+
			"since it was prepared; prepare it again", routing.ErrTableRoutingFailed)
	}
	if changed {
		// After a failure it is not known which text the target has.
		s.step.onFailure = func() { prepared.sent, prepared.rewriter = "", nil }
	}
	prepared.sent, prepared.plan, prepared.rewriter = text, st.Plan, s.rewriter
	return changed, nil
}

// routeIn reads sql into st and routes it, in the context in which it was written.
func (s *Session) routeIn(then state.Context, st *plan.Statement, sql []byte) (string, error) {
	if now := s.conn.Context; then != now {
		s.conn.SetContext(then)
		defer s.conn.SetContext(now)
	}
	if err := s.planner.Read(st, sql); err != nil {
		return "", err
	}
	switch st.Plan.Found.Kind {
	case find.Prepare, find.Execute, find.ExecuteImmediate, find.Deallocate: // no server lets these nest
		return string(st.Text()), nil
	default:
		text, err := s.route(st)
		return text.String(), err
	}
}

func (p *Prepared) readsTheSameIn(dialect lex.Dialect, text string) bool {
	return p.context.Dialect == dialect || !lex.DependsOnMode([]byte(text))
}
