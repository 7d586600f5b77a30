package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// layout is how the rows of one table are identified, split and hashed.
type layout struct {
	names  [2]string // quoted
	fields []field
	key    []field // all the fields, in a table without a key
	ranged []field // the leading key fields by which both servers can cut the same ranges; may be none
}

// field is a column as the source and the target have it.
type field [2]column

func newLayout(names [2]routing.Name, tables [2]inspect.Table) *layout {
	l := new(layout)
	for s, name := range names {
		l.names[s] = sqltext.Qualified(name.Schema, name.Table)
	}
	from, to := tables[source], tables[target]
	for _, c := range from.Columns {
		l.fields = append(l.fields, field{newColumn(c), newColumn(to.Columns[to.Position(c.Name)])})
	}
	keys := from.Keys()
	if len(keys) == 0 {
		l.key = l.fields
		return l
	}
	key := keys[0]
	for i, name := range key.Columns {
		f := l.fields[from.Position(name)]
		l.key = append(l.key, f)
		if len(l.ranged) == i && i < key.Sorted && f.sortsAlike() && sortsBy(to, key.Columns[:i+1]) {
			l.ranged = append(l.ranged, f)
		}
	}
	return l
}

// sortsBy reports whether an index can find a range of the given columns.
func sortsBy(table inspect.Table, columns []string) bool {
	return slices.ContainsFunc(table.Indexes, func(i inspect.Index) bool {
		return i.Sorted >= len(columns) && slices.EqualFunc(i.Columns[:len(columns)], columns, strings.EqualFold)
	})
}

func (f field) quoted() string { return sqltext.Identifier(f[source].Name) }

// sortsAlike reports whether a range of the source's values holds the same rows on the target.
// A NULL would fall outside every range.
func (f field) sortsAlike() bool {
	from, to := f[source], f[target]
	if to.Nullable || from.class() != to.class() || from.Collation != to.Collation {
		return false
	}
	return from.class() != classOther && from.class() != classFloat && (from.class() == classNumber || from.typeName == to.typeName)
}

// value is an expression for the field that has the same bytes on both servers if the values are equal.
func (f field) value(s side) string {
	switch c := f[s]; {
	case c.class() == classNumber:
		return f.quoted() + " + 0" // without ZEROFILL's padding
	case c.class() == classFloat:
		return f.quoted() + " + 0e0" // a FLOAT prints only six digits
	case c.opaque(), c.class() == classTime, c.Collation != "" && f[source].charset() == f[target].charset():
		return f.quoted()
	default:
		return "CONVERT(" + f.quoted() + " USING utf8mb4)"
	}
}

// encoded gives the value with its length, so that neither NULL nor a separator can be mistaken for data.
func (f field) encoded(s side) string {
	if f[source].large() || f[target].large() {
		return fmt.Sprintf("IF(%s IS NULL, 'N', SHA2(%s, 256))", f.quoted(), f.value(s))
	}
	return fmt.Sprintf("IF(%s IS NULL, 'N', CONCAT(LENGTH(%[2]s), ':', CAST(%[2]s AS BINARY)))", f.quoted(), f.value(s))
}

// hash is the SHA-256 of some fields, in hex; MySQL 9.6 has no MD5. A value that
// the server cannot handle turns into NULL, and then the two sides get different hashes.
func hash(fields []field, s side) string {
	encoded := joinFields(fields, func(f field) string { return f.encoded(s) })
	return fmt.Sprintf("SHA2(IFNULL(CONCAT(%s), '%s'), 256)", encoded, s)
}

// label is an expression that shows the field to a person, or as much of it as fits in a report.
func (f field) label(s side) string {
	const width = 100
	text := fmt.Sprintf("QUOTE(LEFT(CONVERT(%s USING utf8mb4), %d))", f.quoted(), width)
	switch c := f[s]; {
	case c.class() == classNumber, c.class() == classFloat:
		text = "CONCAT(" + f.quoted() + ")"
	case c.opaque():
		text = fmt.Sprintf("CONCAT('0x', HEX(LEFT(%s, %d)))", f.quoted(), width/2)
	}
	return "IFNULL(" + text + ", 'NULL')"
}

func joinFields(fields []field, expression func(field) string) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = expression(f)
	}
	return strings.Join(parts, ", ")
}
