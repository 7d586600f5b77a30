package debezium

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/changeevent"
)

// A twin is a snapshot's row that equals an applied one and has the same time. In a table without a key it is
// either an equal row that was read in the same tick of the connector's clock, or a message that was sent twice.

// fineTicks is how many rows in a run must each have a tick of their own to show that no two rows share one.
const fineTicks = 16

// checkTwin refuses a twin if the clock is too fine for it to be another row, and otherwise warns.
func (t *table) checkTwin(s stamp, l lookups) error {
	if s.handledAt == 0 || t.keyed() {
		return nil
	}
	e := newEntry(s)
	inTick := func(known entry) bool { return known.op == changeevent.Read && known.order == e.order }
	isTwin := false
	for known := range t.latest {
		if isTwin || !inTick(known) {
			break
		}
		isTwin = known.identity == e.identity
	}
	if !isTwin {
		return nil
	}
	keyed, err := l.keyed()
	switch {
	case keyed || err != nil:
		return err
	case s.hasFineClock() && t.ticksDiffer():
		return fmt.Errorf("%w: %s has no key, and this row of its snapshot equals the one before it to the "+
			"microsecond, as a message does that was sent twice; leave it out of the input, or take a new snapshot "+
			"with producer.override.enable.idempotence=true", ErrSnapshot, t.source)
	case !t.warnedOfTwins:
		t.warnedOfTwins = true
		l.notice(fmt.Sprintf("the snapshot of %s, which has no key, has equal rows with the same time; "+
			"all are applied, "+
			"which doubles any that the connector sent twice, so run verify unless its producer is idempotent",
			t.source))
	}
	return nil
}

// hasFineClock reports whether handledAt counts micro- or nanoseconds, and has digits below the millisecond.
func (s *stamp) hasFineClock() bool {
	const leastMicros, leastNanos = 1e14, 1e17 // 1973 in each unit
	if s.handledAt >= leastNanos {
		return s.handledAt%1e6 != 0
	}
	return s.handledAt >= leastMicros && s.handledAt%1e3 != 0
}

// ticksDiffer reports whether the latest entries are fineTicks rows of a snapshot, no two with the same time.
func (t *table) ticksDiffer() bool {
	var ticks []uint32
	for known := range t.latest {
		if len(ticks) == fineTicks || known.op != changeevent.Read || slices.Contains(ticks, known.order) {
			break
		}
		ticks = append(ticks, known.order)
	}
	return len(ticks) == fineTicks
}

// latest yields the window's entries that are at hand, the newest first.
func (t *table) latest(yield func(entry) bool) {
	for _, entries := range [...][]entry{t.chunk.entries, t.fullChunk} {
		for _, e := range slices.Backward(entries) {
			if !yield(e) {
				return
			}
		}
	}
}
