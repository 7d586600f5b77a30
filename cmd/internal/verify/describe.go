package verify

import (
	"strings"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// describePair returns how to compare the rows of a table. If they cannot or need not be compared,
// it returns nil, and result says why.
func describePair(conns *pair, result *Result) (*layout, error) {
	names := [2]routing.Name{result.Source, result.Target}
	var tables [2]inspect.Table
	err := conns.each(func(s side, conn *client.Conn) (err error) {
		tables[s], err = inspect.ReadTable(names[s], func(sql string) ([][]string, error) { return query(conn, sql) })
		if s == target && mysqlerr.IsNoTable(err) {
			result.Problem = "missing from the target"
			return nil
		}
		return err
	})
	if err != nil || result.Problem != "" {
		return nil, err
	}
	if missing := columnsNotIn(tables[source], tables[target]); missing != "" {
		result.Problem = "columns missing from the target: " + missing
		return nil, nil
	}
	result.IgnoredColumns = columnsNotIn(tables[target], tables[source])
	if result.View {
		return nil, nil
	}
	return newLayout(names, tables), nil
}

func columnsNotIn(table, other inspect.Table) string {
	var names []string
	for _, c := range table.Columns {
		if other.Position(c.Name) < 0 {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, ", ")
}
