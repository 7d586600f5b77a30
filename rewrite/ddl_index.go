package rewrite

import (
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
)

// fixIndexes makes the changes to indexes that could not be part of the client's statement.
// They are left out after DDL with a GTID of the client's, since they would need one of the target's own.
func fixIndexes(d ddl) error {
	fixes := d.statement.Routes.IndexFixes
	if len(fixes) == 0 {
		return nil
	}
	assigned, _, err := d.server.GTID()
	if err != nil || assigned {
		return err
	}
	for _, fix := range fixes {
		d.step.thenTry(func() error {
			if err := fixIndex(d.server, fix); !mysqlerr.IsServerError(err) {
				return err
			}
			return nil // the client's statement has succeeded, and that is its answer
		})
	}
	return nil
}

func fixIndex(server *lookup.Server, fix plan.IndexFix) error {
	indexes, err := server.Indexes(fix.Table)
	if err != nil || !slices.ContainsFunc(indexes, func(index lookup.Index) bool { return index.Name == fix.Index }) {
		return err
	}
	change := " DROP INDEX " + sqltext.Identifier(fix.Index)
	if fix.NewName != "" {
		change = " RENAME INDEX " + sqltext.Identifier(fix.Index) + " TO " + sqltext.Identifier(fix.NewName)
	}
	return server.Exec("ALTER TABLE " + sqltext.Name(fix.Table) + change)
}
