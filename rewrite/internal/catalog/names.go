// Package catalog makes a target look like its sources.
//
// It turns target names back into source names in what a server says about its
// objects: messages, definitions and listings. A listing is never patched after
// the fact. Each information_schema table in a query is replaced by a derived
// table that shows source names, so the server itself does the joining,
// filtering and sorting, with the client's grants.
package catalog

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/routing"
)

// Pair is a source name and its target. A schema has no Table in either.
type Pair struct {
	Kind           routing.Kind
	Source, Target routing.Name
}

// Names finds the sources of target names, for one statement.
type Names struct {
	Router   *routing.Router
	Ledger   placement.Owners
	FoldCase bool
	// Pairs holds the names in the statement, then its default schema. They
	// decide where the ledger is silent and the rules allow several sources.
	Pairs []Pair

	programs map[string]string   // the source of the unowned programs in a target schema, given Pairs
	users    map[string][]string // by target schema, in order
}

func (n *Names) fold(name routing.Name) routing.Name {
	if n.FoldCase {
		return name.Fold()
	}
	return name
}

// Table returns the name under which a client sees a target table. It is not
// visible if no name reaches it: its own would be routed to another table.
func (n *Names) Table(target routing.Name) (source routing.Name, visible bool) {
	if n.Router.IsExempt(target.Schema) {
		return target, true
	}
	folded := n.fold(target)
	if n.isForeign(routing.KindTable, folded) {
		return target, false
	}
	if source, ok := n.recorded(routing.KindTable, folded); ok {
		if source == folded {
			return target, true
		}
		return source, true
	}
	if source, ok := n.likeliestSource(folded); ok {
		return source, true
	}
	routed, _, err := n.Router.Route(folded)
	return target, err == nil && routed == folded
}

// Object is Table for the name of anything, which may be a schema's.
func (n *Names) Object(target routing.Name) (source routing.Name, visible bool) {
	switch {
	case target.Schema == "":
		return target, true
	case target.Table == "":
		return routing.Name{Schema: n.schema(target.Schema)}, true
	}
	for _, kind := range objectKinds {
		if source, ok := n.recorded(kind, n.fold(target)); ok && source != n.fold(target) {
			return source, true
		}
	}
	return n.Table(target)
}

var objectKinds = []routing.Kind{
	routing.KindTable, routing.KindProcedure, routing.KindFunction, routing.KindEvent, routing.KindTrigger,
}

// isForeign reports whether no source name of this origin stands for an object: it is another origin's, or a history.
func (n *Names) isForeign(kind routing.Kind, target routing.Name) bool {
	entry, owned := n.Ledger.Owner(kind, target)
	return owned && !n.Ledger.IsPrivate(entry)
}

// Origin returns the source of what a column definition gives as its table, where the statement
// does not name that. For a view or a derived table, MySQL gives its name with the schema of a table inside.
func (n *Names) Origin(target routing.Name) routing.Name {
	if source, ok := n.recorded(routing.KindTable, n.fold(target)); ok || n.Router.IsExempt(target.Schema) {
		return source
	}
	isTable := func(p Pair) bool { return p.Kind == routing.KindTable && p.Target.Table != "" }
	if !slices.ContainsFunc(n.Pairs, isTable) { // it comes from inside a procedure
		if source, _ := n.Table(target); source != target {
			return source
		}
	}
	origin := routing.Name{Schema: n.schema(target.Schema), Table: target.Table}
	i := slices.IndexFunc(n.Pairs, func(p Pair) bool { return isTable(p) && p.Target.Table == target.Table })
	if i >= 0 {
		origin.Table = n.Pairs[i].Source.Table
	}
	return origin
}

// schema returns the likeliest source of a target schema: that of a name in the statement, if it can be.
func (n *Names) schema(target string) string {
	for _, p := range n.Pairs {
		if p.Target.Schema == target && p.Kind != routing.KindFunction { // which may be a built-in one
			return p.Source.Schema
		}
	}
	users := n.usersOf(target)
	if i := slices.IndexFunc(n.Pairs, func(p Pair) bool { return slices.Contains(users, p.Source.Schema) }); i >= 0 {
		return n.Pairs[i].Source.Schema
	}
	if len(users) == 1 {
		return users[0]
	}
	return target
}

// sourceOf returns the source of an object that is referred to. One that has none keeps its name.
func (n *Names) sourceOf(kind routing.Kind, target routing.Name) routing.Name {
	source := target
	switch {
	case target.Table == "":
	case kind == routing.KindTable:
		source, _ = n.Table(target)
	case kind == routing.KindTrigger:
		source, _ = n.recorded(kind, target)
	default:
		if schema, visible := n.program(kind, target); visible {
			source.Schema = schema
		}
	}
	return source
}

// recorded returns the source that the ledger or the statement gives an object.
func (n *Names) recorded(kind routing.Kind, target routing.Name) (routing.Name, bool) {
	if entry, ok := n.Ledger.Owner(kind, target); ok && n.Ledger.IsPrivate(entry) {
		return entry.Source, true
	}
	for _, p := range n.Pairs {
		if p.Kind == kind && p.Target == target {
			return p.Source, true
		}
	}
	return target, false
}

// likeliestSource chooses among the routed names that lead to a table with no
// owner: archive.sales_eu_orders may be sales.eu_orders or sales_eu.orders.
func (n *Names) likeliestSource(target routing.Name) (best routing.Name, found bool) {
	candidates := n.Router.Sources(target)
	for _, p := range n.Pairs {
		if source, ok := n.Router.SourceIn(p.Source.Schema, target); ok {
			candidates = append(candidates, source)
		}
	}
	highest := -1
	for _, candidate := range candidates {
		if rank := n.rank(candidate.Schema, target.Schema); rank > highest {
			best, highest = candidate, rank
		}
	}
	return best, highest >= 0
}

// rank puts a source schema that is known to use a target first, then one that the statement asks about.
func (n *Names) rank(source, target string) int {
	rank := 0
	if _, isUser := slices.BinarySearch(n.usersOf(target), source); isUser {
		rank += 2
	}
	if slices.ContainsFunc(n.Pairs, func(p Pair) bool { return p.Source.Schema == source }) {
		rank++
	}
	return rank
}

func (n *Names) usersOf(target string) []string {
	users, ok := n.users[target]
	if !ok {
		if n.users == nil {
			n.users = map[string][]string{}
		}
		users = n.Ledger.Users(target)
		n.users[target] = users
	}
	return users
}

// program returns the source schema of a routine or event, which keeps its own name.
func (n *Names) program(kind routing.Kind, target routing.Name) (schema string, visible bool) {
	target.Schema = n.fold(target).Schema
	if n.isForeign(kind, target) {
		return "", false
	}
	if source, ok := n.recorded(kind, target); ok || n.Router.IsExempt(target.Schema) {
		return source.Schema, true
	}
	if known, ok := n.programs[target.Schema]; ok {
		return known, known != ""
	}
	candidates := slices.Clone(n.usersOf(target.Schema))
	for _, source := range n.Router.Sources(routing.Name{Schema: target.Schema}) {
		candidates = append(candidates, source.Schema)
	}
	highest := -1
	for _, candidate := range append(candidates, target.Schema) {
		if rank := n.rank(candidate, target.Schema); rank > highest && n.keepsProgramsIn(candidate, target.Schema) {
			schema, highest = candidate, rank
		}
	}
	if n.programs == nil {
		n.programs = map[string]string{}
	}
	n.programs[target.Schema] = schema
	return schema, highest >= 0
}

// keepsProgramsIn reports whether a source's name reaches the unowned programs
// of a target schema. Beside tables renamed in place, they are the originals'.
func (n *Names) keepsProgramsIn(source, target string) bool {
	route, err := n.Router.Schema(source)
	switch {
	case err != nil, route.InPlace && source == target:
		return false
	case route.Home != "":
		return route.Home == target
	}
	return source == target
}

// constraint returns the source's name for a foreign key or CHECK of a target table.
func (n *Names) constraint(name string, table routing.Name) string {
	for _, kind := range []routing.Kind{routing.KindForeignKey, routing.KindCheck} {
		if source, ok := n.recorded(kind, routing.Name{Schema: n.fold(table).Schema, Table: name}); ok {
			if strings.EqualFold(source.Table, name) {
				return name
			}
			return source.Table
		}
	}
	if stem, suffix := sqltext.CutGenerated(name); suffix != "" && stem == table.Table {
		source, _ := n.Table(table)
		return source.Table + suffix
	}
	return name
}

// trigger returns the source's name for a trigger.
func (n *Names) trigger(target routing.Name) string {
	target.Schema = n.fold(target).Schema
	source, _ := n.recorded(routing.KindTrigger, target)
	return source.Table
}

// Untouched reports whether a schema is the same on both sides: nothing is routed out of it or into it.
func (n *Names) Untouched(schema string) bool {
	if n.Router.IsExempt(schema) {
		return true
	}
	schema = n.fold(routing.Name{Schema: schema}).Schema
	route, err := n.Router.Schema(schema)
	return err == nil && len(route.Targets) == 0 && !route.PerTable && !n.Router.Shared(schema, schema)
}

// SchemaPair returns the Pair of two schemas.
func SchemaPair(source, target string) Pair {
	return Pair{Source: routing.Name{Schema: source}, Target: routing.Name{Schema: target}}
}
