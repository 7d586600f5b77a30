// Package placement says where a source schema is on the target, and who else is there.
// It reads the rules and the ledger, and asks no server.
package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// Owners is the ledger as all but package ownership see it: it can be read, and not written.
type Owners interface {
	Check(kind routing.Kind, source, target routing.Name) (owned bool, err error)
	Owner(kind routing.Kind, target routing.Name) (routing.Entry, bool)
	Find(kind routing.Kind, source routing.Name) (routing.Entry, bool)
	Children(sourceTable routing.Name) []routing.Entry
	OwnedBy(sourceSchema string) []routing.Entry
	Schema(source string) (routing.SchemaRecord, bool)
	Schemas() []routing.SchemaRecord
	Users(targetSchema string) []string
	UsedByOthers(source, targetSchema string) bool
	IsPrivate(entry routing.Entry) bool
}

// Rules is a router together with the record of what has gone where.
type Rules struct {
	Router *routing.Router
	Owners Owners
	// Renames is set if there is any rule.
	Renames bool
}

// New returns the Rules of a router.
func New(router *routing.Router, owners Owners) *Rules {
	return &Rules{Router: router, Owners: owners, Renames: len(router.Rules()) > 0}
}

// ChangesNothing reports whether every statement may pass as it is.
func (r *Rules) ChangesNothing() bool { return !r.Renames && !r.Router.Filters() }

// IsRouted reports whether any rule applies to a schema.
func IsRouted(route routing.SchemaRoute) bool { return len(route.Targets) > 0 || route.PerTable }

// Targets returns every schema that holds tables of a source, its home first.
func Targets(source string, route routing.SchemaRoute) []string {
	all := []string{route.Home}
	if route.Leftover || !IsRouted(route) {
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

// OthersUse reports whether the ledger has another source in a target schema.
func (r *Rules) OthersUse(source, target string) bool {
	return r.Owners.UsedByOthers(source, target)
}

// MayBeShared reports whether a target schema may hold, now or later, tables that are not the source's.
func (r *Rules) MayBeShared(source, target string) bool {
	route, err := r.Router.Schema(source)
	// A schema whose tables keep their names may still hold their histories.
	hasNeighbors := route.InPlace || IsRouted(route) && r.Router.HasPolicies()
	return err != nil || hasNeighbors && target == source ||
		r.Router.Shared(source, target) || r.OthersUse(source, target)
}

// IsVerbatim reports whether the target's schema of a source's name is that source, with no table more or less.
// Database DDL can then pass as it is.
func (r *Rules) IsVerbatim(source string) bool {
	route, err := r.Router.Schema(source)
	return err == nil && slices.Equal(Targets(source, route), []string{source}) && !route.PerTable &&
		!r.MayBeShared(source, source) && r.Router.WhollyInScope(source)
}

// BelongsTo reports whether a target table is a source schema's: by the ledger or, without an owner, by its name.
func (r *Rules) BelongsTo(source string, table routing.Name) bool {
	if entry, ok := r.Owners.Owner(routing.KindTable, table); ok {
		return entry.Source.Schema == source && r.Owners.IsPrivate(entry)
	}
	return slices.ContainsFunc(r.NamesFor(table, source), func(name routing.Name) bool {
		return strings.EqualFold(name.Schema, source)
	})
}

// NamesFor returns the source names that a target table without an owner may stand for.
// Where the rules leave the schema open, only the given one is tried.
func (r *Rules) NamesFor(table routing.Name, schema string) []routing.Name {
	router := r.Router
	names := router.Sources(table)
	if name, ok := router.SourceIn(schema, table); ok {
		names = append(names, name)
	}
	if target, _, err := router.Route(table); len(names) == 0 && err == nil && target == table &&
		router.Traceable(table) {
		return []routing.Name{table}
	}
	return names
}

// DDLTargets returns the schemas that CREATE, ALTER and DROP DATABASE act on, the home first.
func (r *Rules) DDLTargets(source string, route routing.SchemaRoute) ([]string, error) {
	switch {
	case route.PerTable:
		return nil, fmt.Errorf("%w: a rule gives each table of %s a schema of its own, so database DDL has no target; "+
			"run it directly on the target, or filter it out", routing.ErrTableRoutingFailed, source)
	case len(route.Targets) > 1 && !r.Router.FanOut():
		return nil, fmt.Errorf(`%w: the rules send tables of %s to %s, so database DDL is ambiguous; `+
			`set ambiguous-database-ddl = "fan-out" to apply it to each`,
			routing.ErrTableRoutingFailed, source, strings.Join(route.Targets, " and "))
	}
	return Targets(source, route), nil
}

// DefaultCandidates returns, best first, the schemas that can stand for a source as the default schema.
func (r *Rules) DefaultCandidates(source string) ([]string, error) {
	route, err := r.Router.Schema(source)
	if err != nil {
		return nil, err
	}
	candidates := Targets(source, route)
	if route.PerTable {
		candidates = append(candidates, source)
		for _, entry := range r.Owners.OwnedBy(source) {
			candidates = append(candidates, entry.Target.Schema)
		}
	}
	return slices.Compact(candidates), nil
}
