package inspect

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// Column is one column of a Table.
type Column struct {
	Name          string
	Type          string // such as "decimal(10,2) unsigned"
	Collation     string // empty unless it holds text
	Nullable      bool
	Generated     bool
	AutoIncrement bool
	OnUpdate      bool // an UPDATE that leaves it out sets it to the time
	Invisible     bool
}

// Class groups the types whose values are written and ordered in the same way.
type Class int

// The classes. ENUM, SET, BIT, JSON and the spatial types are among the others.
const (
	ClassOther Class = iota
	ClassNumber
	ClassFloat
	ClassTime
	ClassText
	ClassBytes
)

// TypeName returns the type without its length or attributes.
func (c Column) TypeName() string {
	if end := strings.IndexAny(c.Type, "( "); end >= 0 {
		return c.Type[:end]
	}
	return c.Type
}

// Class returns the class of the column's type.
func (c Column) Class() Class {
	switch c.TypeName() {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year":
		return ClassNumber
	case "float", "double":
		return ClassFloat
	case "date", "time", "datetime", "timestamp":
		return ClassTime
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return ClassText
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return ClassBytes
	default:
		return ClassOther
	}
}

// Opaque reports whether the values are bytes rather than something to read.
func (c Column) Opaque() bool {
	return c.Class() == ClassBytes || c.TypeName() == "bit" || c.TypeName() == "vector" || c.Spatial()
}

// Spatial reports whether the values are geometries.
func (c Column) Spatial() bool {
	return slices.ContainsFunc([]string{"geom", "point", "linestring", "polygon"}, func(part string) bool {
		return strings.Contains(c.TypeName(), part)
	})
}

// Large reports whether a value could make a row longer than max_allowed_packet.
func (c Column) Large() bool {
	name := c.TypeName()
	return strings.HasSuffix(name, "blob") || strings.HasSuffix(name, "text") || name == "json" || c.Spatial()
}

// Charset returns the character set of a column that holds text.
func (c Column) Charset() string {
	charset, _, _ := strings.Cut(c.Collation, "_")
	return charset
}

// Ordered reports whether a value read from the column gives a literal that sorts as the value does.
func (c Column) Ordered() bool { return c.Class() != ClassOther && c.Class() != ClassFloat }

var decimalNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// Literal writes a value of an Ordered column, as CAST(column AS BINARY) gave it, into SQL.
func (c Column) Literal(value string) string {
	bytes := "X'" + hex.EncodeToString([]byte(value)) + "'"
	switch {
	case c.Class() == ClassNumber && decimalNumber.MatchString(value):
		return value // A string would be compared as a DOUBLE.
	case c.Class() == ClassText:
		charset, collation := sqltext.Identifier(c.Charset()), sqltext.Identifier(c.Collation)
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", bytes, charset, collation)
	case c.Class() == ClassBytes:
		return bytes
	default:
		return sqltext.String(value)
	}
}
