package debezium

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/jsonspan"
)

// stamp is everything that tells one event from another.
type stamp struct {
	position
	op  changeevent.Op // zero for a schema change
	row uint64
	// order is the event's number in its transaction, or 0. A connector that restarts there may count anew.
	order uint64
	// content is a digest of the operation and its images, and digest one of those and order.
	content, digest uint64
	// millis is when the source ran the change, and handledAt when the connector read a snapshot's row.
	// Either may be 0.
	millis, handledAt uint64

	snapshot, incremental bool
	// interrupts is set for a snapshot with a server id, which only a connector that has read the log knows.
	interrupts    bool
	opens, closes bool // the first and last row of a table's snapshot
}

func readStamp(e *changeevent.Event) (s stamp, err error) {
	var pos, row, server jsonspan.Value
	var phase []byte
	for name, value := range e.Source.Members() {
		switch string(name) {
		case "name":
			s.source = string(value.Text())
		case "file":
			s.file = string(value.Text())
		case "gtid":
			s.gtid = parseGTID(value.Text())
		case "ts_ms":
			s.millis = hint(value)
		case "pos":
			pos = value
		case "row":
			row = value
		case "server_id":
			server = value
		case "snapshot":
			phase = bytes.Trim(value.Raw(), `"`)
		}
	}
	s.op, s.order = e.Op, hint(e.Transaction.Get("total_order"))
	s.setPhase(strings.ToLower(string(phase)))
	if err := s.setNumbers(pos, row, server); err != nil {
		return s, err
	}
	s.identify(e)
	if s.snapshot {
		s.handledAt = e.HandledAt()
	}
	return s, nil
}

func (s *stamp) setPhase(phase string) {
	s.incremental = phase == "incremental"
	s.opens, s.closes = strings.HasPrefix(phase, "first"), strings.HasPrefix(phase, "last")
	switch s.op {
	case changeevent.Read:
		s.snapshot = !s.incremental
	case changeevent.Update, changeevent.Delete, changeevent.Truncate:
	default: // schema changes, and the creates that old connectors send for a snapshot
		s.snapshot = phase == "true" || s.opens || s.closes
	}
}

func (s *stamp) setNumbers(pos, row, server jsonspan.Value) (err error) {
	const needed = "it is missing or empty, and without a position a repeat cannot be told from a new event"
	// Flink CDC gives its snapshot's rows no log file, which puts them before all else.
	if s.file == "" && (s.op != changeevent.Read || s.incremental) {
		return changeevent.BadField("source.file", needed)
	}
	if pos.Empty() {
		return changeevent.BadField("source.pos", needed)
	}
	s.offset, err = count("source.pos", pos)
	if err != nil {
		return err
	}
	s.row, err = count("source.row", row)
	if err != nil {
		return err
	}
	s.server, err = count("source.server_id", server)
	s.interrupts = s.snapshot && s.server != 0
	if s.incremental {
		s.server = 0 // It is that of the latest event of any kind, such as a replica's own heartbeat.
	}
	return err
}

func count(field string, v jsonspan.Value) (uint64, error) {
	if v.Empty() {
		return 0, nil
	}
	n, err := strconv.ParseUint(string(v.Raw()), 10, 64)
	if err != nil {
		return 0, changeevent.BadField(field, "expected a whole number that is not negative")
	}
	return n, nil
}

// hint reads a number that an event may lack. One that cannot be read tells nothing.
func hint(v jsonspan.Value) uint64 {
	n, _ := count("", v)
	return n
}

// time returns when the source ran the change, or the zero time.
func (s *stamp) time() time.Time {
	if s.millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(s.millis))
}

// identify digests what a connector sends alike each time; its timestamps differ.
// Digests are stored, so this and the functions below are part of the status format.
func (s *stamp) identify(e *changeevent.Event) {
	after := digest(e.After)
	if s.snapshot {
		s.content, s.digest = after, after
		return
	}
	operation, before := mix(uint64(e.Op), s.row), digest(e.Before)
	s.content = mix(mix(mix(operation, 0), before), after)
	s.digest = s.content
	if order := digest(e.Transaction.Get("total_order")); order != 0 {
		s.digest = mix(mix(mix(operation, order), before), after)
	}
}

// digest does not depend on white space, escapes or the order of members.
func digest(v jsonspan.Value) (sum uint64) {
	switch v.Kind() {
	case jsonspan.Missing, jsonspan.Null:
	case jsonspan.String:
		sum = mix(1, xxhash.Sum64(v.Text()))
	case jsonspan.Object:
		for name, member := range v.Members() {
			sum += mix(xxhash.Sum64(name), digest(member))
		}
	case jsonspan.Array:
		for element := range v.Elements() {
			sum = mix(sum, digest(element))
		}
	default:
		sum = xxhash.Sum64(v.Raw())
	}
	return sum
}

func mix(a, b uint64) uint64 {
	var pair [16]byte
	binary.LittleEndian.PutUint64(pair[:], a)
	binary.LittleEndian.PutUint64(pair[8:], b)
	return xxhash.Sum64(pair[:])
}
