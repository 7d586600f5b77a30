package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// entryFor returns what the ledger should say about an object of the target. held is what it says now, if anything.
func (a *adoption) entryFor(o object, held routing.Entry) (e routing.Entry, found bool) {
	e = held
	if e == (routing.Entry{}) {
		e = a.former[a.key(o.kind, o.name)]
		e.Kind, e.Target = o.kind, a.fold(o.name)
	}
	e.View, e.Folded = o.view, a.folds
	switch {
	case o.parent != "":
		return a.childEntry(o, e)
	case e.Source != routing.Name{}:
		return e, true
	case o.kind == routing.KindTable:
		e.Source, found = a.tableOwner(e.Target)
	default:
		e.Source, found = a.programOwner(o.kind, e.Target)
	}
	e.Source = a.fold(e.Source)
	return e, found
}

// childEntry gives a trigger or constraint to the owner of its table.
func (a *adoption) childEntry(o object, e routing.Entry) (routing.Entry, bool) {
	table, owned := a.ledger.Owner(routing.KindTable, a.fold(routing.Name{Schema: o.name.Schema, Table: o.parent}))
	switch {
	case !owned || !a.ledger.IsPrivate(table) || isGenerated(o):
		return e, false
	case e.Source == routing.Name{}:
		e.Source = routing.Name{Schema: table.Source.Schema, Table: e.Target.Table}
	case e.Source.Schema != table.Source.Schema:
		return e, false
	}
	e.Parent = table.Source.Table
	return e, true
}

// isGenerated reports whether the server named a constraint after its table. Such names follow the table by themselves.
func isGenerated(o object) bool {
	table, _ := sqltext.CutGenerated(o.name.Table)
	return table == o.parent && o.kind != routing.KindTrigger
}

// tableOwner returns the one source that a table can be from. Where there could be several, it does not guess.
func (a *adoption) tableOwner(target routing.Name) (routing.Name, bool) {
	sources := a.router.Sources(target)
	candidates := slices.DeleteFunc(slices.Clone(sources), func(source routing.Name) bool {
		return !a.router.InScope(source)
	})
	traceable := a.router.Traceable(target)
	if a.source != nil {
		routes := a.source.byTarget[a.key(routing.KindTable, target)]
		if len(routes) == 1 {
			return routes[0].name, true
		}
		if len(routes) == 0 && (len(candidates) > 0 || !traceable) { // Several are a conflict, which is reported already.
			a.report.note(notAtSource, fmt.Sprintf("no table of the source routes to %s, so it has no owner; "+
				"to adopt it by its name alone, leave out --source", target), target)
		}
		return routing.Name{}, false
	}
	switch {
	case traceable && len(candidates) == 1:
		return candidates[0], true
	case traceable && len(sources) == 0 && a.isLeftover(routing.KindTable, target) &&
		!a.router.RoutesForOthers(target):
		return target, true
	case !traceable || len(candidates) > 1 || slices.Contains(a.disowned, target):
		a.report.problem(unknownOwner, fmt.Sprintf(
			"the rules do not tell whose table %s is%s; give --source, or claim it through the proxy with "+
				"ALTER TABLE schema.table or DELETE FROM schema.table WHERE FALSE, whichever no filter skips",
			target, alternatives(candidates)), target)
	}
	return routing.Name{}, false
}

// isLeftover reports whether an object keeps its name in a schema that DROP DATABASE cannot take whole:
// tables are routed out of it or into it, or some are out of scope.
func (a *adoption) isLeftover(kind routing.Kind, name routing.Name) bool {
	route, _ := a.router.Schema(name.Schema) // With an error it has no targets.
	_, rule, _ := a.route(kind, name)
	isRouted, isTarget := len(route.Targets) > 0, a.router.Shared(name.Schema, name.Schema)
	if kind != routing.KindTable {
		if isTarget && !isRouted {
			return false // Unlike a table's, its name does not show that it was not routed here.
		}
		name.Table = "" // Filters see only its schema.
	}
	return rule == 0 && a.router.InScope(name) && (isRouted || isTarget || !a.router.WhollyInScope(name.Schema))
}

func alternatives(candidates []routing.Name) string {
	if len(candidates) < 2 {
		return ""
	}
	names := make([]string, len(candidates))
	for i, name := range candidates {
		names[i] = name.String()
	}
	return " (" + strings.Join(names, " or ") + ")"
}

// programOwner returns the one source of a routine or event. Beside tables that are renamed in place,
// it may be production's own, and so never gets one.
func (a *adoption) programOwner(kind routing.Kind, target routing.Name) (routing.Name, bool) {
	if route, err := a.router.Schema(target.Schema); err != nil || route.InPlace {
		return routing.Name{}, false
	}
	if a.source != nil {
		if routes := a.source.byTarget[a.key(kind, target)]; len(routes) == 1 {
			return routes[0].name, true
		}
		return routing.Name{}, false
	}
	var candidates []routing.Name
	for _, schema := range a.router.Sources(routing.Name{Schema: target.Schema}) {
		source := routing.Name{Schema: schema.Schema, Table: target.Table}
		if routed, _, err := a.route(kind, source); err == nil && a.key(kind, routed) == a.key(kind, target) {
			candidates = append(candidates, source)
		}
	}
	if a.isLeftover(kind, target) {
		candidates = append(candidates, target)
	}
	if len(candidates) == 1 && !a.sharedWithOthers(candidates[0].Schema, target.Schema) {
		return candidates[0], true
	}
	if len(candidates) > 0 {
		a.report.note(unknownOwner, fmt.Sprintf("the rules do not tell whose %s %s is%s; give --source", kind, target,
			alternatives(candidates)), target)
	}
	return routing.Name{}, false
}
