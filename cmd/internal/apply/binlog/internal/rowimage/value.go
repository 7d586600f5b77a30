package rowimage

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

func (d *Decoder) value(c *column) (apply.Value, error) {
	switch c.kind {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG,
		mysql.MYSQL_TYPE_LONGLONG:
		n := mysql.FixedLengthInt(d.take(c.size))
		if c.unsigned {
			return apply.Uint(n), nil
		}
		unused := 64 - 8*c.size
		return apply.Int(int64(n<<unused) >> unused), nil
	case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR:
		if c.size > math.MaxUint8 {
			return d.string(c, d.prefixed(2))
		}
		return d.string(c, d.prefixed(1))
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR:
		return d.string(c, d.prefixed(c.size))
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return apply.Decimal(d.keep(appendDecimal(d.text, d.take(decimalSize(c.size, c.scale)), c.size, c.scale))), nil
	case mysql.MYSQL_TYPE_FLOAT:
		return apply.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(d.take(4))))), nil
	case mysql.MYSQL_TYPE_DOUBLE:
		return apply.Float(math.Float64frombits(binary.LittleEndian.Uint64(d.take(8)))), nil
	case mysql.MYSQL_TYPE_BIT:
		return apply.Uint(mysql.BFixedLengthInt(d.take(c.size))), nil
	case mysql.MYSQL_TYPE_ENUM, mysql.MYSQL_TYPE_SET:
		return c.Members(mysql.FixedLengthInt(d.take(c.size)))
	case mysql.MYSQL_TYPE_YEAR:
		year := uint64(d.take(1)[0])
		if year != 0 {
			year += 1900
		}
		return apply.Uint(year), nil
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
		return apply.Temporal(d.keep(d.appendTemporal(d.text, c))), nil
	case mysql.MYSQL_TYPE_JSON:
		c.document = d.prefixed(c.size)
		document, err := parseJSON(c.document)
		return c.JSON(d.keep(document.appendTo(d.text))), err
	}
	return apply.Value{}, fmt.Errorf("type %d is unknown", c.kind)
}

// keep takes d.text with something appended, and returns that part.
func (d *Decoder) keep(longer []byte) []byte {
	added := longer[len(d.text):]
	d.text = longer
	return added
}

func (d *Decoder) string(c *column, content []byte) (value apply.Value, err error) {
	if c.compressed {
		content, err = uncompress(content)
	}
	if c.kind == mysql.MYSQL_TYPE_STRING && (c.binary || c.address != nil) {
		// The log leaves out the zeros at the end of a BINARY.
		content = d.keep(append(append(d.text, content...), make([]byte, c.size-len(content))...))
	}
	switch {
	case c.address != nil:
		return apply.Text(d.keep(c.address(d.text, content))), nil
	case c.binary:
		return apply.Bytes(content), err
	}
	return apply.Text(content), err
}

// uncompress reads a value of a COMPRESSED column. Its first byte is 0 if the rest is plain. Otherwise it gives
// the method, whether zlib's header is left out, and the width of the plain length that follows.
func uncompress(stored []byte) ([]byte, error) {
	const methodZlib, noHeader, zlibHeaderSize = 8, 8, 2
	switch {
	case len(stored) == 0:
		return stored, nil
	case stored[0] == 0:
		return stored[1:], nil
	case stored[0]>>4 != methodZlib:
		return nil, fmt.Errorf("compression method %d is unknown", stored[0]>>4)
	}
	start := 1 + int(stored[0]&7)
	length := mysql.BFixedLengthInt(stored[1:start])
	if stored[0]&noHeader == 0 {
		start += zlibHeaderSize
	}
	var plain bytes.Buffer
	_, err := io.CopyN(&plain, flate.NewReader(bytes.NewReader(stored[start:])), int64(length))
	return plain.Bytes(), err
}
