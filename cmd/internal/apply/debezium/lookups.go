package debezium

import (
	"github.com/tableroute/tableroute/internal/changeevent"
)

// These methods make a rowChange the lookups of its table's judgement.

func (c *rowChange) keyed() (bool, error) {
	if c.unchecked() {
		return true, nil
	}
	err := c.read()
	return err == nil && c.layout.plan.Keyed(), err
}

func (c *rowChange) empty() (bool, error) {
	if c.unchecked() {
		return true, nil
	}
	return c.stream.writer.Empty(c.table.source)
}

func (c *rowChange) holdsRow() (bool, error) {
	if c.unchecked() {
		return false, nil
	}
	if err := c.read(); err != nil {
		return false, err
	}
	return c.stream.writer.Holds(c.layout.plan, c.after.row())
}

func (c *rowChange) entry() (entry, error) {
	e := newEntry(c.stamp)
	if c.stamp.op == changeevent.Truncate {
		e.keys = [2]uint64{everyKey, everyKey}
		return e, nil
	}
	if c.unchecked() {
		return e, nil
	}
	if err := c.read(); err != nil {
		return e, err
	}
	switch l := c.layout; {
	case !l.plan.Keyed() && c.stamp.snapshot:
		e.keys = [2]uint64{everyKey, everyKey}
	case !l.plan.Keyed():
		// Equal rows are interchangeable, and a change that finds none stops the run.
	case l.after == nil:
		e.keys[0] = c.before.key(l)
		e.keys[1] = e.keys[0]
	case l.before == nil:
		e.keys[0] = c.after.key(l)
		e.keys[1] = e.keys[0]
	default:
		e.keys = [2]uint64{c.before.key(l), c.after.key(l)}
	}
	return e, nil
}

func (c *rowChange) window() (r *recall, err error) {
	t := c.table
	t.inOrder = 0
	if t.recall == nil {
		r, err = c.stream.store.readWindow(t)
		if err != nil {
			return nil, err
		}
		t.recall = r
	}
	return t.recall, nil
}

// sample is nil in a dry run, which adds nothing to it.
func (c *rowChange) sample() (*sample, error) {
	r, err := c.window()
	if err != nil || c.stream.options.DryRun != nil {
		return nil, err
	}
	if r.sample == nil {
		r.sample, err = c.stream.store.readSample(c.table)
	}
	return r.sample, err
}

func (c *rowChange) notice(text string) { c.stream.options.Notice(text) }
