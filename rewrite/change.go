package rewrite

import (
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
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
	origin   routing.Reference // its names before the statement
}

func (c *change) isEmpty() bool {
	return len(c.Claim)+len(c.Release)+len(c.Vacate)+len(c.order) == 0 && c.PutSchema == nil && c.DropSchema == ""
}

// net returns the change with only the end result of its renames. folded says whether the target folds names.
func (c *change) net(folded bool) routing.Change {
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
	for i := range net.Claim {
		net.Claim[i].Folded = folded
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
		var err error
		switch {
		case b.To != nil && !b.Deferred:
			// There is no binding for a bare name with no default schema, which the target refuses.
			at := slices.IndexFunc(r.bindings[i:], func(to *binding) bool { return to.Object == b.To })
			if at >= 0 && (!s.untracked(b) || !s.untracked(r.bindings[i+at])) {
				err = s.move(c, found, r, b, r.bindings[i+at])
			}
		case !s.untracked(b) && (b.Role != find.RenameTo || b.Deferred):
			err = s.touch(c, found, r, b)
		}
		if err != nil {
			return nil, err
		}
	}
	s.followParents(c)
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
		if replacesDefinition(found, b) {
			entry = newEntry(b)
		}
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
	if temporary || err != nil {
		c.then(func() { s.temporary.remove(b) })
		return err
	}
	survives, err := s.survivesDrop(b, entry)
	if !survives {
		c.Release = append(append(c.Release, entry), s.children(entry)...)
	}
	return err
}

// survivesDrop reports whether a DROP may succeed and yet leave its object. With IF EXISTS,
// DROP TABLE passes over a view, MariaDB's DROP SEQUENCE over a table, and so does DROP VIEW except on MySQL 8.
func (s *Session) survivesDrop(b *binding, entry routing.Entry) (bool, error) {
	isMySQL8 := s.dialect.Flavor != lex.MariaDB && s.dialect.Version < 90000
	if !b.Conditional || b.Kind != routing.KindTable || b.View && isMySQL8 && s.offline() {
		return false, nil
	}
	if _, owned := s.rewriter.ledger.Owner(b.Kind, b.target); !owned || entry.View || s.offline() {
		return entry.View != b.View, nil
	}
	// The ledger holds a sequence as a table, and so a view that a first write has claimed.
	tables, err := s.list(b.Kind, b.target)
	return slices.ContainsFunc(tables, func(t listed) bool {
		return t.name == b.target && (t.isView() != b.View || b.Sequence && !t.isSequence())
	}), err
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
