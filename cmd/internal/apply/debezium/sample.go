package debezium

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

// A table's sample reaches back further than its window. It holds a fingerprint of each of the first 262,144
// events, then of one in two, one in four and so on, so it grows only with the logarithm of their number.
// An event's identity decides whether it is taken, so one that belongs there and is missing was never applied.
const (
	wholeChunks = 2048

	sampleColumns = `(
  table_digest BIGINT UNSIGNED NOT NULL, chunk BIGINT UNSIGNED NOT NULL,
  format SMALLINT UNSIGNED NOT NULL,
  top_level TINYINT UNSIGNED NOT NULL, fingerprints BLOB NOT NULL,
  PRIMARY KEY (table_digest, chunk))`
)

// fingerprint is the part of an entry's identity that a sample keeps.
type fingerprint uint32

func (e *entry) fingerprint() fingerprint { return fingerprint(e.identity) }

// level is at least n for one fingerprint in 2ⁿ.
func (f fingerprint) level() int { return bits.TrailingZeros32(uint32(f)) }

// levelOf returns the lowest level that is taken from a chunk.
func levelOf(chunk uint64) int { return bits.Len64(chunk / wholeChunks) }

// sample holds the fingerprints of all of a table's full chunks, from some level up. A nil one holds nothing.
type sample struct {
	level  int
	sorted []fingerprint
}

// evidence is what a sample says about an event from before the window.
type evidence uint8

const (
	unknown evidence = iota
	wasApplied
	notApplied
)

func (s *sample) about(f fingerprint) evidence {
	if s == nil || f.level() < s.level {
		return unknown
	}
	if _, found := slices.BinarySearch(s.sorted, f); found {
		return wasApplied
	}
	return notApplied
}

// isSampled reports whether the sample had begun when an event was due.
func (p *progress) isSampled(s stamp) bool {
	from := p.SampledFrom
	return from != nil && (from.file == "" || p.Former == nil) && s.compare(*from) > 0
}

func (s *store) readSample(t *table) (*sample, error) {
	if err := s.writer.Flush(); err != nil {
		return nil, err
	}
	read := &sample{level: levelOf(t.chunk.number)}
	rows, err := s.sample.Select("fingerprints", fmt.Sprintf("%s AND top_level >= %d", t.windowRows(), read.level))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		for packed := []byte(row[0]); len(packed) >= 4; packed = packed[4:] {
			if f := fingerprint(binary.LittleEndian.Uint32(packed)); f.level() >= read.level {
				read.sorted = append(read.sorted, f)
			}
		}
	}
	slices.Sort(read.sorted)
	return read, nil
}

// sampleRow is what a full chunk adds to the sample.
type sampleRow checkpoint

func (r *sampleRow) Key() string { return r.chunkKey + " sample" }

func (r *sampleRow) AppendSQL(dst []byte) []byte {
	var packed []byte
	top := 0
	for i := range r.chunk.entries {
		if f := r.chunk.entries[i].fingerprint(); f.level() >= levelOf(r.chunk.number) {
			packed, top = binary.LittleEndian.AppendUint32(packed, uint32(f)), max(top, f.level())
		}
	}
	if packed == nil {
		return dst
	}
	return fmt.Appendf(dst, "REPLACE INTO %s VALUES (%d,%d,%d,%d,X'%x')",
		r.store.sample.Name, r.table.id, r.chunk.number, apply.StatusFormat, top, packed)
}
