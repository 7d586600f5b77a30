package ownership

import (
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// change collects what one statement does to the ledger and to its session.
type change struct {
	routing.Change
	// renamed follows a RENAME pair by pair: what each target holds by now, if anything.
	renamed        map[routing.Name]*moved
	order          []routing.Name
	movedTemporary map[routing.Name]bool // the targets that temporary tables have by now
	after          []func()
	keepsBody      bool // the object is most likely there, and stays as it is
	claimed        []*plan.Binding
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
			if stem, suffix := sqltext.CutGenerated(child.Source.Table); stem == child.Parent &&
				child.Kind != routing.KindTrigger {
				child.Source.Table = m.entry.Source.Table + suffix // on the source a generated name follows its table
			}
			child.Source.Schema, child.Parent = m.entry.Source.Schema, m.entry.Source.Table
			child.Target.Schema = target.Schema
			net.Claim = append(net.Claim, child)
		}
	}
	for i := range net.Claim {
		net.Claim[i].Folded = folded
	}
	return net
}

func (c *change) then(effect func()) {
	c.after = append(c.after, effect)
}

// changeFor checks the owner of every object in a statement, and works out what the statement changes.
func (o *Ownership) changeFor(found *find.Statement, r *plan.Routes) (*change, error) {
	c := &change{movedTemporary: map[routing.Name]bool{}}
	for i, b := range r.Bindings {
		var err error
		switch {
		case b.To != nil && !b.Deferred:
			// There is no binding for a bare name with no default schema, which the target refuses.
			at := slices.IndexFunc(r.Bindings[i:], func(to *plan.Binding) bool { return to.Object == b.To })
			if at >= 0 && (!b.Untracked || !r.Bindings[i+at].Untracked) {
				err = o.move(c, found, r, b, r.Bindings[i+at])
			}
		case !b.Untracked && (b.Role != find.RenameTo || b.Deferred):
			err = o.touch(c, found, r, b)
		}
		if err != nil {
			return nil, err
		}
	}
	o.followParents(c)
	o.changeConstraints(c, r)
	c.WritesOnly = found.Kind != find.Definition && found.Verb != "BLOCK" && len(c.Release) == 0 &&
		!slices.ContainsFunc(c.claimed, func(b *plan.Binding) bool { return b.Role != find.Write })
	return c, nil
}

// ownedEntry checks an object and returns its entry: the ledger's, or a new one if it has none.
func (o *Ownership) ownedEntry(found *find.Statement, b *plan.Binding) (entry routing.Entry, owned bool, err error) {
	owned, err = o.owns(b)
	if err != nil {
		return entry, false, err
	}
	if b.Guarded && !owned {
		if err := o.guard(found, b); err != nil {
			return entry, false, err
		}
	}
	entry, ok := o.ledger.EntryOf(b.Kind, b.Name, b.Target)
	if !ok {
		entry = newEntry(b)
	}
	return entry, owned, nil
}

// touch adds what creating, writing or dropping one object changes.
func (o *Ownership) touch(c *change, found *find.Statement, r *plan.Routes, b *plan.Binding) error {
	entry, owned, err := o.ownedEntry(found, b)
	switch {
	case err != nil:
		return err
	case b.Deferred:
		// A block runs at once, but perhaps not all of it. A claim too many is voided when it is in the way.
		if found.Verb == "BLOCK" && b.Kind == routing.KindTable && !b.Temporary && !owned &&
			(b.Role == find.Create || b.Role == find.Write) {
			return o.claim(c, b, entry)
		}
	case b.Role == find.Drop:
		return o.release(c, found, b, entry)
	case b.Role == find.Create && b.Temporary:
		c.then(func() { o.conn.Temporaries.Add(b.Name, b.Target) })
	case b.Role == find.Create && (!owned || !b.Conditional):
		c.Release = append(c.Release, o.children(entry)...) // of a table that was dropped behind our back
		entry = newEntry(b)
		entry.Refer(references(r, b)...)
		return o.claim(c, b, entry)
	case b.Role == find.Create: // IF NOT EXISTS: a DROP may be ahead of it in the target's queue
		c.keepsBody = true
		return o.claim(c, b, entry)
	case o.conn.Temporaries.Has(b.Kind, b.Target):
	case claims(b) && !owned, redefines(r, found, b):
		if replacesDefinition(found, b) {
			entry = newEntry(b)
		}
		entry.Refer(references(r, b)...)
		return o.claim(c, b, entry)
	}
	return nil
}

func (o *Ownership) claim(c *change, b *plan.Binding, entry routing.Entry) error {
	c.Claim, c.claimed = append(c.Claim, entry), append(c.claimed, b)
	return o.checkUnreferenced(b)
}

func (o *Ownership) release(c *change, found *find.Statement, b *plan.Binding, entry routing.Entry) error {
	temporary, err := o.server.MeansTemporary(found.Verb, b.Object, b.Target)
	if temporary || err != nil {
		c.then(func() { o.conn.Temporaries.Remove(b.Target) })
		return err
	}
	survives, err := o.survivesDrop(b, entry)
	if !survives {
		c.Release = append(append(c.Release, entry), o.children(entry)...)
	}
	return err
}

// survivesDrop reports whether a DROP may succeed and yet leave its object. With IF EXISTS,
// DROP TABLE passes over a view, MariaDB's DROP SEQUENCE over a table, and so does DROP VIEW except on MySQL 8.
func (o *Ownership) survivesDrop(b *plan.Binding, entry routing.Entry) (bool, error) {
	isMySQL8 := o.conn.Dialect.Flavor != lex.MariaDB && o.conn.Dialect.Version < 90000
	if !b.Conditional || b.Kind != routing.KindTable || b.View && isMySQL8 && o.server.Offline() {
		return false, nil
	}
	if _, owned := o.ledger.Owner(b.Kind, b.Target); !owned || entry.View || o.server.Offline() {
		return entry.View != b.View, nil
	}
	// The ledger holds a sequence as a table, and so a view that a first write has claimed.
	tables, err := o.server.List(b.Kind, b.Target)
	return slices.ContainsFunc(tables, func(t lookup.Object) bool {
		return t.Name == b.Target && (t.IsView() != b.View || b.Sequence && !t.IsSequence())
	}), err
}

func newEntry(b *plan.Binding) routing.Entry {
	entry := routing.Entry{Kind: b.Kind, Source: b.Name, Target: b.Target, View: b.View}
	if b.Table != nil {
		entry.Parent = b.Table.Name.Table
	}
	return entry
}

func (o *Ownership) children(entry routing.Entry) []routing.Entry {
	if entry.Kind != routing.KindTable {
		return nil
	}
	return o.ledger.Children(entry.Source)
}

// keepBody records a program's body as it was written, since the target keeps only the routed text.
func (o *Ownership) keepBody(c *change, st *plan.Statement) {
	body := catalog.Original(st.Plan.Found, o.conn.Dialect)
	inBody := slices.DeleteFunc(slices.Clone(st.Routes.Edits), func(e plan.Edit) bool { return e.Start < body.Start })
	routed := st.SpliceRange(nil, inBody, st.Shape.Offset(body.Start), st.Shape.Offset(body.End))
	keep := func(entry *routing.Entry) {
		entry.Body, entry.RoutedBody = "", ""
		if len(inBody) > 0 {
			entry.Body, _ = o.conn.Dialect.Charset.Decode(st.Shape.Source(body))
			entry.RoutedBody, _ = o.conn.Dialect.Charset.Decode(slices.Concat(routed...))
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

func (o *Ownership) changeConstraints(c *change, r *plan.Routes) {
	for _, b := range r.Constraints {
		switch {
		case b.Generated:
		case b.Role == find.Create:
			c.Claim = append(c.Claim, b.Entry)
		case b.Role == find.Drop:
			c.Release = append(c.Release, b.Entry)
			for _, m := range c.renamed {
				if m != nil {
					m.children = slices.DeleteFunc(m.children, func(e routing.Entry) bool { return e == b.Entry })
				}
			}
		}
	}
}
