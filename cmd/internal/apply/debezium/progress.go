package debezium

import (
	"fmt"
	"slices"
)

// progress is how far one table has come: its row in the status table.
type progress struct {
	at      position // of the latest row change
	row     uint64   // the highest row number there
	ordinal uint64   // how many events there are applied
	// trail tells the events at that position apart. In the binary log it holds the digest of each.
	// In a snapshot it holds the value of running after rows 1, 2, 4, 8 and so on.
	trail []uint64

	snapshot bool   // the events at that position are a snapshot's
	finished bool   // its last row is among them
	alone    bool   // the table was empty when it began
	running  uint64 // the digest of its rows, in order

	changedAt position // of the latest schema change
}

// hasRows reports whether any row change has been applied.
func (p *progress) hasRows() bool { return p.ordinal > 0 }

// verdict is what to do with an event.
type verdict uint8

const (
	repeat    verdict = iota // pass over it
	fresh                    // apply it
	overwrite                // probably a repeat, but harmless to write and not proven
	replace                  // empty the table of an abandoned snapshot, then apply it
)

// maxTrail bounds the status row. A rows event in the binary log holds far fewer rows.
const maxTrail = 1 << 16

// admit refuses a position that cannot be compared with the table's.
func (p *progress) admit(at position) error {
	for _, known := range [...]position{p.at, p.changedAt} {
		if !at.sameLog(known) {
			return fmt.Errorf("%w: the event is at %s and the table at %s, which cannot be compared; "+
				"if the source has changed and the input holds nothing already applied, delete the table's apply_status row", ErrPosition, at, known)
		}
	}
	return nil
}

func (p *progress) moveTo(s stamp) {
	if s.server == 0 {
		s.server = p.at.server
	}
	*p = progress{at: s.position, snapshot: s.snapshot, changedAt: p.changedAt}
}

// judgeChange decides about an event from the binary log, and counts it if it is new.
//
// Row numbers alone cannot decide: a key change is two events with one number, and in a
// compressed transaction every statement has the same position and starts again at row 0.
func (p *progress) judgeChange(s stamp) (verdict, error) {
	switch order := s.compare(p.at); {
	case order < 0:
		return repeat, nil
	case order > 0 || p.snapshot:
		p.moveTo(s)
	case s.row > p.row && !s.incremental:
	case slices.Contains(p.trail, s.digest):
		return repeat, nil
	case len(p.trail) < maxTrail || s.incremental:
	case p.ordinal <= p.row+1:
		return repeat, nil // the numbers never started again, so they do decide
	default:
		return repeat, fmt.Errorf("%w: more than %d changes to one table share the position %s, too many to tell from repeats; "+
			"turn off binlog_transaction_compression (on MariaDB, turn on binlog_legacy_event_pos) and take a new snapshot", ErrPosition, maxTrail, s.position)
	}
	p.row = max(p.row, s.row)
	p.ordinal++
	if len(p.trail) < maxTrail {
		p.trail = append(p.trail, s.digest)
	}
	return fresh, nil
}
