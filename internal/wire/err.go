package wire

import "github.com/go-mysql-org/go-mysql/mysql"

const sqlStateSize = 5

// IsErr reports whether payload is an ERR packet.
func IsErr(payload []byte) bool { return len(payload) > 0 && payload[0] == mysql.ERR_HEADER }

// ParseErr decodes an ERR packet. One that is sent in place of a greeting has no SQLSTATE.
func ParseErr(payload []byte) (*mysql.MyError, error) {
	c := cursor{rest: payload}
	c.expect(mysql.ERR_HEADER)
	e := &mysql.MyError{Code: c.uint16()}
	if c.skipIf('#') {
		e.State = string(c.take(sqlStateSize))
	}
	e.Message = string(c.takeRest())
	return e, c.err("ERR packet")
}

// AppendErr encodes an ERR packet.
func AppendErr(b []byte, e *mysql.MyError) []byte {
	b = appendUint16(append(b, mysql.ERR_HEADER), e.Code)
	if len(e.State) == sqlStateSize {
		b = append(append(b, '#'), e.State...)
	}
	return append(b, e.Message...)
}
