package schemaddl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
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
func (d *ddl) survey(target string) (contents, error) {
	// Start from the ledger, since grants may hide some of the source's objects from the catalog.
	c := contents{schema: target, ours: d.entriesIn(target)}
	switch {
	case d.conn.Rules().IsVerbatim(d.source):
		c.whole = true
		return c, nil
	case d.server.Offline():
		d.result.Notices = append(d.result.Notices,
			fmt.Sprintf("DROP DATABASE %s drops from %s only the tables that the ledger gives to it", d.source, target))
		return c, nil
	}
	collation, err := d.server.SchemaCollation(target)
	if collation == "" || err != nil {
		return c, err
	}
	shared := d.conn.Rules().MayBeShared(d.source, target)
	c.whole = !d.conn.Rules().OthersUse(d.source, target) && (d.known || !shared || !placement.IsRouted(d.route))
	var unowned []string
	isView := map[routing.Name]bool{}
	for _, kind := range []routing.Kind{routing.KindTable, routing.KindProcedure, routing.KindFunction,
		routing.KindEvent} {
		objects, err := d.server.List(kind, routing.Name{Schema: target})
		if err != nil {
			return c, err
		}
		for _, o := range objects {
			entry, isOwned := d.conn.Rules().Owners.Owner(kind, o.Name)
			switch {
			case kind == routing.KindTable && d.isOutOfScope(o.Name):
				c.whole = false
			case isOwned && entry.Source.Schema == d.source && d.conn.Rules().Owners.IsPrivate(entry):
				isView[entry.Target] = isView[entry.Target] || o.IsView()
			case !isOwned && d.looksOurs(kind, o.Name, shared):
				unowned = append(unowned, kind.String()+" "+o.Name.String())
			case !isOwned && kind != routing.KindTable && !placement.IsRouted(d.route):
				// it goes with its schema, or stays with it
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
	if len(unowned) > 0 && (placement.IsRouted(d.route) || !c.whole) {
		return c, fmt.Errorf("%w: %s looks like a part of %s, but has no owner (%d such in all), "+
			"so nothing was dropped; "+
			"record the owners with: tableroute check --adopt --target "+
			"URL", refusal.ErrNotOwned, unowned[0], d.source, len(unowned))
	}
	return c, nil
}

// entriesIn returns what the ledger gives to the source in a target schema, within the filter's scope.
func (d *ddl) entriesIn(target string) []routing.Entry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e routing.Entry) bool {
		return e.Target.Schema != target || d.isLeftOut(e)
	})
}

// isLeftOut reports whether an entry is for a table outside the filter's scope, or for a part of one.
func (d *ddl) isLeftOut(e routing.Entry) bool {
	return !isProgram(e) &&
		!d.conn.Router().InScope(routing.Name{Schema: d.source, Table: cmp.Or(e.Parent, e.Source.Table)})
}

// isOutOfScope reports whether a target table stands only for tables that the filter's scope leaves out.
func (d *ddl) isOutOfScope(table routing.Name) bool {
	if entry, ok := d.conn.Rules().Owners.Owner(routing.KindTable, table); ok {
		return !d.conn.Router().InScope(entry.Source)
	}
	return !slices.ContainsFunc(d.conn.Rules().NamesFor(table, d.source), d.conn.Router().InScope)
}

// looksOurs reports whether an object without an owner would be the source's, if it were adopted.
func (d *ddl) looksOurs(kind routing.Kind, name routing.Name, shared bool) bool {
	if kind == routing.KindTable {
		return d.conn.Rules().BelongsTo(d.source, name)
	}
	return !shared && name.Schema == d.home()
}
