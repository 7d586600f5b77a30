package rewrite

import (
	"fmt"
	"slices"
	"strings"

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
func (d *schemaDDL) survey(target string, owned []routing.Entry) (contents, error) {
	// Start from the ledger, since grants may hide some of the source's objects from the catalog.
	c := contents{schema: target, ours: slices.DeleteFunc(slices.Clone(owned), func(e routing.Entry) bool { return e.Target.Schema != target })}
	shared := d.mayBeShared(d.source, target)
	switch {
	case !shared && !isRouted(d.route) && (d.offline() || !d.router().Filters()),
		!shared && d.offline() && d.isNamesake(target):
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

// isOutOfScope reports whether a target table stands only for tables that the filter's scope leaves out.
func (d *schemaDDL) isOutOfScope(table routing.Name) bool {
	sources := d.router().Sources(table)
	if entry, ok := d.rewriter.ledger.Owner(routing.KindTable, table); ok {
		sources = []routing.Name{entry.Source}
	} else if len(sources) == 0 {
		sources = []routing.Name{table}
	}
	return !slices.ContainsFunc(sources, d.router().InScope)
}

func (d *schemaDDL) looksOurs(kind routing.Kind, name routing.Name, shared bool) bool {
	if kind == routing.KindTable {
		return d.belongsTo(d.source, name)
	}
	return !shared || !isRouted(d.route)
}
