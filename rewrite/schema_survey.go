package rewrite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/routing"
)

// contents is what one target schema holds of a source that is being dropped.
type contents struct {
	schema string
	ours   []routing.Entry
	// whole is set if the schema holds nothing else, and so can go itself.
	whole bool
}

// survey sorts the objects in a target schema into the source's and the rest.
func (d *schemaDDL) survey(target string) (contents, error) {
	// Start from the ledger, since grants may hide some of the source's objects from the catalog.
	c := contents{schema: target, ours: d.entriesIn(target)}
	switch {
	case d.isVerbatim(d.source):
		c.whole = true
		return c, nil
	case d.offline():
		d.notice("DROP DATABASE %s drops from %s only the tables that the ledger gives to it", d.source, target)
		return c, nil
	}
	collation, err := d.schemaCollation(target)
	if collation == "" || err != nil {
		return c, err
	}
	shared := d.mayBeShared(d.source, target)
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
			case kind == routing.KindTable && d.isOutOfScope(o.name):
				c.whole = false
			case isOwned && entry.Source.Schema == d.source:
				isView[entry.Target] = isView[entry.Target] || o.isView()
			case !isOwned && d.looksOurs(kind, o.name, shared):
				unowned = append(unowned, kind.String()+" "+o.name.String())
			case !isOwned && kind != routing.KindTable && !isRouted(d.route): // it goes with its schema, or stays with it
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

// entriesIn returns what the ledger gives to the source in a target schema, within the filter's scope.
func (d *schemaDDL) entriesIn(target string) []routing.Entry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e routing.Entry) bool { return e.Target.Schema != target || d.isLeftOut(e) })
}

// isLeftOut reports whether an entry is for a table outside the filter's scope, or for a part of one.
func (d *schemaDDL) isLeftOut(e routing.Entry) bool {
	return !isProgram(e) && !d.router().InScope(routing.Name{Schema: d.source, Table: cmp.Or(e.Parent, e.Source.Table)})
}

// isOutOfScope reports whether a target table stands only for tables that the filter's scope leaves out.
func (d *schemaDDL) isOutOfScope(table routing.Name) bool {
	if entry, ok := d.rewriter.ledger.Owner(routing.KindTable, table); ok {
		return !d.router().InScope(entry.Source)
	}
	return !slices.ContainsFunc(d.namesFor(table, d.source), d.router().InScope)
}

// looksOurs reports whether an object without an owner would be the source's, if it were adopted.
func (d *schemaDDL) looksOurs(kind routing.Kind, name routing.Name, shared bool) bool {
	if kind == routing.KindTable {
		return d.belongsTo(d.source, name)
	}
	return !shared && name.Schema == d.home()
}
