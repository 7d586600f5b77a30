package wire

import "github.com/go-mysql-org/go-mysql/mysql"

// binaryValue reads one value of the binary protocol, and returns it if it is a string.
func (c *cursor) binaryValue(kind byte) (text []byte, isString bool) {
	data := c.valueData(kind)
	isDecimal := kind == mysql.MYSQL_TYPE_DECIMAL || kind == mysql.MYSQL_TYPE_NEWDECIMAL
	if kind == mysql.MYSQL_TYPE_NULL || valueWidth(kind) > 0 || IsTemporal(kind) || isDecimal {
		return nil, false
	}
	return data, true
}

// bitmap marks the values that are NULL.
type bitmap []byte

func (c *cursor) bitmap(bits int) bitmap { return c.take(uint64(bits+7) / 8) }

func (b bitmap) has(bit int) bool { return bit/8 < len(b) && b[bit/8]&(1<<(bit%8)) != 0 }

func (b bitmap) set(bit int) { b[bit/8] |= 1 << (bit % 8) }
