package verify

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// unseen returns the source tables and schemas that are expected but not listed: those that a matcher spells out,
// and those that a table on the target must have come from.
func (l *lister) unseen() []routing.Name {
	router := l.options.Router
	listed, explained := map[routing.Name]bool{}, map[routing.Name]bool{}
	for _, table := range l.objects[source] {
		listed[table.Name.Fold()], listed[routing.Name{Schema: table.Name.Schema}.Fold()] = true, true
		routed, _, _ := router.Route(table.Name) // One without a route is reported by itself.
		policy, _ := router.Policy(table.Name)
		explained[l.onTarget(policy.History)] = true
		if !l.sameServer || routed != table.Name {
			explained[l.onTarget(routed)] = true
		}
	}

	expected := map[routing.Name]bool{}
	matchers := slices.Clone(l.options.Tables)
	for _, rule := range router.Rules() {
		matchers = append(matchers, rule.Matcher...)
	}
	for _, matcher := range matchers {
		if name, isLiteral := inspect.LiteralMatcher(matcher); isLiteral {
			expected[name] = true
		}
	}
	for _, table := range l.objects[target] {
		routed, _, _ := router.Route(table.Name)
		switch sources := router.Sources(table.Name); {
		case explained[l.onTarget(table.Name)] || router.IsExempt(table.Name.Schema):
		case len(sources) == 1:
			expected[sources[0]] = true
		case routed == table.Name && listed[routing.Name{Schema: table.Name.Schema}.Fold()]:
			expected[table.Name] = true
		}
	}

	maps.DeleteFunc(expected, func(name routing.Name, _ bool) bool {
		return listed[name.Fold()] || !l.covers(name) || !l.options.Include(name)
	})
	return slices.SortedFunc(maps.Keys(expected), inspect.CompareNames)
}

// reportUnseen fails what grants may hide, and what --tables asked for by name. The rest gets a note.
func (l *lister) reportUnseen(query inspect.Query, unseen []routing.Name) error {
	for _, name := range unseen {
		found, err := inspect.Find(routing.KindTable, name, query)
		if err != nil {
			return err
		}
		routed, _, _ := l.options.Router.Route(name)
		result := &Result{Source: name, Target: routed}
		switch {
		case found == inspect.Hidden:
			result.Problem = "the source's account cannot see it; grant it SELECT, or leave it out with --tables"
		case name.Table != "" && slices.Contains(l.options.Tables, name.String()):
			result.Problem = "missing from the source"
		case found == inspect.Absent && !l.options.AllowExtraRows:
			l.Notes = append(l.Notes, fmt.Sprintf("%s -> %s: not on the source", name, routed))
		}
		if result.Problem != "" {
			l.tables = append(l.tables, result)
		}
	}
	return nil
}
