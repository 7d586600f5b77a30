package debezium

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/changeevent"
)

// lookups is what a table's judgement may ask about, with every earlier event applied.
type lookups interface {
	// keyed, holdsRow and entry are about the event at hand.
	keyed() (bool, error)
	holdsRow() (bool, error)
	entry() (entry, error)
	empty() (bool, error)
	window() (*recall, error)
	sample() (*sample, error)
	notice(text string)
}

// delivery is what a carrier can vouch for.
type delivery struct {
	carrier  uint64 // if it is not 0, it gives each of its records once
	wentBack bool
}

// brought reports whether the carrier has brought the table to its position.
func (d delivery) brought(t *table) bool { return d.carrier != 0 && d.carrier == t.Carrier }

// isFirst reports whether an event surely comes for the first time, as far as its carrier goes.
func (d delivery) isFirst(t *table) bool { return d.brought(t) && !d.wentBack }

const reorder = "put the table's rows and schema changes in the order of their positions"

// judge decides about a row event and moves the table on. It corrects the stamp's offset.
func (t *table) judge(s *stamp, d delivery, l lookups) (v verdict, err error) {
	if err := t.admit(s.position); err != nil {
		return repeat, err
	}
	s.offset, err = t.unwrap(*s, t.previous)
	if err != nil {
		return repeat, err
	}
	t.previous = s.position
	from := t.at
	v, err = t.judgeByPosition(*s, d, l)
	if v == behind && err == nil {
		v, err = t.judgeBehind(*s, d, l)
	}
	switch {
	case err != nil || v == repeat:
		return repeat, err
	case t.changedSince(*s):
		return repeat, fmt.Errorf("%w: this change to %s is at %s, before a schema change at %s:%d that is already "+
			"applied; %s", ErrPosition, t.source, s.position, t.changedAt.file, t.changedAt.offset, reorder)
	case v == late:
		err = t.checkLate(*s, d, l)
	case t.at != from:
		t.Carrier = d.carrier
	}
	if err == nil && !s.snapshot {
		err = t.checkOverlap(*s, l)
	}
	t.Newest = max(t.Newest, s.millis)
	return v, err
}

func (t *table) judgeByPosition(s stamp, d delivery, l lookups) (verdict, error) {
	switch {
	case t.Former.holds(s, t.at):
		return behind, nil
	case t.hasMoved(s):
		t.leaveLog()
	}
	if s.snapshot {
		return t.judgeSnapshotRow(s, d, l)
	}
	if t.mayBeRenumbered(s) {
		m, err := t.find(s, l)
		if m == seen || err != nil {
			return repeat, err
		}
		if s.file != t.at.file && t.at.file != "" {
			t.leaveLog()
		}
	}
	if t.snapshot && s.compare(t.at) >= 0 {
		if err := t.endReading(); err != nil {
			return repeat, err
		}
	}
	return t.judgeChange(s)
}

// find looks an event up in the window. With a key, one that is alike an applied one counts as unseen,
// since writing it again does no harm.
func (t *table) find(s stamp, l lookups) (match, error) {
	r, err := l.window()
	if err != nil {
		return unseen, err
	}
	e := newEntry(s)
	if m := r.find(&e); m != alike {
		return m, nil
	}
	keyed, err := l.keyed()
	if err == nil && !keyed {
		err = fmt.Errorf("%w: this change to %s, which has no key, equals an applied one of the same transaction, "+
			"and nothing tells whether it is that one again; %s", ErrPosition, t.source, reorder)
	}
	return unseen, err
}

// judgeBehind tells a repeat from a late event.
func (t *table) judgeBehind(s stamp, d delivery, l lookups) (verdict, error) {
	// Equal rows of a snapshot look alike, but a connector never sends one again behind later events.
	if !s.snapshot || !d.isFirst(t) {
		m, err := t.find(s, l)
		if m == seen || err != nil {
			return repeat, err
		}
	}
	r, err := l.window()
	switch {
	case err != nil:
		return repeat, err
	case r.covers(s):
		return late, nil
	case d.isFirst(t) || t.isNewer(s):
		return repeat, t.lateError(s, fmt.Sprintf("it is from before the last %d changes, which are all that is "+
			"remembered, or the source's log has started again", windowSize))
	}
	return repeat, t.checkOld(s, d, l)
}

// checkOld refuses an event from before the window if the sample shows that it is no repeat.
func (t *table) checkOld(s stamp, d delivery, l lookups) error {
	if t.isSampled(s) {
		sample, err := l.sample()
		if err != nil {
			return err
		}
		e := newEntry(s)
		switch sample.about(e.fingerprint()) {
		case wasApplied:
			return nil
		case notApplied:
			return t.lateError(s, fmt.Sprintf("the input goes back before the last %d changes, too far to put it "+
				"in its place, and others from there may be missing too", windowSize))
		case unknown:
		}
	}
	if d.carrier == 0 && !t.unproven {
		t.unproven = true
		l.notice(fmt.Sprintf("the input goes back to %s, before the last %d changes to %s; events from there that "+
			"cannot be checked are taken for repeats, which they are unless they come from another partition",
			s.position, windowSize, t.source))
	}
	return nil
}

// checkLate refuses a late event unless the table ends as it would have in the right order.
func (t *table) checkLate(s stamp, d delivery, l lookups) error {
	if t.unproven {
		return t.lateError(s, "earlier events, too old to be checked, were taken for repeats and may be missing too")
	}
	e, err := l.entry()
	if err != nil {
		return err
	}
	r, err := l.window()
	if err != nil {
		return err
	}
	if s.snapshot && d.isFirst(t) && !t.keyed() {
		e.keys = [2]uint64{noKey, noKey} // It is just one more row.
	}
	if obstacle := r.obstacle(&e); obstacle != "" {
		return t.lateError(s, obstacle)
	}
	return nil
}

func (t *table) lateError(s stamp, cause string) error {
	return fmt.Errorf("%w: this change to %s at %s has not been applied and comes after one at %s:%d, but %s; "+
		"%s, or read all partitions with --kafka",
		ErrPosition, t.source, s.position, t.at.file, t.at.offset, cause, reorder)
}

// checkOverlap refuses a change that a blocking snapshot may hold already, unless a key makes that harmless.
func (t *table) checkOverlap(s stamp, l lookups) error {
	if !t.Blocking || s.millis > t.BlockingUntil || t.BlockingUntil == 0 || s.op == changeevent.Truncate {
		return nil
	}
	keyed, err := l.keyed()
	if keyed || err != nil {
		return err
	}
	if s.op != changeevent.Delete {
		held, err := l.holdsRow()
		if !held || err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %s has no key, and this change was made before its blocking snapshot was read, "+
		"so the snapshot may hold it already; add a key, or take the snapshot again while nothing writes to the table",
		ErrSnapshot, t.source)
}
