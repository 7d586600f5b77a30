package dump

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// ErrBroken is an event that is damaged, or of a kind that is not known.
const ErrBroken routing.Cause = "ErrLogBroken"

const (
	headerSize   = replication.EventHeaderSize
	checksumSize = replication.BinlogChecksumLength
	// maxEventSize is the highest max_allowed_packet, twice: an update holds two images of a row.
	maxEventSize = 2 << 30
	// maxWindow is what zstd uses at the highest level that MySQL offers.
	maxWindow = 128 << 20
)

// Event is a header and a body, without a checksum. Its bytes are never reused.
type Event []byte

// Type returns the kind of event.
func (e Event) Type() replication.EventType { return replication.EventType(e[4]) }

// Body returns what follows the header.
func (e Event) Body() []byte { return e[headerSize:] }

// Seconds returns when the event's statement began, in Unix time.
func (e Event) Seconds() uint32 { return binary.LittleEndian.Uint32(e) }

func (e Event) serverID() uint32 { return binary.LittleEndian.Uint32(e[5:]) }
func (e Event) size() int        { return int(binary.LittleEndian.Uint32(e[9:])) }
func (e Event) end() uint32      { return binary.LittleEndian.Uint32(e[13:]) }
func (e Event) flags() uint16    { return binary.LittleEndian.Uint16(e[17:]) }

// readEvent returns io.EOF if there is no event at all.
func readEvent(in io.Reader) (Event, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, err
	}
	return readBody(in, header[:])
}

func readBody(in io.Reader, header Event) (Event, error) {
	if header.size() < headerSize || header.size() > maxEventSize {
		return nil, fmt.Errorf("%w: an event claims to have %d bytes", ErrBroken, header.size())
	}
	event := make(Event, header.size())
	copy(event, header)
	_, err := io.ReadFull(in, event.Body())
	return event, broken(err)
}

// broken marks any failure to read an event, except for a lost connection.
func broken(err error) error {
	if err == nil || errors.Is(err, sqlconn.ErrLost) || errors.Is(err, ErrBroken) {
		return err
	}
	return fmt.Errorf("%w: %s", ErrBroken, err.Error())
}

// withoutChecksum verifies an event's CRC32 and cuts it off.
func withoutChecksum(event Event) (Event, error) {
	size := len(event) - checksumSize
	if size < headerSize || crc32.ChecksumIEEE(event[:size]) != binary.LittleEndian.Uint32(event[size:]) {
		return nil, fmt.Errorf("%w: a %s fails its checksum", ErrBroken, event.Type())
	}
	binary.LittleEndian.PutUint32(event[9:], uint32(size))
	return event[:size], nil
}

// unpacker reads the events in a compressed transaction one at a time. go-mysql would hold them all in memory.
type unpacker struct {
	decoder *zstd.Decoder
	fields  bufio.Reader
}

func (u *unpacker) unpack(in io.Reader, header Event, checksummed bool, use func(Event) error) error {
	size := header.size() - headerSize
	if checksummed {
		size -= checksumSize
	}
	sum := crc32.NewIEEE()
	_, _ = sum.Write(header) // A hash takes everything.
	u.fields.Reset(io.TeeReader(io.LimitReader(in, int64(size)), sum))
	events, err := u.open()
	if err != nil {
		return broken(err)
	}
	for {
		event, err := readEvent(events)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return broken(err)
		}
		if err := use(event); err != nil {
			return err
		}
	}
	if !checksummed {
		return nil
	}
	var stored [checksumSize]byte
	if _, err := io.ReadFull(in, stored[:]); err != nil {
		return broken(err)
	}
	if sum.Sum32() != binary.LittleEndian.Uint32(stored[:]) {
		return fmt.Errorf("%w: a compressed transaction fails its checksum", ErrBroken)
	}
	return nil
}

// open reads the payload's fields, each of which is an id, a length and a number.
func (u *unpacker) open() (io.Reader, error) {
	compression := uint64(replication.NONE)
	for {
		id, err := u.fields.ReadByte()
		if err != nil {
			return nil, err
		}
		if id == replication.OTW_PAYLOAD_HEADER_END_MARK {
			break
		}
		length, err := u.fields.ReadByte()
		if err != nil {
			return nil, err
		}
		value := make([]byte, int(length)+9) // The padding keeps a short number from being read past its end.
		if _, err := io.ReadFull(&u.fields, value[:length]); err != nil {
			return nil, err
		}
		if id == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			compression, _, _ = mysql.LengthEncodedInt(value)
		}
	}
	switch compression {
	case replication.NONE:
		return &u.fields, nil
	case replication.ZSTD:
		return u.decompress()
	}
	return nil, fmt.Errorf("compression %d is unknown", compression)
}

func (u *unpacker) decompress() (io.Reader, error) {
	if u.decoder == nil {
		// With a concurrency of one it starts no goroutine, so it needs no closing.
		decoder, err := zstd.NewReader(bytes.NewReader(nil),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		u.decoder = decoder
	}
	return u.decoder, u.decoder.Reset(&u.fields)
}
