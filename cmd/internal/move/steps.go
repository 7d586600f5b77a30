package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// clearTheWay does all that comes before the renaming.
func (m *Move) clearTheWay(ctx context.Context) error {
	for _, s := range m.NewSchemas {
		err := m.conn.Exec(ctx, fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %s CHARACTER SET %s COLLATE %s",
			sqltext.Identifier(s.Name), sqltext.Identifier(s.Charset), sqltext.Identifier(s.Collation)))
		if err != nil {
			return err
		}
	}
	if err := m.dropDefinitions(ctx, func(d definition) name { return d.From }); err != nil {
		return err
	}
	for _, trigger := range m.HistoryTriggers {
		if err := m.conn.Exec(ctx, "DROP TRIGGER IF EXISTS "+quoted(trigger)); err != nil {
			return err
		}
	}
	for _, c := range m.Constraints {
		if err := m.renameConstraint(ctx, c); err != nil {
			return fmt.Errorf("cannot rename the %s %s: %w", c.Kind, c.From, err)
		}
	}
	return nil
}

// dropDefinitions goes backwards, so that no event runs once what it uses is gone.
func (m *Move) dropDefinitions(ctx context.Context, place func(definition) name) error {
	for _, d := range slices.Backward(m.Definitions) {
		if err := m.conn.Exec(ctx, "DROP "+strings.ToUpper(d.noun())+" IF EXISTS "+quoted(place(d))); err != nil {
			return fmt.Errorf("cannot drop the %s %s: %w", d.noun(), place(d), err)
		}
	}
	return nil
}

func (m *Move) renameConstraint(ctx context.Context, c constraint) error {
	query, table := m.conn.Bind(ctx), routing.Name(c.Table)
	from, to := sqltext.Identifier(c.From.Table), sqltext.Identifier(c.To.Table)
	found, err := inspect.FindConstraint(table, c.From.Table, query)
	if err != nil {
		return err
	}
	if found == inspect.Present {
		drop := map[routing.Kind]string{routing.KindForeignKey: "FOREIGN KEY", routing.KindCheck: "CHECK"}[c.Kind]
		alter := fmt.Sprintf("ALTER TABLE %s DROP %s %s, ADD CONSTRAINT %s %s",
			quoted(c.Table), drop, from, to, c.Clause)
		if err := m.conn.Exec(ctx, alter); err != nil {
			return err
		}
	}
	if !c.HasIndex {
		return nil
	}
	// The server names an index that it made for a foreign key after the new one.
	err = m.conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s RENAME INDEX %s TO %s", quoted(c.Table), to, from))
	if mysqlerr.HasCode(err, mysql.ER_KEY_DOES_NOT_EXITS) {
		return nil
	}
	return err
}

// renameTables is one statement, so all tables move or none. One whose name another takes first steps aside.
func (m *Move) renameTables(ctx context.Context) error {
	wanted := map[name]bool{}
	for _, table := range m.Tables {
		wanted[table.To] = true
	}
	var aside, pairs []string
	for i, table := range m.Tables {
		from := table.From
		if wanted[from] {
			from.Table = fmt.Sprintf("%s_%d", journalSchema, i)
			aside = append(aside, quoted(table.From)+" TO "+quoted(from))
		}
		pairs = append(pairs, quoted(from)+" TO "+quoted(table.To))
	}
	pairs = append(pairs, quoted(name(waitingFlag))+" TO "+quoted(name(renamedFlag)))
	if err := m.conn.Exec(ctx, "RENAME TABLE "+strings.Join(append(aside, pairs...), ", ")); err != nil {
		return fmt.Errorf("cannot rename the tables: %w", err)
	}
	return nil
}

func (m *Move) dropEmptySchemas(ctx context.Context) error {
	objects, err := inspect.Objects(m.conn.Bind(ctx))
	if err != nil {
		return err
	}
	for _, schema := range m.OldSchemas {
		occupies := func(o inspect.Object) bool { return strings.EqualFold(o.Name.Schema, schema) }
		if slices.ContainsFunc(objects, occupies) || len(m.ledger.Users(schema)) > 0 ||
			m.ledger.UsedByOthers("", schema) {
			continue
		}
		// MariaDB's packages are among the routines, but not among the objects.
		others, err := m.conn.Value(ctx, "SELECT COUNT(*) FROM information_schema.routines WHERE routine_schema = "+
			sqltext.String(schema))
		if err == nil && others == "0" {
			err = m.conn.Exec(ctx, "DROP DATABASE IF EXISTS "+sqltext.Identifier(schema))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
