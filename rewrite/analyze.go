package rewrite

import (
	"slices"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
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

	// Profile and Uses serve the proxy's shadow. Uses is complete only if nothing is skipped or refused.
	Profile *profile.Statement
	Uses    []profile.Use
}

// Analyze describes the first statement in sql. It changes neither the Session nor the ledger,
// and asks the target nothing. It fails if the statement cannot be read and may hold a routed name.
func (s *Session) Analyze(sql []byte) (Analysis, error) {
	var unused []string
	var st plan.Statement
	planner := plan.NewPlanner(s.rewriter.cache, s.conn, lookup.NewServer(lookup.Offline(&unused), s.conn))
	if err := planner.Read(&st, sql); err != nil {
		return Analysis{}, err
	}
	p := st.Plan
	a := Analysis{Outline: outlineOf(&st, &s.conn.Dialect), Kind: p.Kind, Shape: p.Profile.Shape, Profile: p.Profile}
	for _, o := range p.Found.Objects {
		list := &a.Reads
		if o.Role.Changes() {
			list = &a.Writes
		}
		if o.Kind == routing.KindTable && !o.IsSchema() && !o.Deferred && !slices.Contains(*list, o.Name) {
			*list = append(*list, o.Name)
		}
	}
	a.Refusal = planner.Resolve(&st)
	if a.Refusal == nil {
		a.Skipped = st.Routes.Skip
		a.Uses, a.Refusal = st.Uses()
	}
	return a, nil
}
