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
	homes, err := q.homes(t.table, l, d)
	sources := map[string][]string{}
	for _, source := range slices.Sorted(maps.Keys(homes)) {
		sources[homes[source]] = append(sources[homes[source]], source)
	}
	// Each target is joined with as many numbers as any in its query needs, so those of one size go together.
	bySize := map[int]*derived{}
	for _, target := range slices.Sorted(maps.Keys(sources)) {
		size := len(strconv.FormatInt(int64(len(sources[target])-1), numbersBase))
		switch {
		case len(bySize) == 0:
			bySize[size] = t
		case bySize[size] == nil:
			bySize[size] = t.sibling()
			t.union = append(t.union, bySize[size])
		}
		q.showTarget(bySize[size], l.schema, target, sources[target])
	}
	return err
}

func (q *Query) showTarget(t *derived, column, target string, sources []string) {
	keys := []string{copyColumn, column}
	t.shown.keys, t.copies = keys, max(t.copies, len(sources))
	for i, source := range sources {
		r := row{copyColumn: strconv.Itoa(i), column: target}
		t.shown.add(r, "", "")
		t.change(r, column, source, keys...)
		if record, ok := q.ownDefaults(source); ok {
			t.change(r, "DEFAULT_CHARACTER_SET_NAME", record.Charset, keys...)
			t.change(r, "DEFAULT_COLLATION_NAME", record.Collation, keys...)
		}
	}
}

// ownDefaults returns a source's charset and collation, if its target schema's may not be its own.
func (n *Names) ownDefaults(source string) (routing.SchemaRecord, bool) {
	record, _ := n.Ledger.Schema(source)
	return record, record.Charset != "" && record.Collation != "" &&
		(!n.Untouched(source) || !n.Router.WhollyInScope(source))
}

// Exists reports whether the client would find a source among the databases.
func (q *Query) Exists(source string) (bool, error) {
	homes, err := q.homes("SCHEMATA", layouts["SCHEMATA"], demand{schemas: patterns{exactly(source)}})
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
	if q.Dialect.Flavor != lex.MariaDB && record.Collation != "utf8mb4_0900_ai_ci" {
		// MySQL leaves a charset's default unsaid, but for this one.
		isDefault := isOneOf("DEFAULT_COLLATE_NAME", []string{record.Collation})
		rows, err := q.LookUp("FROM information_schema.CHARACTER_SETS WHERE "+isDefault, "1")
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
		d.edits = append(d.edits, edit{lex.Span{Start: after + at[0], End: after + at[1]},
			[]byte("/*!40100 " + defaults + " */")})
	}
	return d.result()
}
