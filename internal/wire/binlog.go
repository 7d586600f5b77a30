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

// DumpWithoutPosition returns a COM_BINLOG_DUMP like payload, but from no file in particular.
func DumpWithoutPosition(payload []byte) ([]byte, error) {
	const flagsAt, fileAt, firstEvent = 5, 11, 4
	if len(payload) < fileAt {
		return nil, fmt.Errorf("%w: COM_BINLOG_DUMP is cut short", ErrMalformed)
	}
	return append(binary.LittleEndian.AppendUint32([]byte{payload[0]}, firstEvent), payload[flagsAt:fileAt]...), nil
}
