// Package column turns the values of Debezium's events into SQL literals.
//
// The target column's type decides the literal. How the value was encoded is told by the
// event's schema, or without one by that type and the connector's modes. Errors never quote a value.
package column

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// Column is a column of a target table.
type Column struct {
	Name string

	declared    string // as SHOW COLUMNS prints it
	base        string // declared, without length and attributes
	size, scale int    // the numbers in its parentheses
	unsigned    bool
	nullable    bool
	decode      decoder
}

type decoder func(c *Column, v jsonspan.Value, e Encoding) (literal string, err error)

// New describes a column by the type that SHOW COLUMNS prints, such as "decimal(10,2) unsigned".
func New(name, declared string, nullable bool) *Column {
	c := &Column{Name: name, declared: declared, base: declared, nullable: nullable}
	if end := strings.IndexAny(declared, "( "); end >= 0 {
		c.base = declared[:end]
		_, _ = fmt.Sscanf(declared[end:], "(%d,%d)", &c.size, &c.scale) // either may be absent
	}
	if c.base == "enum" || c.base == "set" {
		c.declared = c.base
	}
	c.unsigned = strings.Contains(c.declared, " unsigned")
	c.decode = decoderFor(c.base)
	return c
}

func decoderFor(base string) decoder {
	switch base {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return integer
	case "decimal":
		return decimal
	case "float", "double":
		return float
	case "bit":
		return bits
	case "year":
		return year
	case "date":
		return date
	case "time":
		return duration
	case "datetime", "timestamp":
		return instant
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "enum", "set", "json", "uuid", "inet4", "inet6":
		return text
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return blob
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		return geometry
	case "vector":
		return vector
	}
	return func(*Column, jsonspan.Value, Encoding) (string, error) {
		return "", errors.New("this type is not supported")
	}
}

// Null is the literal of a missing value.
const Null = "NULL"

// ErrUnavailable is Debezium's placeholder for a value that the binary log left out.
var ErrUnavailable = errors.New("the connector did not have the value; set binlog_row_image=FULL on the source")

const unavailable = "__debezium_unavailable_value"

// Literal returns the value as SQL that reads the same in every SQL mode, given a session in UTC.
func (c *Column) Literal(v jsonspan.Value, e Encoding) (literal string, err error) {
	switch {
	case v.Empty() && c.nullable:
		return Null, nil
	case v.Empty():
		// The server would quietly put the time or the next number in some columns.
		err = errors.New("the value is null and the column is NOT NULL")
	default:
		literal, err = c.decode(c, v, e)
	}
	if (err != nil || literal == unavailableText) && string(v.Text()) == unavailable {
		err = ErrUnavailable
	}
	if err != nil {
		return "", fmt.Errorf("for a column of type %s, %w", c.declared, err)
	}
	return literal, nil
}

var unavailableText = sqltext.String(unavailable)

// Equals returns a condition that holds where the column has exactly the literal's
// value, whatever its collation thinks of letter case, accents and trailing spaces.
func (c *Column) Equals(literal string) string {
	name := sqltext.Identifier(c.Name)
	switch {
	case literal == Null:
		return name + " IS NULL"
	case c.base == "json":
		return name + "=CAST(" + literal + " AS JSON)"
	case strings.HasSuffix(c.base, "char") || strings.HasSuffix(c.base, "text"):
		// The first half lets the server use an index.
		return name + "=" + literal + " AND CAST(CONVERT(" + name + " USING utf8mb4) AS BINARY)=CAST(" + literal + " AS BINARY)"
	case strings.HasPrefix(literal, "X'") && !strings.HasSuffix(c.base, "binary"):
		return "CAST(" + name + " AS BINARY)=" + literal
	}
	return name + "=" + literal
}

func expected(what string, found jsonspan.Value) error {
	return fmt.Errorf("expected %s and found %s", what, found.Kind())
}

var errRange = errors.New("the value is out of range")

func wholeNumber(v jsonspan.Value) (int64, error) {
	if v.Kind() != jsonspan.Number {
		return 0, expected("a whole number", v)
	}
	n, err := strconv.ParseInt(string(v.Raw()), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errRange
	} else if err != nil {
		return 0, errFraction
	}
	return n, nil
}

var errFraction = errors.New("expected a whole number and found a fraction or an exponent")
