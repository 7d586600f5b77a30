package binlog

import (
	"bytes"
	"fmt"

	event "github.com/tableroute/tableroute/internal/binlogevent"
)

// transaction is what the stream knows of the transaction that it is in.
type transaction struct {
	gtid   event.GTID // zero if it has none, or the dump began after it
	origin string
	// start is the GTID event, until the client has it.
	start event.Event
	// needsCommit is set once the relay has made a group of a statement that stood alone.
	needsCommit bool
	// standalone is set while nothing but a single statement can complete the transaction.
	standalone bool
	// opening is set if the latest event belongs with the GTID, before any change.
	opening bool
	// xid is set in an XA transaction of MySQL, as its statements spell it.
	xid string
	// schema is the default schema at BEGIN, which MariaDB does not log.
	schema string
	// statements counts those that have come, the current one included.
	statements uint64
}

// place is a point in the source's history.
// Places with the same origin are ordered, though GTIDs not always as in the log.
type place struct {
	Origin   string
	Sequence uint64
}

// moment is a point in the source's history, by each of the means that may tell its order.
type moment struct {
	At          place  `json:"at"` // the transaction's GTID, or else the coordinates
	Coordinates place  `json:"coordinates"`
	Time        uint32 `json:"time,omitempty"`
}

// before goes by coordinates within one log. After a change of source it goes by GTIDs, or else by the clock.
func (m moment) before(other moment) bool {
	switch {
	case m.Coordinates.Origin == other.Coordinates.Origin:
		return m.Coordinates.Sequence < other.Coordinates.Sequence
	case m.At.Origin == other.At.Origin:
		return m.At.Sequence < other.At.Sequence
	}
	return m.Time < other.Time
}

// marks holds a sequence number for each origin.
type marks map[string]uint64

func (m marks) raise(to place) { m[to.Origin] = max(m[to.Origin], to.Sequence) }

// after reports whether the mark of a place's origin lies beyond it.
func (m marks) after(at place) bool { return at.Sequence < m[at.Origin] }

func (s *Stream) begin(e event.Event) error {
	gtid, opens, err := e.GTID()
	if err != nil {
		return err
	}
	previous := s.transaction
	if previous.origin != "" {
		s.reached.raise(place{previous.origin, previous.gtid.Sequence + 1})
	}
	s.transaction = transaction{gtid: gtid, origin: previous.origin, standalone: !opens, opening: true}
	previous.gtid.Sequence = gtid.Sequence
	switch {
	case gtid == event.GTID{}:
		s.transaction.origin = ""
	case gtid != previous.gtid || previous.origin == "":
		s.transaction.origin = gtid.Origin()
	}
	return nil
}

// follow notes what a statement does to the transaction.
func (s *Stream) follow(st statement) {
	startsWith := func(prefix string) bool { return bytes.HasPrefix(st.sql, []byte(prefix)) }
	t := &s.transaction
	t.statements++
	if xid, ok := bytes.CutPrefix(st.sql, []byte("XA START ")); ok || string(st.sql) == "BEGIN" {
		t.standalone, t.opening, t.schema = false, true, st.context.Schema
		if ok {
			t.xid = string(xid)
		}
	} else if len(s.opening) > 0 {
		t.opening = startsWith("SAVEPOINT ") || startsWith("ROLLBACK TO ") || startsWith("XA END ")
	}
}

// place returns the transaction's GTID, which survives a change of source, or else the coordinates.
func (s *Stream) place() place {
	if s.transaction.origin == "" {
		return s.position.place()
	}
	return place{s.transaction.origin, s.transaction.gtid.Sequence}
}

func (s *Stream) now() moment { return moment{At: s.place(), Coordinates: s.position.place()} }

func (s *Stream) describePlace() string {
	coordinates := fmt.Sprintf("%s:%d", s.position.file, s.position.source)
	if s.transaction.origin == "" {
		return coordinates
	}
	return fmt.Sprintf("GTID %s, %s", s.transaction.gtid, coordinates)
}
