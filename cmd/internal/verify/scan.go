package verify

import (
	"cmp"
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

const (
	// maxSuspects bounds the memory of a run.
	maxSuspects = 100_000
	// Suspects are looked at in batches. Where no index finds them, each look reads the table, so there are fewer.
	indexedBatch, unindexedBatch = 2_000, 20_000
	// sliceRows is the size to which a chunk that differs is cut.
	sliceRows = 500
)

// scan is the one pass over a table. It hands the rows that differ on to be settled.
type scan struct {
	run      *Comparison
	table    *layout
	checksum *checksum
	record   func(Tally)
	pending  *errgroup.Group // the chunks, and the batches of suspects
}

func (s *scan) all(ctx context.Context) error {
	s.pending, ctx = errgroup.WithContext(ctx)
	slots := make(chan struct{}, s.run.options.Workers)
	for chunks := newCutter(s.table, inspect.Range{}); !chunks.done; {
		slots <- struct{}{}
		var part inspect.Range
		err := s.run.scans.use(ctx, func(conns *pair) (err error) {
			part, err = chunks.next(ctx, conns[source], s.checksum.chunkRows())
			return err
		})
		if err != nil {
			// A failed chunk cancels the search for the next one, so its error is the cause.
			return cmp.Or(s.pending.Wait(), err)
		}
		s.pending.Go(func() error {
			defer func() { <-slots }()
			return s.run.scans.use(ctx, func(conns *pair) error { return s.chunk(ctx, conns, part) })
		})
	}
	return s.pending.Wait()
}

func (s *scan) chunk(ctx context.Context, conns *pair, part inspect.Range) error {
	rows, equal, err := s.checksum.compare(ctx, conns, part)
	if err != nil {
		return err
	}
	if err := s.run.pacer.wait(ctx, rows); err != nil {
		return err
	}
	var batch []*suspect
	switch {
	case equal:
		s.record(Tally{Rows: rows})
	case rows > 2*sliceRows && s.checksum.joins():
		batch, err = s.narrow(ctx, conns, part)
	default:
		batch, err = s.listRows(ctx, conns, part, nil)
	}
	if err != nil {
		return err
	}
	return s.settleLater(ctx, batch)
}

// narrow lists only those slices of a chunk that differ. Under load most chunks have a few rows on their way,
// and to list a row costs several times its share of a checksum.
func (s *scan) narrow(ctx context.Context, conns *pair, chunk inspect.Range) ([]*suspect, error) {
	var batch []*suspect
	for parts := newCutter(s.table, chunk); !parts.done; {
		part, err := parts.next(ctx, conns[source], sliceRows)
		if err != nil {
			return nil, err
		}
		rows, equal, err := s.checksum.compare(ctx, conns, part)
		if equal {
			s.record(Tally{Rows: rows})
		} else if err == nil {
			batch, err = s.listRows(ctx, conns, part, batch)
		}
		if err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// listRows merges the two sides' rows. They come in the order of their keys' digests, which no collation affects.
// It adds the suspects to a batch, hands each full one on, and returns the rest.
func (s *scan) listRows(ctx context.Context, conns *pair, part inspect.Range, batch []*suspect) ([]*suspect, error) {
	var cursors [2]cursor
	err := conns.each(func(at side, conn *sqlconn.Conn) error {
		c := &cursors[at]
		c.next, c.stop = iter.Pull2(conn.Rows(ctx, s.rowsQuery(at, part)))
		c.advance()
		return c.err
	})
	from, to := &cursors[source], &cursors[target]
	defer from.stop()
	defer to.stop()
	if err != nil {
		return nil, err
	}

	var found Tally
	for from.row != nil || to.row != nil {
		first := from
		if from.row == nil || to.row != nil && to.key().compare(from.key()) < 0 {
			first = to
		}
		key, place := first.key(), first.row[2:].Strings()
		seen := sighting{from.take(key), to.take(key)}
		if err := cmp.Or(source.blame(from.err), target.blame(to.err)); err != nil {
			return nil, err
		}
		found.Rows += seen[source].total()
		if seen.acceptable(s.table.allowExtra) {
			found.Count[Extra] += seen.differences()[Extra]
			continue
		}
		batch = append(batch, newSuspect(key, place, seen, time.Now()))
		if len(batch) == s.batchSize() {
			if err := s.settleLater(ctx, batch); err != nil {
				return nil, err
			}
			batch = nil
		}
	}
	s.record(found)
	return batch, nil
}

func (s *scan) rowsQuery(at side, part inspect.Range) string {
	columns := s.table.keyDigest(at) + ", " + s.table.rowDigest(at)
	for _, f := range s.table.ranged {
		columns += ", " + f.raw(at)
	}
	return "SELECT " + columns + " " + s.table.fromRange(at, part) + " ORDER BY 1"
}

func (s *scan) batchSize() int {
	if len(s.table.ranged) == 0 {
		return unindexedBatch
	}
	return indexedBatch
}

func (s *scan) settleLater(ctx context.Context, batch []*suspect) error {
	if len(batch) == 0 {
		return nil
	}
	if err := s.run.suspects.Acquire(ctx, int64(len(batch))); err != nil {
		return err
	}
	s.pending.Go(func() error {
		defer s.run.suspects.Release(int64(len(batch)))
		w := &watch{run: s.run, table: s.table, suspects: batch}
		err := w.settle(ctx)
		s.record(w.found)
		return err
	})
	return nil
}

// cursor reads the answer to rowsQuery.
type cursor struct {
	next func() (sqlconn.Row, error, bool)
	stop func()
	row  sqlconn.Row // nil at the end
	err  error
}

func (c *cursor) advance() { c.row, c.err, _ = c.next() }

func (c *cursor) key() digest { return toDigest(c.row[0]) }

// take passes the rows that have a key.
func (c *cursor) take(key digest) (rows rowSet) {
	for c.row != nil && c.key() == key {
		rows = rows.add(toDigest(c.row[1]))
		c.advance()
	}
	return rows
}
