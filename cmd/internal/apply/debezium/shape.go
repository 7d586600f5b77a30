package debezium

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/jsonspan"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// shape is a table's definition on the target. Its maps have column names in lower case.
type shape struct {
	name       routing.Name
	quoted     string
	columns    map[string]*column.Column
	generated  map[string]bool
	keys       []inspect.Index // the unique keys that identify a row, the primary key first
	uniqueKeys int             // all of them, with those that allow NULL

	before, after *layout // of the latest event
}

func (t *target) describe(name routing.Name) (*shape, error) {
	table, err := inspect.ReadTable(name, t.Query)
	if mysqlerr.IsNoTable(err) {
		return nil, fmt.Errorf("%w: the target has no table %s; create it, or include the schema changes in the input", ErrRow, name)
	} else if err != nil {
		return nil, err
	}
	s := &shape{name: name, quoted: quoted(name), columns: map[string]*column.Column{}, generated: map[string]bool{}, keys: table.Keys()}
	for _, c := range table.Columns {
		s.columns[strings.ToLower(c.Name)] = column.New(c.Name, c.Type, c.Nullable)
		s.generated[strings.ToLower(c.Name)] = c.Generated
	}
	for _, index := range table.Indexes {
		if index.Unique {
			s.uniqueKeys++
		}
	}
	return s, nil
}

// keyed reports whether the latest row had a key. It is false for a table that was not described.
func (s *shape) keyed() bool { return s != nil && s.after != nil && s.after.key != nil }

// layout matches the fields of a row image, in their order, to a table's columns.
type layout struct {
	image  string // "before" or "after"
	schema []byte // the envelope's schema, as written
	fields []field
	key    []int // the fields that identify a row; nil if none do

	complete bool   // every column that can be written has a field
	insert   string // a statement up to its rows
	upsert   string // what follows the rows; empty unless the key is the table's only unique one
}

type field struct {
	name      string
	column    *column.Column
	encoding  column.Encoding
	generated bool
}

func (l *layout) fits(row, schema jsonspan.Value) bool {
	if l == nil || !bytes.Equal(l.schema, schema.Raw()) {
		return false
	}
	i := 0
	for name := range row.Members() {
		if i == len(l.fields) || l.fields[i].name != string(name) {
			return false
		}
		i++
	}
	return i == len(l.fields)
}

func (s *shape) newLayout(image string, row, schema jsonspan.Value, modes column.Modes) (*layout, error) {
	l := &layout{image: image, schema: bytes.Clone(schema.Raw())}
	index := map[string]int{}
	for name := range row.Members() {
		f := field{name: string(name)}
		folded := strings.ToLower(f.name)
		if _, twice := index[folded]; twice {
			return nil, changeevent.BadField(image+"."+f.name, "it appears twice")
		}
		if f.column = s.columns[folded]; f.column == nil {
			return nil, fmt.Errorf("%w: field %s.%s: %s has no such column; add it, or put the schema changes in order with the rows", ErrValue, image, f.name, s.name)
		}
		f.generated = s.generated[folded]
		f.encoding = modes.Encoding(schemaOf(schemaOf(schema, image), f.name))
		index[folded] = len(l.fields)
		l.fields = append(l.fields, f)
	}
	if len(l.fields) == 0 {
		return nil, changeevent.BadField(image, "expected an object with the row's columns")
	}
	l.key = s.keyAmong(index)
	l.complete = true
	for name, generated := range s.generated {
		_, given := index[name]
		l.complete = l.complete && (given || generated)
	}
	s.writeClauses(l)
	return l, nil
}

func schemaOf(parent jsonspan.Value, name string) jsonspan.Value {
	for child := range parent.Get("fields").Elements() {
		if string(child.Get("field").Text()) == name {
			return child
		}
	}
	return jsonspan.Value{}
}

func (s *shape) keyAmong(index map[string]int) []int {
	for _, key := range s.keys {
		var fields []int
		for _, part := range key.Columns {
			if i, given := index[strings.ToLower(part)]; given {
				fields = append(fields, i)
			}
		}
		if len(fields) == len(key.Columns) {
			return fields
		}
	}
	return nil
}

func (s *shape) writeClauses(l *layout) {
	var names, updates []string
	for _, f := range l.fields {
		if !f.generated {
			name := sqltext.Identifier(f.column.Name)
			names, updates = append(names, name), append(updates, name+"=VALUES("+name+")")
		}
	}
	l.insert = "INSERT INTO " + s.quoted + " (" + strings.Join(names, ",") + ") VALUES "
	// With a second unique key, this clause or REPLACE could change a row that the event is not about.
	if l.key != nil && s.uniqueKeys == 1 {
		l.upsert = " ON DUPLICATE KEY UPDATE " + strings.Join(updates, ",")
	}
}

func quoted(name routing.Name) string { return sqltext.Qualified(name.Schema, name.Table) }
