package ownership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// move adds one pair of a RENAME.
func (o *Ownership) move(c *change, found *find.Statement, r *plan.Routes, from, to *plan.Binding) error {
	if holder, seen := c.renamed[to.Target]; holder != nil && holder.entry.Source != to.Name &&
		to.Target != from.Target {
		return refusal.SameTarget(holder.entry.Source, to.Name, to.Target)
	} else if !seen && to.Target != from.Target {
		if _, _, err := o.ownedEntry(found, to); err != nil {
			return err
		}
	}
	temporary, err := o.server.MeansTemporary(found.Verb, from.Object, from.Target)
	if temporary || c.movedTemporary[from.Target] || err != nil {
		c.movedTemporary[from.Target], c.movedTemporary[to.Target] = false, true
		c.then(func() { o.conn.Temporaries.Remove(from.Target); o.conn.Temporaries.Add(to.Name, to.Target) })
		return cmp.Or(err, o.conn.Temporaries.Check(from.Kind, from.Name, from.Target))
	}
	m, err := o.lift(c, found, from)
	if err != nil {
		return err
	}
	if err := o.checkMovable(m, from, to); err != nil || to.Untracked {
		return err
	}
	m.entry.Source, m.entry.Target, m.entry.Kept = to.Name, to.Target, false
	if replacesDefinition(found, from) {
		m.entry = newEntry(to)
	}
	if found.Verb == "ALTER" {
		m.entry.Refer(references(r, from)...)
	}
	c.put(to.Target, m)
	c.claimed, c.Conditional = append(c.claimed, to), from.Conditional
	return o.checkUnreferenced(to)
}

// lift takes an object off its target, for move.
func (o *Ownership) lift(c *change, found *find.Statement, from *plan.Binding) (*moved, error) {
	m := c.renamed[from.Target]
	if m == nil {
		entry, _, err := o.ownedEntry(found, from)
		if err != nil {
			return nil, err
		}
		m = &moved{entry: entry, origin: routing.Reference{Source: from.Name, Target: from.Target}}
		m.children = slices.DeleteFunc(o.children(entry), func(e routing.Entry) bool {
			return slices.Contains(c.Release, e)
		})
		c.Release = append(append(c.Release, entry), m.children...)
	} else if m.entry.Source != from.Name {
		return nil, refusal.SameTarget(m.entry.Source, from.Name, from.Target)
	}
	c.put(from.Target, nil)
	return m, nil
}

func (c *change) put(target routing.Name, m *moved) {
	if c.renamed == nil {
		c.renamed = map[routing.Name]*moved{}
	}
	if _, seen := c.renamed[target]; !seen {
		c.order = append(c.order, target)
	}
	c.renamed[target] = m
}

// checkMovable deals with what no server can move between schemas: views, and tables with triggers.
func (o *Ownership) checkMovable(m *moved, from, to *plan.Binding) error {
	hasTrigger := slices.ContainsFunc(m.children, func(e routing.Entry) bool { return e.Kind == routing.KindTrigger })
	sourceMoves, targetMoves := from.Name.Schema != to.Name.Schema, from.Target.Schema != to.Target.Schema
	switch {
	case sourceMoves == targetMoves || !m.entry.View && !hasTrigger:
		return nil
	case targetMoves:
		return fmt.Errorf("%w: renaming %s to %s would move it from schema %s to %s, "+
			"and the server cannot move a view "+
			"or a table with triggers; drop the view or triggers first and create them again, "+
			"or route both names to one schema",
			routing.ErrTableRoutingFailed, from.Name, to.Name, from.Target.Schema, to.Target.Schema)
	case hasTrigger:
		return mysql.NewDefaultError(mysql.ER_TRG_IN_WRONG_SCHEMA)
	}
	return refusal.SchemaChange(o.conn.Dialect.Flavor, from.Name.Schema, to.Name.Schema)
}
