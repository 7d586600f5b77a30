package wire

// maxColumns is beyond what any server returns, and bounds what is allocated for a result.
const maxColumns = 1 << 16

// ParseColumnCount decodes the first packet of a result set.
func ParseColumnCount(payload []byte) (int, error) {
	c := cursor{rest: payload}
	count := c.varInt()
	if count == 0 || count > maxColumns || c.more() {
		c.fail()
	}
	return int(count), c.err("column count")
}

// Column is a column definition (ColumnDefinition41).
type Column struct {
	Schema, Table, OriginalTable, Name, OriginalName []byte
	// Type is for reading only: Append keeps everything but the names as it was.
	Type byte

	catalog, tail []byte
}

// ParseColumn decodes a column definition.
func ParseColumn(payload []byte) (Column, error) {
	c := cursor{rest: payload}
	column := Column{
		catalog: c.varString(), Schema: c.varString(), Table: c.varString(),
		OriginalTable: c.varString(), Name: c.varString(), OriginalName: c.varString(), tail: c.rest,
	}
	c.take(1 + 2 + 4) // the size of these fields, the collation and the length
	column.Type = c.uint8()
	return column, c.err("column definition")
}

// Append encodes a column definition that was parsed.
func (c *Column) Append(b []byte) []byte {
	for _, name := range [...][]byte{c.catalog, c.Schema, c.Table, c.OriginalTable, c.Name, c.OriginalName} {
		b = appendVarString(b, name)
	}
	return append(b, c.tail...)
}
