package rewrite

import (
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// defaultCandidates returns, best first, the schemas that can stand for a source as the default schema.
func (s *Session) defaultCandidates(source string) ([]string, error) {
	route, err := s.router().Schema(source)
	if err != nil {
		return nil, err
	}
	candidates := s.targetsOf(source, route)
	if route.PerTable {
		candidates = append(candidates, source)
		for _, entry := range s.rewriter.ledger.OwnedBy(source) {
			candidates = append(candidates, entry.Target.Schema)
		}
	}
	return slices.Compact(candidates), nil
}

// defaultFor returns the real default schema for a source's: the first candidate that exists.
func (s *Session) defaultFor(source string) (string, error) {
	if source == "" {
		return "", nil
	}
	candidates, err := s.defaultCandidates(source)
	if err != nil {
		return "", err
	}
	record, _ := s.rewriter.ledger.Schema(source)
	for _, schema := range candidates {
		if len(candidates) == 1 || s.offline() || slices.Contains(record.Targets, schema) {
			return schema, nil
		}
		if collation, err := s.schemaCollation(schema); collation != "" || err != nil {
			return schema, err
		}
	}
	return candidates[0], nil
}

// Use returns the step for COM_INIT_DB. Its SQL is a USE statement.
func (s *Session) Use(schema []byte) (*Step, error) {
	s.newStep()
	s.schemaMoved = false
	if len(schema) == 0 {
		return s.finish(errNoSchema())
	}
	if !s.modeKnown {
		if err := s.learnMode(); err != nil {
			return s.finish(err)
		}
	}
	name, err := s.decode(schema)
	if err != nil {
		return s.finish(err)
	}
	use, err := s.encode("USE " + sqltext.Identifier(name))
	if err != nil {
		return s.finish(err)
	}
	return s.finish(s.alone(use, false))
}

// thenUse changes the default schema once the target has.
func (s *Session) thenUse(source, target string) {
	s.step.onSuccess = append(s.step.onSuccess, func() error {
		s.setSchema(source, target)
		return s.primeFunctions()
	})
}

// enter makes a source the default schema without a statement of the client's.
func (s *Session) enter(source string) error {
	target, err := s.defaultFor(source)
	if err != nil {
		return err
	}
	if target != s.realSchema && !s.offline() {
		if _, err := s.ask("USE " + sqltext.Identifier(target)); err != nil {
			return err
		}
	}
	s.setSchema(source, target)
	return s.primeFunctions()
}

// followRules moves to the default schema's new home after a change of rules.
// If that home does not exist, bare names still reach their targets, qualified.
func (s *Session) followRules() error {
	if !s.schemaMoved {
		return nil
	}
	s.schemaMoved = false
	if err := s.enter(s.schema); !mysqlerr.IsRefusal(err) {
		return err
	}
	return nil
}
