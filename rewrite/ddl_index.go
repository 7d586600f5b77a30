package rewrite

import (
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// keepIndexNames gives the index that the server makes for a renamed foreign key
// the name it has on the source. The index is named after the key, and no syntax says otherwise.
func keepIndexNames(d ddl) error {
	for _, c := range d.statement.Routes.Constraints {
		isRenamedKey := c.Entry.Kind == routing.KindForeignKey && !strings.EqualFold(c.Entry.Source.Table, c.Entry.Target.Table)
		if c.Role == find.Create && isRenamedKey && !d.server.Offline() {
			d.step.thenTry(func() error { return renameIndex(d.server, c) })
		}
	}
	return nil
}

func renameIndex(server *lookup.Server, key plan.Constraint) error {
	table, made := sqltext.Qualified(key.Table.Schema, key.Table.Table), key.Entry.Target.Table
	rows, err := server.Query("SHOW INDEX FROM " + table + " WHERE Key_name = " + sqltext.String(made))
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := server.LeaveGTID(); err != nil {
		return err
	}
	_, err = server.Query("ALTER TABLE " + table + " RENAME INDEX " + sqltext.Identifier(made) +
		" TO " + sqltext.Identifier(key.Entry.Source.Table))
	return err
}
