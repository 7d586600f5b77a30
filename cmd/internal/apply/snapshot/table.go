package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// A chunk is one transaction on the target. Its rows stream through, so its size costs no memory.
const (
	minChunkRows = 20_000
	maxChunks    = 5_000
)

// tableCopy is the work of one round on one table.
type tableCopy struct {
	round  *round
	table  *Table
	locked bool // its engine has no snapshots
	first  bool // DDL has been seen on it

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

// sourceRefusal tells the source's answer from the target's.
type sourceRefusal struct{ error }

func fromSource(err error) error {
	if mysqlerr.IsRefusal(err) {
		return sourceRefusal{err}
	}
	return err
}

func (c *tableCopy) run(ctx context.Context, pool *pool) error {
	kept, err := c.keepWhatHolds(ctx, pool)
	if err == nil {
		err = c.copyRest(ctx, pool, kept)
	}
	if err := c.noteRefusal(err); err != nil {
		return err
	}
	return pool.use(ctx, func(w *worker) error { return c.noteEnd(ctx, w) })
}

// noteRefusal returns any other error.
func (c *tableCopy) noteRefusal(err error) error {
	if refusal, refused := err.(sourceRefusal); refused { //nolint:errorlint // It is never wrapped.
		c.refusal = fmt.Errorf("cannot read %s on the source: %w", c.table.Name, refusal.error)
		return nil
	}
	return err
}

func (c *tableCopy) noteEnd(ctx context.Context, w *worker) (err error) {
	c.readUntil, err = binlog.End(ctx, w.reader.Conn)
	return err
}

// keepWhatHolds deletes the chunks of earlier rounds that differ from this snapshot, and returns the others by key.
// All are gone before any is written again, since a unique value may have moved from one to another.
func (c *tableCopy) keepWhatHolds(ctx context.Context, pool *pool) (map[string]chunkRecord, error) {
	var mu sync.Mutex
	var stale []chunkRecord
	kept := map[string]chunkRecord{}
	chunks := slices.DeleteFunc(slices.Clone(c.round.records.byTable[c.table.Name]),
		func(chunk chunkRecord) bool { return chunk.Copied == nil })
	group, checking := errgroup.WithContext(ctx)
	group.SetLimit(c.round.options.Workers)
	for _, chunk := range chunks {
		group.Go(func() error {
			holds, err := c.holds(ctx, checking, pool, chunk)
			mu.Lock()
			defer mu.Unlock()
			if holds {
				kept[chunk.key()] = chunk
			} else {
				stale = append(stale, chunk)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	err := pool.use(ctx, func(w *worker) error {
		_, target, err := w.loader.Describe(c.table.Name)
		if err != nil {
			return err
		}
		// A table without transactions may hold a part of a chunk that has no record.
		if c.locked || len(stale) > 0 && !c.sortsAlike(target) {
			clear(kept)
			return c.clear(w, "TRUE", chunks...)
		}
		for _, chunk := range stale {
			if err := c.clear(w, c.table.RangeKey().Condition(chunk.span()), chunk); err != nil {
				return err
			}
		}
		return nil
	})
	for _, chunk := range kept {
		c.round.options.Progress.keep(chunk.Copied.Rows)
	}
	return kept, err
}

// holds reports whether a chunk has the rows that the snapshot has in its range. It does not start once wanted has
// ended, but only ctx may break off a read, since that loses the connection.
func (c *tableCopy) holds(ctx, wanted context.Context, pool *pool, chunk chunkRecord) (holds bool, err error) {
	r := c.round
	cascades := strings.Contains(c.table.Body, " ON DELETE ") || strings.Contains(c.table.Body, " ON UPDATE ")
	quiet := !chunk.At.Before(r.view.position) || !cascades && r.since != nil && !r.since.ChangedSince(c.table.Name, chunk.At)
	if c.locked || r.since != nil && quiet {
		return !c.locked, nil
	}
	err = pool.use(wanted, func(w *worker) error {
		now, err := w.read(ctx, c.table, chunk.span(), nil)
		holds = now == *chunk.Copied
		return err
	})
	return holds, err
}

// sortsAlike reports whether a range of keys means the same rows on the target as on the source.
func (c *tableCopy) sortsAlike(target inspect.Table) bool {
	return !slices.ContainsFunc(c.table.RangeKey(), func(column inspect.Column) bool {
		at := target.Position(column.Name)
		return at < 0 || target.Columns[at].Collation != column.Collation || target.Columns[at].Class() != column.Class()
	})
}

func (c *tableCopy) clear(w *worker, condition string, chunks ...chunkRecord) error {
	if _, err := w.loader.ClearWhere(c.table.Name, condition); err != nil {
		return err
	}
	var records []apply.Checkpoint
	for _, chunk := range chunks {
		records = append(records, c.record(w, chunk.span(), nil))
	}
	return w.commit(c.table.Name, records...)
}

// copyRest walks the table's key from its start, and copies the chunks that were not kept.
func (c *tableCopy) copyRest(ctx context.Context, pool *pool, kept map[string]chunkRecord) error {
	group, wanted := errgroup.WithContext(ctx)
	group.SetLimit(c.round.options.Workers)
	var span inspect.Range
	var err error
	for first := true; first || span.Through != nil; first = false {
		if span, err = c.rangeAfter(ctx, wanted, pool, span.Through); err != nil {
			break
		}
		if _, isKept := kept[chunkKey(c.table.Name, span.After)]; isKept {
			continue
		}
		chunk := span
		group.Go(func() error {
			return pool.use(wanted, func(w *worker) error { return c.copyChunk(ctx, w, chunk) })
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
		return w.commit(c.table.Name, c.record(w, span, nil))
	})
	return span, err
}

// record stores a chunk with its rows' digest, or with nil as one whose rows the target does not have.
func (c *tableCopy) record(w *worker, span inspect.Range, rows *digest) apply.Checkpoint {
	record := chunkRecord{
		Schema: c.table.Name.Schema, Table: c.table.Name.Table, After: span.After, Through: span.Through,
		Copied: rows, At: c.round.view.position.InFile(),
	}
	return w.loader.Saved(record.key(), sourcedef.NewRecord(record))
}

func (c *tableCopy) copyChunk(ctx context.Context, w *worker, span inspect.Range) error {
	sum, err := c.load(ctx, w, span)
	if err != nil {
		return cmp.Or(w.loader.Rollback(), err)
	}
	return w.commit(c.table.Name, c.record(w, span, &sum))
}

// copyWhole adds all the rows to the worker's open transaction.
func (c *tableCopy) copyWhole(ctx context.Context, w *worker) error {
	if c.locked {
		return fmt.Errorf("%s has a conflict rule, and its engine on the source has no transactions; "+
			"run ALTER TABLE … ENGINE=InnoDB there", c.table.Name)
	}
	_, err := c.load(ctx, w, inspect.Range{})
	if err := c.noteRefusal(err); err != nil {
		return err
	}
	return c.noteEnd(ctx, w)
}

func (c *tableCopy) load(ctx context.Context, w *worker, span inspect.Range) (digest, error) {
	sink, err := newSink(w.loader, c.table, c.round.options.Progress)
	if err != nil {
		return digest{}, err
	}
	return w.read(ctx, c.table, span, sink)
}

func (w *worker) commit(table routing.Name, checkpoints ...apply.Checkpoint) error {
	if err := w.loader.End(apply.Position{Log: table.String()}, time.Time{}, checkpoints...); err != nil {
		return err
	}
	return w.loader.Flush()
}
