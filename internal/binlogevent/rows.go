package binlogevent

// Operation is what a rows event does to its rows.
type Operation uint8

// The operations, and their number.
const (
	Insert Operation = iota
	Update
	Delete
	Operations
)

// Rows is the start of any rows event. The rows themselves are never decoded.
type Rows struct {
	TableID   uint64
	Operation Operation
	// EndsStatement makes a replica close the statement's tables. Without it,
	// the replica ignores the next statement's maps and so loses its rows.
	EndsStatement bool
}

const (
	rowsFlagsOffset  = headerSize + 6
	flagEndStatement = 1
)

// Rows decodes a rows event.
func (e Event) Rows() (Rows, error) {
	c := cursor{rest: e.body()}
	rows := Rows{TableID: c.fixed(6)}
	rows.EndsStatement = c.fixed(2)&flagEndStatement != 0
	rows.Operation, _ = e.Type().operation()
	return rows, c.err("rows event")
}

// EndStatement makes a rows event that decodes without error the last of its statement, in place.
func (e Event) EndStatement() {
	e.raw[rowsFlagsOffset] |= flagEndStatement
	e.seal()
}
