package debezium

import (
	"fmt"
	"slices"
)

// progress is how far one table has come. The status table holds all of it but the marks.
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

	marks
}

// marks is the rest of a table's progress, which is stored with its window as JSON.
type marks struct {
	// Newest is the latest time of any applied event, so that a later one cannot be a repeat.
	Newest uint64 `json:"newest_ms,omitempty"`
	// Order is the highest number in its transaction of an event at the table's position.
	Order uint64 `json:"order,omitempty"`
	// Began is the offset of the table's first event in the transaction at its position.
	Began uint64 `json:"began,omitempty"`
	// HandledAt is when the connector read the latest row of the snapshot at its position.
	HandledAt uint64 `json:"handled_at,omitempty"`
	// Carrier is the [Options.Carrier] that brought the table to its position.
	Carrier uint64 `json:"carrier,omitempty"`
	// Former is the log that the connector read before it moved to another server, or nil.
	Former *formerLog `json:"former,omitempty"`
	// SampledFrom is the table's position when its sample began, or nil if it has none that is whole.
	SampledFrom *position `json:"sampled_from,omitempty"`
	// Blocking says that the latest snapshot may hold changes from after its position, up to BlockingUntil.
	Blocking      bool   `json:"blocking,omitempty"`
	BlockingUntil uint64 `json:"blocking_until_ms,omitempty"`
	// Foreign says that the target had this table before the stream came, and that no rule sends anything to it.
	Foreign bool `json:"foreign,omitempty"`
}

// hasRows reports whether any row change has been applied.
func (p *progress) hasRows() bool { return p.ordinal > 0 }

// isKnown reports whether the stream has written the table.
func (p *progress) isKnown() bool { return p.hasRows() || p.changedAt.file != "" || p.Former != nil }

func (p *progress) changedSince(s stamp) bool { return s.compare(p.changedAt) < 0 }

// verdict is what to do with an event.
type verdict uint8

const (
	repeat    verdict = iota // pass over it
	fresh                    // apply it
	overwrite                // probably a repeat, but harmless to write and not proven
	replace                  // empty the table of an abandoned snapshot, then apply it
	behind                   // the table has gone past it, so only its window can tell
	late                     // it is behind and new: apply it if that is safe
)

// maxTrail bounds the status row. A rows event in the binary log holds far fewer rows.
const maxTrail = 1 << 16

// admit refuses a position that cannot be compared with the table's.
func (p *progress) admit(at position) error {
	for _, known := range [...]*position{&p.at, &p.changedAt} {
		if !at.comparable(*known) {
			return fmt.Errorf("%w: the event is at %s and the table at %s, which cannot be compared; if the "+
				"source has changed and the input holds nothing already applied, delete the table's apply_status row",
				ErrPosition, at, *known)
		}
	}
	return nil
}

func (p *progress) moveTo(s stamp) {
	if s.server == 0 {
		s.server = p.at.server
	}
	if !s.sameTransaction(p.at) {
		p.Began = s.offset
	}
	p.Order, p.HandledAt, p.Carrier = 0, 0, 0
	*p = progress{at: s.position, snapshot: s.snapshot, changedAt: p.changedAt, marks: p.marks}
}

// judgeChange decides about an event from the binary log, and counts it if it is new.
//
// Row numbers alone cannot decide: a key change is two events with one number, and in a
// compressed transaction every statement has the same position and starts again at row 0.
func (p *progress) judgeChange(s stamp) (verdict, error) {
	switch order := s.compare(p.at); {
	case order < 0:
		return behind, nil
	case order > 0 || p.snapshot:
		p.moveTo(s)
	case s.row > p.row && !s.incremental:
	case slices.Contains(p.trail, s.digest):
		return repeat, nil
	case len(p.trail) < maxTrail || s.incremental:
	case p.ordinal <= p.row+1:
		return repeat, nil // the numbers never started again, so they do decide
	default:
		return repeat, fmt.Errorf("%w: more than %d changes to one table share the position %s, too many to tell from "+
			"repeats; turn off binlog_transaction_compression (on MariaDB, turn on binlog_legacy_event_pos) "+
			"and take a new snapshot", ErrPosition, maxTrail, s.position)
	}
	p.row, p.Order = max(p.row, s.row), max(p.Order, s.order)
	p.ordinal++
	if len(p.trail) < maxTrail {
		p.trail = append(p.trail, s.digest)
	}
	return fresh, nil
}

// mayBeRenumbered reports whether an event may be one that is applied, under other numbers: the connector
// has started again inside the table's latest transaction, and counts anew or reads another server's log.
func (p *progress) mayBeRenumbered(s stamp) bool {
	if s.sameTransaction(p.at) && s.file != p.at.file {
		return true
	}
	return s.order != 0 && s.order <= p.Order && s.row <= p.row && s.compare(p.at) == 0
}
