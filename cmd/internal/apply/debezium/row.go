package debezium

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/jsonspan"
)

// rowEvent is a row change on its way into the batch.
type rowEvent struct {
	*applier
	*changeevent.Record
	table *table
}

func (a *applier) rowEvent(record *changeevent.Record) error {
	source := record.Name()
	if a.target.foldsCase {
		source = source.Fold()
	}
	if a.Router.Ignores(source, record.Op.Filtered()) {
		a.summary.Filtered++
		return nil
	}
	s, err := a.stamp(record)
	if err != nil {
		return err
	}
	t, err := a.table(source)
	if err != nil {
		return err
	}
	e := rowEvent{a, record, t}
	v, err := e.judge(s)
	switch {
	case err != nil:
		return err
	case v == repeat:
		a.summary.Repeats++
		return nil
	case t.changedSince(s):
		return fmt.Errorf("%w: this change to %s is at %s, before a schema change at %s:%d that is already applied; "+
			"put the table's rows and schema changes in the order of their positions", ErrPosition, source, s.position, t.changedAt.file, t.changedAt.offset)
	case record.Op == changeevent.Truncate:
		return e.truncate()
	default:
		return e.write(v, s)
	}
}

func (a *applier) stamp(record *changeevent.Record) (stamp, error) {
	s, err := readStamp(&record.Event)
	if a.IgnoreServerID {
		s.server = 0
	}
	return s, err
}

func (e rowEvent) judge(s stamp) (verdict, error) {
	t := e.table
	if err := t.admit(s.position); err != nil {
		return repeat, err
	}
	if s.snapshot {
		return t.judgeSnapshotRow(s, e)
	}
	if t.snapshot && s.compare(t.at) >= 0 {
		if err := t.endReading(); err != nil {
			return repeat, err
		}
	}
	return t.judgeChange(s)
}

// truncate is recorded only afterwards, since doing it again after a crash loses nothing.
func (e rowEvent) truncate() error {
	if err := e.flush(); err != nil {
		return err
	}
	skipped, err := e.target.run("TRUNCATE TABLE " + quoted(e.table.source))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrRow, err)
	case skipped:
		e.summary.Filtered++
	default:
		e.summary.Rows++
	}
	return e.store.write(e.store.saving(e.table, e.table.progress))
}

func (e rowEvent) write(v verdict, s stamp) error {
	t := e.table
	if _, _, err := e.target.session.RouteRows(t.source, e.Op.Filtered()); err != nil {
		return err
	}
	c := change{table: t, line: e.Line, progress: t.progress, repeat: v == overwrite}
	if v == replace {
		e.Notice(fmt.Sprintf("the snapshot of %s starts again, so the rows of the earlier one are removed from %s", t.source, t.target))
		c.statement.sql = "DELETE FROM " + quoted(t.target)
	}
	var err error
	switch {
	case e.unknown[t.source]:
		c.statement.sql = fmt.Sprintf("/* line %d is not checked: its table would have been changed above */", e.Line)
	case e.Op == changeevent.Delete:
		err = e.delete(&c)
	case e.Op == changeevent.Update:
		err = e.update(&c)
	default:
		err = e.insert(&c, s.incremental)
	}
	if err != nil {
		return err
	}
	return e.enqueue(c)
}

func (e rowEvent) insert(c *change, incremental bool) error {
	after, err := e.after()
	switch {
	case err != nil:
		return err
	case after.missing != nil:
		return after.missing
	case after.key == nil && incremental:
		return fmt.Errorf("%w: an incremental snapshot sends rows that may be there already, and %s has no key to find them by; add one", ErrSnapshot, e.table.target)
	}
	c.put(after)
	return nil
}

// put makes the image the row with its key, whether or not there is one.
func (c *change) put(row image) {
	c.layout, c.values = row.layout, row.values()
	if row.key == nil {
		return
	}
	if c.key = row.rowKey(); row.upsert == "" {
		c.remove = append(c.remove, c.key)
	}
}

func (e rowEvent) update(c *change) error {
	after, err := e.after()
	if err != nil {
		return err
	}
	before := after
	if after.key == nil || !e.Before.Empty() {
		if before, err = e.before(); err != nil {
			return err
		}
	}
	if after.key != nil && before.key != nil && after.missing == nil {
		old := before.rowKey()
		moved := old != after.rowKey()
		if after.complete && moved {
			c.remove = append(c.remove, old)
		}
		if after.complete || !moved && after.upsert != "" {
			c.put(after)
			return nil
		}
	}
	// The row has no key, or columns that the event does not give and that must stay as they are.
	where, err := before.where()
	c.statement = statement{"UPDATE " + e.table.shape.quoted + " SET " + after.assignments() + where, true}
	return err
}

func (e rowEvent) delete(c *change) error {
	before, err := e.before()
	if err != nil {
		return err
	}
	if before.key != nil {
		c.remove = append(c.remove, before.rowKey())
	} else {
		where, err := before.where()
		if err != nil {
			return err
		}
		c.statement = statement{"DELETE FROM " + e.table.shape.quoted + where, true}
	}
	return e.warnOfCascades(e.table)
}

func (e rowEvent) before() (image, error) {
	if err := e.describe(); err != nil {
		return image{}, err
	}
	l, err := e.layout(&e.table.shape.before, "before", e.Before)
	if err != nil {
		return image{}, err
	}
	return l.decode(e.Before, l.key != nil)
}

func (e rowEvent) after() (image, error) {
	if err := e.describe(); err != nil {
		return image{}, err
	}
	l, err := e.layout(&e.table.shape.after, "after", e.After)
	if err != nil {
		return image{}, err
	}
	return l.decode(e.After, false)
}

func (e rowEvent) describe() (err error) {
	if e.table.shape == nil {
		e.table.shape, err = e.target.describe(e.table.target)
	}
	return err
}

func (e rowEvent) layout(latest **layout, image string, row jsonspan.Value) (*layout, error) {
	if (*latest).fits(row, e.Schema) {
		return *latest, nil
	}
	l, err := e.table.shape.newLayout(image, row, e.Schema, e.Modes)
	if err == nil && l.key == nil {
		err = e.requireRollback(e.table)
	}
	*latest = l
	return l, err
}

func (e rowEvent) keyed() (bool, error) {
	if e.unknown[e.table.source] {
		return true, nil
	}
	after, err := e.after()
	return err == nil && after.key != nil, err
}

func (e rowEvent) empty() (bool, error) {
	found, err := e.finds(" LIMIT 1")
	return !found, err
}

func (e rowEvent) holdsRow() (bool, error) {
	if e.unknown[e.table.source] {
		return false, nil
	}
	after, err := e.after()
	if err != nil {
		return false, err
	}
	where, err := after.where()
	if err != nil {
		return false, err
	}
	return e.finds(where)
}

func (e rowEvent) finds(clauses string) (bool, error) {
	if e.unknown[e.table.source] {
		return false, nil
	}
	if err := e.flush(); err != nil {
		return false, err
	}
	rows, err := e.target.Query("SELECT 1 FROM " + quoted(e.table.target) + clauses)
	return len(rows) > 0, withoutValues(err)
}
