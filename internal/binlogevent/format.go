package binlogevent

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Format is a Format_description event, which says how the events after it are laid out.
type Format struct {
	Checksummed bool

	event Event
}

const (
	checksumOff   = 0
	checksumCRC32 = 1

	createdOffset = 52
	createdSize   = 4
)

// Format decodes a Format_description event, and fails if it describes a
// layout other than the one that this package reads.
func (e Event) Format() (Format, error) {
	c := cursor{rest: e.raw[headerSize:]}
	version := c.fixed(2)
	c.take(50 + 4) // server version, creation time
	commonHeader := c.fixed(1)
	postHeaders := c.take(uint64(max(len(c.rest)-1-checksumSize, int(TypeTableMap))))
	algorithm := c.fixed(1)
	c.take(checksumSize) // The event has room for one even when the log has none.
	if err := c.err("Format_description"); err != nil {
		return Format{}, err
	}
	if version != 4 || commonHeader != headerSize || algorithm > checksumCRC32 ||
		postHeaders[TypeQuery-1] != queryPostHeader || postHeaders[TypeTableMap-1] != rowsPostHeader {
		return Format{}, fmt.Errorf("%w: the log is not in the format of MySQL 5.6, MariaDB 10 or later", ErrMalformed)
	}
	checksummed := algorithm != checksumOff
	return Format{checksummed, Event{slices.Clone(e.raw), checksummed}}, nil
}

// Repeated returns the description as a source sends it in the middle of a log: without a position,
// and without the creation time, at which a replica would drop its temporary tables.
func (f Format) Repeated() Event {
	body := f.event.body()
	e := f.event.with(TypeFormatDescription,
		body[:createdOffset], make([]byte, createdSize), body[createdOffset+createdSize:])
	e.setEnd(0)
	return e
}

// Rotation returns an artificial Rotate event from the server that wrote the description.
func (f Format) Rotation(to Rotate) Event { return f.event.WithRotate(to).madeUp(0, flagArtificial, 0) }

// Renaming returns a Rotate event that passes for one in the log, though it has no position. At an artificial one
// to another file mysqlbinlog would stop, and a MariaDB replica would roll back the transaction that it is in.
func (f Format) Renaming(to Rotate) Event {
	return f.event.WithRotate(to).madeUp(max(f.event.Timestamp(), 1), 0, 0)
}

// Heartbeat returns a heartbeat from the server that wrote the description.
func (f Format) Heartbeat(file string, position uint64, mariaDB bool) Event {
	kind, body, end := TypeHeartbeat, []byte(file), uint32(position)
	switch {
	case position <= math.MaxUint32:
	case mariaDB:
		body, end = append(binary.LittleEndian.AppendUint64(nil, position), file...), 0
	default:
		kind = TypeHeartbeatV2
		body = encodeFields([]field{{heartbeatFile, body}, numberField(heartbeatPosition, position)})
	}
	return f.event.with(kind, body).madeUp(0, 0, end)
}

// madeUp fills in the header of an event that has just been built.
func (e Event) madeUp(timestamp uint32, flags byte, end uint32) Event {
	binary.LittleEndian.PutUint32(e.raw, timestamp)
	e.raw[flagsOffset] = flags
	e.setEnd(end)
	return e
}

// Framed returns an event from inside a compressed transaction, where none has a checksum, as one for the log itself.
func (f Format) Framed(e Event) Event {
	if e.checksummed || !f.Checksummed {
		return e
	}
	unsealed := Event{append(slices.Clone(e.raw), make([]byte, checksumSize)...), true}
	return unsealed.with(e.Type(), e.body())
}
