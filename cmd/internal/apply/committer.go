package apply

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tableroute/tableroute/internal/mysqlerr"
)

// committer turns batches into transactions of the target, one batch at a time.
type committer struct {
	target    *target
	meter     *meter
	conflicts *sync.Mutex
	fence     Fence // nil unless the writer is a loader
	committed func([]Checkpoint)

	script *script
	rows   *rowWriter
	// streaming is set while the target's transaction holds the start of a source transaction, and streamed
	// counts its rows.
	streaming bool
	streamed  int
}

func newCommitter(w *Writer, fence Fence) *committer {
	s := newScript(w.target)
	return &committer{
		target: w.target, meter: w.meter, conflicts: &w.engine.conflicts, fence: fence, committed: w.options.Committed,
		script: s, rows: &rowWriter{script: s, origin: w.options.Origin, exceptions: w.store.name(ExceptionsTable)},
	}
}

func (c *committer) write(b *batch) error {
	// A writer that holds row locks from an earlier batch must not wait here for one that may want them.
	if b.conflicts && !c.streaming {
		c.conflicts.Lock()
		defer c.conflicts.Unlock()
	}
	c.target.mu.Lock()
	defer c.target.mu.Unlock()
	first := 0
	if c.streaming && len(b.ends) > 0 {
		if err := c.stream(b, b.rows[:b.ends[0].rows], true); err != nil {
			return err
		}
		first = 1
	}
	if first < len(b.ends) {
		if err := c.commit(b, first, len(b.ends)); err != nil {
			return err
		}
	}
	if b.unfinished {
		return c.stream(b, b.rows[b.ended():], false)
	}
	return nil
}

// stream writes a part of a source transaction that is too large for one batch. Its earlier parts are gone
// from memory, so it cannot be tried again.
func (c *committer) stream(b *batch, rows []row, last bool) error {
	if !c.streaming {
		c.script.begin()
		c.streaming = true
	}
	err := c.rows.write(b, rows, false)
	switch {
	case err != nil:
	case last:
		c.streaming = false
		err = c.finish(b, 0, 1)
	default:
		c.streamed += len(rows)
		err = c.script.send()
	}
	if err == nil {
		return nil
	}
	c.streaming = false
	if failure := c.script.rollback(); failure != nil && !errors.Is(err, ErrLost) {
		return fmt.Errorf("%w, after %w", failure, err)
	}
	if mysqlerr.IsContention(err) {
		return startOver(err)
	}
	return err
}

// maxAttempts bounds how often a transaction is tried that keeps losing to the locks of others.
const maxAttempts = 10

// commit writes the source transactions from first up to last as one. If the target refuses that,
// halving finds the first one at fault and keeps all before it.
func (c *committer) commit(b *batch, first, last int) error {
	oneByOne := false
	for attempt := 1; ; attempt++ {
		err := c.try(b, first, last, oneByOne)
		_, refused := errors.AsType[*rowError](err)
		switch {
		case mysqlerr.IsContention(err) && attempt < maxAttempts:
			time.Sleep(rand.N(time.Duration(attempt) * 20 * time.Millisecond))
		case mysqlerr.IsContention(err):
			return placed(b.ends[first].at, startOver(err))
		case !refused:
			return placed(b.ends[first].at, err)
		case last-first > 1:
			half := (first + last) / 2
			if err := c.commit(b, first, half); err != nil {
				return err
			}
			return c.commit(b, half, last)
		case !oneByOne:
			oneByOne = true // to name the very change
		default:
			return placed(b.ends[first].at, err)
		}
	}
}

func (c *committer) try(b *batch, first, last int, oneByOne bool) error {
	c.script.begin()
	err := c.rows.write(b, b.rows[b.endBefore(first).rows:b.ends[last-1].rows], oneByOne)
	if err == nil {
		err = c.finish(b, first, last)
	}
	if err == nil || errors.Is(err, ErrLost) {
		return err
	}
	if failure := c.script.rollback(); failure != nil {
		return fmt.Errorf("%w, after %s", failure, err.Error())
	}
	return err
}

func (b *batch) endBefore(transaction int) end {
	if transaction == 0 {
		return end{}
	}
	return b.ends[transaction-1]
}

// finish adds the checkpoints of some source transactions, whose rows are written, and commits.
func (c *committer) finish(b *batch, first, last int) error {
	from, to := b.endBefore(first), b.ends[last-1]
	checkpoints := latest(b.checkpoints[from.checkpoints:to.checkpoints])
	for _, checkpoint := range checkpoints {
		if err := c.script.checkpoint(checkpoint); err != nil {
			return err
		}
	}
	if c.fence != nil {
		if err := c.script.checkpoint(c.fence); err != nil {
			return err
		}
	}
	if err := c.script.commit(); err != nil {
		return err
	}
	rows, transactions := c.streamed, 0
	for i := first; i < last; i++ {
		changes := countChanges(b.rows[b.endBefore(i).rows:b.ends[i].rows])
		rows, transactions = rows+changes, transactions+min(1, changes+c.streamed)
	}
	c.streamed = 0
	c.meter.committed(to, rows, transactions, c.script.takeRejections())
	if c.committed != nil {
		c.committed(checkpoints)
	}
	return nil
}

func countChanges(rows []row) (changes int) {
	for i := range rows {
		if rows[i].op != opSQL {
			changes++
		}
	}
	return changes
}

// abandon rolls back the streamed part of a source transaction.
func (c *committer) abandon() error {
	c.target.mu.Lock()
	defer c.target.mu.Unlock()
	c.streaming, c.streamed = false, 0
	return c.script.rollback()
}

// startOver is for contention that the writer cannot outlast by itself.
func startOver(err error) error {
	return fmt.Errorf("%w: it was given up after a wait for a lock: %s", ErrLost, err.Error())
}
