package rewrite

import (
	"slices"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

// Analysis is what a statement is, and what the rules would do with it.
type Analysis struct {
	Outline
	// Kind is as in [Step].
	Kind string
	// Shape is the start of the text, with ? for each value and without comments or hints.
	Shape string
	// Reads and Writes are the source tables and views that it only reads, and that it changes, each once.
	// Those in the body of a program that is being defined are not among them.
	Reads, Writes []routing.Name
	// Skipped is set if a filter drops the whole statement.
	Skipped bool
	// Refusal is why the rules or the filters would refuse it, or nil. Owners are not checked.
	Refusal error

	// Profile and Uses serve the proxy's mirror. Uses is complete only if nothing is skipped or refused.
	Profile *profile.Statement
	Uses    []profile.Use
}

// Analyze describes the first statement in sql. It changes neither the Session nor the ledger,
// and asks the target nothing. It fails if the statement cannot be read and may hold a routed name.
func (s *Session) Analyze(sql []byte) (Analysis, error) {
	t := &Session{rewriter: s.rewriter, context: s.context, realSchema: s.realSchema, keyPrefix: s.keyPrefix, temporary: s.temporary}
	p, err := t.plan(sql)
	if err != nil {
		return Analysis{}, err
	}
	a := Analysis{Outline: t.outline(p, sql), Kind: p.kind, Shape: p.profile.Shape, Profile: p.profile}
	for _, o := range p.found.Objects {
		list := &a.Reads
		if slices.Contains(changingRoles, o.Role) {
			list = &a.Writes
		}
		if o.Kind == routing.KindTable && !o.IsSchema() && !o.Deferred && !slices.Contains(*list, o.Name) {
			*list = append(*list, o.Name)
		}
	}
	r, err := t.resolve(p.found, sql[:t.shape.End], false)
	a.Skipped, a.Refusal = r.skip, err
	for _, b := range r.bindings {
		a.Uses = append(a.Uses, profile.Use{Kind: b.Kind, Source: b.Name, Target: b.target, Access: accessOf(b.Role), Deferred: b.Deferred})
	}
	return a, nil
}

// TryCached is [Session.Query] for a caller that must not block. It parses nothing, asks the target
// nothing and waits for no ledger, and neither does the step's Done. If that is not enough for the first
// statement it reports false, and the caller goes on with Query.
func (s *Session) TryCached(sql []byte, multi bool) (*Step, bool) {
	step := s.newStep()
	for !s.schemaMoved {
		s.shape.Scan(s.keyPrefix, sql, &s.dialect, 0)
		p := s.rewriter.cache.get(s.shape.Key())
		if p == nil || !s.isOrdinary(p, sql) || step.Count > 0 && s.pausesBefore(p) {
			break
		}
		tail := sql[s.shape.End:]
		rest := s.following(tail, multi)
		if rest != nil && !multi {
			break
		}
		if step.Count > 0 {
			step.SQL = append(step.SQL, semicolon)
		}
		s.rewriter.hits.Add(1)
		s.count(p, p.routes)
		step.SQL = s.splice(step.SQL, sql, p.routes.edits)
		if sql = rest; sql == nil {
			step.SQL = append(step.SQL, tail)
			return step, true
		}
	}
	if step.Count == 0 {
		s.shape.Release()
		return nil, false
	}
	step.Rest = sql
	return step, true
}

// TryExecute is to [Session.Execute] what [Session.TryCached] is to Query. The step's SQL is always empty.
func (s *Session) TryExecute(prepared *Prepared) (*Step, bool) {
	p := prepared.plan
	if prepared.rewriter != s.rewriter || p.routes == nil || !s.cleared(p) {
		return nil, false
	}
	step := s.newStep()
	s.count(p, p.routes)
	return step, true
}

// Discard ends a step that was not sent, in place of Done.
func (st *Step) Discard() error {
	defer st.release()
	if st.onFailure != nil {
		st.onFailure()
	}
	if st.pending == nil {
		return nil
	}
	return st.pending.Rollback()
}
