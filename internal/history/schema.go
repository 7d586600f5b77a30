package history

import (
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// TablesQuery lists the schema and name of every table that is not a view or a sequence.
const TablesQuery = "SELECT table_schema, table_name FROM information_schema.tables " +
	"WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"

// IsTable reports whether a name is that of a table, and not of a view, a sequence or nothing.
func IsTable(name routing.Name, query inspect.Query) (bool, error) {
	rows, err := query(TablesQuery + " AND table_schema = " + sqltext.String(name.Schema) +
		" AND table_name = " + sqltext.String(name.Table))
	return len(rows) > 0, err
}

// SchemaRemovals lists what DROP DATABASE takes from tables that have a history, given the ledger's entries for it.
func SchemaRemovals(router *routing.Router, entries []routing.Entry) (removals []Removal) {
	for _, entry := range entries {
		policy, _ := router.Policy(entry.Source) // A table that the rules refuse has no rows here.
		if entry.Kind == routing.KindTable && !entry.History && policy.HasHistory() && router.InScope(entry.Source) {
			removals = append(removals, Removal{Source: entry.Source, Event: Drop})
		}
	}
	return removals
}
