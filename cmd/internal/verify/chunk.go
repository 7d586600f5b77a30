package verify

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// bound holds a literal for each ranged field. Nil is the start or the end of the table.
type bound []string

// chunk is the rows after one bound, up to and including another. The first and the
// last chunk are open-ended, so the target's rows all fall into one, whatever their keys.
type chunk struct{ after, through bound }

// chunkEnd returns the bound that lies a number of rows after another in the source.
func (l *layout) chunkEnd(conn *client.Conn, after bound, rows int) (bound, error) {
	if len(l.ranged) == 0 {
		return nil, nil
	}
	values := joinFields(l.ranged, func(f field) string { return "CAST(" + f.quoted() + " AS BINARY)" })
	found, err := query(conn, fmt.Sprintf("SELECT %s %s ORDER BY %s LIMIT 1 OFFSET %d",
		values, l.from(source, chunk{after: after}), joinFields(l.ranged, field.quoted), rows-1))
	if err != nil || len(found) == 0 {
		return nil, source.blame(err)
	}
	end := make(bound, len(l.ranged))
	for i, f := range l.ranged {
		end[i] = f[source].literal(found[0][i])
	}
	if slices.Equal(end, after) {
		return nil, nil // The value does not survive as a literal, so the rest is one chunk.
	}
	return end, nil
}

var decimalNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func (c column) literal(value string) string {
	bytes := "X'" + hex.EncodeToString([]byte(value)) + "'"
	switch {
	case c.class() == classNumber && decimalNumber.MatchString(value):
		return value // A string would be compared as a DOUBLE.
	case c.class() == classText:
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", bytes, sqltext.Identifier(c.charset()), sqltext.Identifier(c.Collation))
	case c.class() == classBytes:
		return bytes
	default:
		return sqltext.String(value)
	}
}

// from returns the FROM and WHERE clauses of a chunk.
func (l *layout) from(s side, part chunk) string {
	conditions := []string{"TRUE"}
	if part.after != nil {
		conditions = append(conditions, beyond(l.ranged, part.after, ">", ">"))
	}
	if part.through != nil {
		conditions = append(conditions, beyond(l.ranged, part.through, "<", "<="))
	}
	return "FROM " + l.names[s] + " WHERE " + strings.Join(conditions, " AND ")
}

// beyond spells out a comparison of tuples, for which servers would not use the index.
func beyond(fields []field, values bound, operator, lastOperator string) string {
	name, value := fields[0].quoted(), values[0]
	if len(fields) == 1 {
		return fmt.Sprintf("%s %s %s", name, lastOperator, value)
	}
	rest := beyond(fields[1:], values[1:], operator, lastOperator)
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s = %[3]s AND %[4]s)", name, operator, value, rest)
}
