package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Query is a statement that lists objects, on a connection to the target.
type Query struct {
	Names
	Dialect lex.Dialect
	Shape   *lex.Shape
	// Schema is the source default schema.
	Schema string
	// Parameters returns the bound values. It is nil if there are none.
	Parameters func() [][]byte
	// Unbound is set while the statement is only being prepared, when its columns matter and its rows do not.
	Unbound bool
	// LookUp selects columns, with the client's grants.
	LookUp  func(from string, columns ...string) ([][]string, error)
	Columns *ColumnCache
	// Route returns what would be sent for a statement under a source default schema, or "".
	Route func(sql []byte, schema string) string
}

// spelled returns a table's name as its schema has it.
func spelled(table string) string {
	if layouts[table].in == performanceSchema {
		return strings.ToLower(table)
	}
	return table
}

// ColumnCache remembers the columns of information_schema's tables, which change only with a server's version.
// The zero value is ready to use, also concurrently.
type ColumnCache struct{ tables sync.Map }

func (q *Query) columnsOf(table string) ([]string, error) {
	key := fmt.Sprint(q.Dialect.Flavor, q.Dialect.Version, table)
	if cached, ok := q.Columns.tables.Load(key); ok {
		columns, _ := cached.([]string)
		return columns, nil
	}
	rows, err := q.LookUp("FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = '"+layouts[table].ownSchema()+"' AND "+
		isOneOf("TABLE_NAME", []string{spelled(table)})+" ORDER BY ORDINAL_POSITION", "COLUMN_NAME")
	if err != nil {
		return nil, err
	}
	columns := slices.Concat(rows...)
	q.Columns.tables.Store(key, columns)
	return columns, nil
}

// Replacement returns the derived table that takes the place of one that the statement reads, or "" if it needs none.
func (q *Query) Replacement(read find.CatalogRead, words map[string]bool) (string, error) {
	table := strings.ToUpper(read.Table.Name.Table)
	l, holdsNames := layouts[table]
	holdsNames = holdsNames && strings.EqualFold(read.Table.Name.Schema, l.ownSchema())
	if !holdsNames || !read.Keyword.Empty() && q.Dialect.Flavor == lex.MariaDB { // which has no TABLE statement
		return "", nil
	}
	search := q.search(read.Conditions...)
	d := demand{
		schemas: q.patternsFor(search, read.Name, append([]string{l.schema}, l.sameSchema...)...),
		names:   q.patternsFor(search, read.Name, l.name),
	}
	if l.statement != "" {
		for _, value := range search.Values(read.Name, l.statement) {
			d.statements = append(d.statements, q.texts(value.Token)...)
		}
	}
	if l.patterns { // a pattern is not spelled as the name that it stands for
		d = demand{}
	}
	schemas, exact := d.schemas.names()
	if exact && !slices.ContainsFunc(schemas, func(s string) bool { return !q.isPlain(s, l) }) {
		return "", nil
	}
	return q.derive(table, d, words)
}

func (q *Query) search(conditions ...find.Condition) find.Search {
	lexer := lex.NewLexer(q.Shape.Text(), &q.Dialect)
	return find.Search{Lexer: lexer, Conditions: conditions, HasSchema: q.Schema != ""}
}

// isPlain reports whether a schema's rows hold no routed name. Those of any schema may refer to a routed table.
func (q *Query) isPlain(schema string, l layout) bool {
	return q.Router.IsExempt(schema) || q.Untouched(schema) && l.body == "" && l.query == "" && l.otherName == ""
}

// derive returns a derived table with the columns that words name, or with all if that is nil.
func (q *Query) derive(table string, d demand, words map[string]bool) (string, error) {
	defer func(pairs []Pair) { q.Pairs, q.programs = pairs, nil }(q.Pairs) // each table has its own demand to consider
	all, err := q.columnsOf(table)
	if len(all) == 0 { // this server has no such table, as it will say
		return "", err
	}
	l := layouts[table]
	reads := func(column string) bool { return words == nil || words[strings.ToUpper(column)] || column == l.schema }
	t := &derived{
		table: table, dialect: q.Dialect, changed: map[string]*branches{}, isPlain: q.Untouched,
		hidesTriggers: l.trigger != "" && q.Router.HasPolicies(),
		columns:       slices.DeleteFunc(slices.Clone(all), func(column string) bool { return !reads(column) }),
	}
	switch {
	case q.Unbound:
	case l.activity:
		err = q.fillActivity(t, l, d)
	case l.subject == aSchema:
		err = q.fillSchemas(t, l, d)
	case !slices.Contains(all, l.name): // MySQL's CHECK_CONSTRAINTS does not say which table
		l.listedIn, d.names = "TABLE_CONSTRAINTS", nil
		err = q.fill(t, l, d, []string{l.schema, l.constraint})
	case l.routineType != "":
		err = q.fill(t, l.narrowedTo(reads), d, []string{l.routineType, l.schema, l.name})
	default:
		err = q.fill(t, l.narrowedTo(reads), d, []string{l.schema, l.name})
	}
	return t.String(), err
}

// fill finds the rows that a query may want, and their source names. The keys tell one subject's rows from another's.
func (q *Query) fill(t *derived, l layout, d demand, keys []string) error {
	rows, err := q.rows(cmp.Or(l.listedIn, t.table), l, d)
	t.shown.keys = keys
	schemas, exact := d.schemas.names()
	for _, r := range rows {
		subject, visible := q.subject(l, r)
		isOwn := func(schema string) bool { return strings.EqualFold(schema, subject.Source.Schema) }
		if !visible || exact && !slices.ContainsFunc(schemas, isOwn) {
			continue
		}
		t.shown.add(r, "", "")
		for _, column := range append([]string{l.schema}, l.sameSchema...) {
			r[column] = r[l.schema]
			t.change(r, column, subject.Source.Schema, keys...)
		}
		t.change(r, l.name, subject.Source.Table, keys...)
		q.changeDetails(t, l, r, subject)
	}
	if err == nil && l.sequences != "" && q.Dialect.Flavor == lex.MariaDB && len(t.shown.list) > 0 {
		err = q.changeDefaults(t, l)
	}
	return err
}

// changeDefaults restores the sequences that the shown columns take their defaults from.
func (q *Query) changeDefaults(t *derived, l layout) error {
	from := "FROM information_schema." + t.table + " WHERE (" + t.filter() + ") AND " + l.sequences + " LIKE '%val(%'"
	rows, err := q.LookUp(from, l.sequences)
	for _, values := range rows {
		if text := values[0]; !strings.HasPrefix(text, "'") {
			t.change(row{l.sequences: text}, l.sequences, q.Default(text), l.sequences)
		}
	}
	return err
}

// rows looks up the names in a table, unless the query itself gives them all.
func (q *Query) rows(table string, l layout, d demand) (rows []row, err error) {
	tables, complete := q.consider(d, l.subject)
	details := l.details()
	var schemas, names patterns
	for _, target := range tables {
		rows = append(rows, row{l.schema: target.Schema, l.name: target.Table})
		schemas, names = append(schemas, exactly(target.Schema)), append(names, exactly(target.Table))
	}
	switch {
	case complete && (len(details) == 0 || len(tables) == 0):
		return rows, nil
	case !complete:
		schemas, names = q.targetSchemas(d), q.targetNames(d, l.subject)
	}
	columns := append([]string{l.schema, l.name}, details...)
	found, err := q.LookUp("FROM information_schema."+table+" WHERE "+schemas.on(l.schema)+" AND "+names.on(l.name),
		slices.Clone(columns)...)
	rows = make([]row, len(found))
	for i, values := range found {
		rows[i] = row{}
		for j, column := range columns {
			rows[i][column] = values[j]
		}
	}
	return rows, err
}

func (q *Query) subject(l layout, r row) (subject Pair, visible bool) {
	target := routing.Name{Schema: r[l.schema], Table: r[l.name]}
	subject = Pair{Kind: routing.KindProcedure, Source: target, Target: target}
	_, isFunction := q.Ledger.Owner(routing.KindFunction, target)
	switch {
	case l.subject == aTable:
		subject.Kind = routing.KindTable
		subject.Source, visible = q.Table(target)
		return subject, visible
	case l.subject == anEvent:
		subject.Kind = routing.KindEvent
	case r[l.routineType] == "FUNCTION", l.routineType == "" && isFunction:
		subject.Kind = routing.KindFunction
	}
	subject.Source.Schema, visible = q.program(subject.Kind, target)
	return subject, visible
}

func (q *Query) changeDetails(t *derived, l layout, r row, subject Pair) {
	keys := t.shown.keys
	if l.constraint != "" {
		t.change(r, l.constraint, q.constraint(r[l.constraint], subject.Target), l.schema, l.constraint)
	}
	if l.trigger != "" {
		subject.Kind, subject.Target.Table, keys = routing.KindTrigger, r[l.trigger], []string{l.schema, l.trigger}
		t.change(r, l.trigger, q.trigger(subject.Target), keys...)
	}
	if q.Router.IsExempt(subject.Target.Schema) {
		return
	}
	if text := r[l.body]; text != "" {
		t.change(r, l.body, q.body(text, subject, r["SQL_MODE"], q.Dialect), keys...)
	}
	if text := r[l.query]; text != "" {
		t.change(r, l.query, q.viewQuery(text, subject.Target, q.Dialect), keys...)
	}
	if other := (routing.Name{Schema: r[l.otherSchema], Table: r[l.otherName]}); other.Table != "" {
		source := q.sourceOf(l.otherKind, other)
		t.change(r, l.otherSchema, source.Schema, l.otherSchema, l.otherName)
		t.change(r, l.otherName, source.Table, l.otherSchema, l.otherName)
	}
}
