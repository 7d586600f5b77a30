package apply

import (
	"strconv"
	"time"

	"github.com/tableroute/tableroute/routing"
)

// Op is what a Change does to its row.
type Op uint8

// The operations on a row.
const (
	Insert Op = iota
	Update
	Delete
	// Copy is an Insert of a row that nothing else in its transaction touches, as in the chunk of a table.
	Copy
)

func (op Op) event() routing.Event {
	return [...]routing.Event{routing.EventInsert, routing.EventUpdate, routing.EventDelete, routing.EventInsert}[op]
}

// Change is one row change of a source.
type Change struct {
	Plan *TablePlan
	Op   Op
	// Before and After have one value for each of the plan's fields. An Insert has no Before and a Delete no
	// After. An Update without Before finds its row by the key in After.
	Before, After []Value

	At   Position
	Time time.Time // of the source's commit; zero if it is not known

	// Idempotent says that the target may be ahead of this change: an inserted key may exist and is then
	// overwritten, an updated row may be missing and is then inserted if After is whole, and a deleted row may
	// be gone. Without it each of these stops the run. A row without a key must always be found.
	Idempotent bool
	// Cascades says that the source's foreign keys acted on this change and that the source does not report
	// what they did, so the target must do the same.
	Cascades bool
	// Replaces marks an Update that the source is known to have made for a REPLACE, so that a history keeps
	// the old row.
	Replaces bool
}

// Position names a place in a source for messages, the status and the exceptions table. It is never compared.
type Position struct {
	Log    string // a log file, a topic's partition or a copied table; empty for a line of the input
	Offset uint64
}

func (p Position) String() string {
	if p.Log == "" {
		return "line " + strconv.FormatUint(p.Offset, 10)
	}
	return p.Log + ":" + strconv.FormatUint(p.Offset, 10)
}

// Field is one column of a source's row images.
type Field struct {
	Name    string
	Charset string // of its Text values; empty means utf8mb4
}
