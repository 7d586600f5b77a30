package verify

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// namingFields is how many fields name and locate a row, in a wide table without a key.
const namingFields = 16

// layout is how the rows of one table are identified, split and hashed.
type layout struct {
	names   [2]routing.Name
	tables  [2]inspect.Table
	fields  []field // those that are compared
	ignored []field // those that both sides have besides
	key     []field // all the compared fields, in a table without a key
	ranged  []field // the leading key fields by which both servers can cut the same ranges; may be none

	where      string // the user's condition, or TRUE
	member     string // in a merged table, this source's literal for the column that keeps the sources apart
	conflict   routing.Conflict
	allowExtra bool
}

func newLayout(result *Result, tables [2]inspect.Table, ignored func(inspect.Column) bool, options Options) *layout {
	l := &layout{
		names: [2]routing.Name{result.Source, result.Target}, tables: tables,
		where: "TRUE", conflict: result.policy.Conflict, allowExtra: result.allowExtra,
	}
	if options.Where != "" {
		l.where = "(" + options.Where + "\n)" // It may end in a comment.
	}
	if result.policy.Merge {
		l.member = sqltext.String(result.tag)
	}
	for _, c := range tables[source].Columns {
		switch at := tables[target].Position(c.Name); {
		case !ignored(c):
			l.fields = append(l.fields, field{c, tables[target].Columns[at]})
		case at >= 0:
			l.ignored = append(l.ignored, field{c, tables[target].Columns[at]})
		}
	}
	l.chooseKey()
	return l
}

func (l *layout) chooseKey() {
	isIgnored := func(name string) bool { return l.position(name) < 0 }
	keys := slices.DeleteFunc(l.tables[source].Keys(), func(key inspect.Index) bool {
		return slices.ContainsFunc(key.Columns, isIgnored)
	})
	if len(keys) == 0 {
		l.key = l.fields
		return
	}
	for i, name := range keys[0].Columns {
		f := l.fields[l.position(name)]
		l.key = append(l.key, f)
		if len(l.ranged) == i && i < keys[0].Sorted && f.sortsAlike() && l.targetSortsBy(keys[0].Columns[:i+1]) {
			l.ranged = append(l.ranged, f)
		}
	}
}

// position returns a column's place in fields, or -1.
func (l *layout) position(name string) int {
	lower := strings.ToLower(name)
	return slices.IndexFunc(l.fields, func(f field) bool { return strings.ToLower(f[source].Name) == lower })
}

// targetSortsBy reports whether an index of the target can find a range of the given columns.
func (l *layout) targetSortsBy(columns []string) bool {
	return slices.ContainsFunc(l.tables[target].Indexes, func(index inspect.Index) bool {
		sorted := index.Columns[:index.Sorted]
		if l.member != "" {
			sorted = withoutSourceColumn(sorted)
		}
		return len(sorted) >= len(columns) && slices.EqualFunc(sorted[:len(columns)], columns, strings.EqualFold)
	})
}

func (l *layout) rangeKey() inspect.RangeKey {
	key := make(inspect.RangeKey, len(l.ranged))
	for i, f := range l.ranged {
		key[i] = f[source]
	}
	return key
}

// naming returns the fields that a report shows of a row.
func (l *layout) naming() []field { return l.key[:min(len(l.key), namingFields)] }

// locating returns the fields by whose values the target finds a row without hashing every other.
func (l *layout) locating() []field {
	return slices.DeleteFunc(slices.Clone(l.naming()), func(f field) bool { return !f.locates() || f.large() })
}

func (l *layout) quoted(s side) string { return sqltext.Qualified(l.names[s].Schema, l.names[s].Table) }

// restrict returns a condition for those of this source's rows that meet all the given ones.
func (l *layout) restrict(s side, conditions ...string) string {
	if s == target && l.member != "" {
		conditions = append(slices.Clip(conditions), sqltext.Identifier(merged.Column)+" = "+l.member)
	}
	return strings.Join(conditions, " AND ")
}

// from returns the FROM and WHERE clauses for the rows that restrict selects.
func (l *layout) from(s side, conditions ...string) string {
	return "FROM " + l.quoted(s) + " WHERE " + l.restrict(s, conditions...)
}

// fromRange returns the same for the rows of a range that are to be compared.
func (l *layout) fromRange(s side, part inspect.Range) string {
	return l.from(s, l.rangeKey().Condition(part), l.where)
}

// keyDigest and rowDigest are the expressions for a row's two digests.
func (l *layout) keyDigest(s side) string { return "UNHEX(LEFT(" + hash(l.key, s) + ", 32))" }
func (l *layout) rowDigest(s side) string { return "UNHEX(LEFT(" + hash(l.fields, s) + ", 32))" }
