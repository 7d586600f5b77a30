package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// admit makes a participant's target ready for its new definition,
// and returns the statements that then change its rows and record it.
func (c *sharedChange) admit(p *participant) ([]string, error) {
	if !p.shared() {
		if err := c.admitUnshared(p); err != nil {
			return nil, err
		}
		return c.rowChanges(p)
	}
	if p.after.Known() {
		if err := c.widen(p); err != nil {
			return nil, err
		}
	}
	statements, err := c.rowChanges(p)
	if p.found != nil {
		statements = append(statements, c.writer.store.saving(*p.found))
	}
	if p.definition.Known() {
		statements = append(statements, c.writer.store.saving(p.former()))
	}
	after := p.member
	after.definition = p.after
	return append(statements, c.writer.store.saving(after)), err
}

// admitUnshared is for a table such as those that an online schema change puts beside a merged one.
func (c *sharedChange) admitUnshared(p *participant) error {
	_, renamed := c.text.Renames()[p.source]
	switch {
	case renamed && (p.after.Known() || len(p.definition.ForeignKeys) > 0):
		return fmt.Errorf("%w: the statement renames %s together with a merged table; "+
			"let the rule that merges match %[2]s too", ErrMerge, p.source)
	case p.definition.Known() || !p.after.Known():
		return nil
	}
	body := p.after.Body
	if len(p.after.ForeignKeys) > 0 {
		body = p.after.Untagged().Body
	}
	create := Statement{SQL: "CREATE TABLE IF NOT EXISTS " + sqltext.Name(p.source) + " " + body}
	if err := c.writer.target.change("CREATE DATABASE IF NOT EXISTS " +
		sqltext.Identifier(p.target.Schema)); err != nil {
		return err
	}
	return c.writer.session.run(create)
}

// union describes a participant's target, with the members that satisfy a condition as the others.
func (c *sharedChange) union(p *participant, among func(member) bool) (merged.Union, error) {
	u := merged.Union{Table: p.target, Tagged: p.sharing == routing.Merged}
	members, err := c.membersOf(p)
	if err != nil {
		return u, err
	}
	if p.found != nil && len(members) == 0 {
		members = append(members, *p.found)
	}
	for _, m := range members {
		if among(m) && m.origin != ownTable {
			u.Others = append(u.Others, merged.Member{Name: m.String(), Definition: m.definition})
		}
	}
	u.Now, err = c.readTarget(p)
	return u, err
}

func (c *sharedChange) widen(p *participant) error {
	w := c.writer
	if err := w.session.claim(p.source); err != nil {
		return err
	}
	u, err := c.union(p, func(m member) bool { return m.origin != p.origin || m.source != p.source })
	if err != nil {
		return err
	}
	statements, err := u.Admit(merged.Member{Name: p.String(), Definition: p.after}, p.definition)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMerge, err)
	}
	if !u.Now.Known() {
		statements = slices.Insert(statements, 0, "CREATE DATABASE IF NOT EXISTS "+sqltext.Identifier(p.target.Schema))
		// Were it recorded only with the rest, a crash could leave the table looking as if someone else had made it.
		mark := member{target: p.target, origin: ownTable, definition: p.after}
		if err := w.store.write(w.store.saving(mark)); err != nil {
			return err
		}
	}
	at := Statement{Time: c.statement.Time}
	err = withSettings(at, func(sql string) error { return w.target.change(sql) },
		func() error { return w.target.change(statements...) })
	if mysqlerr.IsServerError(err) {
		return fmt.Errorf("%w: %s cannot be made to hold the rows of %s: %w; "+
			"change it on the target, or route this one elsewhere", ErrMerge, p.target, p, withoutValues(err))
	}
	return err
}

// rowChanges returns the statements that make a participant's rows what the statement has left.
func (c *sharedChange) rowChanges(p *participant) ([]string, error) {
	now, err := c.readTarget(p)
	if err != nil || !now.Known() {
		return nil, err
	}
	remove := "DELETE FROM " + sqltext.Name(p.target) + " WHERE " + p.own + "TRUE"
	empties := c.removesAll() || sqltext.Starts(c.text.Words, "CREATE", "OR", "REPLACE", "TABLE")
	switch {
	case p.sharing == routing.ByKey && empties && p.definition.Known() && !c.statement.Restores:
		c.writer.store.notice(fmt.Sprintf("the %s at %s leaves the rows of %s, which are not one source's alone",
			c.analysis.Verb, c.statement.At, p.target))
		return []string{exception{p.origin, c.statement.At, p.source, p.target, strings.ToLower(c.analysis.Verb),
			"", causeShared, ""}.insert(c.writer.store.name(ExceptionsTable))}, nil
	case p.sharing == routing.ByKey:
		return nil, nil
	case c.loaded && p.after.Known():
		columns := storedColumns(p.after)
		into, values := columns, columns
		if p.tag != "" {
			into, values = into+","+sqltext.Identifier(merged.Column), values+","+p.tag
		}
		return []string{remove,
			"INSERT INTO " + sqltext.Name(p.target) + " (" + into + ") SELECT " + values + " FROM " +
				sqltext.Name(c.scratch.name(p.source))}, nil
	case empties || !p.after.Known():
		return []string{remove}, nil
	case !p.shared() || !p.definition.Known():
		return nil, nil
	}
	return c.fillDefaults(p, now)
}

// fillDefaults is for an ALTER TABLE that changes no value. A member's rows hold the table's default in each
// column that it lacks, so they mostly need no change when it adds that column.
func (c *sharedChange) fillDefaults(p *participant, now merged.Definition) ([]string, error) {
	members, err := c.membersOf(p)
	set, t := map[string]string{}, &table{quoted: sqltext.Name(p.target)}
	for _, column := range now.Columns {
		t.definition.Columns = append(t.definition.Columns, column.Column)
		before, after := p.definition.Column(column.Name), p.after.Column(column.Name)
		stays := slices.ContainsFunc(members, func(m member) bool {
			return (m.origin != p.origin || m.source != p.source) && m.definition.Column(column.Name) != nil
		})
		switch {
		case column.Generated:
		case before != nil && after == nil && stays:
			set[strings.ToLower(column.Name)] = "DEFAULT"
		case before != nil || after == nil:
		case column.OnUpdate || cmp.Or(after.Default, null) != cmp.Or(column.Default, null):
			set[strings.ToLower(column.Name)] = cmp.Or(after.Default, null)
		}
	}
	if len(set) == 0 {
		return nil, err
	}
	return []string{t.update(set) + " WHERE " + p.own + "TRUE"}, err
}

// followRenames returns the statements that keep the members' foreign keys pointing at their parents.
func (c *schemaChange) followRenames() (statements []string, err error) {
	w, renames := c.writer, c.text.Renames()
	if renames == nil || !sharesTables(w.router) {
		return nil, nil
	}
	members, err := w.store.members("origin=" + sqltext.String(w.options.Origin))
	for _, m := range members {
		changed := false
		for i, key := range m.definition.ForeignKeys {
			if to, renamed := renames[key.Parent]; renamed {
				m.definition.ForeignKeys[i].Parent, changed = to, true
			}
		}
		if changed {
			statements = append(statements, w.store.saving(m))
		}
	}
	return statements, err
}
