package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// RangeKey is the leading columns of an index, by which a table is cut into ranges. All are Ordered, and none is
// nullable. With no columns, the only range is the whole table.
type RangeKey []Column

// Bound holds a literal for each column of a RangeKey. Nil is the start or the end of the table.
type Bound []string

// Range is the rows after one bound, up to and including another.
type Range struct{ After, Through Bound }

// RangeKey returns as many leading columns of the table's first key as can cut it into ranges.
func (t Table) RangeKey() RangeKey {
	keys := t.Keys()
	if len(keys) == 0 {
		return nil
	}
	var key RangeKey
	for _, name := range keys[0].Columns[:keys[0].Sorted] {
		column := t.Columns[t.Position(name)]
		if !column.Ordered() {
			break
		}
		key = append(key, column)
	}
	return key
}

// Next returns the range that starts after a bound and holds about a number of rows. The last one is open-ended.
func (k RangeKey) Next(table routing.Name, after Bound, rows int, query Query) (Range, error) {
	return k.First(table, Range{After: after}, rows, query)
}

// First returns the part of a range that holds about its first rows, or all of it if it has fewer.
func (k RangeKey) First(table routing.Name, rest Range, rows int, query Query) (Range, error) {
	if len(k) == 0 {
		return rest, nil
	}
	var names, values []string
	for _, column := range k {
		name := sqltext.Identifier(column.Name)
		names, values = append(names, name), append(values, "CAST("+name+" AS BINARY)")
	}
	found, err := query(fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT 1 OFFSET %d",
		strings.Join(values, ", "), sqltext.Name(table), k.Condition(rest),
		strings.Join(names, ", "), rows-1))
	if err != nil || len(found) == 0 {
		return rest, err
	}
	through := make(Bound, len(k))
	for i, column := range k {
		through[i] = column.Literal(found[0][i])
	}
	if slices.Equal(through, rest.After) {
		return rest, nil // The value does not survive as a literal, so the rest is one range.
	}
	return Range{After: rest.After, Through: through}, nil
}

// Condition returns the SQL that selects a range.
func (k RangeKey) Condition(r Range) string {
	conditions := []string{"TRUE"}
	if r.After != nil {
		conditions = append(conditions, k.beyond(r.After, ">", ">"))
	}
	if r.Through != nil {
		conditions = append(conditions, k.beyond(r.Through, "<", "<="))
	}
	return strings.Join(conditions, " AND ")
}

// beyond spells out a comparison of tuples, for which servers would not use the index.
func (k RangeKey) beyond(values Bound, operator, lastOperator string) string {
	name, value := sqltext.Identifier(k[0].Name), values[0]
	if len(k) == 1 {
		return fmt.Sprintf("%s %s %s", name, lastOperator, value)
	}
	rest := k[1:].beyond(values[1:], operator, lastOperator)
	return fmt.Sprintf("(%[1]s %[2]s %[3]s OR %[1]s = %[3]s AND %[4]s)", name, operator, value, rest)
}
