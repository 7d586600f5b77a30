// Package column turns the values of Debezium's events into what a server stores.
//
// The target column's type decides the result. How the value was encoded is told by the
// event's schema, or without one by that type and the connector's modes. Errors never quote a value.
package column

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/jsonspan"
)

// Column is a column of a target table.
type Column struct {
	declared    string // as SHOW COLUMNS prints it
	base        string // declared, without length and attributes
	size, scale int    // the numbers in its parentheses
	unsigned    bool
	nullable    bool
	labels      []string // of an ENUM
	decode      decoder
}

type decoder func(c *Column, v jsonspan.Value, e Encoding) (Datum, error)

// New describes a column by the type that SHOW COLUMNS prints, such as "decimal(10,2) unsigned".
func New(declared string, nullable bool) *Column {
	c := &Column{declared: declared, base: declared, nullable: nullable}
	if end := strings.IndexAny(declared, "( "); end >= 0 {
		c.base = declared[:end]
		_, _ = fmt.Sscanf(declared[end:], "(%d,%d)", &c.size, &c.scale) // either may be absent
	}
	if c.base == "enum" {
		c.labels = parseLabels(declared)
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
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "set", "json", "uuid", "inet4", "inet6":
		return text
	case "enum":
		return enum
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return blob
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection":
		return geometry
	case "vector":
		return vector
	}
	return func(*Column, jsonspan.Value, Encoding) (Datum, error) {
		return Datum{}, errors.New("this type is not supported")
	}
}

// Kind says how to read a Datum's bytes.
type Kind uint8

// The kinds of Datum.
const (
	Absent      Kind = iota
	Null             // no bytes
	Integer          // digits, which may be too many for any column
	Decimal          // digits, with the column's scale
	Float            // the shortest form that reads as the same double
	Temporal         // as a server prints it, in UTC
	Text             // UTF-8
	Bytes            // as a server stores them
	InvalidEnum      // no bytes: what a lax server stored for a label that its ENUM lacks
)

// Datum is a column's value. Equal values have equal bytes, which may be borrowed from the event.
type Datum struct {
	Kind  Kind
	Bytes []byte
}

// ErrUnavailable is Debezium's placeholder for a value that the binary log left out.
var ErrUnavailable = errors.New("the connector did not have the value; set binlog_row_image=FULL on the source")

const unavailable = "__debezium_unavailable_value"

// Decode returns the value that the column is to hold.
func (c *Column) Decode(v jsonspan.Value, e Encoding) (d Datum, err error) {
	switch {
	case v.Empty() && c.nullable:
		return Datum{Kind: Null}, nil
	case v.Empty():
		// The server would quietly put the time or the next number in some columns.
		err = errors.New("the value is null and the column is NOT NULL")
	default:
		d, err = c.decode(c, v, e)
	}
	if (err != nil || string(d.Bytes) == unavailable) && string(v.Text()) == unavailable {
		err = ErrUnavailable
	}
	if err != nil {
		return Datum{}, fmt.Errorf("for a column of type %s, %w", c.declared, err)
	}
	return d, nil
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
