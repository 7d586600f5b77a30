package rewrite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// contents is what one target schema holds of a source that is being dropped.
type contents struct {
	schema string
	ours   []routing.Entry
	// whole is set if the schema holds nothing else, and so can go itself.
	whole bool
}

// drop removes what the ledger says is the source's, and a target schema only if nothing else is in it.
func (d *schemaDDL) drop() ([]Text, error) {
	owned := d.rewriter.ledger.OwnedBy(d.source)
	var all []contents
	for _, target := range d.targets {
		c, err := d.survey(target, owned)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	statements, err := d.dropContents(all, owned)
	if errors.Is(err, routing.ErrSchemaInUse) && isRouted(d.route) { // another source has just moved in
		for i := range all {
			all[i].whole = false
		}
		return d.dropContents(all, owned)
	}
	return statements, err
}

// survey sorts the objects in a target schema into the source's and the rest.
func (d *schemaDDL) survey(target string, owned []routing.Entry) (contents, error) {
	// Start from the ledger, since grants may hide some of the source's objects from the catalog.
	c := contents{schema: target, ours: slices.DeleteFunc(slices.Clone(owned), func(e routing.Entry) bool { return e.Target.Schema != target })}
	shared := d.mayBeShared(d.source, target)
	if !shared && (!isRouted(d.route) || d.target == nil && d.isNamesake(target)) {
		c.whole = true
		return c, nil
	}
	if d.target == nil {
		d.notice("DROP DATABASE %s drops from %s only the tables that the ledger gives to it", d.source, target)
		return c, nil
	}
	collation, err := d.schemaCollation(target)
	if collation == "" || err != nil {
		return c, err
	}
	c.whole = !d.othersUse(d.source, target) && (d.known || !shared || !isRouted(d.route))
	var unowned []string
	isView := map[routing.Name]bool{}
	for _, kind := range []routing.Kind{routing.KindTable, routing.KindProcedure, routing.KindFunction, routing.KindEvent} {
		objects, err := d.list(kind, routing.Name{Schema: target})
		if err != nil {
			return c, err
		}
		for _, o := range objects {
			entry, isOwned := d.rewriter.ledger.Owner(kind, o.name)
			switch {
			case isOwned && entry.Source.Schema == d.source:
				isView[entry.Target] = isView[entry.Target] || o.detail == "VIEW"
			case !isOwned && d.looksOurs(kind, o.name, shared):
				unowned = append(unowned, kind.String()+" "+o.name.String())
			default:
				c.whole = false
			}
		}
	}
	for i, entry := range c.ours {
		if view, ok := isView[entry.Target]; ok { // a first write claims a view as if it were a table
			c.ours[i].View = view
		}
	}
	if len(unowned) > 0 && (isRouted(d.route) || !c.whole) {
		return c, fmt.Errorf("%w: %s looks like a part of %s, but has no owner (%d such in all), so nothing was dropped; "+
			"record the owners with: tableroute check --adopt --target URL", ErrNotOwned, unowned[0], d.source, len(unowned))
	}
	return c, nil
}

// isNamesake reports whether the source's only target is named after it, and so exists for it alone.
// With no server to ask, that is the one way to know that the schema holds nothing else.
func (d *schemaDDL) isNamesake(target string) bool {
	return len(d.targets) == 1 && slices.ContainsFunc(d.router().Rules(), func(rule routing.Rule) bool {
		return rule.TargetSchema != target && strings.ReplaceAll(rule.TargetSchema, "{schema}", d.source) == target
	})
}

func (d *schemaDDL) looksOurs(kind routing.Kind, name routing.Name, shared bool) bool {
	if kind == routing.KindTable {
		return d.belongsTo(d.source, name)
	}
	return !shared || !isRouted(d.route)
}

func (d *schemaDDL) dropContents(all []contents, owned []routing.Entry) ([]Text, error) {
	c := &change{Change: routing.Change{Release: owned, DropSchema: d.source}}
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
	// The last statement may have to be prepared, which dropping a program cannot be.
	endsWithProgram := len(c.Vacate) == 0 && slices.ContainsFunc(objects, isProgram)
	if d.target != nil && (len(statements) == 0 || endsWithProgram) {
		statement, err := d.dropNothing()
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	c.then(func() { d.schemasDropped(d.source, c.Vacate...) })
	return statements, d.reserve(func() (*change, error) { return c, nil })
}

// dropObjects returns the statements that drop objects. Tables go first, in one
// statement, so that a foreign key from elsewhere stops it before anything is lost.
func (d *schemaDDL) dropObjects(objects []routing.Entry) ([]Text, error) {
	var tables, views, programs []string
	for _, e := range objects {
		name := sqltext.Qualified(e.Target.Schema, e.Target.Table)
		_, isHidden := d.temporary[e.Target]
		switch {
		case isProgram(e):
			programs = append(programs, "DROP "+strings.ToUpper(e.Kind.String())+" IF EXISTS "+name)
		case e.Kind != routing.KindTable: // it goes with its table
		case e.View:
			views = append(views, name)
		case isHidden:
			return nil, fmt.Errorf("%w: a temporary table hides %s; drop it first", routing.ErrTableRoutingFailed, e.Source)
		default:
			tables = append(tables, name)
		}
	}
	var drops []string
	if len(tables) > 0 {
		drops = append(drops, "DROP TABLE IF EXISTS "+strings.Join(tables, ", "))
		if d.dialect.Flavor == lex.MariaDB { // it would drop them in order, and stop at a parent
			drops[0] = "SET STATEMENT foreign_key_checks = 0 FOR " + drops[0]
		}
	}
	if len(views) > 0 {
		drops = append(drops, "DROP VIEW IF EXISTS "+strings.Join(views, ", "))
	}
	var statements []Text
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
func (d *schemaDDL) dropNothing() (Text, error) {
	if !d.known && !d.object.Conditional {
		return nil, mysql.NewError(mysql.ER_DB_DROP_EXISTS, fmt.Sprintf("Can't drop database '%s'; database doesn't exist", d.source))
	}
	return d.own("DROP TABLE IF EXISTS " + sqltext.Qualified(d.targets[len(d.targets)-1], "tableroute: nothing to drop"))
}

// schemasDropped forgets a default schema that is gone, on the source or on the target.
func (s *Session) schemasDropped(source string, targets ...string) {
	schema, realSchema := s.schema, s.realSchema
	if schema == source {
		schema = ""
	}
	if slices.Contains(targets, realSchema) {
		realSchema = ""
	}
	s.setSchema(schema, realSchema)
}
