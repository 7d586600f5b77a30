package plan

import (
	"slices"
	"strconv"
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

var generatedInfix = map[routing.Kind]string{routing.KindForeignKey: "_ibfk_", routing.KindCheck: "_chk_"}

// nameUnnamed gives a constraint the name that the source would make up for it,
// where the one that the target would make from the routed table is too long.
func (rs *resolver) nameUnnamed() {
	const longestSuffix = len("_ibfk_999")
	numbers := map[routing.Kind]int{}
	for _, c := range rs.found.Unnamed {
		table, kind := rs.bind(c.Table), c.Kinds[0]
		if table == nil || table.Deferred || table.Temporary || table.Untracked || table.To != nil ||
			utf8.RuneCountInString(table.Target.Table)+longestSuffix <= routing.MaxNameLength ||
			kind == routing.KindCheck && (rs.conn.Dialect.Flavor != lex.MySQL || rs.conn.Dialect.Version < 80016) {
			continue
		}
		if _, counted := numbers[kind]; !counted {
			numbers[kind] = rs.lastGenerated(table, kind)
		}
		numbers[kind]++
		name := table.Name.Table + generatedInfix[kind] + strconv.Itoa(numbers[kind])
		_, fits := generatedName(name, table.Name.Table, table.Target.Table)
		if fits || utf8.RuneCountInString(name) > routing.MaxNameLength { // which the source refuses too
			continue
		}
		b := Constraint{Role: find.Create, Table: table.Target, at: c.Start, unnamed: true, Entry: routing.Entry{
			Kind: kind, Parent: table.Name.Table, Source: routing.Name{Schema: table.Name.Schema, Table: name},
		}}
		rs.nameConstraint(&b.Entry, table)
		rs.replace(c.Span, " CONSTRAINT "+sqltext.Identifier(b.Entry.Target.Table)+" ")
		rs.routes.Constraints = append(rs.routes.Constraints, b)
	}
}

// lastGenerated returns the highest number in the generated names that a table has before the statement.
func (rs *resolver) lastGenerated(table *Binding, kind routing.Kind) (last int) {
	if table.Role == find.Create {
		return 0
	}
	count := func(name, stem string) {
		if digits, ok := strings.CutPrefix(name, stem+generatedInfix[kind]); ok {
			number, _ := strconv.Atoi(digits) // 0 for any other ending
			last = max(last, number)
		}
	}
	for _, child := range rs.conn.Rules().Owners.Children(table.Name) {
		count(child.Source.Table, table.Name.Table)
	}
	existing, err := rs.server.List(kind, routing.Name{Schema: table.Target.Schema})
	rs.fail(err)
	for _, o := range existing {
		count(o.Name.Table, table.Target.Table)
	}
	return last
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
	b := Constraint{Role: c.Role, at: c.Start, Table: final.Target, Entry: routing.Entry{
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
	if old, ok := rs.conn.Rules().Owners.Find(entry.Kind, entry.Source); ok &&
		old.Target.Schema == table.Target.Schema {
		entry.Target = old.Target
		rs.names.choose(entry.Kind, entry.Source, old.Target)
		return
	}
	var err error
	entry.Target, err = rs.names.free(entry.Kind, entry.Source, table.Target.Schema, rs.besideOthers(table))
	rs.fail(err)
}
