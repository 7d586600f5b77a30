package merged

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Member is a source table that shares a target.
type Member struct {
	Name string
	Definition
}

// Union works out how a shared table must change when one of its members does.
//
// It changes in two steps. Admit, before the member's change commits, only makes it accept more, so that no other
// member is disturbed and a crash can repeat it. Tidy, afterwards, follows the members where they now agree.
type Union struct {
	Table  routing.Name
	Tagged bool       // it has a [Column]; otherwise its members share rows by key
	Now    Definition // as the target has it
	Others []Member
}

// MismatchError is two definitions that no one table can serve.
type MismatchError struct {
	Table                routing.Name
	Member, Own          string
	Other, Theirs, WayOn string
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("%s cannot hold both %s, which has %s, and %s, which has %s; %s",
		e.Table, e.Member, e.Own, e.Other, e.Theirs, e.WayOn)
}

// Create returns the statement that makes the table for its first member.
func (u Union) Create(first Definition) string {
	var lines []string
	for _, c := range first.Columns {
		lines = append(lines, c.Line)
	}
	if u.Tagged {
		lines = append(lines, ColumnDefinition)
	}
	for _, index := range first.Indexes {
		lines = append(lines, u.indexLine(index))
	}
	if u.Tagged && first.UniqueKeys() == 0 {
		lines = append(lines, "KEY (`"+Column+"`)")
	}
	options, words := " ENGINE=InnoDB", sqltext.Words(first.Body)
	for _, option := range []string{"CHARSET", "COLLATE"} {
		if rest, _ := sqltext.After(words, option, "="); len(rest) > 0 {
			options += " " + option + "=" + rest[0]
		}
	}
	return "CREATE TABLE IF NOT EXISTS " + sqltext.Name(u.Table) +
		" (\n  " + strings.Join(lines, ",\n  ") + "\n)" + options
}

func (u Union) indexLine(index IndexLine) string {
	if !u.Tagged || !index.Unique {
		return index.Line
	}
	parts := index.parts()
	return strings.Replace(index.Line, parts, parts[:len(parts)-1]+",`"+Column+"`)", 1)
}

// parts returns an index's columns, with their parentheses.
func (i IndexLine) parts() string {
	words := sqltext.Words(i.Line)
	return words[slices.IndexFunc(words, func(word string) bool { return word[0] == '(' })]
}

// has reports whether there is an index of the same kind on the same columns, under any name.
func (d Definition) has(index IndexLine) bool {
	signature := func(i IndexLine) string {
		kind, _, _ := strings.Cut(i.Line, " ")
		return strings.ToLower(kind + strings.NewReplacer(",`"+Column+"`", "", "`"+Column+"`,", "").Replace(i.parts()))
	}
	return slices.ContainsFunc(d.Indexes, func(other IndexLine) bool { return signature(other) == signature(index) })
}

const primary = "PRIMARY"

func (d Definition) primaryKey() IndexLine {
	if len(d.Indexes) > 0 && d.Indexes[0].Name == primary {
		return d.Indexes[0]
	}
	return IndexLine{Line: "no primary key"}
}

func (i IndexLine) holds(column string) bool {
	return slices.ContainsFunc(i.Columns, func(name string) bool { return strings.EqualFold(name, column) })
}

func (u Union) isTag(name string) bool { return u.Tagged && strings.EqualFold(name, Column) }

func (u Union) alter(parts []string) []string {
	if len(parts) == 0 {
		return nil
	}
	return []string{"ALTER TABLE " + sqltext.Name(u.Table) + " " + strings.Join(parts, ", ")}
}

// Admit returns the statements after which the table can take the rows of a member that was defined as before.
func (u Union) Admit(m Member, before Definition) ([]string, error) {
	if u.Tagged && m.Column(Column) != nil {
		return nil, fmt.Errorf("%s has a column %s of its own; rename it, or do not merge the table", m.Name, Column)
	}
	if !u.Now.Known() {
		return []string{u.Create(m.Definition)}, nil
	}
	parts, err := u.admitKeys(m, before)
	if err != nil {
		return nil, err
	}
	var afterwards []string
	for i, c := range m.Columns {
		now := u.Now.Column(c.Name)
		if now == nil {
			add, relax := u.add(m, i)
			parts, afterwards = append(parts, add), append(afterwards, relax...)
			continue
		}
		modify, err := u.widen(m, c, *now)
		if err != nil {
			return nil, err
		}
		parts = append(parts, modify...)
	}
	for _, now := range u.Now.Columns {
		needsValue := !now.Nullable && now.Default == "" && !now.Generated && !now.AutoIncrement
		if needsValue && m.Column(now.Name) == nil && !u.isTag(now.Name) {
			now.Nullable = true
			parts = append(parts, "MODIFY COLUMN "+now.plain())
		}
	}
	return append(u.alter(parts), u.alter(afterwards)...), nil
}

// admitKeys drops the unique keys that the member's rows may break.
func (u Union) admitKeys(m Member, before Definition) (parts []string, err error) {
	own, now := m.primaryKey(), u.Now.primaryKey()
	// A key with more columns than the member's own still tells its rows apart, but is not the same row for two.
	serves := own.Name != "" && !slices.ContainsFunc(own.Columns, func(name string) bool { return !now.holds(name) }) &&
		!slices.ContainsFunc(now.Columns, func(name string) bool { return m.Column(name) == nil && !u.isTag(name) })
	switch {
	case now.Name == "" || serves:
	case len(u.Others) > 0:
		return nil, &MismatchError{u.Table, m.Name, own.Line, u.Others[0].Name, u.Others[0].primaryKey().Line,
			"give the table on the target a primary key with the columns of both, or route this one elsewhere"}
	case own.Name == "":
		parts = append(parts, "DROP PRIMARY KEY")
	default:
		parts = append(parts, "DROP PRIMARY KEY", "ADD "+u.indexLine(own))
	}
	for _, index := range u.Now.Indexes {
		if index.Unique && index.Name != primary && !m.has(index) && (u.Tagged || before.has(index)) {
			parts = append(parts, "DROP INDEX "+sqltext.Identifier(index.Name))
		}
	}
	return parts, nil
}

// add returns the part that adds one of a member's columns, and any that must follow for those who lack it.
func (u Union) add(m Member, i int) (part string, afterwards []string) {
	c, place := m.Columns[i], " FIRST"
	if i > 0 {
		place = " AFTER " + sqltext.Identifier(m.Columns[i-1].Name)
	}
	optional := c
	optional.Nullable, optional.AutoIncrement = true, false
	switch {
	case !c.AutoIncrement && (c.Nullable || c.Generated || c.Default != ""):
		return "ADD COLUMN " + c.Line + place, nil
	case u.Tagged || c.AutoIncrement:
		return "ADD COLUMN " + optional.plain() + place, nil
	}
	// The rows that are there get the type's zero, as on the source.
	return "ADD COLUMN " + c.Line + place, []string{"MODIFY COLUMN " + optional.plain()}
}

// widen returns the part, if any, that makes a column of the table hold a member's values too.
func (u Union) widen(m Member, c, now ColumnLine) ([]string, error) {
	other := slices.IndexFunc(u.Others, func(o Member) bool { return o.Column(c.Name) != nil })
	wide, fits := now.Widened(c.Column)
	if !fits && u.takesAnything(now) {
		wide, fits = now.Column, true
	}
	fits = fits && c.Generated == now.Generated
	switch {
	case !fits && other < 0:
		return []string{"MODIFY COLUMN " + c.Line}, nil
	case !fits:
		return nil, &MismatchError{u.Table, m.Name, c.Line, u.Others[other].Name, u.Others[other].Column(c.Name).Line,
			fmt.Sprintf("run ALTER TABLE %s MODIFY %s LONGTEXT on the target, or route this one elsewhere",
				sqltext.Name(u.Table), sqltext.Identifier(c.Name))}
	}
	wide.Nullable = now.Nullable || c.Nullable && !u.Now.primaryKey().holds(c.Name)
	switch {
	case wide == now.Column:
		return nil, nil
	case c.Generated:
		return []string{"MODIFY COLUMN " + c.Line}, nil
	}
	now.Column = wide
	return []string{"MODIFY COLUMN " + now.plain()}, nil
}

// takesAnything reports whether someone has made a column hold any value as it prints, to end a mismatch.
func (u Union) takesAnything(now ColumnLine) bool {
	return (now.Type == "longtext" || now.Type == "longblob") && !slices.ContainsFunc(u.Others, func(o Member) bool {
		c := o.Column(now.Name)
		return c != nil && c.Type == now.Type
	})
}

// plain defines a column whose type has changed, with as much of its line as is sure to be valid still.
func (c ColumnLine) plain() string {
	line := sqltext.Identifier(c.Name) + " " + c.TypeSQL()
	keepsDefault := c.Default != "" && c.HasConstantDefault() && !c.Large()
	if c.Nullable || c.Default != "" && !keepsDefault {
		line += " NULL"
	} else {
		line += " NOT NULL"
	}
	if keepsDefault {
		line += " DEFAULT " + c.Default
	}
	if c.AutoIncrement {
		line += " AUTO_INCREMENT"
	}
	return line
}

// agrees reports whether two columns take the same values and fill in the same.
func (c *ColumnLine) agrees(other *ColumnLine) bool {
	return other != nil && c.Column == other.Column && cmp.Or(c.Default, "NULL") == cmp.Or(other.Default, "NULL") &&
		c.expression() == other.expression()
}

func (c *ColumnLine) expression() string {
	if rest, _ := sqltext.After(sqltext.Words(c.Line), "AS"); c.Generated && len(rest) > 0 {
		return rest[0]
	}
	return ""
}

// Tidy returns the statements that follow a change to a member that was defined as before.
// Others must by now be all the members.
func (u Union) Tidy(before Definition) []string {
	all := func(holds func(Member) bool) bool {
		return !slices.ContainsFunc(u.Others, func(m Member) bool { return !holds(m) })
	}
	var parts, names []string
	for _, index := range u.Now.Indexes {
		if index.Name != primary && before.has(index) && all(func(m Member) bool { return !m.has(index) }) {
			parts = append(parts, "DROP INDEX "+sqltext.Identifier(index.Name))
		} else {
			names = append(names, strings.ToLower(index.Name))
		}
	}
	for _, now := range u.Now.Columns {
		first := u.Others[0].Column(now.Name)
		switch {
		case before.Column(now.Name) != nil && all(func(m Member) bool { return m.Column(now.Name) == nil }):
			parts = append(parts, "DROP COLUMN "+sqltext.Identifier(now.Name))
		case first != nil && !now.agrees(first) && all(func(m Member) bool { return first.agrees(m.Column(now.Name)) }):
			parts = append(parts, "MODIFY COLUMN "+first.Line)
		}
	}
	have := Definition{Indexes: slices.Clone(u.Now.Indexes)}
	for _, m := range u.Others {
		for _, index := range m.Indexes {
			wanted := !index.Unique || all(func(m Member) bool { return m.has(index) })
			if wanted && !have.has(index) && !slices.Contains(names, strings.ToLower(index.Name)) {
				parts, names = append(parts, "ADD "+u.indexLine(index)), append(names, strings.ToLower(index.Name))
				have.Indexes = append(have.Indexes, index)
			}
		}
	}
	return u.alter(parts)
}

// Untagged returns the definition of a merged table as a member would have it.
func (d Definition) Untagged() Definition {
	isTag := func(name string) bool { return strings.EqualFold(name, Column) }
	d.Columns = slices.DeleteFunc(slices.Clone(d.Columns), func(c ColumnLine) bool { return isTag(c.Name) })
	var indexes []IndexLine
	for _, index := range d.Indexes {
		index.Columns = slices.DeleteFunc(slices.Clone(index.Columns), isTag)
		index.Line = strings.NewReplacer(",`"+Column+"`", "", "`"+Column+"`,", "").Replace(index.Line)
		if len(index.Columns) > 0 {
			indexes = append(indexes, index)
		}
	}
	d.Indexes, d.ForeignKeys = indexes, nil
	_, d.Body, _ = strings.Cut(Union{}.Create(d), "`` ")
	return d
}
