package rewrite

import (
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
)

// Use returns the step for COM_INIT_DB. Its SQL is a USE statement.
func (s *Session) Use(schema []byte) (*Step, error) {
	s.newStep()
	s.schemaMoved = false
	if len(schema) == 0 {
		return s.finish(refusal.NoSchema())
	}
	if err := s.server.KnowMode(); err != nil {
		return s.finish(err)
	}
	name, err := s.conn.Decode(schema)
	if err != nil {
		return s.finish(err)
	}
	use, err := s.conn.Encode("USE " + sqltext.Identifier(name))
	if err != nil {
		return s.finish(err)
	}
	return s.finish(s.single(use))
}

// routeUse changes the default schema once the target has.
func (s *Session) routeUse(st *plan.Statement) Text {
	for _, b := range st.Routes.Bindings {
		if b.Object == st.Plan.Found.Subject {
			s.step.thenTry(func() error {
				s.conn.SetSchema(b.Name.Schema, b.Target.Schema)
				return s.server.ListDefaultFunctions()
			})
		}
	}
	return st.Splice(nil, st.Routes.Edits)
}

// enter makes a source the default schema without a statement of the client's.
func (s *Session) enter(source string) error {
	target, err := s.server.DefaultSchema(source)
	if err != nil {
		return err
	}
	if target != s.conn.TargetSchema {
		if _, err := s.server.Query("USE " + sqltext.Identifier(target)); err != nil {
			return err
		}
	}
	s.conn.SetSchema(source, target)
	return s.server.ListDefaultFunctions()
}

// followRules moves to the default schema's new home after a change of rules.
// If that home does not exist, bare names still reach their targets, qualified.
func (s *Session) followRules() error {
	if !s.schemaMoved {
		return nil
	}
	s.schemaMoved = false
	if err := s.enter(s.conn.Schema); !lookup.IsRefusal(err) {
		return err
	}
	return nil
}
