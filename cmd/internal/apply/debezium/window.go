package debezium

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/internal/changeevent"
)

// A table's window is its latest applied events. It tells a repeat from an event that merely comes late.
// The target holds it as a ring of chunks; it is read only when an event is behind its table.
const (
	chunkSize    = 128
	windowChunks = 256
	windowSize   = chunkSize * windowChunks
)

// entry is what a window remembers of an event.
type entry struct {
	// identity is a digest of the content and of its transaction: the GTID, or else the position.
	identity uint64
	place    place
	order    uint32 // its number in the transaction, or the end of the time at which a snapshot read it
	// keys are digests of the row's key before and after, or one of the constants below.
	keys [2]uint64
	op   changeevent.Op
}

const (
	noKey    = 0 // the change has the same effect whenever it comes
	everyKey = 1 // it may touch any row
)

// place is a position and a row number, in little room.
type place struct {
	gtid         gtid
	offset       uint64
	logFile, row uint32
}

func (p place) compare(q place) int {
	return cmp.Or(p.gtid.compare(q.gtid), p.compareInLog(q), cmp.Compare(p.row, q.row))
}

func (p place) compareInLog(q place) int {
	return cmp.Or(cmp.Compare(p.logFile, q.logFile), cmp.Compare(p.offset, q.offset))
}

func newEntry(s stamp) entry {
	_, file := s.log()
	e := entry{place: place{s.gtid, s.offset, uint32(file), uint32(s.row)}, order: uint32(s.order), op: s.op}
	if s.snapshot {
		e.op, e.order = changeevent.Read, uint32(s.handledAt)
	}
	if s.gtid.series == 0 || e.op == changeevent.Read {
		e.identity = mix(s.content, mix(xxhash.Sum64String(s.file), s.offset))
	} else {
		e.identity = mix(s.content, mix(uint64(s.gtid.series), s.gtid.number))
	}
	return e
}

// chunk is a run of a window's entries.
type chunk struct {
	number  uint64
	floor   position // the table's position before its first entry
	entries []entry  // only ever appended to, so that a checkpoint can keep a prefix
}

// appendEntries writes each number as its difference from the entry before, which is mostly small.
func appendEntries(dst []byte, entries []entry) []byte {
	var last place
	for i := range entries {
		e := &entries[i]
		dst = binary.LittleEndian.AppendUint64(dst, e.identity)
		dst = binary.LittleEndian.AppendUint64(dst, e.keys[0])
		for _, n := range [...]uint64{
			uint64(e.op), e.keys[0] ^ e.keys[1], uint64(e.order), uint64(e.place.row),
			uint64(e.place.gtid.series ^ last.gtid.series), e.place.gtid.number - last.gtid.number,
			uint64(e.place.logFile ^ last.logFile), e.place.offset - last.offset,
		} {
			dst = binary.AppendUvarint(dst, n)
		}
		last = e.place
	}
	return dst
}

var errDamaged = errors.New("its entries are damaged")

func parseEntries(data []byte) (entries []entry, err error) {
	const fixed = 16
	var last place
	for len(data) > 0 {
		if len(data) < fixed {
			return nil, errDamaged
		}
		identity, key := binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
		data = data[fixed:]
		var n [8]uint64
		for i := range n {
			var size int
			n[i], size = binary.Uvarint(data)
			if size <= 0 {
				return nil, errDamaged
			}
			data = data[size:]
		}
		last = place{
			gtid:    gtid{last.gtid.series ^ uint32(n[4]), last.gtid.number + n[5]},
			logFile: last.logFile ^ uint32(n[6]), offset: last.offset + n[7], row: uint32(n[3]),
		}
		entries = append(entries, entry{identity, last, uint32(n[2]), [2]uint64{key, key ^ n[1]}, changeevent.Op(n[0])})
	}
	return entries, nil
}
