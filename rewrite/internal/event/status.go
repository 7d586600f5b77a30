package event

import "slices"

// status is the status variables of a Query event.
type status struct {
	sqlMode   uint64
	collation uint16

	raw   []byte
	flags []byte // the session's options, within raw; nil if there are none
	// raw[schemasStart:schemasEnd] is the value of statusSchemas, if there is one.
	schemasStart, schemasEnd int
}

const (
	statusFlags    = 0
	statusSQLMode  = 1
	statusCharset  = 4
	statusTimeZone = 5
	statusCatalog  = 6
	statusInvoker  = 11
	statusSchemas  = 12

	maxListedSchemas = 16
	// tooManySchemas in place of the count means that any schema may be touched.
	tooManySchemas = 254
)

// statusSizes gives the width of the other variables that can come before the ones read here.
var statusSizes = [...]uint64{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3}

// decodeStatus stops at the first unknown code, as the servers do: a variable does not give its own length.
func decodeStatus(raw []byte) (status, error) {
	s := status{raw: raw}
	c := cursor{rest: raw}
	for len(c.rest) > 0 {
		switch code := c.fixed(1); code {
		case statusFlags:
			s.flags = c.take(4)
		case statusSQLMode:
			s.sqlMode = c.fixed(8)
		case statusCharset:
			s.collation = uint16(c.fixed(2))
			c.take(4) // connection and server collations
		case statusTimeZone, statusCatalog:
			c.counted()
		case statusInvoker:
			c.counted()
			c.counted()
		case statusSchemas:
			s.schemasStart = len(raw) - len(c.rest)
			c.schemaList()
			s.schemasEnd = len(raw) - len(c.rest)
		default:
			if code >= uint64(len(statusSizes)) || statusSizes[code] == 0 {
				return s, nil
			}
			c.take(statusSizes[code])
		}
	}
	return s, c.err("a status variable")
}

func (c *cursor) schemaList() {
	if count := c.fixed(1); count <= maxListedSchemas {
		for range count {
			c.terminated()
		}
	}
}

// withoutSchemas replaces the list of schemas that the statement touched, which
// holds source names. Only replicas with one worker per schema read it; they
// then run the statement alone, which is right wherever its tables went.
func (s status) withoutSchemas() []byte {
	if s.schemasEnd == 0 {
		return s.raw
	}
	return slices.Concat(s.raw[:s.schemasStart], []byte{tooManySchemas}, s.raw[s.schemasEnd:])
}
