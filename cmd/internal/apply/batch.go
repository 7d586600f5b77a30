package apply

import (
	"bytes"
	"fmt"
	"time"

	"github.com/tableroute/tableroute/internal/history"
)

// batch is source transactions that wait for one target transaction, with their values as SQL.
// The first may have begun in an earlier batch, and the last may go on in a later one.
type batch struct {
	text        []byte
	cells       []span // for each image, one for each field
	rows        []row
	ends        []end
	checkpoints []Checkpoint

	unfinished bool // a source transaction is open at its end
	conflicts  bool // it changes a table that has a conflict rule
}

// span is a part of a batch's text. An empty one is an absent value.
type span struct{ start, end uint32 }

func (s span) absent() bool { return s.start == s.end }

// end is the end of a source transaction, with the lengths of the batch's slices there.
type end struct {
	rows, checkpoints int
	at                Position
	time              time.Time
}

// opSQL is a row that is a statement which commits with a schema change.
const opSQL = Copy + 1

// row is a Change in a batch.
type row struct {
	plan          *TablePlan
	table         *table
	before, after int  // where its images start among the cells
	values        span // the after image as a row of an INSERT, or the statement of opSQL
	// oldKey and newKey are a value for a key of one column, and a whole condition for one of several.
	// They are absent if the image does not give the key.
	oldKey, newKey span
	at             Position
	time           time.Time
	op             Op

	idempotent bool
	whole      bool          // the after image gives every field, and depends on no stored value
	invalid    uint16        // how many of its values are an InvalidEnum
	event      history.Event // why the old row goes to the history; empty if it does not
	cascade    *cascade
}

// The memory that a batch takes for each cell and row, besides their text.
const cellSize, rowSize = 8, 160

func (b *batch) size() int {
	return len(b.text) + cellSize*len(b.cells) + rowSize*(len(b.rows)+len(b.checkpoints))
}

func (b *batch) reset() {
	clear(b.rows)
	clear(b.checkpoints)
	if cap(b.text) > 4*batchSize { // one huge row must not hold its memory for good
		b.text = nil
	}
	*b = batch{text: b.text[:0], cells: b.cells[:0], rows: b.rows[:0], ends: b.ends[:0], checkpoints: b.checkpoints[:0]}
}

// ended returns how many of the rows belong to transactions that have ended.
func (b *batch) ended() int {
	if len(b.ends) == 0 {
		return 0
	}
	return b.ends[len(b.ends)-1].rows
}

func (b *batch) bytes(s span) []byte { return b.text[s.start:s.end] }

func (b *batch) since(start int) span { return span{uint32(start), uint32(len(b.text))} }

func (b *batch) addSQL(sql string) {
	start := len(b.text)
	b.text = append(b.text, sql...)
	b.rows = append(b.rows, row{op: opSQL, values: b.since(start)})
}

func (b *batch) add(c *Change) error {
	p := c.Plan
	r := row{plan: p, table: p.table, op: c.Op, at: c.At, time: c.Time}
	// After a crash, a table without transactions may have any of the changes since the checkpoint.
	r.idempotent = c.Idempotent || !p.table.rollsBack
	if c.Op != Delete {
		if err := b.addAfter(&r, c.After); err != nil {
			return err
		}
	}
	if c.Op == Update || c.Op == Delete {
		if err := b.addBefore(&r, c); err != nil {
			return err
		}
		r.event = p.table.history.eventFor(c)
		if c.Cascades && p.cascade.concerns(b, &r) {
			r.cascade = p.cascade
		}
	}
	b.conflicts = b.conflicts || p.hasConflictRule()
	b.rows = append(b.rows, r)
	return nil
}

func (b *batch) addAfter(r *row, values []Value) error {
	p := r.plan
	if len(values) != len(p.columns) {
		return errImageLength(p, values)
	}
	r.after, r.whole = len(b.cells), true
	start := len(b.text)
	b.text = append(b.text, '(')
	for i := range values {
		c, v := &p.columns[i], &values[i]
		if c.Generated {
			b.cells = append(b.cells, span{})
			continue
		}
		if len(b.text) > start+1 {
			b.text = append(b.text, ',')
		}
		if err := c.check(v); err != nil {
			return errValue(p, c, err)
		}
		if err := b.addCell(p, c, v); err != nil {
			return err
		}
		switch v.kind {
		case kindAbsent:
			b.text, r.whole = append(b.text, c.absent...), false
		case kindPatch:
			r.whole = false
		case kindInvalidEnum, kindInt, kindUint:
			if v.number == 0 && c.typeName == "enum" {
				r.invalid++
			}
		}
	}
	if p.table.tag != "" {
		b.text = append(append(b.text, ','), p.table.tag...)
	}
	b.text = append(b.text, ')')
	r.values = b.since(start)
	if r.op == Copy && !r.idempotent && !p.hasConflictRule() {
		b.cells = b.cells[:r.after] // nothing will look at them
		return nil
	}
	if err := b.addGenerated(r, values); err != nil {
		return err
	}
	r.newKey = b.addKey(p, r.after)
	return nil
}

// addGenerated adds the values that are not written, but may be part of a key.
func (b *batch) addGenerated(r *row, values []Value) error {
	for i := range r.plan.columns {
		if c := &r.plan.columns[i]; c.Generated {
			if err := b.addCell(r.plan, c, &values[i]); err != nil {
				return err
			}
			last := len(b.cells) - 1
			b.cells[r.after+i], b.cells = b.cells[last], b.cells[:last]
		}
	}
	return nil
}

func (b *batch) addBefore(r *row, c *Change) error {
	p := r.plan
	if len(c.Before) == 0 && c.Op == Update && !r.newKey.absent() && !p.comparesBefore(Update) {
		r.before, r.oldKey = r.after, r.newKey
		return nil
	}
	if len(c.Before) != len(p.columns) {
		return errImageLength(p, c.Before)
	}
	keyed := p.key != nil
	for _, i := range p.key {
		keyed = keyed && !c.Before[i].isAbsent()
	}
	everything, given := !keyed || p.hasConflictRule(), false
	r.before = len(b.cells)
	for i := range c.Before {
		column := &p.columns[i]
		needed := everything || column.inKey || c.Cascades && p.cascade.refersTo(i)
		if !needed {
			b.cells = append(b.cells, span{})
			continue
		}
		if err := b.addCell(p, column, &c.Before[i]); err != nil {
			return err
		}
		given = given || !c.Before[i].isAbsent() && (keyed || !column.Generated)
	}
	if !given {
		return fmt.Errorf("%w: table %s: the change has no before image to find its row by", ErrRow, p.Target)
	}
	r.oldKey = b.addKey(p, r.before)
	return nil
}

func (b *batch) addCell(p *TablePlan, c *column, v *Value) (err error) {
	start := len(b.text)
	if v.kind != kindAbsent {
		b.text, err = c.appendLiteral(b.text, v)
		if err != nil {
			return errValue(p, c, err)
		}
	}
	b.cells = append(b.cells, b.since(start))
	return nil
}

func (b *batch) addKey(p *TablePlan, image int) span {
	if len(p.key) == 1 {
		return b.cells[image+p.key[0]]
	}
	start := len(b.text)
	for n, i := range p.key {
		if b.cells[image+i].absent() {
			return span{}
		}
		if n > 0 {
			b.text = append(b.text, " AND "...)
		}
		b.text = append(append(append(b.text, p.columns[i].quoted...), '='), b.bytes(b.cells[image+i])...)
	}
	return b.since(start)
}

func (b *batch) sameText(x, y span) bool { return bytes.Equal(b.bytes(x), b.bytes(y)) }

func errValue(p *TablePlan, c *column, err error) error {
	return fmt.Errorf("%w: column %s of %s: for a column of type %s, %w; change the column on the target",
		ErrValue, c.Name, p.Target, c.typeName, err)
}

func errImageLength(p *TablePlan, values []Value) error {
	return fmt.Errorf("%w: table %s: a row image has %d values for %d fields",
		ErrValue, p.Target, len(values), len(p.columns))
}

// appendKey appends the condition for one key.
func (b *batch) appendKey(dst []byte, p *TablePlan, key span) []byte {
	if len(p.key) == 1 {
		dst = append(append(dst, p.columns[p.key[0]].quoted...), '=')
	}
	return append(dst, b.bytes(key)...)
}

// appendMatch appends the clauses that find a changed row by its key, or else one of the rows that equal it.
func (b *batch) appendMatch(dst []byte, r *row) []byte {
	dst = append(append(dst, " WHERE "...), r.table.own...)
	if !r.oldKey.absent() {
		return b.appendKey(dst, r.plan, r.oldKey)
	}
	var order []byte
	separator := ""
	for i := range r.plan.columns {
		c, cell := &r.plan.columns[i], b.cells[r.before+i]
		if cell.absent() || c.Generated {
			continue
		}
		dst, separator = append(dst, separator...), " AND "
		// A row that came from another tool's snapshot holds a FLOAT as it was printed.
		printed, differs := c.printedFloat(b.bytes(cell))
		if differs && r.idempotent {
			dst = fmt.Appendf(dst, "%s IN (%s,%s)", c.quoted, b.bytes(cell), printed)
			order = fmt.Appendf(order, ",%s<>%s", c.quoted, b.bytes(cell))
		} else {
			dst = c.appendEquals(dst, b.bytes(cell))
		}
	}
	if len(order) > 0 {
		dst = append(append(dst, " ORDER BY "...), order[1:]...)
	}
	return append(dst, " LIMIT 1"...)
}
