package history

import (
	"slices"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

const tablesWithRows = "SELECT table_name FROM information_schema.tables " +
	"WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = "

// IsTable reports whether a name is that of a table, and not of a view, a sequence or nothing.
func IsTable(name routing.Name, query inspect.Query) (bool, error) {
	rows, err := query(tablesWithRows + sqltext.String(name.Schema) + " AND table_name = " + sqltext.String(name.Table))
	return len(rows) > 0, err
}

// TablesOf lists the source tables whose targets a DROP DATABASE may drop: those that the schema owns, and
// those without an owner in a target schema that is its alone.
func TablesOf(schema string, router *routing.Router, ledger *routing.Ledger, query inspect.Query) ([]routing.Name, error) {
	var sources []routing.Name
	for _, entry := range ledger.OwnedBy(schema) {
		if entry.Kind == routing.KindTable {
			sources = append(sources, entry.Source)
		}
	}
	route, err := router.Schema(schema)
	if err != nil {
		return nil, err
	}
	for _, target := range route.Targets {
		if router.Shared(schema, target) {
			continue
		}
		rows, err := query(tablesWithRows + sqltext.String(target))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			name := routing.Name{Schema: target, Table: row[0]}
			source, routed := router.SourceIn(schema, name)
			if routed && len(ledger.Holders(name)) == 0 && !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	}
	return sources, nil
}
