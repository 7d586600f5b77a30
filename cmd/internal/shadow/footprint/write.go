package footprint

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/routing"
)

// change is what a write does to one table.
type change struct {
	rows          []Rows
	adds, removes bool
	assigned      []string // in lower case
	// inserted holds the values of the rows that it adds, if they are known and nothing changes them.
	inserted *insert
}

// touches reports whether the change may add, remove or change values of some columns.
func (c change) touches(table *catalog.Table, columns []string) bool {
	return c.adds || c.removes || c.assigns(table, columns)
}

func (c change) assigns(table *catalog.Table, columns []string) bool {
	return len(c.assigned) > 0 && slices.ContainsFunc(columns, func(name string) bool {
		at := table.Position(name)
		return at < 0 || table.Columns[at].Generated || table.Columns[at].OnUpdate ||
			slices.Contains(c.assigned, strings.ToLower(name))
	})
}

// write takes a table that the statement itself writes.
func (w *walk) write(name routing.Name, d *catalog.Definition, table *catalog.Table) {
	p, verb := w.Pattern, w.Request.Statement.Verb
	if autoColumn(table) >= 0 && (verb == "INSERT" || verb == "REPLACE" || verb == "LOAD") {
		w.generate(table)
	}
	c := change{rows: []Rows{All}, adds: true, removes: verb != "INSERT" || p.insert == nil || p.insert.updates}
	switch {
	case !p.alone || len(table.Triggers) > 0:
	case p.insert != nil:
		c = w.insertion(table)
		w.OnlyAdds = !p.insert.replaces && !p.insert.updates
	default:
		c = change{rows: w.selected(table), removes: verb == "DELETE", assigned: p.assigned}
	}
	key := table.Indexes[:min(1, len(table.Indexes))]
	if len(key) > 0 && c.assigns(table, key[0].Columns) { // it moves rows
		c.rows = []Rows{All}
	}
	w.writeRows(name, d, table, c)
}

func (w *walk) insertion(table *catalog.Table) change {
	i := w.Pattern.insert
	c := change{rows: []Rows{All}, adds: true, removes: i.replaces, assigned: w.Pattern.assigned}
	// A value that did not fit was stored as another. A duplicate in another key is some other row.
	meetsOthers := (i.replaces || i.updates) && len(otherUniqueKeys(table)) > 0
	if len(i.rows) > 0 && w.Request.Outcome.Warnings == 0 && !meetsOthers {
		c.rows = w.insertedRows(table, primaryKey(table.Table), nil)
		if !i.updates {
			c.inserted = i
		}
	}
	return c
}

// insertedRows returns the rows of some table whose key has the values that the INSERT gives its own columns.
// from maps the key's columns to those; nil means that they are the same.
func (w *walk) insertedRows(table *catalog.Table, key []inspect.Column, from map[string]string) (rows []Rows) {
	i, outcome := w.Pattern.insert, w.Request.Outcome
	for _, row := range i.rows {
		rows = append(rows, rowsOf(key, func(column inspect.Column) []span {
			name := column.Name
			if from != nil {
				name = from[strings.ToLower(name)]
			}
			v := w.insertedValue(table, row, name)
			if from == nil && column.AutoIncrement && asksForID(v) {
				return generatedIDs(outcome.InsertID, w.TakesID && !i.updates, len(i.rows))
			}
			if code, ok := v.code(column); ok {
				return []span{{code, code}}
			}
			return anyValue
		})...)
	}
	return rows
}

func generatedIDs(first uint64, known bool, rows int) []span {
	switch {
	case !known || first > math.MaxInt64:
		return anyValue
	case rows > 1:
		return []span{{int64(first), math.MaxInt64}}
	}
	return []span{{int64(first), int64(first)}}
}

func (w *walk) insertedValue(table *catalog.Table, row []operand, column string) value {
	columns := w.Pattern.insert.columns
	at := slices.Index(columns, strings.ToLower(column))
	if columns == nil && len(row) > 0 {
		if len(row) != len(table.Columns) { // some are invisible
			return value{}
		}
		at = table.Position(column)
	}
	switch {
	case at < 0:
		return value{kind: defaultValue}
	case at >= len(row):
		return value{}
	}
	return parameters(w.Parameters).valueOf(row[at])
}

func asksForID(v value) bool {
	return v.kind == nullValue || v.kind == defaultValue || v.kind == integerValue && v.integer == 0
}

func autoColumn(table *catalog.Table) int {
	return slices.IndexFunc(table.Columns, func(c inspect.Column) bool { return c.AutoIncrement })
}

var firstValueIsAuto = regexp.MustCompile(`(?i)^[^'"]*?\bVALUES?\s*\(\s*(?:NULL|DEFAULT|0)\s*[,)]`)

// generate decides what can be done about the AUTO_INCREMENT values of an INSERT or LOAD DATA.
func (w *walk) generate(table *catalog.Table) {
	s, at := w.Request.Statement, autoColumn(table)
	name := table.Columns[at].Name
	asks, unsure := s.Columns != nil && !slices.Contains(s.Columns, strings.ToLower(name)), true
	switch i := w.Pattern.insert; {
	case asks:
	case i != nil && len(i.rows) > 0:
		unsure = false
		for _, row := range i.rows {
			v := w.insertedValue(table, row, name)
			asks, unsure = asks || asksForID(v), unsure || v.kind == unknownValue
		}
	case s.Columns == nil && at == 0, slices.Index(s.Columns, strings.ToLower(name)) == 0:
		asks = w.Request.Command[0] == mysql.COM_QUERY && firstValueIsAuto.Match(w.Request.Command)
	}
	w.TakesID = asks && w.Request.Outcome.InsertID != 0 && !table.BeforeInsert && s.Verb != "LOAD"
	w.MakesIDs = w.MakesIDs || !w.TakesID && (asks || unsure || table.BeforeInsert)
}

func otherUniqueKeys(table *catalog.Table) []inspect.Index {
	return slices.DeleteFunc(slices.Clone(table.Indexes), func(i inspect.Index) bool {
		return !i.Unique || i.Name == "PRIMARY"
	})
}

// writeRows takes a change, and what it sets off.
func (w *walk) writeRows(name routing.Name, d *catalog.Definition, table *catalog.Table, c change) {
	w.add(name, Write, c.rows...)
	w.Irreversible = w.Irreversible || !d.Transactional
	w.Stamps = w.Stamps || d.Traits&profile.ReadsClock != 0
	w.Chance = w.Chance || c.adds && d.Traits&profile.Chance != 0
	if slices.ContainsFunc(otherUniqueKeys(table), func(i inspect.Index) bool { return c.touches(table, i.Columns) }) {
		w.Accesses = append(w.Accesses, Access{Resource{name, true}, All, Lock})
	}
	for _, trigger := range table.Triggers {
		w.reach(routing.KindTrigger, trigger, Look)
	}
	for _, use := range d.Uses { // MERGE members and sequences, beside its parents
		isTable := use.Kind == routing.KindTable
		if isTable && (!d.Transactional || c.adds && w.definitionOf(use.Kind, use.Target).Sequence) {
			w.reach(use.Kind, use.Target, Write)
		}
	}
	if len(d.Uses) == 0 && !c.removes && len(c.assigned) == 0 {
		return // which spares the server the listing of all foreign keys
	}
	for _, key := range w.foreignKeysOf(name) {
		if key.Child == name && (c.adds || c.assigns(table, key.Columns)) {
			w.add(key.Parent, Check, w.parentRows(table, key, c)...)
		}
		if key.Parent == name && (c.removes || c.assigns(table, key.ParentColumns)) {
			w.children(key)
		}
	}
}

// parentRows returns the rows that a foreign key looks for.
func (w *walk) parentRows(child *catalog.Table, key inspect.ForeignKey, c change) []Rows {
	if c.inserted == nil {
		return []Rows{All}
	}
	from := map[string]string{}
	for i, column := range key.ParentColumns {
		from[strings.ToLower(column)] = key.Columns[i]
	}
	return w.insertedRows(child, primaryKey(w.tableOf(key.Parent).Table), from)
}

func (w *walk) children(key inspect.ForeignKey) {
	restricts := func(rule string) bool { return rule == "RESTRICT" || rule == "NO ACTION" }
	if restricts(key.OnDelete) && restricts(key.OnUpdate) {
		w.add(key.Child, Check, All)
		return
	}
	// A cascade generates no values and reads no clock.
	before := w.Footprint
	w.reach(routing.KindTable, key.Child, Write)
	w.MakesIDs, w.Stamps, w.Chance = before.MakesIDs, before.Stamps, before.Chance
}
