package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// TablePlan says how the rows of one source table, with certain fields, are written. It serves a copy and a
// stream alike, and belongs to the writer that made it.
type TablePlan struct {
	Source, Target routing.Name

	table   *table
	columns []column // by field
	key     []int    // the fields that identify a row; nil if none do
	ignored [Copy + 1]bool
	version int      // the field that a conflict rule compares
	cascade *cascade // nil until a change may cascade

	// complete is set if an image with all fields gives every column, so that a row can be made anew from it.
	complete bool
	insert   string // a statement up to its rows
	// upsert follows the rows. It is empty unless the key is the table's only unique one:
	// with a second, it could change a row that the change is not about.
	upsert string
}

// Plan routes a source table, claims its target, and matches fields to the target's columns by name.
func (w *Writer) Plan(source routing.Name, fields []Field) (*TablePlan, error) {
	source = w.target.fold(source)
	p := &TablePlan{Source: source}
	for op := range p.ignored {
		p.ignored[op] = w.Ignores(source, Op(op))
	}
	if !slices.Contains(p.ignored[:], false) {
		p.table = &table{source: source}
		return p, nil
	}
	if err := w.session.claim(source); err != nil {
		return nil, err
	}
	t, err := w.tables.surveyed(source)
	if err != nil {
		return nil, err
	}
	p.table, p.Target = t, t.target
	if err := p.match(fields, w.Server()); err != nil {
		return nil, err
	}
	p.writeClauses()
	return p, p.findVersion()
}

// Stale reports whether a schema change has come since the plan was made, so that a new one is needed.
func (p *TablePlan) Stale() bool { return p.table.stale }

// Keyed reports whether the fields hold a key.
func (p *TablePlan) Keyed() bool { return p.key != nil }

// Key returns the positions of the fields that identify a row. The caller must not change them.
func (p *TablePlan) Key() []int { return p.key }

// Merged reports whether the target also holds the rows of other source tables.
func (p *TablePlan) Merged() bool { return p.table.policy.Merge }

func (p *TablePlan) match(fields []Field, server Server) error {
	definition := p.table.definition
	fieldOf := map[int]int{}
	for i, field := range fields {
		at := definition.Position(field.Name)
		if _, twice := fieldOf[at]; twice {
			return fmt.Errorf("%w: field %s: it appears twice", ErrValue, field.Name)
		}
		switch {
		case at < 0:
			return fmt.Errorf("%w: field %s: %s %w; add it, or put the schema changes in order with the rows",
				ErrValue, field.Name, p.Target, ErrNoColumn)
		case p.Merged() && strings.EqualFold(field.Name, merged.Column):
			return fmt.Errorf("%w: %s has a column %s of its own; rename it, or do not merge the table",
				ErrMerge, p.Source, merged.Column)
		}
		fieldOf[at] = i
		c := newColumn(definition.Columns[at], field, server)
		// A shared table's default may be another source's.
		if own := p.table.member.Column(field.Name); own != nil && own.HasConstantDefault() {
			c.absent = cmp.Or(own.Default, null)
		}
		p.columns = append(p.columns, c)
	}
	p.complete = true
	for at, c := range definition.Columns {
		_, given := fieldOf[at]
		// A merged table's other columns are other sources', and mean nothing in this one's rows.
		p.complete = p.complete && (given || c.Generated || p.Merged())
	}
	for _, index := range definition.Keys() {
		p.key = p.fieldsOf(index, fieldOf)
		if p.key != nil {
			break
		}
	}
	for _, i := range p.key {
		p.columns[i].inKey = true
	}
	if p.key == nil && !p.table.rollsBack {
		return fmt.Errorf("%w: the rows of %s come without its key, and its engine has no transactions; "+
			"run ALTER TABLE %s ENGINE=InnoDB", ErrRow, p.Target, p.table.quoted)
	}
	return nil
}

// fieldsOf returns the fields that hold an index's columns, or nil if one is missing.
func (p *TablePlan) fieldsOf(index inspect.Index, fieldOf map[int]int) (fields []int) {
	for _, name := range index.Columns {
		i, given := fieldOf[p.table.definition.Position(name)]
		switch {
		case given:
			fields = append(fields, i)
		case !p.Merged() || !strings.EqualFold(name, merged.Column):
			return nil
		}
	}
	return fields
}

func (p *TablePlan) writeClauses() {
	var names, updates []string
	for _, c := range p.columns {
		if !c.Generated {
			names, updates = append(names, c.quoted), append(updates, c.quoted+"=VALUES("+c.quoted+")")
		}
	}
	if p.Merged() {
		names = append(names, sqltext.Identifier(merged.Column))
	}
	p.insert = "INSERT INTO " + p.table.quoted + " (" + strings.Join(names, ",") + ") VALUES "
	uniqueKeys := 0
	for _, index := range p.table.definition.Indexes {
		if index.Unique {
			uniqueKeys++
		}
	}
	// Another source may add a unique key to a merged table at any time, but only one that this source has too.
	if p.key != nil && max(uniqueKeys, p.table.member.UniqueKeys()) == 1 && len(updates) > 0 {
		p.upsert = " ON DUPLICATE KEY UPDATE " + strings.Join(updates, ",")
	}
}

func (p *TablePlan) field(name string) int {
	lower := strings.ToLower(name)
	return slices.IndexFunc(p.columns, func(c column) bool { return strings.ToLower(c.Name) == lower })
}
