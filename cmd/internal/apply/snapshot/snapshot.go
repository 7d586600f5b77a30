// Package snapshot copies a server as it was at one place in its binary log.
//
// A copy goes in rounds. Each takes a snapshot of the source and makes the target equal to it. The rows that an
// earlier round wrote are kept if they are still the same, and replaced if not. So a copy that was killed, or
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
	"github.com/tableroute/tableroute/cmd/internal/clock"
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

// Copy makes the target equal to a snapshot of the source, and stores the checkpoints from which the log goes on.
func Copy(ctx context.Context, o *sourcedef.Origin, w *apply.Writer, options Options) error {
	source, err := sqlconn.Open(ctx, o.Source, readSettings(o))
	if err != nil {
		return err
	}
	defer source.Close()
	c := &copier{
		origin: o, writer: w, source: source, options: options,
		unsteady: map[routing.Name]bool{}, spoilt: spoilage{byTable: map[routing.Name]int{}},
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := (&round{copier: c}).run(ctx)
		table, spoilt := spoiler(err)
		switch {
		case errors.Is(err, errBusy):
		case !spoilt:
			return err
		default:
			c.unsteady[table] = true
			if err := c.spoilt.add(table, err); err != nil {
				return err
			}
		}
		o.Notice(fmt.Sprintf("%v; taking a new snapshot, and keeping the rows that still hold", err))
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// copier is what the rounds share.
type copier struct {
	origin  *sourcedef.Origin
	writer  *apply.Writer
	source  *sqlconn.Conn // outside the snapshot
	options Options

	// unsteady holds the tables on which DDL has been seen. They go first, to give it the least time.
	unsteady map[routing.Name]bool
	spoilt   spoilage
}

// round is one attempt.
type round struct {
	*copier
	view      *view
	inventory *Inventory
	records   *records
	since     *binlog.Activity // from the oldest chunk up to the view
}

func (r *round) run(ctx context.Context) (err error) {
	if r.records, err = loadRecords(r.writer); err != nil {
		return err
	}
	listed, err := binlog.End(ctx, r.source)
	if err != nil {
		return err
	}
	if r.inventory, err = ReadInventory(ctx, r.origin, r.source); err != nil {
		return err
	}
	if r.view, err = openView(ctx, r.origin, r.source, r.options.Workers, r.guarded()); err != nil {
		return err
	}
	defer r.view.close()
	if guard := r.view.guard; guard != nil {
		patience := time.Second << min(r.spoilt.rounds, maxGuardDoublings)
		defer time.AfterFunc(patience, func() { guard.letGo(ctx) }).Stop()
	}
	return r.copy(ctx, listed)
}

func (r *round) copy(ctx context.Context, listed binlog.Position) error {
	if err := r.updateInventory(ctx, listed); err != nil {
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

// An application that changes some small tables all the time could spoil every round. So after the first, DDL on
// those tables waits until they are read, for at most a second that doubles with each spoilt round.
const (
	maxGuardedRows    = 100_000
	maxGuardDoublings = 4
)

func (r *round) guarded() (names []routing.Name) {
	for _, table := range r.inventory.Tables {
		if r.unsteady[table.Name] && table.Rows <= maxGuardedRows {
			names = append(names, table.Name)
		}
	}
	return names
}

// updateInventory brings the definitions up to the snapshot. They were read before it, to keep its lock short.
func (r *round) updateInventory(ctx context.Context, listed binlog.Position) error {
	before, err := r.scan(ctx, listed, r.view.position)
	if err != nil {
		return err
	}
	if before.HasDDL() {
		if err := r.inventory.read(ctx, r.origin, r.source, before.Defines); err != nil {
			return err
		}
		after, err := r.scanFromView(ctx)
		if err != nil {
			return err
		}
		if name, found := before.Overlap(after, r.origin.Follows); found {
			return overlapError{name}
		}
	}
	return errors.Join(r.inventory.Problems()...)
}

func (r *round) scan(ctx context.Context, from, to binlog.Position) (*binlog.Activity, error) {
	activity, err := binlog.Scan(ctx, r.origin, from.InFile(), to)
	for _, name := range activity.Defined() {
		r.unsteady[name] = true
	}
	return activity, err
}

func (r *round) scanFromView(ctx context.Context) (*binlog.Activity, error) {
	now, err := binlog.End(ctx, r.source)
	if err != nil {
		return nil, err
	}
	return r.scan(ctx, r.view.position, now)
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
	activity, err := r.scan(ctx, oldest, r.view.position)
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
		c := &tableCopy{
			round: r, table: table,
			locked: slices.Contains(r.view.lockedTables, table.Name), first: r.unsteady[table.Name],
			guarded: slices.Contains(r.view.guarded, table.Name),
		}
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
	var locked, others []*tableCopy
	for _, c := range tables {
		if c.locked {
			locked = append(locked, c)
		} else {
			others = append(others, c)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.copyLocked(ctx, locked) })
	group.Go(func() error {
		if err := r.readGuarded(ctx, others); err != nil {
			return err
		}
		return r.copyInParallel(ctx, others)
	})
	return group.Wait()
}

// copyLocked copies the tables that have no snapshots, and then lets their writers go on.
func (r *round) copyLocked(ctx context.Context, tables []*tableCopy) error {
	if r.view.locker == nil {
		return nil
	}
	if err := r.readThrough(ctx, r.view.locker, tables); err != nil {
		return err
	}
	return r.view.locker.Exec(ctx, "UNLOCK TABLES")
}

// readGuarded reads the tables whose DDL waits, and then lets that go on.
func (r *round) readGuarded(ctx context.Context, tables []*tableCopy) error {
	if r.view.guard == nil {
		return nil
	}
	defer r.view.guard.letGo(ctx)
	guarded := slices.DeleteFunc(slices.Clone(tables), func(c *tableCopy) bool { return !c.guarded })
	return r.readThrough(ctx, r.view.guard, guarded)
}

func (r *round) readThrough(ctx context.Context, holder *reader, tables []*tableCopy) error {
	pool := newPool(ctx, r.writer, []*reader{holder})
	defer pool.close()
	for _, c := range tables {
		if err := c.read(ctx, pool); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) copyInParallel(ctx context.Context, tables []*tableCopy) error {
	pool := newPool(ctx, r.writer, r.view.readers)
	defer pool.close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.options.Workers)
	for _, c := range tables {
		group.Go(func() error {
			if !c.guarded {
				if err := c.read(ctx, pool); err != nil {
					return err
				}
			}
			return pool.use(ctx, c.addKeys)
		})
	}
	return group.Wait()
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
			overlap = overlapError{c.table.Name}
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
			return errors.Join(err, r.writer.Rollback())
		}
	}
	if err := r.checkOverlap(ctx, late); err != nil {
		return errors.Join(err, r.writer.Rollback())
	}
	return r.inventory.start(r.origin, r.writer, r.inventory.catalog(r.origin), r.view.position, removal)
}
