package apply

import (
	"fmt"
	"strings"
	"time"
)

// change is the SQL for one row event. Its parts run in the order of the fields.
type change struct {
	table    *table
	line     int
	progress progress // of the table, once this is applied
	repeat   bool

	statement statement // one that cannot be merged with its neighbors
	remove    []rowKey
	layout    *layout
	key       rowKey // of the row that values inserts
	values    string
}

type statement struct {
	sql       string
	mustMatch bool // it is about exactly one row
}

func (c *change) size() int {
	size := len(c.statement.sql) + len(c.values)
	for _, key := range c.remove {
		size += len(key.text)
	}
	return size
}

// A batch ends at whichever of these comes first, and when the input pauses.
const (
	batchEvents = 2000
	batchAge    = time.Second
)

// batch is the changes that wait for one transaction.
type batch struct {
	changes []change
	size    int
	begun   time.Time
}

func (a *applier) enqueue(c change) error {
	if a.batch.size+c.size() > a.target.packetSize || len(a.batch.changes) == batchEvents {
		if err := a.flush(); err != nil {
			return err
		}
	}
	if len(a.batch.changes) == 0 {
		a.batch.begun = time.Now()
	}
	a.batch.changes = append(a.batch.changes, c)
	a.batch.size += c.size()
	return nil
}

func (a *applier) flush() error {
	changes := a.batch.changes
	if len(changes) == 0 {
		return nil
	}
	a.batch = batch{changes: changes[:0]}
	defer clear(changes)
	return a.commit(changes)
}

// commit writes changes and their tables' progress in one transaction. If the target refuses it,
// halving finds the first event at fault and keeps all before it.
func (a *applier) commit(changes []change) error {
	statements, latest := merge(changes)
	if a.DryRun == nil {
		for _, c := range latest {
			statements = append(statements, statement{sql: a.store.saving(c.table, c.progress)})
		}
	}
	refusal, err := a.target.transaction(statements)
	switch half := len(changes) / 2; {
	case err != nil:
		return &lineError{changes[0].line, fmt.Errorf("%w; feed the input again, since this and later events may not be applied", err)}
	case refusal == nil:
		for i := range changes {
			if changes[i].repeat {
				a.summary.Repeats++
			} else {
				a.summary.Rows++
			}
		}
		return nil
	case half == 0:
		return &lineError{changes[0].line, fmt.Errorf("%w: table %s: %w", ErrRow, changes[0].table.target, refusal)}
	default:
		if err := a.commit(changes[:half]); err != nil {
			return err
		}
		return a.commit(changes[half:])
	}
}

// merge returns few statements that do what the changes do, and each table's last change.
// Tables do not affect each other, since foreign keys are not checked.
func merge(changes []change) (statements []statement, latest []*change) {
	runs := map[*table]*run{}
	var order []*run
	for i := range changes {
		c := &changes[i]
		r := runs[c.table]
		if r == nil {
			r = &run{inserted: map[rowKey]bool{}}
			runs[c.table], order = r, append(order, r)
		}
		r.add(c)
	}
	for _, r := range order {
		r.close()
		statements, latest = append(statements, r.statements...), append(latest, r.latest)
	}
	return statements, latest
}

// run gathers one table's changes into a DELETE followed by an INSERT. Deleting a row earlier
// than its turn changes nothing unless the run inserts that row, and then a new pair begins.
type run struct {
	statements []statement
	latest     *change

	keyColumn string
	removed   []string
	layout    *layout
	rows      []string
	inserted  map[rowKey]bool
}

func (r *run) add(c *change) {
	r.latest = c
	if c.statement.sql != "" {
		r.close()
		r.statements = append(r.statements, c.statement)
	}
	for _, key := range c.remove {
		if r.inserted[key] || r.keyColumn != key.column {
			r.close()
		}
		r.keyColumn, r.removed = key.column, append(r.removed, key.text)
	}
	if c.values == "" {
		return
	}
	if r.layout != c.layout && len(r.rows) > 0 {
		r.close()
	}
	r.layout, r.rows, r.inserted[c.key] = c.layout, append(r.rows, c.values), true
}

func (r *run) close() {
	if len(r.removed) > 0 {
		r.statements = append(r.statements, statement{sql: "DELETE FROM " + quoted(r.latest.table.target) + " WHERE " + anyOf(r.keyColumn, r.removed...)})
	}
	if len(r.rows) > 0 {
		r.statements = append(r.statements, statement{sql: r.layout.insert + "(" + strings.Join(r.rows, "),(") + ")" + r.layout.upsert})
	}
	r.removed, r.rows = r.removed[:0], r.rows[:0]
	clear(r.inserted)
}
