package debezium

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// table is what a run knows of one source table.
type table struct {
	source, target routing.Name
	progress
	reading reading
	// keepsRows is set if the target may hold rows that the source has removed, which no snapshot brings back.
	keepsRows bool

	shape         *shape // nil until a row needs it, and after a schema change
	checkedDelete bool
}

// table locks a table for the rest of the run, and reads its progress. It claims nothing,
// since the events at hand may be repeats about a table that is long gone.
func (a *applier) table(source routing.Name) (*table, error) {
	if t := a.tables[source]; t != nil {
		return t, nil
	}
	target, _, err := a.Router.Route(source)
	if err != nil {
		return nil, err
	}
	if name := quoted(target); name == a.store.status || name == a.store.journal {
		return nil, fmt.Errorf("%w: %s would overwrite this run's own %s; filter it out, or choose another --status-schema", ErrStatus, source, target)
	}
	if err := a.store.lock(a.ctx, target.String()); err != nil {
		return nil, err
	}
	t := &table{source: source, target: target, keepsRows: filtersRemovals(a.Router, source)}
	if err := a.store.load(t); err != nil {
		return nil, err
	}
	a.tables[source] = t
	return t, nil
}

var removals = []routing.Event{
	routing.EventDelete, routing.EventTruncateTable, routing.EventDropTable, routing.EventDropSchema,
	routing.EventTruncatePartition, routing.EventDropPartition, routing.EventExchangePartition,
}

// filtersRemovals reports whether a filter ignores any of the ways in which a table loses rows.
func filtersRemovals(router *routing.Router, source routing.Name) bool {
	return slices.ContainsFunc(removals, func(e routing.Event) bool { return router.Ignores(source, e) }) ||
		router.IgnoresSQL(source, []byte("TRUNCATE TABLE "+quoted(source))) || router.IgnoresSQL(source, []byte("DROP TABLE "+quoted(source)))
}

// requireRollback refuses a table in which a row that is written again after a failure would be doubled.
func (a *applier) requireRollback(t *table) error {
	rows, err := a.target.Query("SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine) " +
		"WHERE transactions <> 'YES' AND " + catalogMatch("table_schema", "table_name", t.target))
	if len(rows) > 0 {
		return fmt.Errorf("%w: %s has no key and its engine %s has no transactions, so a row could be applied twice; run ALTER TABLE %s ENGINE=InnoDB",
			ErrRow, t.target, rows[0][0], quoted(t.target))
	}
	return err
}

// warnOfCascades speaks up once for a table whose deletes, on the source, change rows that no event tells of.
func (a *applier) warnOfCascades(t *table) error {
	if t.checkedDelete {
		return nil
	}
	t.checkedDelete = true
	rows, err := a.target.Query("SELECT constraint_schema, table_name FROM information_schema.referential_constraints " +
		"WHERE (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL')) AND " +
		catalogMatch("unique_constraint_schema", "referenced_table_name", t.target))
	for _, row := range rows {
		a.Notice(fmt.Sprintf("a foreign key of %s.%s cascades from %s; apply changes only the rows that events name, "+
			"and a source may log no events for cascaded rows", row[0], row[1], t.target))
	}
	return err
}

func catalogMatch(schemaColumn, tableColumn string, name routing.Name) string {
	return schemaColumn + "=" + sqltext.String(name.Schema) + " AND " + tableColumn + "=" + sqltext.String(name.Table)
}
