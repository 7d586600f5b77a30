package rewrite

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// constraintBinding is a constraint that a statement creates or drops.
type constraintBinding struct {
	role  find.Role
	entry routing.Entry
	table routing.Name // on the target
	// generated is set for a name that follows its table's, and so needs no entry.
	generated bool
}

// generatedName carries a name such as orders_ibfk_1 over to another table.
func generatedName(name, table, newTable string) (string, bool) {
	stem, suffix := sqltext.CutGenerated(name)
	return newTable + suffix, stem == table && utf8.RuneCountInString(newTable+suffix) <= routing.MaxNameLength
}

// constraint routes the name of a foreign key or CHECK, which must be unique in its schema.
func (pl *planner) constraint(c find.Constraint, table *binding) {
	if pl.dialect.Flavor == lex.MariaDB && !slices.Contains(c.Kinds, routing.KindForeignKey) {
		return // there a CHECK's name is its table's own affair
	}
	final := table
	if table.To != nil && c.Role == find.Create && pl.bind(table.To) != nil {
		final = pl.bind(table.To)
	}
	b := constraintBinding{role: c.Role, table: final.target, entry: routing.Entry{
		Kind: c.Kinds[0], Parent: final.Name.Table,
		Source: routing.Name{Schema: final.Name.Schema, Table: c.Name},
		Target: routing.Name{Schema: final.target.Schema, Table: c.Name},
	}}
	children := pl.rewriter.ledger.Children(table.Name)
	known := slices.IndexFunc(children, func(e routing.Entry) bool {
		return slices.Contains(c.Kinds, e.Kind) && strings.EqualFold(e.Source.Table, c.Name)
	})
	name, isGenerated := generatedName(c.Name, table.Name.Table, table.target.Table)
	switch {
	case known >= 0 && c.Role != find.Create:
		b.entry = children[known]
	case isGenerated:
		b.entry.Target.Table, b.generated = name, true
	case c.Role != find.Create || table.Deferred || table.Temporary || pl.untracked(final):
		return
	default:
		pl.nameConstraint(&b.entry, final)
	}
	if !strings.EqualFold(c.Name, b.entry.Target.Table) {
		pl.replace(c.Span, sqltext.Identifier(b.entry.Target.Table))
	}
	if !table.Deferred {
		pl.routes.constraints = append(pl.routes.constraints, b)
	}
}

func (pl *planner) nameConstraint(entry *routing.Entry, table *binding) {
	// If its source has that name already, the target must say so.
	if old, ok := pl.rewriter.ledger.Find(entry.Kind, entry.Source); ok && old.Target.Schema == table.target.Schema {
		entry.Target = old.Target
		return
	}
	var err error
	entry.Target, err = pl.freeName(entry.Kind, entry.Source, table.target.Schema, pl.besideOthers(table))
	pl.fail(err)
}

func (s *Session) changeConstraints(c *change, r *routes) {
	for _, b := range r.constraints {
		switch {
		case b.generated:
		case b.role == find.Create:
			c.Claim = append(c.Claim, b.entry)
		case b.role == find.Drop:
			c.Release = append(c.Release, b.entry)
			for _, m := range c.renamed {
				if m != nil {
					m.children = slices.DeleteFunc(m.children, func(e routing.Entry) bool { return e == b.entry })
				}
			}
		}
		isRenamedKey := b.entry.Kind == routing.KindForeignKey && !strings.EqualFold(b.entry.Source.Table, b.entry.Target.Table)
		if b.role == find.Create && isRenamedKey && !s.offline() {
			c.after = append(c.after, func() error { return s.keepIndexName(b) })
		}
	}
}

// keepIndexName gives the index that the server made for a renamed foreign key
// the name it has on the source. The index is named after the key, and no syntax says otherwise.
func (s *Session) keepIndexName(b constraintBinding) error {
	table, made := sqltext.Qualified(b.table.Schema, b.table.Table), b.entry.Target.Table
	rows, err := s.ask("SHOW INDEX FROM " + table + " WHERE Key_name = " + sqltext.String(made))
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := s.leaveGTID(); err != nil {
		return err
	}
	_, err = s.ask("ALTER TABLE " + table + " RENAME INDEX " + sqltext.Identifier(made) + " TO " + sqltext.Identifier(b.entry.Source.Table))
	return err
}
