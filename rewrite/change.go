package rewrite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// change collects what one statement does to the ledger and to its session.
type change struct {
	routing.Change
	// renamed follows a RENAME pair by pair: what each target holds by now, if anything.
	renamed        map[routing.Name]*moved
	order          []routing.Name
	movedTemporary map[routing.Name]bool // the targets that temporary tables have by now
	after          []func() error
}

// moved is an object in the middle of a RENAME.
type moved struct {
	entry    routing.Entry
	children []routing.Entry
}

func (c *change) isEmpty() bool {
	return len(c.Claim)+len(c.Release)+len(c.Vacate)+len(c.order) == 0 && c.PutSchema == nil && c.DropSchema == ""
}

// net returns the change with only the end result of its renames.
func (c *change) net() routing.Change {
	net := c.Change
	for _, target := range c.order {
		m := c.renamed[target]
		if m == nil {
			continue
		}
		net.Claim = append(net.Claim, m.entry)
		for _, child := range m.children {
			child.Source.Schema, child.Target.Schema, child.Parent = m.entry.Source.Schema, target.Schema, m.entry.Source.Table
			net.Claim = append(net.Claim, child)
		}
	}
	return net
}

func (c *change) then(effect func()) {
	c.after = append(c.after, func() error { effect(); return nil })
}

// changeFor checks the owner of every object in a statement, and works out what the statement changes.
func (s *Session) changeFor(found *find.Statement, r *routes, sql []byte) (*change, error) {
	c := &change{movedTemporary: map[routing.Name]bool{}}
	for i, b := range r.bindings {
		if s.untracked(b) || b.Role == find.RenameTo && !b.Deferred {
			continue
		}
		var err error
		if b.To != nil && !b.Deferred {
			to := i + slices.IndexFunc(r.bindings[i:], func(to *binding) bool { return to.Object == b.To })
			if to < i { // a bare name with no default schema, which the target refuses
				continue
			}
			err = s.move(c, found, r, b, r.bindings[to])
		} else {
			err = s.touch(c, found, r, b)
		}
		if err != nil {
			return nil, err
		}
	}
	s.changeConstraints(c, r)
	if !found.Body.Empty() {
		s.keepBody(c, found, r, sql)
	}
	return c, nil
}

// ownedEntry checks an object and returns its entry: the ledger's, or a new one if it has none.
func (s *Session) ownedEntry(found *find.Statement, b *binding) (entry routing.Entry, owned bool, err error) {
	if owned, err = s.owns(b); err != nil {
		return entry, false, err
	}
	if b.guarded && !owned {
		if err := s.guard(found, b); err != nil {
			return entry, false, err
		}
	}
	entry, ok := s.rewriter.ledger.Owner(b.Kind, b.target)
	if !ok {
		entry = newEntry(b)
	}
	return entry, owned, nil
}

// touch adds what creating, writing or dropping one object changes.
func (s *Session) touch(c *change, found *find.Statement, r *routes, b *binding) error {
	entry, owned, err := s.ownedEntry(found, b)
	switch {
	case err != nil:
		return err
	case b.Deferred:
		// A block runs at once, but perhaps not all of it. A claim too many is voided when it is in the way.
		if found.Verb == "BLOCK" && b.Kind == routing.KindTable && !b.Temporary && !owned && (b.Role == find.Create || b.Role == find.Write) {
			return s.claim(c, b, entry)
		}
	case b.Role == find.Drop:
		return s.release(c, found, b, entry)
	case b.Role == find.Create && b.Temporary:
		c.then(func() { s.temporary.add(b) })
	case b.Role == find.Create && (!owned || !b.Conditional):
		c.Release = append(c.Release, s.children(entry)...) // of a table that was dropped behind our back
		entry = newEntry(b)
		entry.Refer(r.references(b)...)
		return s.claim(c, b, entry)
	case s.temporary.lists(b):
	case b.claims() && !owned, r.redefines(found, b):
		entry.Refer(r.references(b)...)
		return s.claim(c, b, entry)
	}
	return nil
}

func (s *Session) claim(c *change, b *binding, entry routing.Entry) error {
	c.Claim = append(c.Claim, entry)
	return s.checkUnreferenced(b)
}

func (s *Session) release(c *change, found *find.Statement, b *binding, entry routing.Entry) error {
	temporary, err := s.meansTemporary(found, b)
	switch {
	case temporary:
		c.then(func() { s.temporary.remove(b) })
	case entry.View == b.View || !b.Conditional: // DROP TABLE IF EXISTS leaves a view
		c.Release = append(append(c.Release, entry), s.children(entry)...)
	}
	return err
}

func newEntry(b *binding) routing.Entry {
	entry := routing.Entry{Kind: b.Kind, Source: b.Name, Target: b.target, View: b.View}
	if b.Table != nil {
		entry.Parent = b.Table.Name.Table
	}
	return entry
}

func (s *Session) children(entry routing.Entry) []routing.Entry {
	if entry.Kind != routing.KindTable {
		return nil
	}
	return s.rewriter.ledger.Children(entry.Source)
}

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
		m = &moved{entry, slices.DeleteFunc(s.children(entry), func(e routing.Entry) bool { return slices.Contains(c.Release, e) })}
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

// keepBody records a program's body as it was written, since the target keeps only the routed text.
func (s *Session) keepBody(c *change, found *find.Statement, r *routes, sql []byte) {
	body := catalog.Original(found, s.dialect)
	inBody := slices.DeleteFunc(slices.Clone(r.edits), func(e edit) bool { return e.Start < body.Start })
	routed := s.spliceRange(nil, sql, inBody, s.shape.Offset(body.Start), s.shape.Offset(body.End))
	keep := func(entry *routing.Entry) {
		entry.Body, entry.RoutedBody = "", ""
		if len(inBody) > 0 {
			entry.Body, _ = s.dialect.Charset.Decode(s.shape.Source(body))
			entry.RoutedBody, _ = s.dialect.Charset.Decode(routed.AppendTo(nil))
		}
	}
	for i := range c.Claim {
		keep(&c.Claim[i])
	}
	for _, m := range c.renamed {
		if m != nil {
			keep(&m.entry)
		}
	}
}
