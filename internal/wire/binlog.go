package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// semiSyncMagic starts an acknowledgement, and follows the OK byte of each event in a semi-synchronous dump.
const semiSyncMagic = 0xef

// BinlogPacket is a packet of a binlog dump that holds an event.
type BinlogPacket struct {
	SemiSync bool
	// WantsAck asks the replica for an acknowledgement. The sequence numbers start again at 1 after such a packet.
	WantsAck bool
	Event    []byte
}

var (
	plainEventHeader = []byte{mysql.OK_HEADER}
	quietEventHeader = []byte{mysql.OK_HEADER, semiSyncMagic, 0}
	askedEventHeader = []byte{mysql.OK_HEADER, semiSyncMagic, 1}
)

// IsSemiSync tells the kind of a dump from its first packet, whose event starts with a timestamp of zero.
func IsSemiSync(first []byte) bool { return len(first) > 1 && first[1] == semiSyncMagic }

// ParseBinlogPacket decodes a packet of a dump that is neither an EOF nor an error.
func ParseBinlogPacket(payload []byte, semiSync bool) (BinlogPacket, error) {
	p := BinlogPacket{SemiSync: semiSync}
	size := len(p.Header())
	if len(payload) < size || payload[0] != mysql.OK_HEADER || semiSync && !IsSemiSync(payload) {
		return p, fmt.Errorf("%w: not a binlog event", ErrMalformed)
	}
	p.WantsAck, p.Event = semiSync && payload[2]&1 != 0, payload[size:]
	return p, nil
}

// Header returns what precedes the event. It must not be changed.
func (p BinlogPacket) Header() []byte {
	switch {
	case !p.SemiSync:
		return plainEventHeader
	case p.WantsAck:
		return askedEventHeader
	}
	return quietEventHeader
}

// IsAck reports whether payload is a semi-synchronous acknowledgement.
func IsAck(payload []byte) bool { return len(payload) > 8 && payload[0] == semiSyncMagic }

// AppendAck encodes an acknowledgement of the log up to a position.
func AppendAck(b []byte, file string, position uint64) []byte {
	return append(binary.LittleEndian.AppendUint64(append(b, semiSyncMagic), position), file...)
}

// DumpAnnotations is the flag that asks MariaDB for its Annotate_rows events.
const DumpAnnotations = 2

// Dump is a COM_BINLOG_DUMP.
type Dump struct {
	Position uint32
	Flags    uint16
	ServerID uint32
	File     string
}

// ParseDump decodes a COM_BINLOG_DUMP.
func ParseDump(payload []byte) (Dump, error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_BINLOG_DUMP)
	d := Dump{Position: c.uint32(), Flags: c.uint16(), ServerID: c.uint32(), File: string(c.takeRest())}
	return d, c.err("COM_BINLOG_DUMP is cut short")
}

// Append encodes the command.
func (d Dump) Append(b []byte) []byte {
	b = appendUint32(append(b, mysql.COM_BINLOG_DUMP), d.Position)
	return append(appendUint32(appendUint16(b, d.Flags), d.ServerID), d.File...)
}

// GTIDDumpServerID returns the replica's server_id in a COM_BINLOG_DUMP_GTID, or 0 if that is cut short.
func GTIDDumpServerID(payload []byte) uint32 {
	c := cursor{rest: payload}
	c.take(1 + 2) // command, flags
	return c.uint32()
}
