package debezium

import (
	"sync/atomic"

	"github.com/tableroute/tableroute/cmd/internal/apply"
)

// Summary counts events by what became of them.
type Summary struct {
	Rows, SchemaChanges int // applied and committed
	Repeats, Filtered   int
	// Other is those that change no table: tombstones, heartbeats, transaction markers, SET and USE.
	Other int
}

// Counts is a Summary that streams add to, one after another. It may be read at any time.
type Counts struct {
	rows, overwrites                                   atomic.Int64 // set by Committed
	truncates, schemaChanges, repeats, filtered, other atomic.Int64
}

// Summary returns the counts so far.
func (c *Counts) Summary() Summary {
	return Summary{
		Rows: int(c.rows.Load() + c.truncates.Load()), SchemaChanges: int(c.schemaChanges.Load()),
		Repeats: int(c.repeats.Load() + c.overwrites.Load()), Filtered: int(c.filtered.Load()),
		Other: int(c.other.Load()),
	}
}

// Committed must be the [apply.WriterOptions.Committed] of a stream's writer.
func (c *Counts) Committed(checkpoints []apply.Checkpoint) {
	for _, checkpoint := range checkpoints {
		if w, ok := checkpoint.(*written); ok {
			c.rows.Store(w.rows)
			c.overwrites.Store(w.overwrites)
		}
	}
}

func (c *Counts) addSchemaChange(outcome apply.Outcome) {
	switch outcome {
	case apply.Unchanged:
		c.other.Add(1)
	case apply.Filtered:
		c.filtered.Add(1)
	case apply.Repeated:
		c.repeats.Add(1)
	case apply.Applied:
		c.schemaChanges.Add(1)
	}
}

// written is a checkpoint that only carries the counts of rows through their commit.
type written struct{ rows, overwrites int64 }

func (*written) Key() string                 { return "counts" }
func (*written) AppendSQL(dst []byte) []byte { return dst }
