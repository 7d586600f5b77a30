package catalog

import (
	"maps"
	"slices"

	"github.com/tableroute/tableroute/routing"
)

// homes returns the demanded source schemas that the client can see, each with the target schema that stands for it.
// It may return others too.
func (q *Query) homes(table string, l layout, d demand) (map[string]string, error) {
	q.consider(d, aSchema)
	rows, err := q.LookUp("FROM information_schema."+table+" WHERE "+q.targetSchemas(d).on(l.schema), l.schema)
	if err != nil {
		return nil, err
	}
	listed := slices.Compact(slices.Sorted(slices.Values(slices.Concat(rows...))))
	targets := slices.Clone(listed)
	if l.patterns {
		for i := range targets {
			targets[i] = UnescapePattern(targets[i])
		}
	}
	sources, err := q.sourcesOf(targets, d)
	homes := map[string]string{}
	for i, target := range targets {
		for _, source := range sources[target] {
			route, _ := q.Router.Schema(source)
			isHome := target == route.Home || target == source && route.Home == ""
			switch {
			case source == target:
				source = listed[i]
			case listed[i] != target:
				source = EscapePattern(source)
			}
			if _, ok := homes[source]; !ok || isHome {
				homes[source] = listed[i]
			}
		}
	}
	return homes, err
}

// sourcesOf returns the sources that each target schema stands for.
func (q *Query) sourcesOf(targets []string, d demand) (map[string][]string, error) {
	if sources, complete, err := q.recordedSources(targets, d); complete || err != nil {
		return sources, err
	}
	withTables, err := q.sourcesWithTables(slices.DeleteFunc(slices.Clone(targets), q.Untouched), d)
	isDemanded := d.schemas.matcher()
	sources := map[string][]string{}
	for _, target := range targets {
		sources[target] = q.sourcesIn(target, withTables[target], isDemanded)
	}
	return sources, err
}

// recordedSources answers a demand for a few schemas by name at a cost that does not grow with the number
// of sources. It is not complete unless the ledger knows each, and the client sees what the ledger says.
func (q *Query) recordedSources(targets []string, d demand) (sources map[string][]string, complete bool, err error) {
	names, exact := d.schemas.names()
	if !exact || len(names) > mostPatterns {
		return nil, false, nil
	}
	sources = map[string][]string{}
	for _, source := range names {
		found := false
		for _, target := range targets {
			visible, err := q.isVisibleIn(source, q.fold(routing.Name{Schema: target}).Schema)
			if err != nil {
				return nil, false, err
			}
			if visible {
				sources[target], found = append(sources[target], source), true
			}
		}
		if !found {
			return nil, false, nil
		}
	}
	return sources, true, nil
}

// isVisibleIn reports whether the ledger has a source in a target, and the client is sure to see it there.
func (q *Query) isVisibleIn(source, target string) (bool, error) {
	tables := q.tablesIn(source, target)
	if len(tables) == 0 {
		record, _ := q.Ledger.Schema(source)
		return slices.Contains(record.Targets, target), nil
	}
	if !q.Router.Shared(source, target) {
		return true, nil
	}
	// Only for one name does MariaDB not read the whole directory.
	rows, err := q.LookUp("FROM information_schema.TABLES WHERE "+isOneOf("TABLE_SCHEMA", []string{target})+
		" AND "+isOneOf("TABLE_NAME", tables[:1]), "TABLE_NAME")
	return len(rows) > 0, err
}

// tablesIn returns the target names of the tables that the ledger gives to a source in a target schema.
func (q *Query) tablesIn(source, target string) (tables []string) {
	for _, e := range q.Ledger.OwnedBy(source) {
		if e.Kind == routing.KindTable && e.Target.Schema == target {
			tables = append(tables, e.Target.Table)
		}
	}
	return tables
}

// sourcesWithTables returns, for each target schema, the demanded sources of which the client sees a table there.
func (q *Query) sourcesWithTables(targets []string, d demand) (map[string]map[string]bool, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	var names patterns
	if !slices.ContainsFunc(targets, d.schemas.matcher()) { // else any table may keep its name, and so show its schema
		names = q.expand(q.tableTemplates(), d)
	}
	from := "FROM information_schema.TABLES WHERE " + isOneOf("TABLE_SCHEMA", targets) + " AND " +
		names.on("TABLE_NAME")
	rows, err := q.LookUp(from, "TABLE_SCHEMA", "TABLE_NAME")
	sources := map[string]map[string]bool{}
	for _, r := range rows {
		if source, visible := q.Table(routing.Name{Schema: r[0], Table: r[1]}); visible {
			if sources[r[0]] == nil {
				sources[r[0]] = map[string]bool{}
			}
			sources[r[0]][source.Schema] = true
		}
	}
	return sources, err
}

// sourcesIn returns the sources that a target schema stands for, given those with a visible table in it.
func (q *Query) sourcesIn(target string, withTables map[string]bool, isDemanded func(string) bool) []string {
	if q.Untouched(target) {
		return []string{target}
	}
	target = q.fold(routing.Name{Schema: target}).Schema
	sources, users := slices.Collect(maps.Keys(withTables)), q.usersOf(target)
	for _, user := range users {
		if !withTables[user] && isDemanded(user) && !q.hiddenByGrants(user, target) {
			sources = append(sources, user)
		}
	}
	if len(sources) > 0 || len(users) > 0 {
		return sources
	}
	// It is empty and was not made through the proxy, so only the rules can tell.
	named := q.Router.Sources(routing.Name{Schema: target})
	if len(named) == 1 && !q.Router.Shared(named[0].Schema, target) {
		return []string{named[0].Schema}
	}
	if route, err := q.Router.Schema(target); err == nil && (route.Leftover || route.Home == target) {
		return []string{target}
	}
	return nil
}

// hiddenByGrants is for a source of which the client sees no table: seeing a target that others share says nothing
// of it.
func (q *Query) hiddenByGrants(source, target string) bool {
	return q.Router.Shared(source, target) && len(q.tablesIn(source, target)) > 0
}
