package wire

import "github.com/go-mysql-org/go-mysql/mysql"

// Value is one value of the binary protocol.
type Value struct {
	Type     byte
	Unsigned bool
	// Data holds a number's bytes, lowest first, or the content of any other type. It is nil for NULL.
	Data []byte
}

// IsInteger reports whether values of a type are whole numbers.
func IsInteger(kind byte) bool { return valueWidth(kind) > 0 && !IsFloat(kind) }

// IsFloat reports whether values of a type are floating-point numbers.
func IsFloat(kind byte) bool {
	return kind == mysql.MYSQL_TYPE_FLOAT || kind == mysql.MYSQL_TYPE_DOUBLE
}

// IsTemporal reports whether values of a type are dates or times.
func IsTemporal(kind byte) bool {
	return kind == mysql.MYSQL_TYPE_DATE || kind == mysql.MYSQL_TYPE_TIME ||
		kind == mysql.MYSQL_TYPE_DATETIME || kind == mysql.MYSQL_TYPE_TIMESTAMP
}

// Integer returns a whole number. It reports false for any other value, and for one beyond int64.
func (v Value) Integer() (int64, bool) {
	if !IsInteger(v.Type) || v.Data == nil {
		return 0, false
	}
	n := int64(mysql.FixedLengthInt(v.Data))
	if v.Unsigned {
		return n, n >= 0
	}
	unused := 64 - 8*len(v.Data)
	return n << unused >> unused, true
}

// ParseBinaryValues decodes a row whose columns have the given types into cells, each as in [Value.Data].
func ParseBinaryValues(payload, types []byte, cells [][]byte) error {
	c := cursor{rest: payload}
	c.expect(mysql.OK_HEADER)
	nulls := c.bitmap(len(types) + rowBitmapOffset)
	for i, kind := range types {
		cells[i] = nil
		if !nulls.has(i + rowBitmapOffset) {
			cells[i] = c.valueData(kind)
		}
	}
	return c.err("binary row")
}

// Values returns the parameters of an execution that has its Types, and for which no long data was sent.
func (e *Execute) Values() ([]Value, error) {
	const unsignedFlag = 0x8000
	kinds, data := cursor{rest: e.Types}, cursor{rest: e.values}
	values := make([]Value, e.count)
	for i := range values {
		kind := kinds.uint16()
		if e.named {
			kinds.varString()
		}
		values[i] = Value{Type: byte(kind), Unsigned: kind&unsignedFlag != 0}
		if !e.nulls.has(i) {
			values[i].Data = data.valueData(byte(kind))
		}
	}
	if kinds.failed {
		data.fail()
	}
	return values, data.err("COM_STMT_EXECUTE")
}

func (c *cursor) valueData(kind byte) []byte {
	if kind == mysql.MYSQL_TYPE_NULL {
		return nil
	}
	if width := valueWidth(kind); width > 0 {
		return c.take(width)
	}
	return c.varString()
}

// valueWidth is 0 for a type whose values state their length.
func valueWidth(kind byte) uint64 {
	switch kind {
	case mysql.MYSQL_TYPE_TINY:
		return 1
	case mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_YEAR:
		return 2
	case mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_FLOAT:
		return 4
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE:
		return 8
	}
	return 0
}
