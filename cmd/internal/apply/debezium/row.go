package debezium

import (
	"bytes"
	"fmt"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// rowChange is a row event on its way to the writer. A stream has one, which it uses for each in turn.
type rowChange struct {
	stream *Stream
	event  *Event
	table  *table
	stamp  stamp

	layout        *layout // nil until the images are read
	before, after image
	change        apply.Change
}

// keepWindow is for how many events in order a table's window stays in memory.
const keepWindow = 4096

func (s *Stream) rowChange(e *Event) error {
	source := s.Table(e)
	if s.router.Ignores(source, e.Op.Filtered()) {
		s.options.Counts.filtered.Add(1)
		return s.endHeld()
	}
	if e.err != nil {
		return e.err
	}
	c := &s.row
	c.stream, c.event, c.stamp, c.layout = s, e, s.stampOf(e), nil
	if !s.held.pairsWith(source, c.stamp) {
		if err := s.endHeld(); err != nil {
			return err
		}
	}
	t, err := s.table(source)
	if err != nil {
		return err
	}
	c.table = t
	progress, reading, previous := t.progress, t.reading, t.previous
	err = c.apply(progress.at)
	if err != nil {
		t.progress, t.reading, t.previous = progress, reading, previous
	}
	return err
}

// apply takes the table's position before the event.
func (c *rowChange) apply(from position) error {
	s, t := c.stream, c.table
	if t.Foreign {
		if err := s.adopt(t); err != nil {
			return err
		}
	}
	v, err := t.judge(&c.stamp, delivery{s.options.Carrier, c.event.WentBack}, c)
	if err != nil {
		return err
	}
	if v == repeat {
		s.options.Counts.repeats.Add(1)
		return s.endHeld()
	}
	entry, err := c.entry()
	if err != nil {
		return err
	}
	if c.stamp.op == changeevent.Truncate {
		t.remember(entry, from)
		return c.truncate()
	}
	if err := c.write(v); err != nil {
		return err
	}
	t.remember(entry, from)
	t.inOrder++
	if t.inOrder > keepWindow && s.options.DryRun == nil {
		t.recall = nil
	}
	s.record(t, v == overwrite)
	return nil
}

// truncate is recorded only afterwards, since doing it again after a crash loses nothing.
func (c *rowChange) truncate() error {
	s := c.stream
	outcome, err := s.writer.Define(apply.Statement{
		SQL: "TRUNCATE TABLE " + sqltext.Name(c.table.source), At: c.event.At, Time: c.stamp.time(),
		Checkpoints: s.store.checkpoint(c.table).appendTo(nil),
	})
	switch {
	case err != nil:
	case outcome == apply.Filtered:
		s.options.Counts.filtered.Add(1)
	default:
		s.options.Counts.truncates.Add(1)
	}
	return err
}

// unchecked reports whether a dry run would have changed the table, so that its definition is out of date.
func (c *rowChange) unchecked() bool { return c.stream.pretended[c.table.source] }

// read decodes the event's images, once.
func (c *rowChange) read() error {
	if c.layout != nil {
		return nil
	}
	l, err := c.findLayout()
	if err != nil {
		return err
	}
	before, after := images(c.event.Event)
	keyOnly := l.plan.Keyed() && !c.table.needsBefore
	if err := c.after.decode(l, "after", l.after, after, false); err != nil {
		return err
	}
	if err := c.before.decode(l, "before", l.before, before, keyOnly); err != nil {
		return err
	}
	c.layout = l
	return nil
}

func (c *rowChange) findLayout() (*layout, error) {
	latest := &c.table.layouts[0]
	switch c.stamp.op {
	case changeevent.Update:
		latest = &c.table.layouts[1]
	case changeevent.Delete:
		latest = &c.table.layouts[2]
	default:
	}
	if (*latest).fits(c.event.Event) {
		return *latest, nil
	}
	l, err := c.stream.newLayout(c.table, c.event.Event)
	if err == nil {
		err = c.checkFields(l)
	}
	if err == nil {
		*latest = l
	}
	return l, err
}

// fields is what a table's rows looked like after its latest schema change.
type fields struct {
	signature uint64
	changedAt position
}

// checkFields notices rows that change their fields without a schema change, or that lack a column.
func (c *rowChange) checkFields(l *layout) error {
	t := c.table
	if l.after == nil {
		return nil
	}
	now := fields{l.signature(), position{file: t.changedAt.file, offset: t.changedAt.offset}}
	last, known := c.stream.fields[t.source]
	same := last.signature == now.signature
	unexplained := known && !same && last.changedAt == now.changedAt || !l.complete && !same
	if unexplained && c.event.AwaitSchema {
		return aheadError{fmt.Errorf("%w: the row has other fields than %s or than the rows before it",
			apply.ErrValue, t.target)}
	}
	c.stream.fields[t.source] = now
	return nil
}

func (c *rowChange) write(v verdict) error {
	s, t := c.stream, c.table
	if c.unchecked() {
		if err := s.writer.Flush(); err != nil {
			return err
		}
		_, err := fmt.Fprintf(s.options.DryRun, "/* %s is not checked: its table would have been changed above */;\n",
			c.event.At)
		return err
	}
	if err := c.fill(); err != nil {
		return err
	}
	if v == replace {
		c.notice(fmt.Sprintf("the snapshot of %s starts again, so the rows of the earlier one are removed from %s",
			t.source, t.target))
		if err := s.writer.Clear(t.source); err != nil {
			return err
		}
	}
	if c.change.Op == apply.Delete {
		if err := c.warnOfCascades(); err != nil {
			return err
		}
		if c.layout.plan.Keyed() && lacksValue(c.event.Before.Raw()) {
			s.held = holdDelete(c)
			return nil
		}
	}
	return s.writer.Add(&c.change)
}

// fill turns the images into the engine's change.
func (c *rowChange) fill() error {
	l, change := c.layout, &c.change
	*change = apply.Change{Plan: l.plan, At: c.event.At, Time: c.stamp.time(), Idempotent: true}
	if l.before != nil {
		change.Before = c.before.row()
	}
	if l.after != nil {
		change.After = c.after.row()
	}
	switch {
	case !l.plan.Keyed() && c.before.missing != nil:
		return c.before.missing
	case c.stamp.op == changeevent.Delete:
		change.Op = apply.Delete
	case c.stamp.op == changeevent.Update:
		change.Op = apply.Update
	case c.stamp.incremental && !l.plan.Keyed():
		return fmt.Errorf("%w: an incremental snapshot sends rows that may be there already, "+
			"and %s has no key to find them by; add one", ErrSnapshot, c.table.target)
	case c.stream.held != nil:
		return c.stream.joinHeld(c)
	default:
		return c.after.missing
	}
	return nil
}

// warnOfCascades speaks up once for a table whose deletes, on the source, change rows that no event tells of.
func (c *rowChange) warnOfCascades() error {
	t := c.table
	if t.checkedDelete {
		return nil
	}
	t.checkedDelete = true
	rows, err := c.stream.writer.Query("SELECT constraint_schema, table_name " +
		"FROM information_schema.referential_constraints " +
		"WHERE (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL')) " +
		"AND unique_constraint_schema=" + sqltext.String(t.target.Schema) +
		" AND referenced_table_name=" + sqltext.String(t.target.Table))
	for _, row := range rows {
		c.notice(fmt.Sprintf("a foreign key of %s.%s cascades from %s; apply changes only the rows that events name, "+
			"and a source may log no events for cascaded rows", row[0], row[1], t.target))
	}
	return err
}

// lacksValue reports whether an image may hold the connector's placeholder, as text or in any binary mode.
func lacksValue(row []byte) bool {
	return bytes.Contains(row, []byte("__debezium_unavailable")) ||
		bytes.Contains(row, []byte("X19kZWJleml1bV91bmF2")) || bytes.Contains(row, []byte("5f5f646562657a69756d"))
}
