package merged

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// ChangesValues reports whether the rows of a table may hold other values after an ALTER TABLE than before,
// apart from a new column's constant default. Only the server can then tell what they are.
func ChangesValues(words []string, before, after Definition) bool {
	// Columns can trade names, or be dropped and added again, with the definition ending as it began.
	if RenamesColumn(words) || sqltext.Has(words, "DROP") && sqltext.Has(words, "ADD") ||
		sqltext.Has(words, "IGNORE", "TABLE") {
		return true
	}
	return slices.ContainsFunc(after.Columns, func(c ColumnLine) bool {
		old := before.Column(c.Name)
		if old == nil {
			return !c.Generated && !c.HasConstantDefault()
		}
		return !holds(c.Column, old.Column) || old.Nullable && !c.Nullable || c.AutoIncrement && !old.AutoIncrement
	})
}

func holds(c, other inspect.Column) bool {
	wide, ok := c.Widened(other)
	return ok && wide.Type == c.Type && c.Charset() == other.Charset()
}

// RenamesColumn reports whether an ALTER TABLE gives a column another name.
func RenamesColumn(words []string) bool {
	for rest, found := sqltext.After(words, "CHANGE"); found; rest, found = sqltext.After(rest, "CHANGE") {
		for len(rest) > 0 && slices.Contains([]string{"COLUMN", "IF", "EXISTS"}, strings.ToUpper(rest[0])) {
			rest = rest[1:]
		}
		if len(rest) > 1 && !strings.EqualFold(sqltext.Unquote(rest[0]), sqltext.Unquote(rest[1])) {
			return true
		}
	}
	return sqltext.Has(words, "RENAME", "COLUMN")
}
