package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// fillSchemas shows each target schema once for every source that it stands for.
func (q *Query) fillSchemas(t *derived, l layout, d demand) error {
	homes, err := q.homes(t.table, l.schema, d)
	keys, copies := []string{copyColumn, l.schema}, map[string]int{}
	t.shown.keys, t.copies = keys, 1
	for _, source := range slices.Sorted(maps.Keys(homes)) {
		target := homes[source]
		r := row{copyColumn: strconv.Itoa(copies[target]), l.schema: target}
		copies[target]++
		t.copies = max(t.copies, copies[target])
		t.shown.add(r, "")
		t.change(r, l.schema, source, keys...)
		if record, ok := q.ownDefaults(source); ok {
			t.change(r, "DEFAULT_CHARACTER_SET_NAME", record.Charset, keys...)
			t.change(r, "DEFAULT_COLLATION_NAME", record.Collation, keys...)
		}
	}
	return err
}

// ownDefaults returns a source's charset and collation, if its target schema's may not be its own.
func (n *Names) ownDefaults(source string) (routing.SchemaRecord, bool) {
	record, _ := n.Ledger.Schema(source)
	return record, record.Charset != "" && record.Collation != "" && (!n.Untouched(source) || !n.Router.WhollyInScope(source))
}

// homes returns the source schemas that the client can see, each with the target schema that stands for it.
func (q *Query) homes(table, column string, d demand) (map[string]string, error) {
	q.consider(d, aSchema)
	rows, err := q.LookUp("FROM information_schema."+table+" WHERE "+q.targetSchemas(d).on(column), column)
	if err != nil {
		return nil, err
	}
	targets := slices.Concat(rows...)
	withTables, err := q.sourcesWithTables(slices.DeleteFunc(slices.Clone(targets), q.Untouched))
	homes := map[string]string{}
	for _, target := range targets {
		for _, source := range q.sourcesIn(target, withTables[target]) {
			route, _ := q.Router.Schema(source)
			if _, ok := homes[source]; !ok || target == route.Home || target == source && route.Home == "" {
				homes[source] = target
			}
		}
	}
	return homes, err
}

// sourcesWithTables returns, for each target schema, the sources of which the client sees a table there.
func (q *Query) sourcesWithTables(targets []string) (map[string][]string, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	rows, err := q.LookUp("FROM information_schema.TABLES WHERE "+isOneOf("TABLE_SCHEMA", targets), "TABLE_SCHEMA", "TABLE_NAME")
	sources, seen := map[string][]string{}, map[[2]string]bool{}
	for _, r := range rows {
		source, visible := q.Table(routing.Name{Schema: r[0], Table: r[1]})
		if pair := [2]string{r[0], source.Schema}; visible && !seen[pair] {
			sources[r[0]], seen[pair] = append(sources[r[0]], source.Schema), true
		}
	}
	return sources, err
}

// sourcesIn returns the sources that a target schema stands for, given those with a visible table in it.
func (q *Query) sourcesIn(target string, sources []string) []string {
	if q.Untouched(target) {
		return []string{target}
	}
	target = q.fold(routing.Name{Schema: target}).Schema
	users := q.usersOf(target)
	for _, user := range users {
		if !slices.Contains(sources, user) && !q.hiddenByGrants(user, target) {
			sources = append(sources, user)
		}
	}
	if len(sources) > 0 || len(users) > 0 {
		return sources
	}
	// It is empty and was not made through the proxy, so only the rules can tell.
	if named := q.Router.Sources(routing.Name{Schema: target}); len(named) == 1 && !q.Router.Shared(named[0].Schema, target) {
		return []string{named[0].Schema}
	}
	if route, err := q.Router.Schema(target); err == nil && (route.Leftover || route.Home == target) {
		return []string{target}
	}
	return nil
}

// hiddenByGrants is for a source of which the client sees no table: seeing a target that others share says nothing of it.
func (q *Query) hiddenByGrants(source, target string) bool {
	return q.Router.Shared(source, target) && slices.ContainsFunc(q.Ledger.OwnedBy(source), func(e routing.Entry) bool {
		return e.Kind == routing.KindTable && e.Target.Schema == target
	})
}

// Exists reports whether the client would find a source among the databases.
func (q *Query) Exists(source string) (bool, error) {
	homes, err := q.homes("SCHEMATA", "SCHEMA_NAME", demand{schemas: patterns{exactly(source)}})
	_, exists := homes[source]
	return exists, err
}

// Defaults returns the options that SHOW CREATE DATABASE must show for a source, or "" if they are its target's.
func (q *Query) Defaults(source string) (string, error) {
	record, own := q.ownDefaults(source)
	if !own {
		return "", nil
	}
	options := "DEFAULT CHARACTER SET " + record.Charset
	if q.Dialect.Flavor != lex.MariaDB && record.Collation != "utf8mb4_0900_ai_ci" { // MySQL leaves a charset's default unsaid, but for this one
		rows, err := q.LookUp("FROM information_schema.CHARACTER_SETS WHERE "+isOneOf("DEFAULT_COLLATE_NAME", []string{record.Collation}), "1")
		if len(rows) > 0 || err != nil {
			return options, err
		}
	}
	return options + " COLLATE " + record.Collation, nil
}

var defaultsClause = regexp.MustCompile(`/\*!40100 DEFAULT CHARACTER SET \w+( COLLATE \w+)? \*/`)

// CreateDatabase restores what SHOW CREATE DATABASE gives, with the options from [Query.Defaults].
func (n *Names) CreateDatabase(text []byte, schema Pair, defaults string, p Printer) []byte {
	d := n.read(text, p.Dialect, "")
	if d == nil {
		return replaceFirst(text, schema.Target.Schema, schema.Source.Schema, p.Dialect.Charset)
	}
	name := d.found.Objects[0].SchemaSpan
	d.replace(name, d.quote(schema.Source.Schema, name))
	after := d.shape.Offset(name.End)
	if at := defaultsClause.FindIndex(text[after:]); at != nil && defaults != "" {
		d.edits = append(d.edits, edit{lex.Span{Start: after + at[0], End: after + at[1]}, []byte("/*!40100 " + defaults + " */")})
	}
	return d.result()
}
