package wire

import (
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// parameterCount reads the count that comes with CLIENT_QUERY_ATTRIBUTES.
func (c *cursor) parameterCount() int {
	count := c.varInt()
	if count > math.MaxUint16 {
		c.fail()
		return 0
	}
	return int(count)
}

// parameterType reads the description of one parameter or query attribute.
func (c *cursor) parameterType(named bool) byte {
	kind := byte(c.uint16()) // the upper byte says whether it is unsigned
	if named {
		c.varString()
	}
	return kind
}

func (c *cursor) parameterTypes(count int, named bool) []byte {
	mark := c.rest
	for i := 0; i < count && !c.failed; i++ {
		c.parameterType(named)
	}
	return c.since(mark)
}

// ParseQuery splits a COM_QUERY into its SQL and all that precedes it: the command and any query attributes.
func ParseQuery(payload []byte, capabilities Capabilities) (prefix, sql []byte, err error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_QUERY)
	if capabilities.Has(mysql.CLIENT_QUERY_ATTRIBUTES) {
		c.skipAttributes()
	}
	return c.since(payload), c.rest, c.err("COM_QUERY")
}

func (c *cursor) skipAttributes() {
	count := c.parameterCount()
	c.expect(1) // parameter sets
	if count == 0 {
		return
	}
	nulls := c.bitmap(count)
	c.expect(1) // types follow
	types := cursor{rest: c.parameterTypes(count, true)}
	for i := 0; i < count && !c.failed; i++ {
		kind := types.parameterType(true)
		switch {
		case nulls.has(i):
		case kind == mysql.MYSQL_TYPE_INT24 || kind == mysql.MYSQL_TYPE_YEAR || kind == mysql.MYSQL_TYPE_NULL:
			c.fail() // no client sends a value of these; guessing their size would be guessing where the SQL starts
		default:
			c.binaryValue(kind)
		}
	}
}

var plainQueryPrefix = []byte{mysql.COM_QUERY, 0, 1}

// QueryPrefix returns what precedes the SQL of a COM_QUERY without attributes. It must not be changed.
func QueryPrefix(capabilities Capabilities) []byte {
	if capabilities.Has(mysql.CLIENT_QUERY_ATTRIBUTES) {
		return plainQueryPrefix[:3:3]
	}
	return plainQueryPrefix[:1:1]
}
