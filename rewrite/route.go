package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
)

// route takes a statement that has been read all the way: plan, check, claim, splice. It returns what to send.
func (s *Session) route(st *plan.Statement) (Text, error) {
	if err := s.resolve(st); err != nil {
		return nil, err
	}
	if err := s.check(st); err != nil {
		return nil, err
	}
	s.record(st)
	if err := s.keptTables().tend(st); err != nil {
		return nil, err
	}
	if st.Routes.Skip {
		return s.skip(st)
	}
	if err := s.keeper.Before(st); err != nil {
		return nil, err
	}
	switch st.Plan.Found.Kind {
	case find.CreateSchema, find.AlterSchema, find.DropSchema:
		return s.routeSchemaDDL(st)
	case find.Prepare, find.Execute, find.ExecuteImmediate, find.Deallocate:
		return s.routeDynamic(st)
	case find.Binlog:
		return s.routeBinlog(st)
	case find.Use:
		return s.routeUse(st), nil
	case find.Definition:
		return s.routeDDL(st)
	default:
		return s.routePlain(st)
	}
}

// resolve completes the plan with the routes that depend on the ledger or the target.
func (s *Session) resolve(st *plan.Statement) error {
	if kind := st.Plan.Found.Kind; kind != find.Plain && kind != find.Execute && kind != find.Binlog {
		if err := s.owners.Refresh(); err != nil {
			return err
		}
	}
	err := s.planner.Resolve(st)
	s.step.Notices = append(s.step.Notices, st.Routes.Notices...)
	return err
}

// check shows the guard, if there is one, where a statement is about to go.
func (s *Session) check(st *plan.Statement) error {
	if s.rewriter.guard == nil {
		return nil
	}
	uses, err := st.Uses()
	if err != nil {
		return err
	}
	return s.rewriter.guard(st.Plan.Profile, uses)
}

func (s *Session) claimAndSplice(st *plan.Statement) (Text, error) {
	if err := s.owners.Claim(st); err != nil {
		return nil, err
	}
	return st.Splice(nil, st.Routes.Edits), nil
}

// record adds a statement to the step, with what the operator and the connection's state must learn of it.
func (s *Session) record(st *plan.Statement) {
	found := st.Plan.Found
	s.count(st.Plan, st.Routes, st.Shape.End)
	s.noteFiltered(st.Routes.Filtered)
	if st.Routes.Skip {
		return
	}
	if found.DynamicSQL && !s.conn.Rules().ChangesNothing() {
		s.step.notice("%s runs dynamic SQL, whose names cannot be seen or routed; write target names in it",
			st.Routes.Subject())
	}
	if found.ChangesMode && s.server.Offline() {
		dialect, unread := st.DialectAfter()
		for _, setting := range unread {
			s.step.notice("only a server can work out the new %s, so later statements are read in the old one; "+
				"set it to a literal", setting)
		}
		s.step.then(func() { s.conn.SetContext(state.Context{Schema: s.conn.Schema, Dialect: dialect}) })
	}
}
