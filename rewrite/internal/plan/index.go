package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/routing"
)

// A server gives a foreign key an index if none fits it, names that after the key, and drops it once a later
// index or key fits as well. No syntax gives such an index another name. So for a key that must be renamed the
// index is spelled out under its source name, with a comment by which a later statement knows to drop it.

// IndexFix is a change to an index that cannot be part of the client's statement, and so follows it.
type IndexFix struct {
	Table routing.Name
	Index string
	// NewName is empty if the index is to be dropped.
	NewName string
}

func (rs *resolver) implicitIndexes() {
	if rs.server.Offline() {
		return
	}
	keys := find.KeysOf(rs.found, rs.st.Shape.Text(), &rs.conn.Dialect)
	if len(keys.Added) == 0 {
		return
	}
	table := rs.bind(keys.Table)
	if table == nil || table.Temporary || rs.conn.Rules().IsVerbatim(table.Name.Schema) && table.Name == table.Target {
		return
	}
	var existing []lookup.Index
	if table.Role != find.Create {
		all, err := rs.server.Indexes(table.Target)
		rs.fail(err)
		existing = slices.DeleteFunc(all, func(index lookup.Index) bool {
			return slices.Contains(keys.Dropped, strings.ToLower(index.Name))
		})
	}
	existing = slices.DeleteFunc(existing, func(index lookup.Index) bool {
		return rs.supersede(table, index, keys.Added)
	})
	for i, key := range keys.Added {
		if c, ok := rs.renamedKey(key); ok && !isServedByNew(keys.Added, i) {
			rs.spellOutIndex(c, key, existing)
		}
	}
}

// supersede drops an index that stands for an implicit one, if a new key makes it needless.
func (rs *resolver) supersede(table *Binding, index lookup.Index, added []find.Key) bool {
	i := slices.IndexFunc(added, func(key find.Key) bool { return startsWith(key.Columns, index.Columns) })
	switch {
	case index.Comment != catalog.ImplicitIndex || i < 0:
		return false
	case added[i].Option != 0:
		rs.insert(added[0].Option, " DROP INDEX "+sqltext.Identifier(index.Name)+", ")
	default:
		rs.routes.IndexFixes = append(rs.routes.IndexFixes, IndexFix{Table: table.Target, Index: index.Name})
	}
	return true
}

// renamedKey returns the constraint of a foreign key whose index would not get the name that it has on the source.
func (rs *resolver) renamedKey(key find.Key) (Constraint, bool) {
	for _, c := range rs.routes.Constraints {
		if key.Foreign && c.Role == find.Create && key.Span.Start <= c.at && c.at < key.Span.End {
			return c, c.unnamed || !strings.EqualFold(c.Entry.Source.Table, c.Entry.Target.Table)
		}
	}
	return Constraint{}, false
}

// isServedByNew reports whether another key of the statement leaves a foreign key without an index of its own.
func isServedByNew(keys []find.Key, i int) bool {
	for j, other := range keys {
		prevails := !other.Foreign || len(other.Columns) > len(keys[i].Columns) || j > i
		if prevails && startsWith(other.Columns, keys[i].Columns) {
			return true
		}
	}
	return false
}

func (rs *resolver) spellOutIndex(c Constraint, key find.Key, existing []lookup.Index) {
	name := c.Entry.Source.Table
	if c.unnamed {
		name = key.Name
	}
	if slices.ContainsFunc(existing, func(index lookup.Index) bool { return startsWith(index.Columns, key.Columns) }) {
		// That one stays, unless it is implicit, which no server shows.
		fix := IndexFix{Table: c.Table, Index: c.Entry.Target.Table, NewName: cmp.Or(name, key.Columns[0])}
		rs.routes.IndexFixes = append(rs.routes.IndexFixes, fix)
		return
	}
	columns, err := rs.conn.Decode(rs.st.Shape.Text()[key.List.Start:key.List.End])
	rs.fail(err)
	definition := " KEY "
	if key.Span.Start == key.Option {
		definition = " ADD KEY "
	}
	if name != "" {
		definition += sqltext.Identifier(name)
	}
	rs.insert(key.Span.End, ","+definition+columns+catalog.ImplicitIndexClause+" ")
}

func startsWith(columns, prefix []string) bool {
	return len(prefix) > 0 && len(prefix) <= len(columns) && slices.Equal(columns[:len(prefix)], prefix) &&
		!slices.Contains(prefix, "")
}
