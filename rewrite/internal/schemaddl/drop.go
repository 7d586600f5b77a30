package schemaddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// drop removes what the ledger says is the source's, and a target schema only if nothing else is in it.
func (d *ddl) drop() ([]text, error) {
	var all []contents
	for _, target := range d.targets {
		c, err := d.survey(target)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	statements, err := d.dropContents(all)
	if errors.Is(err, routing.ErrSchemaInUse) && placement.IsRouted(d.route) { // another source has just moved in
		for i := range all {
			all[i].whole = false
		}
		return d.dropContents(all)
	}
	return statements, err
}

func (d *ddl) dropContents(all []contents) ([]text, error) {
	c := routing.Change{DropSchema: d.source}
	var objects []routing.Entry
	for _, part := range all {
		if part.whole {
			c.Vacate = append(c.Vacate, part.schema)
		}
		// Foreign keys between the targets would stop them going one at a time.
		if !part.whole || len(all) > 1 {
			objects = append(objects, part.ours...)
		}
	}
	c.Release = slices.DeleteFunc(slices.Clone(d.entries), func(e routing.Entry) bool {
		return d.isLeftOut(e) && !slices.Contains(c.Vacate, e.Target.Schema)
	})
	if err := d.checkDroppable(objects); err != nil {
		return nil, err
	}
	statements, err := d.dropObjects(objects)
	if err != nil {
		return nil, err
	}
	for _, target := range c.Vacate {
		statement, err := d.on(target, "")
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	if !d.server.Offline() && len(statements) == 0 && !d.known && !d.object.Conditional {
		return nil, refusal.NoSchemaToDrop(d.source)
	}
	// The last statement may have to be prepared, which dropping a program cannot be.
	endsWithProgram := len(c.Vacate) == 0 && slices.ContainsFunc(objects, isProgram)
	if !d.server.Offline() && (len(statements) == 0 || endsWithProgram) {
		statement, err := d.dropNothing()
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
		d.result.Missing = !d.known
		if d.known {
			statements = d.withoutNotes(statements)
		}
	}
	d.result.Dropped, d.result.Vacated = d.source, c.Vacate
	return statements, d.owners.ClaimSchema(c)
}

// checkDroppable looks for what would make DROP TABLE act otherwise than DROP DATABASE.
func (d *ddl) checkDroppable(objects []routing.Entry) error {
	dropped := map[routing.Name]bool{}
	for _, e := range objects {
		if e.Kind != routing.KindTable {
			continue
		}
		dropped[e.Target] = true
		if hidden, err := d.server.IsTemporary(e.Target); hidden || err != nil {
			return cmp.Or(err, fmt.Errorf("%w: a temporary table hides %s; drop it first",
				routing.ErrTableRoutingFailed, e.Source))
		}
	}
	if d.conn.Dialect.Flavor != lex.MariaDB || d.server.Offline() || len(dropped) == 0 {
		return nil
	}
	// There the tables are dropped with foreign key checks off, so the check is made here.
	checks, err := d.server.Values("@@session.foreign_key_checks + 0")
	if err != nil || checks[0] == "0" {
		return err
	}
	for _, target := range d.targets {
		keys, err := d.server.ForeignKeysInto(target)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(keys, func(k lookup.ForeignKey) bool { return dropped[k.Parent] && !dropped[k.Child] }) {
			return mysql.NewError(mysql.ER_ROW_IS_REFERENCED_2,
				"Cannot delete or update a parent row: a foreign key constraint fails")
		}
	}
	return nil
}

// dropObjects returns the statements that drop objects. Tables go first, in one
// statement, so that a foreign key from elsewhere stops it before anything is lost.
func (d *ddl) dropObjects(objects []routing.Entry) ([]text, error) {
	var tables, views, programs []string
	for _, e := range objects {
		name := sqltext.Name(e.Target)
		switch {
		case isProgram(e):
			programs = append(programs, d.server.DropStatement(e))
		case e.Kind != routing.KindTable: // it goes with its table
		case e.View:
			views = append(views, name)
		default:
			tables = append(tables, name)
		}
	}
	var drops []string
	if len(tables) > 0 {
		drops = append(drops, "DROP TABLE IF EXISTS "+strings.Join(tables, ", "))
		if d.conn.Dialect.Flavor == lex.MariaDB { // it would drop them in order, and stop at a parent
			drops[0] = "SET STATEMENT foreign_key_checks = 0 FOR " + drops[0]
		}
	}
	if len(views) > 0 {
		drops = append(drops, "DROP VIEW IF EXISTS "+strings.Join(views, ", "))
	}
	var statements []text
	for _, drop := range append(drops, programs...) {
		statement, err := d.own(drop)
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

func isProgram(e routing.Entry) bool { return e.Kind != routing.KindTable && e.Parent == "" }

// dropNothing has the target answer for a source that has nothing left on it,
// with a statement that needs the same privilege, commits, and uses up a GTID.
func (d *ddl) dropNothing() (text, error) {
	return d.own("DROP TABLE IF EXISTS " + sqltext.Qualified(d.home(), nothing))
}
