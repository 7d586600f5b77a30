// Package snapshot copies a server as it was at one place in its binary log.
//
// A copy goes in rounds. Each takes a snapshot of the source and makes the target equal to it. Chunks that an
// earlier round wrote are kept if they still hold the same rows, and replaced if not. So a copy that was killed, or
// that DDL ran into, still ends with every table at one position, and the log is then applied exactly once.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// Options adjust a copy.
type Options struct {
	// Workers is how many chunks are copied at once.
	Workers int
	// Progress is kept up to date.
	Progress *Progress
}

// errOverlap is a round whose snapshot DDL has made useless.
var errOverlap = errors.New("DDL ran on the source during the copy")

// Copy makes the target equal to a snapshot of the source, and stores the checkpoints from which the log goes on.
func Copy(ctx context.Context, o *sourcedef.Origin, w *apply.Writer, options Options) error {
	source, err := sqlconn.Open(ctx, o.Source, readSettings(o))
	if err != nil {
		return err
	}
	defer source.Close()
	unsteady := map[routing.Name]bool{}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		r := &round{origin: o, writer: w, source: source, options: options, unsteady: unsteady}
		err := r.run(ctx)
		if !errors.Is(err, errOverlap) && !errors.Is(err, errBusy) {
			return err
		}
		o.Notice(fmt.Sprintf("%v; taking a new snapshot, and keeping the rows that still hold", err))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// round is one attempt.
type round struct {
	origin  *sourcedef.Origin
	writer  *apply.Writer
	source  *sqlconn.Conn // outside the snapshot
	options Options
	// unsteady holds the tables on which DDL has spoilt a round. They go first, to give it the least time.
	unsteady map[routing.Name]bool

	view      *view
	inventory *Inventory
	records   *records
	since     *binlog.Activity // from the oldest chunk that it covers up to the view
}

func (r *round) run(ctx context.Context) (err error) {
	if r.records, err = loadRecords(r.writer); err != nil {
		return err
	}
	if r.view, err = openView(ctx, r.origin, r.source, r.options.Workers); err != nil {
		return err
	}
	defer r.view.close()
	if err := r.takeInventory(ctx); err != nil {
		return err
	}
	if err := r.prepareTarget(); err != nil {
		return err
	}
	if err := r.scanSinceEarlierRounds(ctx); err != nil {
		return err
	}
	early, late := r.tableCopies()
	if err := r.copyInChunks(ctx, early); err != nil {
		return err
	}
	if err := r.checkOverlap(ctx, early); err != nil {
		return err
	}
	if err := r.createPrograms(); err != nil {
		return err
	}
	return r.finish(ctx, late)
}

// takeInventory reads the definitions after the lock is gone, and then makes sure that they are the snapshot's.
func (r *round) takeInventory(ctx context.Context) error {
	inventory, readErr := ReadInventory(ctx, r.origin, r.source)
	activity, err := r.scanFromView(ctx)
	switch {
	case err != nil:
		return err
	case activity.AnyDDL:
		return errOverlap
	case readErr != nil:
		return readErr
	}
	r.inventory = inventory
	return errors.Join(inventory.Problems...)
}

func (r *round) scanFromView(ctx context.Context) (*binlog.Activity, error) {
	now, err := binlog.End(ctx, r.source)
	if err != nil {
		return nil, err
	}
	return binlog.Scan(ctx, r.origin, r.view.position.InFile(), now)
}

// scanSinceEarlierRounds finds the tables that have not changed since their chunks were copied, which then need
// not be read again. If the log cannot tell, all are read.
func (r *round) scanSinceEarlierRounds(ctx context.Context) error {
	oldest := r.view.position.InFile()
	for _, chunk := range r.records.chunks {
		if chunk.At.ServerID != oldest.ServerID || r.view.position.Before(chunk.At) {
			return nil
		}
		if chunk.At.Before(oldest) {
			oldest = chunk.At
		}
	}
	activity, err := binlog.Scan(ctx, r.origin, oldest, r.view.position)
	if errors.Is(err, sqlconn.ErrLost) || ctx.Err() != nil {
		return err
	}
	if err == nil {
		r.since = activity
	}
	return nil
}

// tableCopies returns the tables in the order in which they are copied. The late ones cannot be put right after a
// crash, since their target is shared by key or is a sequence, so they commit with the final checkpoint.
func (r *round) tableCopies() (early, late []*tableCopy) {
	var total int64
	for _, table := range r.inventory.Tables {
		if r.writer.Ignores(table.Name, apply.Copy) {
			continue
		}
		total += table.Rows
		c := &tableCopy{round: r, table: table, locked: slices.Contains(r.view.lockedTables, table.Name)}
		if table.Sharing == routing.ByKey || table.Sequence {
			late = append(late, c)
		} else {
			early = append(early, c)
		}
	}
	r.options.Progress.start(total)
	slices.SortStableFunc(early, (*tableCopy).compare)
	return early, late
}

func (r *round) copyInChunks(ctx context.Context, tables []*tableCopy) error {
	pool := newPool(r.writer, r.view.readers)
	defer pool.close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.options.Workers + 1)
	group.Go(func() error { return r.copyLocked(ctx, tables) })
	for _, c := range tables {
		if !c.locked {
			group.Go(func() error { return c.run(ctx, pool) })
		}
	}
	return group.Wait()
}

// copyLocked copies the tables that have no snapshots, and then lets their writers go on.
func (r *round) copyLocked(ctx context.Context, tables []*tableCopy) error {
	if r.view.locker == nil {
		return nil
	}
	pool := newPool(r.writer, []*reader{r.view.locker})
	defer pool.close()
	for _, c := range tables {
		if !c.locked {
			continue
		}
		if err := c.run(ctx, pool); err != nil {
			return err
		}
	}
	return r.view.locker.Exec(ctx, "UNLOCK TABLES")
}

// checkOverlap looks for DDL that came after the snapshot and before a table was read to its end.
// A snapshot does not hide DDL, so what was read may then be of another table.
func (r *round) checkOverlap(ctx context.Context, tables []*tableCopy) error {
	if len(tables) == 0 {
		return nil
	}
	activity, err := r.scanFromView(ctx)
	if err != nil {
		return err
	}
	var overlap error
	for _, c := range tables {
		switch {
		case activity.DefinedBefore(c.table.Name, c.readUntil):
			r.unsteady[c.table.Name] = true
			overlap = fmt.Errorf("%w of %s", errOverlap, c.table.Name)
		case c.refusal != nil:
			return c.refusal
		}
	}
	return overlap
}

// finish commits the late tables, the definitions and the position together.
func (r *round) finish(ctx context.Context, late []*tableCopy) error {
	removal, err := r.records.removal()
	if err != nil {
		return err
	}
	last := &worker{reader: r.view.readers[0], loader: r.writer}
	for _, c := range late {
		if err := c.copyWhole(ctx, last); err != nil {
			return err
		}
	}
	if err := r.checkOverlap(ctx, late); err != nil {
		return errors.Join(err, r.writer.Rollback())
	}
	return r.inventory.start(r.origin, r.writer, r.inventory.catalog(r.origin), r.view.position, removal)
}
