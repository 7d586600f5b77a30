package debezium

import (
	"fmt"
	"math/bits"
)

// All rows of a snapshot share one position, and a table without a key may hold equal rows.
// So the rows are counted: a reading that begins with the snapshot's first row passes over
// as many as were applied, and checks on the way that they are the same ones.

// reading is one pass of the input over the snapshot that a table is at.
type reading struct {
	mode      readingMode
	fromStart bool // the input said that the snapshot begins here
	writes    bool // it writes the rows that it counts
	seen      uint64
	running   uint64
	handledAt uint64 // of its latest row
}

type readingMode uint8

const (
	undecided readingMode = iota
	counting
	passing
	writing
)

// rewind notes that the next snapshot row need not follow the last.
func (r *reading) rewind(fromStart bool) { *r = reading{fromStart: fromStart} }

// judgeSnapshotRow decides about a row of a snapshot, and counts it if it is new.
func (t *table) judgeSnapshotRow(s stamp, d delivery, c lookups) (v verdict, err error) {
	order := s.compare(t.at)
	if !t.hasRows() {
		order = 1 // even for a snapshot at the zero position
	}
	switch {
	case order < 0 || order == 0 && !t.snapshot:
		return behind, nil
	case order > 0 && t.changedSince(s):
		return fresh, nil // and refused as out of order
	case order > 0:
		v, err = t.beginSnapshot(s, c)
	case d.brought(t):
		finished := t.finished
		v, err = t.extendSnapshot(s, d, c)
		s.closes = s.closes || finished && v == fresh
		t.Carrier = d.carrier
	default:
		v, err = t.continueSnapshot(s, c)
	}
	if v == fresh && order == 0 && err == nil {
		err = t.checkTwin(s, c)
	}
	if v == fresh || v == replace {
		t.countRow(s)
	}
	t.reading.handledAt = s.handledAt
	if s.closes && err == nil {
		err = t.endReading()
	}
	return v, err
}

// extendSnapshot is for a carrier that gives no record twice. Its rows are all new, in whatever order
// they come, unless the connector has sent some messages twice, or has started the snapshot again.
func (t *table) extendSnapshot(s stamp, d delivery, c lookups) (verdict, error) {
	if d.wentBack {
		r, err := c.window()
		if err != nil || r.hasCopy(newEntry(s)) {
			return repeat, err
		}
	}
	restarts := (s.opens || t.finished) && t.HandledAt != 0 && s.handledAt > t.HandledAt
	if !restarts {
		return fresh, nil
	}
	keyed, err := c.keyed()
	switch {
	case keyed || err != nil:
		return fresh, err
	case !t.alone || t.keepsRows:
		return repeat, t.wouldDouble()
	}
	t.moveTo(s)
	t.alone = true
	return replace, nil
}

func (t *table) wouldDouble() error {
	return fmt.Errorf("%w: a new snapshot of %s begins, but %s has rows and no key, so they would be doubled; "+
		"add a key, empty it, or include the snapshot's schema changes", ErrSnapshot, t.source, t.target)
}

func (t *table) beginSnapshot(s stamp, c lookups) (verdict, error) {
	keyed, err := c.keyed()
	if err != nil {
		return repeat, err
	}
	empty, err := c.empty()
	v := fresh
	switch {
	case err != nil:
		return repeat, err
	case empty:
	case t.supersedes(s, keyed) && !t.keepsRows:
		v = replace
	case !keyed && t.hasRows():
		return repeat, t.wouldDouble()
	}
	if s.compare(t.changedAt) != 0 { // Otherwise its statements have told.
		t.Blocking = s.interrupts && t.hasRows() && !t.snapshot
	}
	t.moveTo(s)
	t.alone = empty || v == replace
	t.reading = reading{mode: writing}
	return v, nil
}

// supersedes reports whether a row at a later position surely begins a snapshot that takes the place of all
// that the table holds. With a key it may be a further part instead: of a snapshot with a condition, or of
// an incremental one, which old connectors do not mark as such.
func (t *table) supersedes(s stamp, keyed bool) bool {
	switch {
	case !t.snapshot || !t.alone:
		return false
	case keyed:
		return !t.finished && (s.opens || t.beganWith(s))
	default:
		return s.opens || t.finished || t.ordinal > 1
	}
}

func (t *table) beganWith(s stamp) bool { return len(t.trail) > 0 && t.trail[0] == mix(0, s.digest) }

func (t *table) continueSnapshot(s stamp, c lookups) (verdict, error) {
	isFirstRow := t.beganWith(s)
	// A row that is delivered again keeps its time.
	wentBack := s.handledAt != 0 && s.handledAt < t.reading.handledAt
	switch keyed := t.keyed(); {
	case s.opens, isFirstRow && (keyed || wentBack): // without a key, a later row may equal the first
		t.reading.rewind(true)
	case wentBack && !keyed && t.reading.mode == writing:
		t.reading.rewind(false)
	}
	if t.reading.mode == undecided {
		if isFirstRow {
			t.reading.mode = counting
		} else if err := t.joinMidway(s, c); err != nil {
			return repeat, err
		}
	}
	switch t.reading.mode {
	case writing:
		return fresh, nil
	case counting:
		return t.recount(s, c)
	default:
		return behind, nil
	}
}

// joinMidway decides about a reading that does not begin with the snapshot's first row.
func (t *table) joinMidway(s stamp, c lookups) error {
	if t.changedSince(s) {
		t.reading.mode = passing
		return nil
	}
	keyed, err := c.keyed()
	if err != nil {
		return err
	}
	held, err := c.holdsRow()
	switch restarted := t.reading.fromStart; {
	case err != nil:
		return err
	case held && t.finished && !restarted:
		t.reading.mode = passing
	case !held && !restarted:
		t.reading.mode = writing
	case keyed:
		t.forgetOrder()
	case restarted:
		return t.differentSnapshot()
	default:
		return fmt.Errorf("%w: the input begins in, or goes back to, the middle of the snapshot of %s, "+
			"which has no key, at a row that is already there, so a repeat cannot be told from an equal row; "+
			"feed the snapshot from its first row, with each row once", ErrSnapshot, t.source)
	}
	return nil
}

func (t *table) recount(s stamp, c lookups) (v verdict, err error) {
	r := &t.reading
	r.seen++
	r.running = mix(r.running, s.digest)
	// A connector that starts its snapshot again may send other rows under the same position.
	if !t.changedSince(s) {
		r.writes, err = c.keyed()
		if err != nil {
			return repeat, err
		}
	}
	if r.writes {
		v = overwrite
	}
	switch {
	case r.seen == t.ordinal && r.running == t.running:
		r.mode = writing
	case r.seen == t.ordinal || isMilestone(r.seen) && r.running != t.trail[bits.Len64(r.seen)-1]:
		return v, t.mismatch()
	}
	return v, nil
}

// endReading is called where no more rows of this reading can come.
func (t *table) endReading() (err error) {
	if t.reading.mode == counting {
		err = t.mismatch()
	}
	t.reading.rewind(false)
	return err
}

// mismatch handles a reading whose rows turned out not to be those that were applied.
func (t *table) mismatch() error {
	if !t.reading.writes {
		return t.differentSnapshot()
	}
	t.forgetOrder()
	return nil
}

func (t *table) differentSnapshot() error {
	return fmt.Errorf("%w: the snapshot of %s at %s has other rows, or another order, than the one that was applied; "+
		"empty %s, delete its apply_status row, and feed one snapshot from its first row",
		ErrSnapshot, t.source, t.at, t.target)
}

// forgetOrder makes this and every later reading write all rows, which a key makes harmless.
func (t *table) forgetOrder() {
	t.trail, t.finished, t.reading.mode = nil, false, writing
}

func (t *table) countRow(s stamp) {
	t.ordinal++
	t.running = mix(t.running, s.digest)
	t.finished, t.HandledAt = s.closes, max(t.HandledAt, s.handledAt)
	if t.Blocking {
		t.BlockingUntil = max(t.BlockingUntil, s.millis)
	}
	if isMilestone(t.ordinal) && len(t.trail) == bits.Len64(t.ordinal)-1 {
		t.trail = append(t.trail, t.running)
	}
}

func isMilestone(n uint64) bool { return bits.OnesCount64(n) == 1 }
