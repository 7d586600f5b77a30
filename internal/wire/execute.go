package wire

import "github.com/go-mysql-org/go-mysql/mysql"

const (
	executeFlagsAt = 1 + 4
	cursorFlags    = 0x07
	// countFollows is PARAMETER_COUNT_AVAILABLE, for attributes on a statement without parameters.
	countFollows = 0x08
)

var typesFollow = []byte{1}

// Execute is a COM_STMT_EXECUTE.
type Execute struct {
	// Types describes the parameters, still encoded. It is nil if those of the last execution apply.
	Types []byte

	head   []byte // everything before the flag that says whether types follow
	count  int    // parameters and attributes
	named  bool
	nulls  bitmap
	values []byte
}

// ParseExecute decodes the execution of a statement that has the given number of parameters.
func ParseExecute(payload []byte, parameters int, capabilities Capabilities) (Execute, error) {
	c := cursor{rest: payload}
	c.expect(mysql.COM_STMT_EXECUTE)
	_, flags, _ := c.uint32(), c.uint8(), c.uint32()
	e := Execute{count: parameters, named: capabilities.Has(mysql.CLIENT_QUERY_ATTRIBUTES)}
	if e.named && (parameters > 0 || flags&countFollows != 0 && c.more()) {
		e.count = c.parameterCount()
	}
	e.nulls = c.bitmap(e.count)
	e.head = c.since(payload)
	if e.count > 0 && c.uint8() != 0 {
		e.Types = c.parameterTypes(e.count, e.named)
	}
	e.values = c.takeRest()
	return e, c.err("COM_STMT_EXECUTE")
}

// DropCursor changes the payload to ask for the rows at once, which a server may always choose to do.
func (e *Execute) DropCursor() { e.head[executeFlagsAt] &^= cursorFlags }

// AppendWithTypes adds to pieces the packet as it would be with types, the Types of an earlier execution.
func (e *Execute) AppendWithTypes(pieces [][]byte, types []byte) [][]byte {
	if e.count == 0 {
		return append(pieces, e.head, e.values)
	}
	return append(pieces, e.head, typesFollow, types, e.values)
}

// AppendPlain encodes the execution for any server: with the given Types, and without attributes or a cursor.
// The values of attributes stay behind those of the parameters, where a server does not look.
func (e *Execute) AppendPlain(b []byte, parameters int, types []byte) []byte {
	const iterations = 1
	b = appendUint32(append(append(b, e.head[:executeFlagsAt]...), 0), iterations)
	if parameters == 0 || e.count < parameters {
		return b
	}
	b = append(append(b, e.nulls[:(parameters+7)/8]...), typesFollow...)
	for kinds := (cursor{rest: types}); parameters > 0; parameters-- {
		if b = appendUint16(b, kinds.uint16()); e.named {
			kinds.varString()
		}
	}
	return append(b, e.values...)
}

// Strings returns the first n values, with nil for NULL, for other types and for those that were sent as long data.
func (e *Execute) Strings(n int, types []byte, isLongData func(parameter int) bool) [][]byte {
	kinds, values := cursor{rest: types}, cursor{rest: e.values}
	strings := make([][]byte, n)
	for i := range min(n, e.count) {
		if kind := kinds.parameterType(e.named); !kinds.failed && !e.nulls.has(i) && !isLongData(i) {
			strings[i], _ = values.binaryValue(kind)
		}
	}
	return strings
}
