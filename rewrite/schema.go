package rewrite

import (
	"fmt"
	"slices"
	"strings"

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

// isVerbatim reports whether the target's schema of a source's name is that source, with no table more or less.
// Database DDL can then pass as it is.
func (s *Session) isVerbatim(source string) bool {
	route, err := s.router().Schema(source)
	return err == nil && slices.Equal(s.targetsOf(source, route), []string{source}) && !route.PerTable &&
		!s.mayBeShared(source, source) && s.router().WhollyInScope(source)
}

// belongsTo reports whether a target table is a source schema's: by the ledger or, without an owner, by its name.
func (s *Session) belongsTo(source string, table routing.Name) bool {
	if entry, ok := s.rewriter.ledger.Owner(routing.KindTable, table); ok {
		return entry.Source.Schema == source
	}
	return slices.ContainsFunc(s.namesFor(table, source), func(name routing.Name) bool { return strings.EqualFold(name.Schema, source) })
}

// namesFor returns the source names that a target table without an owner may stand for.
// Where the rules leave the schema open, only the given one is tried.
func (s *Session) namesFor(table routing.Name, schema string) []routing.Name {
	router := s.router()
	names := router.Sources(table)
	if name, ok := router.SourceIn(schema, table); ok {
		names = append(names, name)
	}
	if target, _, err := router.Route(table); len(names) == 0 && err == nil && target == table && router.Traceable(table) {
		return []routing.Name{table}
	}
	return names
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
