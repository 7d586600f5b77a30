package plan

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// A row event has no column names: its n-th value goes to the n-th column. If the source's columns change
// and the target's do not, values land in the wrong ones, and no server says so as long as the types fit.

var (
	rowEvents   = []routing.Event{routing.EventInsert, routing.EventUpdate, routing.EventDelete}
	tableEvents = []routing.Event{routing.EventCreateTable, routing.EventAlterTable, routing.EventDropTable}
)

// checkColumnsStay refuses to skip what a statement does to an object, if later row events would no longer fit it.
func (f *filter) checkColumnsStay(o *find.Object) {
	if !f.conn.RowsByPosition || o.Kind != routing.KindTable || o.IsSchema() || o.View {
		return
	}
	table := o.Name
	if o.To != nil {
		table = o.To.Name
	}
	switch {
	case f.ignoresAll(table, rowEvents) || !f.changesColumns(o):
	case f.ignoresAll(table, tableEvents):
		f.out.notice("a filter skips a change to the columns of %s, with all its DDL; "+
			"rows go to columns in their order, so keep the target's table in step", table)
	default:
		f.out.fail(fmt.Errorf("%w: a filter would skip a change to the columns of %s, and later rows would land "+
			"in the wrong ones; stop ignoring it, or ignore \"all ddl\" there and keep the table in step yourself, "+
			"or use tableroute follow", refusal.ErrCannotFilter, table))
	}
}

func (f *filter) ignoresAll(table routing.Name, events []routing.Event) bool {
	passes := func(event routing.Event) bool { return !f.conn.Router().Ignores(table, event) }
	return !slices.ContainsFunc(events, passes)
}

// changesColumns reports whether a name's columns may differ after the statement from those that the target has.
func (f *filter) changesColumns(o *find.Object) bool {
	owners := f.conn.Rules().Owners
	switch {
	case o.Columns == find.ColumnsDiffer:
		return true
	case o.Columns == find.ColumnsAppended && !f.conn.Router().Ignores(o.Name, routing.EventAddColumn):
		return true // a server ignores values beyond its last column, but here the next new one would get them
	case o.To != nil: // another table takes the name
		_, owned := owners.Find(o.Kind, o.To.Name)
		return owned || slices.ContainsFunc(f.found.Objects, func(other *find.Object) bool {
			return other.Role == find.RenameFrom && other != o && other.Name == o.To.Name
		})
	case o.Role == find.Create:
		entry, _ := owners.Find(o.Kind, o.Name)
		return entry.Kept || f.found.Replace
	}
	return false
}
