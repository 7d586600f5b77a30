package binlogevent

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// These change an event's length and not its meaning, for a reader that needs the lengths to add up.

// Unchecked returns the description of the same log without checksums.
func (f Format) Unchecked() Format {
	e := Event{slices.Clone(f.event.raw), true} // it has room for its own in any case
	e.raw[len(e.raw)-checksumSize-1] = checksumOff
	e.seal()
	return Format{event: Event{e.raw, false}}
}

// Event returns the description itself.
func (f Format) Event() Event { return f.event }

// Unchecked returns the event without its checksum.
func (e Event) Unchecked() Event {
	if !e.checksummed {
		return e
	}
	return Event{raw: e.raw[:len(e.raw)-checksumSize]}.with(e.Type(), e.body())
}

// Bare returns the statement without its default schema and the settings of its session.
func (q Query) Bare() Event {
	head := slices.Clone(q.event.body()[:queryPostHeader])
	head[schemaSizeOffset] = 0
	binary.LittleEndian.PutUint16(head[statusSizeOffset:], 0)
	return q.event.with(TypeQuery, head, []byte{0}, q.SQL)
}

// Settings returns the encoded settings of the statement's session.
func (q Query) Settings() []byte { return q.status.raw }

// Longer returns the event with more bytes that readers pass over, and reports whether it has a place for them.
func (e Event) Longer(n int) (Event, bool) {
	const unknownVariable = 0xff // readers take it for the end of those that they know
	switch body := e.body(); {
	case e.Type() == TypeXID:
		return e.with(TypeXID, body, make([]byte, n)), true
	case e.Type() == TypeQuery && n < MinSize && len(body) >= queryPostHeader:
		size := int(binary.LittleEndian.Uint16(body[statusSizeOffset:]))
		end := min(queryPostHeader+size, len(body))
		head := slices.Clone(body[:end])
		binary.LittleEndian.PutUint16(head[statusSizeOffset:], uint16(size+n))
		return e.with(TypeQuery, head, bytes.Repeat([]byte{unknownVariable}, n), body[end:]), true
	}
	return e, false
}

// MinSize is the size of an event that has only a header.
const MinSize = headerSize

// Filler returns an event without a checksum that means nothing. Its size is at least MinSize.
func (e Event) Filler(size int) Event {
	header := Event{raw: e.raw[:headerSize]}
	return header.with(TypeIgnorable, make([]byte, max(size-headerSize, 0))).madeUp(e.Timestamp(), flagIgnorable, 0)
}
