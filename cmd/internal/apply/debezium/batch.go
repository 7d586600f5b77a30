package debezium

import (
	"fmt"
	"sync"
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

// writer commits one batch while the next is being read.
type writer struct {
	busy sync.WaitGroup
	// The rest belongs to the commit in progress, until busy is done.
	rows, repeats int
	err           error // once set, nothing more is written
}

func (a *applier) enqueue(c change) error {
	if a.batch.size+c.size() > a.target.packetSize || len(a.batch.changes) == batchEvents {
		if err := a.startCommit(); err != nil {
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

// flush returns once every change so far is committed.
func (a *applier) flush() error {
	if err := a.startCommit(); err != nil {
		return err
	}
	return a.awaitCommit()
}

func (a *applier) startCommit() error {
	changes := a.batch.changes
	if err := a.awaitCommit(); err != nil || len(changes) == 0 {
		return err
	}
	a.batch = batch{changes: make([]change, 0, len(changes))}
	a.writer.busy.Go(func() { a.writer.err = a.commit(changes) })
	return nil
}

func (a *applier) awaitCommit() error {
	w := &a.writer
	w.busy.Wait()
	a.summary.Rows += w.rows
	a.summary.Repeats += w.repeats
	w.rows, w.repeats = 0, 0
	return w.err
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
				a.writer.repeats++
			} else {
				a.writer.rows++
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
