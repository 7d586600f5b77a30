package rewrite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// move adds one pair of a RENAME.
func (s *Session) move(c *change, found *find.Statement, r *routes, from, to *binding) error {
	if holder, seen := c.renamed[to.target]; holder != nil && holder.entry.Source != to.Name && to.target != from.target {
		return errSameTarget(holder.entry.Source, to.Name, to.target)
	} else if !seen && to.target != from.target {
		if _, _, err := s.ownedEntry(found, to); err != nil {
			return err
		}
	}
	temporary, err := s.meansTemporary(found, from)
	if temporary || c.movedTemporary[from.target] || err != nil {
		c.movedTemporary[from.target], c.movedTemporary[to.target] = false, true
		c.then(func() { s.temporary.remove(from); s.temporary.add(to) })
		return cmp.Or(err, s.temporary.check(from))
	}
	m, err := s.lift(c, found, from)
	if err != nil {
		return err
	}
	if err := s.checkMovable(m, from, to); err != nil || s.untracked(to) {
		return err
	}
	m.entry.Source, m.entry.Target = to.Name, to.target
	if replacesDefinition(found, from) {
		m.entry = newEntry(to)
	}
	if found.Verb == "ALTER" {
		m.entry.Refer(r.references(from)...)
	}
	c.put(to.target, m)
	return s.checkUnreferenced(to)
}

// lift takes an object off its target, for move.
func (s *Session) lift(c *change, found *find.Statement, from *binding) (*moved, error) {
	m := c.renamed[from.target]
	if m == nil {
		entry, _, err := s.ownedEntry(found, from)
		if err != nil {
			return nil, err
		}
		m = &moved{entry: entry, origin: routing.Reference{Source: from.Name, Target: from.target}}
		m.children = slices.DeleteFunc(s.children(entry), func(e routing.Entry) bool { return slices.Contains(c.Release, e) })
		c.Release = append(append(c.Release, entry), m.children...)
	} else if m.entry.Source != from.Name {
		return nil, errSameTarget(m.entry.Source, from.Name, from.target)
	}
	c.put(from.target, nil)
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
func (s *Session) checkMovable(m *moved, from, to *binding) error {
	hasTrigger := slices.ContainsFunc(m.children, func(e routing.Entry) bool { return e.Kind == routing.KindTrigger })
	sourceMoves, targetMoves := from.Name.Schema != to.Name.Schema, from.target.Schema != to.target.Schema
	switch {
	case sourceMoves == targetMoves || !m.entry.View && !hasTrigger:
		return nil
	case targetMoves:
		return fmt.Errorf("%w: renaming %s to %s would move it from schema %s to %s, and the server cannot move a view "+
			"or a table with triggers; drop the view or triggers first and create them again, or route both names to one schema",
			routing.ErrTableRoutingFailed, from.Name, to.Name, from.target.Schema, to.target.Schema)
	case hasTrigger:
		return mysql.NewDefaultError(mysql.ER_TRG_IN_WRONG_SCHEMA)
	}
	return s.errSchemaChange(from.Name.Schema, to.Name.Schema)
}
