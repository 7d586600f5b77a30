package binlogevent

import "github.com/go-mysql-org/go-mysql/mysql"

// field is one type-length-value item of a Transaction_payload or Heartbeat_v2 event.
type field struct {
	id    uint64
	value []byte
}

const endOfFields = 0

func numberField(id, number uint64) field {
	return field{id, mysql.PutLengthEncodedInt(number)}
}

func (f field) number() uint64 {
	c := cursor{rest: f.value}
	return c.packed()
}

// fields reads up to and including the end mark, which a heartbeat may lack.
func (c *cursor) fields() []field {
	var fields []field
	for len(c.rest) > 0 {
		id := c.packed()
		if id == endOfFields {
			break
		}
		fields = append(fields, field{id, c.take(c.packed())})
	}
	return fields
}

func encodeFields(fields []field) []byte {
	var out []byte
	for _, f := range fields {
		out = mysql.AppendLengthEncodedInteger(out, f.id)
		out = mysql.AppendLengthEncodedInteger(out, uint64(len(f.value)))
		out = append(out, f.value...)
	}
	return append(out, endOfFields)
}
