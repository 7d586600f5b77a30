package verify

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// definition is a table as one server describes it.
type definition struct {
	columns []column
	indexes []*index // the primary key comes first
}

type column struct {
	name      string
	typeName  string // without its length or attributes
	collation string // empty unless it holds text
	nullable  bool
}

type index struct {
	unique  bool
	columns []string // an expression has an empty name
	sorted  int      // how many of the leading columns it holds whole and in ascending order
}

// describePair returns how to compare the rows of a table. If they cannot or need not be compared,
// it returns nil, and result says why.
func describePair(conns *pair, result *Result) (*layout, error) {
	names := [2]routing.Name{result.Source, result.Target}
	var tables [2]definition
	err := conns.each(func(s side, conn *client.Conn) (err error) {
		tables[s], err = describe(conn, names[s])
		if refusal, ok := errors.AsType[*mysql.MyError](err); ok && s == target &&
			(refusal.Code == mysql.ER_NO_SUCH_TABLE || refusal.Code == mysql.ER_BAD_DB_ERROR) {
			result.Problem = "missing from the target"
			return nil
		}
		return err
	})
	if err != nil || result.Problem != "" {
		return nil, err
	}
	if missing := tables[source].columnsNotIn(tables[target]); missing != "" {
		result.Problem = "columns missing from the target: " + missing
		return nil, nil
	}
	result.IgnoredColumns = tables[target].columnsNotIn(tables[source])
	if result.View {
		return nil, nil
	}
	return newLayout(names, tables), nil
}

// describe uses SHOW, which finds a table by the server's own rules of letter case.
func describe(conn *client.Conn, name routing.Name) (definition, error) {
	var table definition
	quoted := sqltext.Qualified(name.Schema, name.Table)
	columns, err := query(conn, "SHOW FULL COLUMNS FROM "+quoted)
	if err != nil {
		return table, err
	}
	for _, row := range columns {
		typeName, _, _ := strings.Cut(strings.ReplaceAll(row[1], "(", " "), " ")
		table.columns = append(table.columns, column{name: row[0], typeName: typeName, collation: row[2], nullable: row[3] == "YES"})
	}

	parts, err := query(conn, "SHOW INDEX FROM "+quoted)
	for _, row := range parts {
		nonUnique, position, columnName, direction, prefix, kind := row[1], row[3], row[4], row[5], row[7], row[10]
		if position == "1" {
			table.indexes = append(table.indexes, &index{unique: nonUnique == "0"})
		}
		last := table.indexes[len(table.indexes)-1]
		if last.sorted == len(last.columns) && direction == "A" && prefix == "" && kind == "BTREE" {
			last.sorted++
		}
		last.columns = append(last.columns, columnName)
	}
	return table, err
}

func (d definition) position(name string) int {
	// Lower-casing, unlike Unicode folding, keeps apart the names that servers keep apart.
	lower := strings.ToLower(name)
	return slices.IndexFunc(d.columns, func(c column) bool { return strings.ToLower(c.name) == lower })
}

func (d definition) columnsNotIn(other definition) string {
	var names []string
	for _, c := range d.columns {
		if other.position(c.name) < 0 {
			names = append(names, c.name)
		}
	}
	return strings.Join(names, ", ")
}

// key returns the first index that identifies every row, or an empty one.
func (d definition) key() *index {
	for _, candidate := range d.indexes {
		if candidate.unique && !slices.ContainsFunc(candidate.columns, func(name string) bool {
			at := d.position(name)
			return at < 0 || d.columns[at].nullable
		}) {
			return candidate
		}
	}
	return &index{}
}

// sortsBy reports whether an index can find a range of the given columns.
func (d definition) sortsBy(columns []string) bool {
	return slices.ContainsFunc(d.indexes, func(i *index) bool {
		return i.sorted >= len(columns) && slices.EqualFunc(i.columns[:len(columns)], columns, strings.EqualFold)
	})
}
