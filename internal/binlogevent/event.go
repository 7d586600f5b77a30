// Package binlogevent decodes and re-encodes the binary log events of MySQL and
// MariaDB, all but the rows in them. It holds no policy and does no I/O.
//
// Decoded values alias the event's bytes. An encoder returns a new event with
// the header of the old one, so the source's end position is kept while the
// length and the checksum follow the new body.
package binlogevent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// ErrMalformed is an event that does not have the layout of its type.
var ErrMalformed = errors.New("malformed event")

const (
	headerSize   = 19
	checksumSize = 4

	typeOffset   = 4
	serverOffset = 5
	sizeOffset   = 9
	endOffset    = 13
	flagsOffset  = 17

	flagArtificial = 0x20
	flagIgnorable  = 0x80

	// maxSize is the largest event that a server writes or accepts.
	maxSize = 1 << 30
)

// Event is one whole event: header, body and, if the log has them, a checksum.
type Event struct {
	raw         []byte
	checksummed bool
}

// Parse checks that raw is exactly one event. Whether it ends in a checksum is
// what the log's format description says.
func Parse(raw []byte, checksummed bool) (Event, error) {
	if len(raw) < headerSize || checksummed && len(raw) < headerSize+checksumSize {
		return Event{}, fmt.Errorf("%w: only %d bytes", ErrMalformed, len(raw))
	}
	if size := declaredSize(raw); size != int64(len(raw)) {
		return Event{}, fmt.Errorf("%w: %d bytes where its header says %d", ErrMalformed, len(raw), size)
	}
	return Event{raw, checksummed}, nil
}

// Cut takes the first event off a run of events whose format description is
// not at hand. The event counts as checksummed if it ends in its own checksum.
func Cut(run []byte) (first Event, rest []byte, err error) {
	size := int64(len(run))
	if size >= headerSize {
		size = min(size, declaredSize(run))
	}
	first, err = Parse(run[:size:size], false)
	first.checksummed = endsInChecksum(first.raw)
	return first, run[size:], err
}

func declaredSize(header []byte) int64 {
	return int64(binary.LittleEndian.Uint32(header[sizeOffset:]))
}

func endsInChecksum(raw []byte) bool {
	n := len(raw) - checksumSize
	return n >= headerSize && crc32.ChecksumIEEE(raw[:n]) == binary.LittleEndian.Uint32(raw[n:])
}

// Bytes returns the whole event.
func (e Event) Bytes() []byte { return e.raw }

// IsZero reports whether e is no event at all.
func (e Event) IsZero() bool { return len(e.raw) == 0 }

// Type returns the event's type code.
func (e Event) Type() Type { return Type(e.raw[typeOffset]) }

// Timestamp returns the second at which the source began the statement.
func (e Event) Timestamp() uint32 { return binary.LittleEndian.Uint32(e.raw) }

// Server returns the server_id of the server on which the event first happened.
func (e Event) Server() uint32 { return binary.LittleEndian.Uint32(e.raw[serverOffset:]) }

// End returns the low 32 bits of the position after the event in the source's
// log, or 0 if the source gave none.
func (e Event) End() uint32 { return binary.LittleEndian.Uint32(e.raw[endOffset:]) }

// Artificial reports whether the source made the event up for this connection.
func (e Event) Artificial() bool { return e.raw[flagsOffset]&flagArtificial != 0 }

// Ignorable reports whether a reader that does not know the type may pass over the event.
func (e Event) Ignorable() bool { return e.raw[flagsOffset]&flagIgnorable != 0 }

// Verify fails if the event has a checksum and does not match it.
func (e Event) Verify() error {
	if e.checksummed && !endsInChecksum(e.raw) {
		return fmt.Errorf("%w: its checksum does not match", ErrMalformed)
	}
	return nil
}

// Clone returns a copy that outlives the bytes of e.
func (e Event) Clone() Event { return Event{slices.Clone(e.raw), e.checksummed} }

func (e Event) body() []byte {
	if e.checksummed {
		return e.raw[headerSize : len(e.raw)-checksumSize]
	}
	return e.raw[headerSize:]
}

// with returns a new event with e's header, the given type and a body made of parts.
func (e Event) with(kind Type, parts ...[]byte) Event {
	size := len(e.raw) - len(e.body())
	for _, part := range parts {
		size += len(part)
	}
	raw := append(make([]byte, 0, size), e.raw[:headerSize]...)
	for _, part := range parts {
		raw = append(raw, part...)
	}
	raw[typeOffset] = byte(kind)
	binary.LittleEndian.PutUint32(raw[sizeOffset:], uint32(size))
	built := Event{raw[:size], e.checksummed}
	built.seal()
	return built
}

// seal brings the checksum in line with the rest of the event.
func (e Event) seal() {
	if n := len(e.raw) - checksumSize; e.checksummed {
		binary.LittleEndian.PutUint32(e.raw[n:], crc32.ChecksumIEEE(e.raw[:n]))
	}
}

// setEnd changes the end position of an event that with has just built.
func (e Event) setEnd(position uint32) {
	binary.LittleEndian.PutUint32(e.raw[endOffset:], position)
	e.seal()
}

// AppendAt appends a copy of the event that has another end position.
func (e Event) AppendAt(b []byte, end uint32) []byte {
	start := len(b)
	b = append(b, e.raw...)
	Event{b[start:], e.checksummed}.setEnd(end)
	return b
}

// Start returns the low 32 bits of the position before the event in the source's log, or 0 if the source gave none.
func (e Event) Start() uint32 { return e.End() - min(e.End(), uint32(len(e.raw))) }

// At returns a copy of the event that has another end position.
func (e Event) At(end uint32) Event { return Event{e.AppendAt(nil, end), e.checksummed} }
