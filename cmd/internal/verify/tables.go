package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tableroute/tableroute/routing"
)

const (
	tablesQuery = "SELECT table_schema, table_name, table_type, table_rows FROM information_schema.tables " +
		"WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')"
	// MariaDB has no server_uuid, and SHOW passes over what a server lacks.
	identityQuery = "SHOW GLOBAL VARIABLES WHERE variable_name IN ('hostname', 'port', 'datadir', 'server_id', 'server_uuid', 'lower_case_table_names')"
)

func (c *Comparison) listTables(conns *pair) error {
	var identity [2][][]string
	if err := conns.each(func(s side, conn *client.Conn) (err error) {
		identity[s], err = query(conn, identityQuery)
		return err
	}); err != nil {
		return err
	}
	rows, err := query(conns[source], tablesQuery)
	if err != nil {
		return source.blame(err)
	}
	for _, row := range rows {
		name := routing.Name{Schema: row[0], Table: row[1]}
		if c.options.Router.IsExempt(name.Schema) || !c.options.Router.InScope(name) {
			continue
		}
		result := &Result{Source: name, View: row[2] == "VIEW", allowExtra: c.options.AllowExtraRows}
		result.estimate, _ = strconv.ParseInt(row[3], 10, 64) // A view has none.
		if result.Target, _, err = c.options.Router.Route(name); err != nil {
			result.Problem = err.Error()
		}
		c.tables = append(c.tables, result)
	}
	slices.SortFunc(c.tables, func(a, b *Result) int {
		return cmp.Or(cmp.Compare(a.Source.Schema, b.Source.Schema), cmp.Compare(a.Source.Table, b.Source.Table))
	})

	onTarget := func(name routing.Name) routing.Name { return name }
	if !slices.ContainsFunc(identity[target], func(row []string) bool { return row[0] == "lower_case_table_names" && row[1] == "0" }) {
		onTarget = routing.Name.Fold
	}
	if slices.EqualFunc(identity[source], identity[target], slices.Equal) {
		c.keepMovedTables(onTarget)
	}
	c.markConflicts(onTarget)
	c.tables = slices.DeleteFunc(c.tables, func(r *Result) bool { return !c.options.Include(r.Source) })
	for _, table := range c.tables {
		c.EstimatedRows += table.estimate
	}
	return nil
}

// keepMovedTables is for a source that is its own target. There, the routed
// copies are no source tables, and an unrouted table has no copy.
func (c *Comparison) keepMovedTables(onTarget func(routing.Name) routing.Name) {
	moved := func(r *Result) bool { return onTarget(r.Target) != onTarget(r.Source) }
	copies := map[routing.Name]bool{}
	for _, table := range c.tables {
		if moved(table) {
			copies[onTarget(table.Target)] = true
		}
	}
	c.tables = slices.DeleteFunc(c.tables, func(r *Result) bool {
		if copies[onTarget(r.Source)] {
			return true
		}
		if !moved(r) && c.options.Include(r.Source) {
			c.Unrouted++
		}
		return !moved(r)
	})
}

func (c *Comparison) markConflicts(onTarget func(routing.Name) routing.Name) {
	owners := map[routing.Name]*Result{}
	for _, table := range c.tables {
		if table.Target == (routing.Name{}) {
			continue
		}
		owner, taken := owners[onTarget(table.Target)]
		if !taken {
			owners[onTarget(table.Target)] = table
			continue
		}
		table.Problem = fmt.Sprintf("%v: %s and %s both route to %s; add {schema} to target-table",
			routing.ErrTableRouteConflict, owner.Source, table.Source, table.Target)
		owner.Problem = table.Problem
	}
}
