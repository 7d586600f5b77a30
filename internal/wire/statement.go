package wire

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// PrepareOK is the first packet of the reply to a COM_STMT_PREPARE that succeeded.
type PrepareOK struct {
	ID                  uint32
	Columns, Parameters int
}

// ParsePrepareOK decodes a COM_STMT_PREPARE_OK.
func ParsePrepareOK(payload []byte) (PrepareOK, error) {
	c := cursor{rest: payload}
	c.expect(mysql.OK_HEADER)
	ok := PrepareOK{ID: c.uint32(), Columns: int(c.uint16()), Parameters: int(c.uint16())}
	return ok, c.err("COM_STMT_PREPARE_OK")
}

// ParseStatementID returns the id in a COM_STMT_PREPARE_OK or in any command on a prepared statement.
func ParseStatementID(payload []byte) (uint32, error) {
	c := cursor{rest: payload}
	c.uint8()
	id := c.uint32()
	return id, c.err("statement id")
}

// SetStatementID overwrites the id that ParseStatementID found in payload.
func SetStatementID(payload []byte, id uint32) { binary.LittleEndian.PutUint32(payload[1:], id) }

// AppendStatementCommand encodes a command that has nothing but an id, such as COM_STMT_CLOSE.
func AppendStatementCommand(b []byte, command byte, id uint32) []byte {
	return appendUint32(append(b, command), id)
}

// ParseLongData returns the parameter that a COM_STMT_SEND_LONG_DATA is for.
func ParseLongData(payload []byte) (parameter int, err error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_STMT_SEND_LONG_DATA)
	c.uint32()
	parameter = int(c.uint16())
	return parameter, c.err("COM_STMT_SEND_LONG_DATA")
}
