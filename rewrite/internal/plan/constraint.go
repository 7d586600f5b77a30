package plan

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// generatedName carries a name such as orders_ibfk_1 over to another table.
func generatedName(name, table, newTable string) (string, bool) {
	stem, suffix := sqltext.CutGenerated(name)
	return newTable + suffix, stem == table && utf8.RuneCountInString(newTable+suffix) <= routing.MaxNameLength
}

// constraint routes the name of a foreign key or CHECK, which must be unique in its schema.
func (rs *resolver) constraint(c find.Constraint, table *Binding) {
	if rs.conn.Dialect.Flavor == lex.MariaDB && !slices.Contains(c.Kinds, routing.KindForeignKey) {
		return // there a CHECK's name is its table's own affair
	}
	final := table
	if table.To != nil && c.Role == find.Create && rs.bind(table.To) != nil {
		final = rs.bind(table.To)
	}
	b := Constraint{Role: c.Role, Table: final.Target, Entry: routing.Entry{
		Kind: c.Kinds[0], Parent: final.Name.Table,
		Source: routing.Name{Schema: final.Name.Schema, Table: c.Name},
		Target: routing.Name{Schema: final.Target.Schema, Table: c.Name},
	}}
	children := rs.conn.Rules().Owners.Children(table.Name)
	known := slices.IndexFunc(children, func(e routing.Entry) bool {
		return slices.Contains(c.Kinds, e.Kind) && strings.EqualFold(e.Source.Table, c.Name)
	})
	name, isGenerated := generatedName(c.Name, table.Name.Table, table.Target.Table)
	switch {
	case known >= 0 && c.Role != find.Create:
		b.Entry = children[known]
	case isGenerated:
		b.Entry.Target.Table, b.Generated = name, true
	case c.Role != find.Create || table.Deferred || table.Temporary || final.Untracked:
		return
	default:
		rs.nameConstraint(&b.Entry, final)
	}
	if !strings.EqualFold(c.Name, b.Entry.Target.Table) {
		rs.replace(c.Span, sqltext.Identifier(b.Entry.Target.Table))
	}
	if !table.Deferred {
		rs.routes.Constraints = append(rs.routes.Constraints, b)
	}
}

func (rs *resolver) nameConstraint(entry *routing.Entry, table *Binding) {
	// If its source has that name already, the target must say so.
	if old, ok := rs.conn.Rules().Owners.Find(entry.Kind, entry.Source); ok && old.Target.Schema == table.Target.Schema {
		entry.Target = old.Target
		return
	}
	var err error
	entry.Target, err = rs.freeName(entry.Kind, entry.Source, table.Target.Schema, rs.besideOthers(table))
	rs.fail(err)
}
