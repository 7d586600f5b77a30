package wiretest

import (
	"encoding/binary"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/wire"
)

// OK returns an OK packet.
func OK(status uint16) string { return "\x00\x00\x00" + twoBytes(status) + "\x00\x00" }

// EOF returns an EOF packet.
func EOF(status uint16) string { return "\xfe\x00\x00" + twoBytes(status) }

// Err returns an ERR packet.
func Err(code uint16, message string) string {
	return string(wire.AppendErr(nil, &mysql.MyError{Code: code, State: mysql.DEFAULT_MYSQL_STATE, Message: message}))
}

// Column returns the definition of a string column.
func Column(schema, table, name string) string {
	return Row("def", schema, table, table, name, name) + "\x0c\x2d\x00\x40\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
}

// Row returns a row in the text format.
func Row(cells ...string) string {
	var row []byte
	for _, cell := range cells {
		row = append(row, mysql.PutLengthEncodedString([]byte(cell))...)
	}
	return string(row)
}

// Rows returns a result set of one row, whose columns belong to no table.
func Rows(status uint16, cells ...string) []string {
	return slices.Concat(
		[]string{string(mysql.PutLengthEncodedInt(uint64(len(cells))))},
		slices.Repeat([]string{Column("", "", "value")}, len(cells)),
		[]string{EOF(status), Row(cells...), EOF(status)})
}

// Prepared returns the reply to a COM_STMT_PREPARE of a statement with one parameter and no columns.
func Prepared(id byte) []string {
	return []string{"\x00" + StatementID(id) + "\x00\x00\x01\x00\x00\x00\x00", Column("", "", "?"), EOF(0)}
}

// StatementID encodes the id of a prepared statement.
func StatementID(id byte) string { return string([]byte{id, 0, 0, 0}) }

func twoBytes(n uint16) string { return string(binary.LittleEndian.AppendUint16(nil, n)) }
