// Package inspect reads what a server holds: its objects, their definitions, and ranges of a table's keys.
package inspect

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Query runs a statement and returns its rows, with "" for NULL. See sqlconn.Conn.Bind.
type Query func(sql string) ([][]string, error)

// Table is a table as one server describes it.
type Table struct {
	Columns []Column
	Indexes []Index // the primary key comes first
}

// Index is one index of a Table.
type Index struct {
	Name     string
	Unique   bool
	Columns  []string // an expression has an empty name
	Prefixed bool     // of some column it holds only the start
	Sorted   int      // how many of the leading columns it holds whole and in ascending order
}

// ReadTable uses SHOW, which finds a table by the server's own rules of letter case.
func ReadTable(name routing.Name, query Query) (Table, error) {
	var table Table
	quoted := sqltext.Name(name)
	columns, err := query("SHOW FULL COLUMNS FROM " + quoted)
	if err != nil {
		return table, err
	}
	for _, row := range columns {
		extra := row[6]
		table.Columns = append(table.Columns, Column{
			Name: row[0], Type: row[1], Collation: row[2], Nullable: row[3] == "YES",
			Generated:     strings.Contains(extra, " GENERATED"),
			AutoIncrement: strings.Contains(extra, "auto_increment"),
			OnUpdate:      strings.Contains(strings.ToLower(extra), "on update"),
			Invisible:     strings.Contains(extra, "INVISIBLE"),
		})
	}

	parts, err := query("SHOW INDEX FROM " + quoted)
	for _, row := range parts {
		nonUnique, position, column, direction, prefix, kind := row[1], row[3], row[4], row[5], row[7], row[10]
		if position == "1" {
			table.Indexes = append(table.Indexes, Index{Name: row[2], Unique: nonUnique == "0"})
		}
		last := &table.Indexes[len(table.Indexes)-1]
		if last.Sorted == len(last.Columns) && direction == "A" && prefix == "" && kind == "BTREE" {
			last.Sorted++
		}
		last.Prefixed = last.Prefixed || prefix != ""
		last.Columns = append(last.Columns, column)
	}
	return table, err
}

// Position returns a column's place in Columns, or -1.
func (t Table) Position(name string) int {
	// Lower-casing, unlike Unicode folding, keeps apart the names that servers keep apart.
	lower := strings.ToLower(name)
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.ToLower(c.Name) == lower })
}

// Keys returns the indexes that identify every row: the unique ones with no expression and no nullable column.
func (t Table) Keys() []Index {
	mayBeNull := func(name string) bool {
		at := t.Position(name)
		return at < 0 || t.Columns[at].Nullable
	}
	return slices.DeleteFunc(slices.Clone(t.Indexes), func(i Index) bool {
		return !i.Unique || slices.ContainsFunc(i.Columns, mayBeNull)
	})
}
