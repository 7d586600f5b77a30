package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// remains is what the target has of a chunk. All that it has are rows of the present snapshot.
type remains uint8

const (
	noRows remains = iota
	someRows
	allRows
)

// hashes is a set of rows.
type hashes map[uint64]bool

// maxCompared is the most rows of a chunk that are compared one by one. A larger one is replaced whole.
const maxCompared = 250_000

// review deletes the rows of earlier rounds that this snapshot lacks, and returns what is left by chunk.
// All are gone before any row is written, since a unique value may have moved from one chunk to another.
func (c *tableCopy) review(ctx context.Context, pool *pool) (map[string]remains, error) {
	chunks := slices.DeleteFunc(slices.Clone(c.round.records.byTable[c.table.Name]), func(chunk chunkRecord) bool {
		return chunk.Copied == nil && !chunk.Partial
	})
	var rangesMatch, rollsBack bool
	err := pool.use(ctx, func(w *worker) (err error) {
		rangesMatch, rollsBack, err = c.examineTarget(w)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Without transactions, the target may hold a part of a chunk that has no record.
	if rollsBack {
		left, err := c.reviewChunks(ctx, pool, chunks, rangesMatch)
		differs := func(chunk chunkRecord) bool { return left[chunk.key()] != allRows }
		if err != nil || rangesMatch || !slices.ContainsFunc(chunks, differs) {
			return left, err
		}
	}
	spans := make([]inspect.Range, len(chunks))
	for i, chunk := range chunks {
		spans[i] = chunk.span()
	}
	return nil, pool.use(ctx, func(w *worker) error { return c.clear(w, "TRUE", spans...) })
}

// examineTarget reports whether a range of keys means the same rows there as on the source, and whether the table
// has transactions.
func (c *tableCopy) examineTarget(w *worker) (rangesMatch, rollsBack bool, err error) {
	name, target, err := w.loader.Describe(c.table.Name)
	if err != nil {
		return false, false, err
	}
	key := c.table.RangeKey()
	rangesMatch = len(key) > 0 && !slices.ContainsFunc(key, func(column inspect.Column) bool {
		at := target.Position(column.Name)
		return at < 0 || target.Columns[at].Collation != column.Collation ||
			target.Columns[at].Class() != column.Class()
	})
	found, err := w.loader.Query("SELECT 1 FROM information_schema.tables " +
		"JOIN information_schema.engines USING (engine) " +
		"WHERE transactions = 'YES' AND table_schema = " + sqltext.String(name.Schema) +
		" AND table_name = " + sqltext.String(name.Table))
	return rangesMatch, len(found) > 0, err
}

// reviewChunks starts no work after a failure, but only ctx may break off a read, since that loses the connection.
func (c *tableCopy) reviewChunks(ctx context.Context, pool *pool, chunks []chunkRecord, mend bool,
) (map[string]remains, error) {
	var mu sync.Mutex
	left := map[string]remains{}
	group, wanted := errgroup.WithContext(ctx)
	group.SetLimit(c.round.options.Workers)
	for _, chunk := range chunks {
		group.Go(func() error {
			return pool.use(wanted, func(w *worker) error {
				remaining, err := c.reviewChunk(ctx, w, chunk, mend)
				if remaining == allRows {
					c.round.options.Progress.keep(chunk.Copied.Rows)
				}
				mu.Lock()
				defer mu.Unlock()
				left[chunk.key()] = remaining
				return err
			})
		})
	}
	return left, group.Wait()
}

// reviewChunk changes the target only if mend is set.
func (c *tableCopy) reviewChunk(ctx context.Context, w *worker, chunk chunkRecord, mend bool) (remains, error) {
	if chunk.Copied != nil && c.untouchedSince(chunk) {
		return allRows, nil
	}
	wanted := hashes{}
	now, err := w.read(ctx, c.table, chunk.span(), func(_ sqlconn.Row, hash uint64) error {
		if mend && len(wanted) < maxCompared {
			wanted[hash] = true
		}
		return nil
	})
	switch {
	case err != nil:
		return noRows, err
	case chunk.Copied != nil && now == *chunk.Copied:
		return allRows, nil
	case !mend:
		return noRows, nil
	case now.Rows > maxCompared, chunk.Copied != nil && chunk.Copied.Rows > maxCompared:
		return noRows, c.clear(w, c.table.RangeKey().Condition(chunk.span()), chunk.span())
	}
	return someRows, c.deleteOthers(ctx, w, chunk.span(), wanted)
}

// untouchedSince reports whether the log shows that the table is as it was when a chunk was read.
func (c *tableCopy) untouchedSince(chunk chunkRecord) bool {
	r := c.round
	mayCascade := strings.Contains(c.table.Body, " REFERENCES ")
	return r.since != nil &&
		(!chunk.At.Before(r.view.position) || !mayCascade && !r.since.ChangedSince(c.table.Name, chunk.At))
}

// deleteOthers deletes the target's rows in a range, except those that are wanted.
func (c *tableCopy) deleteOthers(ctx context.Context, w *worker, span inspect.Range, wanted hashes) error {
	const keysAtOnce = 500
	key := c.table.RangeKey()
	var others []string
	err := c.readTarget(ctx, w, span, func(hash uint64, values sqlconn.Row) {
		if wanted[hash] {
			return
		}
		equals := make([]string, len(key))
		for i, column := range key {
			equals[i] = sqltext.Identifier(column.Name) + "=" + column.Literal(string(values[i]))
		}
		others = append(others, strings.Join(equals, " AND "))
	})
	if err != nil {
		return err
	}
	for some := range slices.Chunk(others, keysAtOnce) {
		if _, err := w.loader.ClearWhere(c.table.Name, strings.Join(some, " OR ")); err != nil {
			return err
		}
	}
	return w.commit(c.table.Name, c.save(w, span, chunkRecord{Partial: true}))
}

// readTarget calls use with the hash and the range key of each row that the target has in a range.
// A row that the target prints in another way than the source only gets written again.
func (c *tableCopy) readTarget(ctx context.Context, w *worker, span inspect.Range, use func(uint64, sqlconn.Row),
) error {
	o, key := c.round.origin, c.table.RangeKey()
	if w.target == nil {
		conn, err := sqlconn.Open(ctx, o.Target, sqlconn.Options{
			Settings: "character_set_results = binary, wait_timeout = 2147483",
		})
		if err != nil {
			return err
		}
		w.target = conn
	}
	condition := key.Condition(span)
	if c.table.Sharing == routing.Merged {
		tag := merged.Tag(o.Name, o.Routed(c.table.Name))
		condition += " AND " + sqltext.Identifier(merged.Column) + "=" + sqltext.String(tag)
	}
	var h hasher
	query := fmt.Sprintf("SELECT %s,%s FROM %s WHERE %s", keyList(key, "CAST(%s AS BINARY)"), selectList(c.table),
		sqltext.Qualified(c.table.Target.Schema, c.table.Target.Table), condition)
	for row, err := range w.target.Rows(ctx, query) {
		if err != nil {
			return sourcedef.LostTarget(err)
		}
		use(h.hash(row[len(key):]), row[:len(key)])
	}
	return nil
}

// clear deletes the rows that meet a condition, and records that some ranges have none.
func (c *tableCopy) clear(w *worker, condition string, spans ...inspect.Range) error {
	if _, err := w.loader.ClearWhere(c.table.Name, condition); err != nil {
		return err
	}
	var records []apply.Checkpoint
	for _, span := range spans {
		records = append(records, c.save(w, span, chunkRecord{}))
	}
	return w.commit(c.table.Name, records...)
}
