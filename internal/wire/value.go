package wire

import "github.com/go-mysql-org/go-mysql/mysql"

// binaryValue reads one value of the binary protocol, and returns it if it is a string.
func (c *cursor) binaryValue(kind byte) (text []byte, isString bool) {
	switch kind {
	case mysql.MYSQL_TYPE_NULL:
	case mysql.MYSQL_TYPE_TINY:
		c.take(1)
	case mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_YEAR:
		c.take(2)
	case mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_FLOAT:
		c.take(4)
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE:
		c.take(8)
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP,
		mysql.MYSQL_TYPE_DECIMAL, mysql.MYSQL_TYPE_NEWDECIMAL:
		c.varString()
	default:
		return c.varString(), true
	}
	return nil, false
}

// bitmap marks the values that are NULL.
type bitmap []byte

func (c *cursor) bitmap(bits int) bitmap { return c.take(uint64(bits+7) / 8) }

func (b bitmap) has(bit int) bool { return bit/8 < len(b) && b[bit/8]&(1<<(bit%8)) != 0 }

func (b bitmap) set(bit int) { b[bit/8] |= 1 << (bit % 8) }
