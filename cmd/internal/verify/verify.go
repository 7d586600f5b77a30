// Package verify compares source tables with their routed tables.
//
// Both servers sum a hash of every row in a chunk. Only where the sums differ do they list
// each row's hash, in the same order, so memory stays constant for a table of any size.
package verify

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-mysql-org/go-mysql/client"
	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// Dial logs in to a server.
type Dial func(context.Context) (*client.Conn, error)

// Options say what to compare, and how.
type Options struct {
	Router         *routing.Router
	Source, Target Dial
	Include        func(source routing.Name) bool
	AllowExtraRows bool // rows that only the target has are counted, but are no finding
	Workers        int  // connections to each server
	ChunkRows      int
	ShowRows       int // how many differing rows to name for each table
}

// Comparison is a list of tables, ready to be compared.
type Comparison struct {
	options Options
	pool    *pool
	tables  []*Result

	// EstimatedRows is the source's own guess of how many rows there are.
	EstimatedRows int64
	// Unrouted counts the tables left out because, on a single server, they would be compared with themselves.
	Unrouted int
}

// Open connects to both servers and lists the tables.
func Open(ctx context.Context, options Options) (*Comparison, error) {
	c := &Comparison{options: options, pool: newPool(options)}
	if err := c.pool.use(ctx, c.listTables); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the connections.
func (c *Comparison) Close() { c.pool.close() }

// Len returns the number of tables and views.
func (c *Comparison) Len() int { return len(c.tables) }

// Run compares the tables. It calls progress with the rows of each finished chunk and report for each
// table in order, one call at a time. An error that concerns only one table goes into that table's result.
func (c *Comparison) Run(ctx context.Context, progress func(rows int64), report func(*Result)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.options.Workers)
	var mu sync.Mutex
	finished, reported := make([]bool, len(c.tables)), 0
	for i, table := range c.tables {
		record := func(found Tally) {
			mu.Lock()
			defer mu.Unlock()
			table.merge(found, c.options.ShowRows)
			progress(found.Rows)
		}
		group.Go(func() error {
			if err := c.compareTable(ctx, table, record); err != nil {
				if !mysqlerr.IsRefusal(err) || errors.Is(err, errConnect) {
					return fmt.Errorf("comparing %s: %w", table.Source, err)
				}
				table.Problem = "not compared: " + err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			for finished[i] = true; reported < len(finished) && finished[reported]; reported++ {
				report(c.tables[reported])
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *Comparison) compareTable(ctx context.Context, result *Result, record func(Tally)) error {
	if result.Problem != "" {
		return nil
	}
	var table *layout
	err := c.pool.use(ctx, func(conns *pair) (err error) {
		table, err = describePair(conns, result)
		return err
	})
	if err != nil || table == nil {
		return err
	}

	chunks, chunkCtx := errgroup.WithContext(ctx)
	chunks.SetLimit(c.options.Workers)
	for after := bound(nil); ; {
		part := chunk{after: after}
		err = c.pool.use(chunkCtx, func(conns *pair) (err error) {
			part.through, err = table.chunkEnd(conns[source], part.after, c.options.ChunkRows)
			return err
		})
		if err != nil {
			break
		}
		chunks.Go(func() error {
			return c.pool.use(chunkCtx, func(conns *pair) error {
				found, err := c.compareChunk(conns, table, part)
				record(found)
				return err
			})
		})
		if after = part.through; after == nil {
			break
		}
	}
	// A failed chunk cancels the search for the next one, so its error is the cause.
	if chunkErr := chunks.Wait(); chunkErr != nil {
		return chunkErr
	}
	return err
}
