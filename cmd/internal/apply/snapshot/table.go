package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// A chunk is one transaction on the target. Its rows stream through, so its size costs no memory.
const (
	minChunkRows = 20_000
	maxChunks    = 5_000
)

// tableCopy is the work of one round on one table.
type tableCopy struct {
	round   *round
	table   *Table
	locked  bool // its engine has no snapshots
	guarded bool // the view keeps DDL off it
	first   bool // DDL has been seen on it

	// readUntil is where the source's log ended when the table had been read.
	readUntil binlog.Position
	// refusal is the source's, which DDL may explain.
	refusal error
}

// compare puts first the tables that DDL has been seen on, and otherwise the small ones.
func (c *tableCopy) compare(other *tableCopy) int {
	switch {
	case c.first == other.first:
		return cmp.Compare(c.table.Rows, other.table.Rows)
	case c.first:
		return -1
	}
	return 1
}

// read brings all the table's rows to the target.
func (c *tableCopy) read(ctx context.Context, pool *pool) error {
	left, err := c.review(ctx, pool)
	if err == nil {
		err = c.copyRest(ctx, pool, left)
	}
	if err := c.noteRefusal(err); err != nil {
		return err
	}
	return pool.use(ctx, func(w *worker) error { return c.noteEnd(ctx, w) })
}

// noteRefusal returns any other error.
func (c *tableCopy) noteRefusal(err error) error {
	if isSurvivable(err) {
		c.refusal = err
		return nil
	}
	return err
}

func (c *tableCopy) noteEnd(ctx context.Context, w *worker) (err error) {
	c.readUntil, err = w.reader.logEnd(ctx)
	return err
}

// copyRest walks the table's key from its start, and copies what earlier rounds have not left.
func (c *tableCopy) copyRest(ctx context.Context, pool *pool, left map[string]remains) error {
	group, wanted := errgroup.WithContext(ctx)
	group.SetLimit(c.round.options.Workers)
	var span inspect.Range
	var err error
	for first := true; first || span.Through != nil; first = false {
		if span, err = c.rangeAfter(ctx, wanted, pool, span.Through); err != nil {
			break
		}
		chunk, remaining := span, left[chunkKey(c.table.Name, span.After)]
		if remaining == allRows {
			continue
		}
		group.Go(func() error {
			return pool.use(wanted, func(w *worker) error { return c.copyChunk(ctx, w, chunk, remaining) })
		})
	}
	return cmp.Or(group.Wait(), err)
}

// rangeAfter returns the chunk that starts after a bound. A new one is stored before any after it is, so that chunks
// which commit out of order leave no gap whose end is unknown.
func (c *tableCopy) rangeAfter(ctx, wanted context.Context, pool *pool, after inspect.Bound) (inspect.Range, error) {
	if chunk, known := c.round.records.chunks[chunkKey(c.table.Name, after)]; known {
		return chunk.span(), nil
	}
	var span inspect.Range
	err := pool.use(wanted, func(w *worker) (err error) {
		span, err = w.nextRange(ctx, c.table, after, int(max(minChunkRows, c.table.Rows/maxChunks)))
		if err != nil || span.Through == nil {
			return err
		}
		return w.commit(c.table.Name, c.save(w, span, chunkRecord{}))
	})
	return span, err
}

// save returns what stores the state of a range.
func (c *tableCopy) save(w *worker, span inspect.Range, state chunkRecord) apply.Checkpoint {
	state.Schema, state.Table = c.table.Name.Schema, c.table.Name.Table
	state.After, state.Through, state.At = span.After, span.Through, c.round.view.position.InFile()
	return w.loader.Saved(state.key(), sourcedef.NewRecord(state))
}

func (c *tableCopy) copyChunk(ctx context.Context, w *worker, span inspect.Range, remaining remains) error {
	present := hashes{}
	if remaining == someRows {
		err := c.readTarget(ctx, w, span, func(hash uint64, _ sqlconn.Row) { present[hash] = true })
		if err != nil {
			return err
		}
	}
	sum, err := c.load(ctx, w, span, present)
	if err == nil && len(present) > 0 {
		// These rows should have been deleted, but their keys did not find them.
		if err = w.loader.Rollback(); err == nil {
			err = c.clear(w, c.table.RangeKey().Condition(span), span)
		}
		if err == nil {
			sum, err = c.load(ctx, w, span, nil)
		}
	}
	if err != nil {
		return cmp.Or(w.loader.Rollback(), err)
	}
	return w.commit(c.table.Name, c.save(w, span, chunkRecord{Copied: &sum}))
}

// copyWhole adds all the rows to the worker's open transaction.
func (c *tableCopy) copyWhole(ctx context.Context, w *worker) error {
	if c.locked {
		return fmt.Errorf("%s has a conflict rule, and its engine on the source has no transactions; "+
			"run ALTER TABLE … ENGINE=InnoDB there", c.table.Name)
	}
	_, err := c.load(ctx, w, inspect.Range{}, nil)
	if err := c.noteRefusal(err); err != nil {
		return err
	}
	return c.noteEnd(ctx, w)
}

// load adds a range's rows to the open transaction, except those that are present, which it removes from that set.
func (c *tableCopy) load(ctx context.Context, w *worker, span inspect.Range, present hashes) (digest, error) {
	progress := c.round.options.Progress
	sink, err := newSink(w.loader, c.table, progress)
	if err != nil {
		return digest{}, err
	}
	return w.read(ctx, c.table, span, func(row sqlconn.Row, hash uint64) error {
		if !present[hash] {
			return sink.add(row)
		}
		delete(present, hash)
		progress.keep(1)
		return nil
	})
}

func (w *worker) commit(table routing.Name, checkpoints ...apply.Checkpoint) error {
	if err := w.loader.End(apply.Position{Log: table.String()}, time.Time{}, checkpoints...); err != nil {
		return err
	}
	return w.loader.Flush()
}
