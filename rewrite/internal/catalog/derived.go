package catalog

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// row holds some columns of a row of the target's catalog, by name.
type row map[string]string

// branch is the rows that agree in all key columns but the last, and have one result.
type branch struct {
	result  string
	leading []string
	last    []string
}

// branches sorts rows by their results. Thousands of tables that lose the same
// prefix make one branch, and the server finds a name in its list by bisection.
type branches struct {
	keys   []string
	list   []*branch
	index  map[string]*branch
	values map[string]string // by the keys of a row, joined
}

func (b *branches) add(r row, value, result string) {
	values := make([]string, len(b.keys))
	for i, key := range b.keys {
		values[i] = r[key]
	}
	if b.index == nil {
		b.index, b.values = map[string]*branch{}, map[string]string{}
	}
	leading, last := values[:len(values)-1], values[len(values)-1]
	whole, id := strings.Join(values, "\x00"), strings.Join(leading, "\x00")+"\x00"+result
	if _, seen := b.values[whole]; seen {
		return
	}
	b.values[whole] = value
	if b.index[id] == nil {
		b.index[id] = &branch{result: result, leading: leading}
		b.list = append(b.list, b.index[id])
	}
	b.index[id].last = append(b.index[id].last, last)
}

// derived is a query that shows an information_schema table with source names.
type derived struct {
	table   string
	columns []string
	dialect lex.Dialect

	shown     branches
	condition string               // if set, it picks the rows in place of shown
	changed   map[string]*branches // by column
	// copies is how often a row may have to appear, numbered by copyColumn: a target schema stands for all its sources.
	copies int
	// union holds more queries, whose rows follow.
	union []*derived
	// isPlain reports whether all rows of a schema are shown as they are.
	isPlain func(schema string) bool
	// hidesTriggers leaves out those that keep histories.
	hidesTriggers bool
}

const copyColumn = "tableroute_copy"

// change gives a column another value in the rows that have r's keys.
func (d *derived) change(r row, column, value string, keys ...string) {
	old := r[column]
	if value == old {
		return
	}
	result := sqltext.String(representable(value))
	if before, after, ok := strings.Cut(old, value); ok && column == keys[len(keys)-1] {
		cut := utf8.RuneCountInString(before)
		result = fmt.Sprintf("SUBSTRING(%s, %d, CHAR_LENGTH(%[1]s) - %[3]d)", column, cut+1,
			cut+utf8.RuneCountInString(after))
	}
	if d.changed[column] == nil {
		d.changed[column] = &branches{keys: keys}
	}
	d.changed[column].add(r, representable(value), result)
}

// sibling returns an empty query on the same table and columns.
func (d *derived) sibling() *derived {
	return &derived{
		table: d.table, columns: d.columns, dialect: d.dialect, changed: map[string]*branches{}, isPlain: d.isPlain,
		hidesTriggers: d.hidesTriggers,
	}
}

func (d *derived) String() string {
	sql := d.query()
	for _, other := range d.union {
		sql += " UNION ALL " + other.query()
	}
	// The limit keeps the server from merging this into the query around it, where
	// MySQL 8.4 can lose an IN (SELECT …) on these expressions and return every row.
	sql = "(" + sql + " LIMIT 18446744073709551615)"
	if d.dialect.Flavor == lex.MySQL { // a merged layer names a result's columns in upper case, as its own views do
		sql = "(SELECT * FROM " + sql + " AS materialized)"
	}
	return sql
}

func (d *derived) from() string { return layouts[d.table].ownSchema() + "." + spelled(d.table) }

func (d *derived) query() string {
	items := make([]string, len(d.columns))
	for i, column := range d.columns {
		items[i] = d.item(column)
	}
	sql := "SELECT " + strings.Join(items, ", ") + " FROM " + d.from()
	if d.copies > 0 {
		sql += " JOIN " + numbers(d.copies) + " AS copies"
	}
	if d.hidesTriggers {
		return fmt.Sprintf("%s WHERE (%s) AND LEFT(TRIGGER_NAME, %d) <> '%s'",
			sql, d.filter(), len(history.TriggerPrefix), history.TriggerPrefix)
	}
	return sql + " WHERE " + d.filter()
}

// item keeps the column itself in every expression, which thereby has its type and collation.
func (d *derived) item(column string) string {
	quoted, changes := sqltext.Identifier(column), d.changed[strings.ToUpper(column)]
	if changes == nil && strings.EqualFold(column, "INDEX_COMMENT") {
		return "IF(" + quoted + " = '" + ImplicitIndex + "', '', " + quoted + ") AS " + quoted
	}
	if changes == nil {
		return quoted
	}
	if len(changes.list) > mostBranches {
		return "IFNULL(" + changes.search() + ", " + quoted + ") AS " + quoted
	}
	var sql strings.Builder
	for _, b := range changes.list {
		sql.WriteString(" WHEN " + d.test(changes.keys, b, d.ignoresCase()) + " THEN " + b.result)
	}
	return "CASE" + sql.String() + " ELSE " + quoted + " END AS " + quoted
}

// ignoresCase reports whether the catalog takes names for equal that the server tells apart.
func (d *derived) ignoresCase() bool {
	return !d.dialect.FoldCase && (d.dialect.Flavor != lex.MySQL || d.dialect.Version < 80000)
}

// filter picks the rows to show. Comparisons of bytes use no index, so plain ones go with them.
func (d *derived) filter() string {
	keys := d.shown.keys
	if d.condition != "" {
		return d.condition
	}
	if len(d.shown.list) > mostBranches {
		return d.shown.membership()
	}
	var choices []string
	for _, b := range d.shown.list {
		tests := []string{d.test(keys, b, d.ignoresCase())}
		if len(b.last) > mostPatterns {
			if d.copies == 0 && len(keys) == 2 && d.isPlain(b.leading[0]) {
				tests = nil
			}
			tests = append(tests, isOneOf(keys[len(keys)-2], b.leading[len(keys)-2:]))
		} else if d.ignoresCase() {
			tests = append(tests, d.test(keys, b, false))
		}
		choices = append(choices, strings.Join(tests, " AND "))
	}
	if choices == nil {
		return "FALSE"
	}
	return strings.Join(choices, " OR ")
}

// test returns the condition for a branch's rows. A long list is kept from the range optimizer, which warns when it
// runs out of memory.
func (d *derived) test(keys []string, b *branch, withCase bool) string {
	tests := make([]string, len(keys))
	for i, key := range keys {
		values := b.last
		if i < len(b.leading) {
			values = b.leading[i : i+1]
		}
		if withCase || len(values) > mostPatterns {
			key = byBytes(key)
		}
		tests[i] = isOneOf(key, values)
	}
	return strings.Join(tests, " AND ")
}

func isOneOf(column string, values []string) string {
	literals := slices.Clone(values)
	for i, value := range values {
		literals[i] = sqltext.String(value)
	}
	if len(literals) == 1 {
		return column + " = " + literals[0]
	}
	return column + " IN (" + strings.Join(literals, ", ") + ")"
}
