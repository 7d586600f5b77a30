package apply

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// rehearse runs the statement on empty copies and, if it may change rows, again on copies with the rows.
func (c *sharedChange) rehearse(removals []history.Removal) error {
	if err := c.runOnCopies(nil); err != nil {
		return err
	}
	moves := c.text.Renames() != nil || c.text.RemovesPartitions() || sqltext.Has(c.text.Words, "SELECT")
	for _, p := range c.participants {
		if p.sharing == routing.ByKey && (moves || merged.RenamesColumn(c.text.Words)) {
			return c.refuseByKey(p)
		}
		alters := p.sharing == routing.Merged && p.changed && c.text.Is("ALTER", "TABLE")
		c.loaded = c.loaded || moves || alters && merged.ChangesValues(c.text.Words, p.definition, p.after)
	}
	if !c.loaded {
		return nil
	}
	return c.runOnCopies(removals)
}

func (c *sharedChange) refuseByKey(p *participant) error {
	members, err := c.membersOf(p)
	if err != nil {
		return err
	}
	isOther := func(m member) bool { return !m.isUnnamed() && (m.origin != p.origin || m.source != p.source) }
	if !slices.ContainsFunc(members, isOther) && len(c.writer.session.ledger.Holders(p.target)) <= 1 {
		return errNotShared
	}
	return fmt.Errorf("%w: the statement moves rows or renames a column of %s, which other sources share by key; "+
		"make the change on the target, delete the table's rows from %s, "+
		"and leave the statement out with an ignore-sql filter", ErrMerge, p.target, c.writer.store.name(membersTable))
}

func (c *sharedChange) runOnCopies(removals []history.Removal) error {
	if err := c.scratch.reset(); err != nil {
		return err
	}
	for _, p := range c.participants {
		if !p.definition.Known() {
			continue
		}
		if err := c.scratch.create(p, c.loaded); err != nil {
			return err
		}
	}
	for _, removal := range removals {
		if err := c.stage(removal); err != nil {
			return err
		}
	}
	if err := c.scratch.run(c.statement, c.analysis.Names); err != nil {
		return err
	}
	for _, p := range c.participants {
		var err error
		p.after, err = c.scratch.read(p.source)
		if err != nil {
			return err
		}
		c.keepParents(p)
	}
	return nil
}

// stage sets aside the rows of partitions that the statement is about to remove from a copy.
func (c *sharedChange) stage(removal history.Removal) error {
	if removal.Partitions == "" {
		return nil
	}
	t, err := c.writer.tables.withHistory(removal.Source)
	if t == nil || err != nil {
		return err
	}
	kept, from := t.history.Table, c.scratch.name(removal.Source)
	kept.Name = routing.Name{Schema: from.Schema, Table: fmt.Sprint("tableroute removed ", len(c.staged))}
	create := "CREATE TABLE " + sqltext.Name(kept.Name) + " SELECT " + sqltext.Name(from) + ".*"
	for _, column := range kept.Columns {
		if column.Invisible {
			create += "," + sqltext.Identifier(column.Name)
		}
	}
	if t.tag != "" {
		create += "," + t.tag + " AS " + sqltext.Identifier(merged.Column)
	}
	err = c.scratch.target.change(create + " FROM " + sqltext.Name(from) + removal.Partitions)
	if err == nil {
		c.staged = append(c.staged, kept.Copy(removal.Event, history.TimeLiteral(c.statement.Time), ""))
	}
	return err
}

// keepParents keeps what is known of renamed parents, of which a stored definition's text knows nothing.
func (c *sharedChange) keepParents(p *participant) {
	if len(c.analysis.Reads) > 0 {
		return // The statement names parents itself.
	}
	before := p.definition
	for _, other := range c.participants {
		if c.text.Renames()[other.source] == p.source {
			before = other.definition
		}
	}
	for i, key := range p.after.ForeignKeys {
		for n, old := range before.ForeignKeys {
			if old.Name == key.Name || n == i && c.text.Renames() != nil {
				p.after.ForeignKeys[i].Parent = old.Parent
			}
		}
	}
}
