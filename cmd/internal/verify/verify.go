// Package verify compares source tables with their routed tables, while both may be taking writes.
//
// Both servers hash each chunk of a table. Only where the hashes differ do they list each row's hash.
// A row that differs there is a suspect, and is looked at again until it agrees or has stayed different while the
// target caught up with it. Memory stays bounded for a table of any size.
package verify

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// openTables is how many tables are under way at once. Most of them only wait for suspects to settle.
const openTables = 64

// Options say what to compare, and how.
type Options struct {
	Router         *routing.Router
	Source, Target dburl.URL
	Tables         []string // matchers that narrow the source tables
	Include        func(source routing.Name) bool
	IgnoreColumns  []string // each column, table.column or schema.table.column
	Where          string   // an SQL condition on the rows
	AllowExtraRows bool     // rows that only the target has are counted, but are no finding
	Workers        int      // connections to each server, besides one for second looks
	ChunkRows      int
	MaxRate        int           // rows each second; 0 is no limit
	Settle         time.Duration // how long a row must stay different beyond the target's lag; 0 takes the first look
	MaxLag         time.Duration
	StatusSchema   string            // where follow keeps its checkpoints on the target
	Notice         func(text string) // says why the run is waiting
	ShowRows       int               // how many differing rows to name for each table
	Repair         *Repair           // may be nil
}

// Comparison is a list of tables, ready to be compared.
type Comparison struct {
	options      Options
	scans, looks *pool
	pacer        pacer
	lag          lagGauge
	suspects     *semaphore.Weighted
	listing
}

// Open connects to both servers and lists the tables.
func Open(ctx context.Context, options Options) (*Comparison, error) {
	if options.MaxRate > 0 {
		options.ChunkRows = min(options.ChunkRows, options.MaxRate)
	}
	c := &Comparison{
		options: options, scans: newPool(options, options.Workers), looks: newPool(options, 1),
		pacer: pacer{rowsPerSecond: options.MaxRate}, suspects: semaphore.NewWeighted(maxSuspects),
	}
	c.lag.options = &c.options
	err := c.scans.use(ctx, func(conns *pair) (err error) {
		c.listing, err = listTables(ctx, conns, options)
		return err
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the connections.
func (c *Comparison) Close() {
	c.scans.close()
	c.looks.close()
}

// Len returns the number of tables and views.
func (c *Comparison) Len() int { return len(c.tables) }

// Run compares the tables. It calls progress with the rows of each finished chunk and report for each
// table in order, one call at a time. An error that concerns only one table goes into that table's result.
func (c *Comparison) Run(ctx context.Context, progress func(rows int64), report func(*Result)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(openTables, c.options.Workers))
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
			err := c.compareTable(ctx, table, record)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
			case mysqlerr.IsServerError(err) && !errors.Is(err, errConnect), errors.Is(err, errBehind):
				table.Problem = "not compared: " + err.Error()
			default:
				return fmt.Errorf("comparing %s: %w", table.Source, err)
			}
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
	err := c.scans.use(ctx, func(conns *pair) (err error) {
		table, err = describePair(ctx, conns, result, c.options)
		return err
	})
	if err != nil || table == nil {
		return err
	}
	return (&scan{run: c, table: table, checksum: newChecksum(table, c.options.ChunkRows), record: record}).all(ctx)
}
