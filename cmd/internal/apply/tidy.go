package apply

import (
	"errors"
	"fmt"

	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// tidy follows the commit: it drops what no member has any more, and adopts what all of them now have.
func (c *sharedChange) tidy(p *participant) error {
	w := c.writer
	gone := c.dropsSchema() || c.text.Is("DROP", "TABLE") || c.text.Vacates(p.source)
	switch {
	case !p.changed, !p.shared() && !gone:
		return nil
	case !p.shared():
		return w.session.run(Statement{SQL: "DROP TABLE IF EXISTS " + sqltext.Name(p.source)})
	}
	if err := w.store.write(w.store.forgetting(member{target: p.target, origin: ownTable})); err != nil {
		return err
	}
	err := c.narrow(p)
	if mysqlerr.IsServerError(err) {
		w.store.notice(fmt.Sprintf("%s holds its sources' rows, but could not be made to match their definitions: %v",
			p.target, withoutValues(err)))
		err = nil
	}
	if entry, owned := w.session.ledger.Find(routing.KindTable, p.source); owned && gone {
		err = errors.Join(err, record(w.session.ledger, routing.Change{Release: []routing.Entry{entry}}))
	}
	return err
}

// narrow rids a shared table of what only the definitions that its members have given up called for.
func (c *sharedChange) narrow(p *participant) error {
	store := c.writer.store
	former, err := store.formerMembers(p.target)
	if err != nil {
		return err
	}
	var before merged.Definition
	var forget []string
	for _, m := range former {
		before.Columns = append(before.Columns, m.definition.Columns...)
		before.Indexes = append(before.Indexes, m.definition.Indexes...)
		forget = append(forget, store.forgetting(m))
	}
	u, err := c.union(p, func(member) bool { return true })
	switch {
	case err != nil:
		return err
	case !u.Now.Known():
	case len(u.Others) > 0:
		err = c.writer.target.change(u.Tidy(before)...)
	default:
		err = c.dropIfEmpty(p.target)
	}
	if err != nil {
		return err
	}
	return store.write(forget...)
}

func (c *sharedChange) dropIfEmpty(target routing.Name) error {
	rows, err := c.writer.target.Query("SELECT 1 FROM " + sqltext.Name(target) + " LIMIT 1")
	if err != nil || len(rows) > 0 {
		return err
	}
	return c.writer.target.change("DROP TABLE " + sqltext.Name(target))
}
