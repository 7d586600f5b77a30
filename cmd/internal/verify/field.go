package verify

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// field is a column as the source and the target have it.
type field [2]inspect.Column

func (f field) quoted() string { return sqltext.Identifier(f[source].Name) }

// sortsAlike reports whether a range of the source's values holds the same rows on the target.
// A NULL would fall outside every range.
func (f field) sortsAlike() bool {
	from, to := f[source], f[target]
	return f.locates() && !to.Nullable && from.Collation == to.Collation &&
		(from.Class() == inspect.ClassNumber || from.TypeName() == to.TypeName())
}

// locates reports whether a value from either server finds its row on the target.
func (f field) locates() bool {
	return f[source].Ordered() && f[source].Class() == f[target].Class()
}

func (f field) large() bool { return f[source].Large() || f[target].Large() }

// plain reports whether both servers print the field in ASCII and without a comma.
func (f field) plain() bool {
	class := f[source].Class()
	return class == f[target].Class() && (class == inspect.ClassNumber || class == inspect.ClassTime)
}

// value is an expression for the field that has the same bytes on both servers if the values are equal.
func (f field) value(s side) string {
	switch c := f[s]; {
	case c.Class() == inspect.ClassNumber:
		if c.TypeName() == "year" || strings.Contains(c.Type, "zerofill") {
			return f.quoted() + " + 0" // without the padding
		}
		return f.quoted()
	case c.Class() == inspect.ClassFloat:
		return f.quoted() + " + 0e0" // a FLOAT prints only six digits
	case c.Opaque(), c.Class() == inspect.ClassTime, c.Collation != "" && f[source].Charset() == f[target].Charset():
		return f.quoted()
	default:
		return "CONVERT(" + f.quoted() + " USING utf8mb4)"
	}
}

// encoded gives arguments for CONCAT_WS in which neither NULL nor a comma can be mistaken for data.
func (f field) encoded(s side) string {
	value := f.value(s)
	switch {
	case f.large():
		return fmt.Sprintf("IF(%s IS NULL, 'N', IFNULL(SHA2(%s, 256), '%s'))", f.quoted(), value, s)
	case f.plain():
		if !f[source].Nullable && !f[target].Nullable {
			return value
		}
		return fmt.Sprintf("IFNULL(CONCAT(%s), 'N')", value)
	default:
		return fmt.Sprintf("IFNULL(LENGTH(%[1]s), 'N'), CAST(%[1]s AS BINARY)", value)
	}
}

// joined is encoded for GROUP_CONCAT, which is much quicker with bare columns than with an expression for the row.
// It would pass over a row with a NULL argument, so there is none.
func (f field) joined(s side) string {
	value, class := f.value(s), f[s].Class()
	switch {
	case f.large() || f.plain():
		return f.encoded(s) + ", ','"
	case class != inspect.ClassText && class != inspect.ClassBytes:
		value = "CAST(" + value + " AS BINARY)" // Servers differ in how they join a BIT, for one.
	}
	if f[s].Nullable {
		return fmt.Sprintf("IFNULL(LENGTH(%[1]s), -1), ',', IFNULL(%[1]s, '')", value)
	}
	return fmt.Sprintf("LENGTH(%[1]s), ',', %[1]s", value)
}

// label is an expression that shows the field to a person, or as much of it as fits in a report.
func (f field) label(s side) string {
	const width = 100
	text := fmt.Sprintf("QUOTE(LEFT(CONVERT(%s USING utf8mb4), %d))", f.quoted(), width)
	switch c := f[s]; {
	case c.Class() == inspect.ClassNumber, c.Class() == inspect.ClassFloat:
		text = "CONCAT(" + f.quoted() + ")"
	case c.Opaque():
		text = fmt.Sprintf("CONCAT('0x', HEX(LEFT(%s, %d)))", f.quoted(), width/2)
	}
	return "IFNULL(" + text + ", 'NULL')"
}

// raw is an expression for a value's own bytes, which literal turns back into SQL.
func (f field) raw(s side) string {
	if f[s].Class() == inspect.ClassFloat {
		return "CAST(" + f.quoted() + " + 0e0 AS BINARY)"
	}
	return "CAST(" + f.quoted() + " AS BINARY)"
}

// literal writes a raw value of one side for the target, which converts text to its own column's character set.
func (f field) literal(s side, value []byte) string {
	switch c := f[s]; {
	case value == nil:
		return "NULL"
	case c.Collation != "" && c.Collation != "binary":
		return "_" + c.Charset() + " X'" + hex.EncodeToString(value) + "'"
	case c.Opaque():
		return "X'" + hex.EncodeToString(value) + "'"
	case c.Class() == inspect.ClassNumber:
		return c.Literal(string(value))
	default:
		return sqltext.String(string(value))
	}
}

// hash is the SHA-256 of some fields, in hex; MySQL 9.6 has no MD5. A value that
// the server cannot handle turns into NULL, and then the two sides get different hashes.
func hash(fields []field, s side) string {
	return "SHA2(" + encode(fields, s) + ", 256)"
}

// encode joins some fields into one string, whose end can be told.
func encode(fields []field, s side) string {
	return fmt.Sprintf("IFNULL(CONCAT_WS(',', %s), '%s')",
		joinFields(fields, func(f field) string { return f.encoded(s) }), s)
}

func joinFields(fields []field, expression func(field) string) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = expression(f)
	}
	return strings.Join(parts, ", ")
}
