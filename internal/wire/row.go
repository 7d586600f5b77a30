package wire

import "github.com/go-mysql-org/go-mysql/mysql"

const (
	nullValue = 0xfb
	// rowBitmapOffset is how many bits at the start of a binary row's bitmap are unused.
	rowBitmapOffset = 2
)

// ParseTextRow decodes a row of len(cells) values into cells. NULL is nil.
func ParseTextRow(payload []byte, cells [][]byte) error {
	c := cursor{rest: payload}
	for i := range cells {
		cells[i] = nil
		if !c.skipIf(nullValue) {
			cells[i] = c.varString()
		}
	}
	if c.more() {
		c.fail()
	}
	return c.err("text row")
}

// AppendTextRow encodes a row.
func AppendTextRow(b []byte, cells [][]byte) []byte {
	for _, cell := range cells {
		if cell == nil {
			b = append(b, nullValue)
		} else {
			b = appendVarString(b, cell)
		}
	}
	return b
}

// BinaryRow is a row of a prepared statement's result, whose strings can be changed.
type BinaryRow struct {
	// Cells holds the strings. It has nil for NULL and for values of other types.
	Cells  [][]byte
	values []rowValue
}

type rowValue struct {
	null    bool
	encoded []byte // nil for a string
}

// Parse decodes a row whose columns have the given types, reusing r's memory.
func (r *BinaryRow) Parse(payload, types []byte) error {
	c := cursor{rest: payload}
	c.expect(mysql.OK_HEADER)
	nulls := c.bitmap(len(types) + rowBitmapOffset)
	r.Cells, r.values = r.Cells[:0], r.values[:0]
	for i, kind := range types {
		value := rowValue{null: nulls.has(i + rowBitmapOffset)}
		var text []byte
		if !value.null {
			mark := c.rest
			var isString bool
			if text, isString = c.binaryValue(kind); !isString {
				value.encoded = c.since(mark)
			}
		}
		r.Cells, r.values = append(r.Cells, text), append(r.values, value)
	}
	if c.more() {
		c.fail()
	}
	return c.err("binary row")
}

// Append encodes the row with the strings that Cells now holds. Other values, and NULLs, stay as they were.
func (r *BinaryRow) Append(b []byte) []byte {
	b = append(b, mysql.OK_HEADER)
	nullsAt := len(b)
	b = append(b, make([]byte, (len(r.values)+rowBitmapOffset+7)/8)...)
	for i, value := range r.values {
		switch {
		case value.encoded != nil:
			b = append(b, value.encoded...)
		case value.null || r.Cells[i] == nil:
			bitmap(b[nullsAt:]).set(i + rowBitmapOffset)
		default:
			b = appendVarString(b, r.Cells[i])
		}
	}
	return b
}
