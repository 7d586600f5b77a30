package debezium

import (
	"cmp"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/routing"
)

// Event is a change event, and what its carrier knows about it.
type Event struct {
	*changeevent.Event
	At apply.Position

	// WentBack says that its partition has delivered a later event before, as when the connector starts again.
	WentBack bool
	// AwaitSchema makes a row whose fields suggest a schema change that has not come an [ErrAhead].
	AwaitSchema bool

	stamp stamp
	err   error // why it has no stamp
}

// NewEvent reads an event's position. It borrows e.
func NewEvent(e *changeevent.Event, at apply.Position) Event {
	event := Event{Event: e, At: at}
	if e.Kind == changeevent.RowChange || e.Kind == changeevent.SchemaChange {
		event.stamp, event.err = readStamp(e)
	}
	return event
}

// Time returns when the source ran the change, or the zero time.
func (e *Event) Time() time.Time { return e.stamp.time() }

// Order returns the event's place among all that its connector sent. It is false for one that has none.
func (e *Event) Order() (Order, bool) {
	s := &e.stamp
	if e.err != nil || e.Kind != changeevent.RowChange && e.Kind != changeevent.SchemaChange {
		return Order{}, false
	}
	o := Order{At: s.position, Millis: s.millis, Phase: logPhase, Steps: [3]uint64{s.order, s.row, 1}}
	switch {
	case s.snapshot && e.Kind == changeevent.SchemaChange:
		o.Phase, o.Steps = schemaPhase, [3]uint64{}
	case s.opens:
		o.Phase, o.Steps = rowsPhase, [3]uint64{s.handledAt, firstRow}
	case s.closes:
		o.Phase, o.Steps = rowsPhase, [3]uint64{s.handledAt, lastRow}
	case s.snapshot:
		o.Phase, o.Steps = rowsPhase, [3]uint64{s.handledAt, middleRow}
	case s.op == changeevent.Delete:
		o.Steps[2] = 0 // The two halves of a key change share a row number.
	}
	return o, true
}

// Order sorts one connector's events as it sent them. The zero Order is before all others. It is stored as JSON.
type Order struct {
	At     position  `json:"at"`
	Millis uint64    `json:"ts_ms"`
	Phase  uint8     `json:"phase"`
	Steps  [3]uint64 `json:"steps"` // within the phase, the most significant first
}

// What comes at one position, in order.
const (
	schemaPhase = iota // a snapshot's statements
	rowsPhase          // its rows
	logPhase
)

// The rows of a snapshot that have one time, in order.
const (
	firstRow = iota
	middleRow
	lastRow
)

// Source returns the connector's name, which is its topic.prefix.
func (o *Order) Source() string { return o.At.source }

// Compare returns a negative number if o was sent before other, and 0 if nothing tells.
func (o *Order) Compare(other *Order) int {
	if order := o.ComparePositions(other); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(o.Phase, other.Phase), cmp.Compare(o.Steps[0], other.Steps[0]),
		cmp.Compare(o.Steps[1], other.Steps[1]), cmp.Compare(o.Steps[2], other.Steps[2]))
}

// InSnapshot reports whether the event is a row of a snapshot.
func (o *Order) InSnapshot() bool { return o.Phase == rowsPhase }

// IsMarked reports whether the event is the first or last row of a snapshot, which no other row can equal.
func (o *Order) IsMarked() bool { return o.InSnapshot() && o.Steps[1] != middleRow }

// ComparePositions is Compare without regard to the order at one position.
func (o *Order) ComparePositions(other *Order) int {
	p, q := &o.At, &other.At
	if order := p.gtid.compare(q.gtid); order != 0 {
		return order
	}
	order := p.compareInLog(*q)
	switch {
	case p.file == q.file:
		if p.sameTransaction(*q) && distance(p.offset, q.offset) > wrap/2 {
			return -order
		}
	case p.gtid.series != q.gtid.series && o.Millis != 0 && other.Millis != 0:
		// They may be in two servers' logs, and only the clock spans both.
		return cmp.Or(cmp.Compare(o.Millis, other.Millis), order)
	}
	return order
}

// Table returns the source table of a row change, as the stream's target spells names.
func (s *Stream) Table(e *Event) routing.Name {
	if s.foldsCase {
		return e.Name().Fold()
	}
	return e.Name()
}
