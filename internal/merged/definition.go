package merged

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Definition is a table as a server printed it. It is stored as JSON. The zero value is a table that is not known.
type Definition struct {
	// Body is what follows the table's name in CREATE TABLE.
	Body        string
	Columns     []ColumnLine
	Indexes     []IndexLine
	ForeignKeys []inspect.ForeignKey // with source names
}

// ColumnLine is a column with its line of the definition.
type ColumnLine struct {
	inspect.Column
	Line    string
	Default string // as SQL; empty if it has none
}

// IndexLine is an index with its line of the definition.
type IndexLine struct {
	inspect.Index
	Line string
}

// Read describes a table of the target. The parents of its foreign keys have the names that they have there.
func Read(name routing.Name, query inspect.Query) (Definition, error) {
	table, err := inspect.ReadTable(name, query)
	if err != nil {
		return Definition{}, err
	}
	rows, err := query("SHOW CREATE TABLE " + sqltext.Name(name))
	if err != nil {
		return Definition{}, err
	}
	_, body, _ := strings.Cut(rows[0][1], " (\n")
	d := Definition{Body: "(\n" + body}
	for line := range strings.Lines(body) {
		if !strings.HasPrefix(line, "  ") {
			break
		}
		d.addLine(name, table, strings.TrimSuffix(strings.TrimSpace(line), ","))
	}
	return d, nil
}

func (d *Definition) addLine(name routing.Name, table inspect.Table, line string) {
	words := sqltext.Words(line)
	switch {
	case strings.HasPrefix(line, "`"):
		if at := table.Position(sqltext.Unquote(words[0])); at >= 0 {
			d.Columns = append(d.Columns, columnLineOf(table.Columns[at], line, words))
		}
	case sqltext.Starts(words, "CONSTRAINT"):
		if sqltext.Starts(words[2:], "FOREIGN", "KEY") {
			d.ForeignKeys = append(d.ForeignKeys, foreignKeyOf(name, words))
		}
	case sqltext.Has(words, "KEY"):
		indexName := "PRIMARY"
		if rest, _ := sqltext.After(words, "KEY"); words[0] != "PRIMARY" {
			indexName = sqltext.Unquote(rest[0])
		}
		if at := slices.IndexFunc(table.Indexes, func(i inspect.Index) bool { return i.Name == indexName }); at >= 0 {
			d.Indexes = append(d.Indexes, IndexLine{table.Indexes[at], line})
		}
	}
}

// columnLineOf spells out a charset that the line leaves to its table, so that it means the same in another.
func columnLineOf(c inspect.Column, line string, words []string) ColumnLine {
	if !sqltext.Has(words, "COLLATE") && !sqltext.Has(words, "CHARACTER", "SET") {
		name := words[0] + " "
		line = strings.Replace(line, name+c.Type, name+c.TypeSQL(), 1)
	}
	return ColumnLine{c, line, defaultOf(words)}
}

// defaultOf joins the words of a column's default, which end where a keyword begins.
func defaultOf(words []string) string {
	rest, _ := sqltext.After(words, "DEFAULT")
	for i, word := range rest {
		if slices.Contains([]string{"ON", "COMMENT", "CHECK", "INVISIBLE", "AUTO_INCREMENT", "SRID", "WITHOUT", "STORAGE",
			"COLUMN_FORMAT", "NOT", "ENGINE_ATTRIBUTE"}, word) {
			return strings.Join(rest[:i], "")
		}
	}
	return strings.Join(rest, "")
}

// foreignKeyOf reads CONSTRAINT name FOREIGN KEY (columns) REFERENCES table (columns) and its actions.
func foreignKeyOf(child routing.Name, words []string) inspect.ForeignKey {
	key := inspect.ForeignKey{Name: sqltext.Unquote(words[1]), Child: child, Columns: namesIn(words[4])}
	rest, _ := sqltext.After(words, "REFERENCES")
	key.Parent = routing.Name{Schema: child.Schema, Table: sqltext.Unquote(rest[0])}
	if rest[1] == "." {
		key.Parent, rest = routing.Name{Schema: key.Parent.Table, Table: sqltext.Unquote(rest[2])}, rest[2:]
	}
	key.ParentColumns = namesIn(rest[1])
	action := func(event string) string {
		for _, action := range [][]string{{"CASCADE"}, {"SET", "NULL"}} {
			if sqltext.Has(rest, append([]string{"ON", event}, action...)...) {
				return strings.Join(action, " ")
			}
		}
		return "RESTRICT"
	}
	key.OnDelete, key.OnUpdate = action("DELETE"), action("UPDATE")
	return key
}

func namesIn(group string) []string {
	names := sqltext.Items(group)
	for i, name := range names {
		names[i] = sqltext.Unquote(name)
	}
	return names
}

// Known reports whether there is a table.
func (d Definition) Known() bool { return len(d.Columns) > 0 }

// Column returns the column of a name, or nil.
func (d Definition) Column(name string) *ColumnLine {
	lower := strings.ToLower(name)
	for i := range d.Columns {
		if strings.ToLower(d.Columns[i].Name) == lower {
			return &d.Columns[i]
		}
	}
	return nil
}

// UniqueKeys counts them, the primary key included.
func (d Definition) UniqueKeys() (n int) {
	for _, index := range d.Indexes {
		if index.Unique {
			n++
		}
	}
	return n
}

// HasConstantDefault reports whether every row that is given no value gets the same one, and keeps it.
func (c *ColumnLine) HasConstantDefault() bool {
	switch {
	case c.Generated || c.AutoIncrement || c.OnUpdate:
		return false
	case c.Default == "":
		return c.Nullable
	}
	return c.Default == "NULL" || strings.HasSuffix(c.Default, "'") && len(sqltext.Words(c.Default)) == 1 ||
		strings.Trim(c.Default, "0123456789.-") == ""
}
