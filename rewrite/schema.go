package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

func isRouted(route routing.SchemaRoute) bool { return len(route.Targets) > 0 || route.PerTable }

// targetsOf returns every schema that holds tables of a source, its home first.
func (s *Session) targetsOf(source string, route routing.SchemaRoute) []string {
	all := []string{route.Home}
	if route.Leftover || !isRouted(route) {
		all = append(all, source)
	}
	var targets []string
	for _, schema := range append(all, route.Targets...) {
		if schema != "" && !slices.Contains(targets, schema) {
			targets = append(targets, schema)
		}
	}
	return targets
}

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
	if err := s.enter(s.schema); !isRefusal(err) {
		return err
	}
	return nil
}

// othersUse reports whether the ledger has another source in a target schema.
func (s *Session) othersUse(source, target string) bool {
	return slices.ContainsFunc(s.rewriter.ledger.Users(target), func(user string) bool { return user != source })
}

// mayBeShared reports whether a target schema may hold, now or later, tables that are not the source's.
func (s *Session) mayBeShared(source, target string) bool {
	route, err := s.router().Schema(source)
	return err != nil || route.InPlace && target == source ||
		s.router().Shared(source, target) || s.othersUse(source, target)
}

// belongsTo reports whether a target table is a source schema's: by the ledger or, without an owner, by its name.
func (s *Session) belongsTo(source string, table routing.Name) bool {
	if entry, ok := s.rewriter.ledger.Owner(routing.KindTable, table); ok {
		return entry.Source.Schema == source
	}
	sources := s.router().Sources(table)
	if len(sources) > 0 {
		return slices.ContainsFunc(sources, func(name routing.Name) bool { return strings.EqualFold(name.Schema, source) })
	}
	target, _, err := s.router().Route(table)
	return err == nil && target == table && table.Schema == source
}

// schemaTarget returns the one schema that stands for a source in a statement.
func (pl *planner) schemaTarget(o *find.Object) (string, error) {
	source := o.Name.Schema
	route, err := pl.router().Schema(source)
	switch {
	case o.Role == find.Privilege:
		return pl.grantTarget(o)
	case err != nil:
		return "", err
	case o.Role != find.Read && o.Deferred:
		targets := pl.targetsOf(source, route)
		if len(targets) != 1 || pl.mayBeShared(source, targets[0]) || o.Role == find.Drop && isRouted(route) {
			return "", fmt.Errorf("%w: a program's DDL on the routed schema %s would run unchecked; send it as a statement of its own",
				routing.ErrTableRoutingFailed, source)
		}
		return targets[0], nil
	case o.Role != find.Read:
		targets, err := pl.ddlTargets(source, route)
		if err != nil {
			return "", err
		}
		return targets[0], nil
	case len(pl.targetsOf(source, route)) > 1 || route.PerTable:
		if !pl.mayConsult() {
			return source, nil
		}
	}
	return pl.defaultFor(source)
}

// ddlTargets returns the schemas that CREATE, ALTER and DROP DATABASE act on, the home first.
func (s *Session) ddlTargets(source string, route routing.SchemaRoute) ([]string, error) {
	switch {
	case route.PerTable:
		return nil, fmt.Errorf("%w: a rule gives each table of %s a schema of its own, so database DDL has no target; "+
			"run it directly on the target, or filter it out", routing.ErrTableRoutingFailed, source)
	case len(route.Targets) > 1 && !s.router().FanOut():
		return nil, fmt.Errorf(`%w: the rules send tables of %s to %s, so database DDL is ambiguous; `+
			`set ambiguous-database-ddl = "fan-out" to apply it to each`,
			routing.ErrTableRoutingFailed, source, strings.Join(route.Targets, " and "))
	}
	return s.targetsOf(source, route), nil
}

// FieldList returns the step for COM_FIELD_LIST. Its SQL is the table name to send.
func (s *Session) FieldList(table []byte) (*Step, error) {
	step := s.newStep()
	name, err := s.decode(table)
	if err != nil {
		return s.finish(err)
	}
	show, err := s.encode("SHOW COLUMNS FROM " + sqltext.Identifier(name))
	if err == nil {
		err = s.alone(show, false)
	}
	if step.SQL = (Text{table}); err != nil || len(step.routes[0].bindings) == 0 {
		return s.finish(err)
	}
	target := step.routes[0].bindings[0].target
	if target.Schema != s.realSchema {
		return s.finish(fmt.Errorf("%w: COM_FIELD_LIST cannot reach %s, which is outside the default schema; use SHOW COLUMNS",
			routing.ErrTableRoutingFailed, target))
	}
	step.SQL[0], err = s.encode(target.Table)
	return s.finish(err)
}
