package apply

import (
	"errors"
	"math"
	"slices"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// sharedChange is a schema change that concerns a table with a merge or conflict rule.
//
// It never runs on that table. The table is first made to accept the member's new definition, which harms no one
// and can be repeated. Then one transaction changes the member's rows and its stored definition, and marks the
// journal. What is left after that is tidying up.
type sharedChange struct {
	*schemaChange
	participants []*participant
	scratch      *memberCopies
	loaded       bool     // the copies have rows
	staged       []string // copy rows from the scratch schemas to histories
}

// participant is a table that the statement names, with the definition that it had before.
type participant struct {
	member
	sharing routing.Sharing
	tag     string // a literal; empty unless it is merged
	own     string
	changed bool // it is not only the model of a CREATE TABLE … LIKE
	after   merged.Definition
	// found is the target's definition, if the target was there before any member was known.
	found *member
}

func (p *participant) shared() bool { return p.sharing != routing.Exclusive }

// sharedSubject is the lock for the members of all shared tables, and for the scratch schemas.
const sharedSubject = "the definitions of merged tables"

// errNotShared says that a table with a conflict rule has one source, whose statement can run as it is.
var errNotShared = errors.New("the table has no other source")

// participants lists the tables of a statement that concerns a shared one, and none for any other.
func (c *schemaChange) participants() (list []*participant, err error) {
	w, names := c.writer, c.analysis.Names
	if !sharesTables(w.router) {
		return nil, nil
	}
	if c.dropsSchema() {
		names = nil
		for _, entry := range w.session.ledger.SharedBy(c.analysis.Names[0].Schema) {
			if !entry.History && w.router.InScope(entry.Source) {
				names = append(names, entry.Source)
			}
		}
	}
	changed := len(names)
	if c.copiesDefinition() {
		names = slices.Concat(names, c.analysis.Reads)
	}
	for i, source := range names {
		filtered := c.text.Is("DROP", "TABLE") && !c.text.Drops(w.router, source)
		if source.Table == "" || slices.Index(names, source) < i || filtered {
			continue
		}
		p := &participant{member: member{origin: w.options.Origin, source: source}, changed: i < changed}
		p.target, err = w.tables.route(source)
		if err != nil {
			return nil, err
		}
		policy, err := w.router.Policy(source)
		if err != nil {
			return nil, err
		}
		p.sharing = policy.Sharing()
		p.tag, p.own = tagOf(p.origin, source, policy)
		list = append(list, p)
	}
	if !slices.ContainsFunc(list, (*participant).shared) {
		return nil, nil
	}
	return list, nil
}

func (c *schemaChange) copiesDefinition() bool {
	words := c.text.Words
	return c.text.Is("CREATE", "TABLE") &&
		(sqltext.Has(words, "LIKE") || sqltext.Starts(sqltext.Items(words[len(words)-1]), "LIKE"))
}

func (c *sharedChange) removesAll() bool {
	return c.dropsSchema() || c.text.Is("DROP", "TABLE") || c.analysis.Verb == "TRUNCATE"
}

// apply is told whether an earlier process has committed the transaction.
func (c *sharedChange) apply(committed bool) (Outcome, error) {
	w := c.writer
	switch {
	case c.analysis.Refusal != nil && !c.dropsSchema():
		return Unchanged, c.analysis.Refusal
	case w.target.dryRun != nil:
		return Applied, errors.Join(w.target.change("/* "+c.analysis.Verb+" of a shared table is not shown */"),
			c.finish())
	case !c.removesAll() && !c.text.Defines():
		w.leaveOut(c.statement, c.analysis, "it names a table with a merge or conflict rule, and changes no such table")
		return Unchanged, c.finish()
	}
	// Another origin's change to a large table may take any time.
	if err := w.store.lockWithin(sharedSubject, math.MaxInt64); err != nil {
		return Unchanged, err
	}
	err := c.applyLocked(committed)
	if mysqlerr.IsServerError(err) && !errors.Is(err, ErrDDL) && !errors.Is(err, ErrMerge) {
		err = refusedDDL(err)
	}
	if !errors.Is(err, ErrLost) {
		err = errors.Join(err, w.store.unlock(sharedSubject))
	}
	if err != nil {
		return Unchanged, err
	}
	return Applied, c.finish()
}

func (c *sharedChange) applyLocked(committed bool) error {
	for _, p := range c.participants {
		if err := c.readBefore(p); err != nil {
			return err
		}
	}
	if !committed {
		if err := c.change(); err != nil {
			return err
		}
	}
	for _, p := range c.participants {
		if err := c.tidy(p); err != nil {
			return err
		}
	}
	if !c.dropsSchema() {
		return nil
	}
	err := c.writer.session.run(c.statement)
	if committed && mysqlerr.HasCode(err, alreadyDone...) {
		return nil
	}
	return err
}

func (c *sharedChange) readTarget(p *participant) (merged.Definition, error) {
	d, err := merged.Read(p.target, c.writer.target.Query)
	if mysqlerr.IsNoTable(err) {
		return merged.Definition{}, nil
	}
	return d, err
}

func (c *sharedChange) membersOf(p *participant) ([]member, error) {
	return c.writer.store.members(catalogMatch("target_schema", "target_table", p.target))
}

func (c *sharedChange) readBefore(p *participant) error {
	now, err := c.readTarget(p)
	if err != nil || !now.Known() {
		return err
	}
	if !p.shared() {
		p.definition, p.after = now, now
		return c.writer.session.claim(p.source)
	}
	members, err := c.membersOf(p)
	if err != nil {
		return err
	}
	if len(members) == 0 && p.sharing == routing.Merged {
		t, err := c.writer.tables.describe(p.source)
		if err == nil {
			err = t.checkMerged()
		}
		if err != nil {
			return err
		}
		c.writer.tables.forget() // It is about to change.
	}
	if len(members) == 0 {
		p.found = &member{target: p.target, definition: now.Untagged()}
		members = append(members, *p.found)
	}
	// A table that the statement makes was not there, whatever the target held.
	_, renamed := c.text.Renames()[p.source]
	isNew := p.changed && (c.text.Is("CREATE", "TABLE") || c.text.Renames() != nil && !renamed)
	for _, m := range members { // the unnamed one comes first
		if m.isUnnamed() && !isNew || m.origin == p.origin && m.source == p.source {
			p.definition = m.definition
		}
	}
	p.after = p.definition
	return nil
}

// change commits all that the statement means for the members' rows and definitions.
func (c *sharedChange) change() error {
	if check := c.statement.Check; check != nil {
		if err := check(); err != nil {
			return err
		}
	}
	removals := c.removals()
	if c.removesAll() {
		for _, p := range c.participants {
			if c.analysis.Verb != "TRUNCATE" {
				p.after = merged.Definition{}
			}
		}
	} else {
		var err error
		c.scratch, err = openCopies(c.writer, c.schemas())
		if err != nil {
			return err
		}
		defer c.scratch.close()
		if err := c.rehearse(removals); err != nil {
			return err
		}
	}
	// A shared table has no partitions, so those were read from its copy.
	statements, err := c.copies(slices.DeleteFunc(removals, func(r history.Removal) bool { return r.Partitions != "" }))
	if err != nil {
		return err
	}
	statements = append(statements, c.staged...)
	for _, p := range c.participants {
		if !p.changed {
			continue
		}
		changes, err := c.admit(p)
		if err != nil {
			return err
		}
		statements = append(statements, changes...)
	}
	return c.begin(0, statements)
}

func (c *sharedChange) schemas() []string {
	schemas := []string{c.statement.Schema}
	for _, name := range slices.Concat(c.analysis.Names, c.analysis.Reads) {
		schemas = append(schemas, name.Schema)
	}
	for _, p := range c.participants {
		for _, key := range p.definition.ForeignKeys {
			schemas = append(schemas, key.Parent.Schema)
		}
	}
	return schemas
}
