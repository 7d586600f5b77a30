package debezium

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/jsonspan"
)

// position is a place in a source's binary log. The zero position is before all others.
type position struct {
	source string // the connector's name for the server
	server uint64 // 0 when unknown, as in a snapshot
	file   string
	offset uint64
}

func (p position) String() string {
	return fmt.Sprintf("%s:%d of source %q (server id %d)", p.file, p.offset, p.source, p.server)
}

// log splits binlog.000042 into its name and its number, which can outgrow its padding.
func (p position) log() (name string, number uint64) {
	name = strings.TrimRight(p.file, "0123456789")
	number, _ = strconv.ParseUint(p.file[len(name):], 10, 64) // a log without a number has one file
	return name, number
}

// sameLog reports whether the two positions can be compared.
func (p position) sameLog(q position) bool {
	if p.file == "" || q.file == "" {
		return p.source == q.source || p.source == "" || q.source == ""
	}
	pName, _ := p.log()
	qName, _ := q.log()
	return p.source == q.source && pName == qName && (p.server == q.server || p.server == 0 || q.server == 0)
}

func (p position) compare(q position) int {
	if p.file == q.file {
		return cmp.Compare(p.offset, q.offset)
	}
	_, pNumber := p.log()
	_, qNumber := q.log()
	return cmp.Or(cmp.Compare(pNumber, qNumber), cmp.Compare(p.offset, q.offset), cmp.Compare(p.file, q.file))
}

// stamp is everything that tells one event from another.
type stamp struct {
	position
	row    uint64
	digest uint64
	// handledAt is when the connector read a snapshot's row, or 0.
	handledAt uint64

	snapshot, incremental bool
	opens, closes         bool // the first and last row of a table's snapshot
}

func readStamp(e *changeevent.Event) (s stamp, err error) {
	var pos, row, server jsonspan.Value
	var phase string
	for name, value := range e.Source.Members() {
		switch string(name) {
		case "name":
			s.source = string(value.Text())
		case "file":
			s.file = string(value.Text())
		case "pos":
			pos = value
		case "row":
			row = value
		case "server_id":
			server = value
		case "snapshot":
			phase = strings.ToLower(strings.Trim(string(value.Raw()), `"`))
		}
	}
	s.setPhase(phase, e.Op)
	const needed = "it is missing or empty, and without a position a repeat cannot be told from a new event"
	// Flink CDC gives its snapshot's rows no log file, which puts them before all else.
	if s.file == "" && (e.Op != changeevent.Read || s.incremental) {
		return s, changeevent.BadField("source.file", needed)
	}
	if pos.Empty() {
		return s, changeevent.BadField("source.pos", needed)
	}
	if s.offset, err = count("source.pos", pos); err != nil {
		return s, err
	}
	if s.row, err = count("source.row", row); err != nil {
		return s, err
	}
	s.server, err = count("source.server_id", server)
	s.digest = s.identify(e)
	if s.snapshot {
		s.handledAt = e.HandledAt()
	}
	return s, err
}

func (s *stamp) setPhase(phase string, op changeevent.Op) {
	s.incremental = phase == "incremental"
	s.opens, s.closes = strings.HasPrefix(phase, "first"), strings.HasPrefix(phase, "last")
	switch op {
	case changeevent.Read:
		s.snapshot = !s.incremental
	case changeevent.Update, changeevent.Delete, changeevent.Truncate:
	default: // schema changes, and the creates that old connectors send for a snapshot
		s.snapshot = phase == "true" || s.opens || s.closes
	}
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

// identify digests what a connector sends alike each time; its timestamps differ.
// Digests are stored, so this and the functions below are part of the status format.
func (s *stamp) identify(e *changeevent.Event) uint64 {
	if s.snapshot {
		return digest(e.After)
	}
	order := digest(e.Transaction.Get("total_order"))
	return mix(mix(mix(mix(uint64(e.Op), s.row), order), digest(e.Before)), digest(e.After))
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

func digestOf(parts ...string) uint64 { return xxhash.Sum64String(strings.Join(parts, "\x00")) }
