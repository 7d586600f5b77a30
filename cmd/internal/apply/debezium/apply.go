// Package debezium writes Debezium's change events to the routed tables of a MySQL server, each exactly once.
//
// Rows go in transactions that also record how far each table has come (progress.go, snapshot.go).
// A schema change cannot, so a journal records it before and after (ddl.go, once.go, journal.go).
package debezium

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
	"github.com/tableroute/tableroute/routing"
)

// The reasons for which a run stops.
const (
	// ErrValue is a field that has no column, or a value that does not fit its column.
	ErrValue routing.Cause = "ErrValueDoesNotFit"
	// ErrRow is a row change that the target refuses, or whose row or table it lacks.
	ErrRow routing.Cause = "ErrRowNotApplied"
	// ErrDDL is a schema change that fails.
	ErrDDL routing.Cause = "ErrSchemaChangeNotApplied"
	// ErrPosition is an event that cannot be compared with what was applied, or that comes too late.
	ErrPosition routing.Cause = "ErrEventPosition"
	// ErrSnapshot is a snapshot whose repeats cannot be told from new rows.
	ErrSnapshot routing.Cause = "ErrSnapshotAmbiguous"
	// ErrStatus is a status table that cannot be used.
	ErrStatus routing.Cause = "ErrApplyStatus"
	// ErrBusy is a table that another run is writing.
	ErrBusy routing.Cause = "ErrApplyBusy"
)

// Modes are the connector's settings that decide how values are written.
type Modes = column.Modes

// Options describe a run.
type Options struct {
	Target       dburl.URL
	Router       *routing.Router
	Ledger       *routing.Ledger
	StatusSchema string
	Modes        Modes
	// IgnoreServerID compares positions although events came to the source from several servers.
	IgnoreServerID bool
	// DryRun, if not nil, gets the statements in the target's place.
	DryRun io.Writer
	// Notice gets warnings, and Progress the counts so far, now and then.
	Notice   func(string)
	Progress func(Summary)
}

// Summary counts events by what became of them.
type Summary struct {
	Rows, SchemaChanges int // applied and committed
	Repeats, Filtered   int
	// Other is those that change no table: tombstones, heartbeats, transaction markers, SET and USE.
	Other int
}

type applier struct {
	Options
	ctx     context.Context
	target  *target
	store   *store
	tables  map[routing.Name]*table
	batch   batch
	writer  writer
	summary Summary

	journal journal
	probe   *eventsql.Probe
	// unknown holds the tables that a dry run would have changed, so that their definitions are out of date.
	unknown map[routing.Name]bool
}

// Run applies the events in source until it ends, an event fails, or ctx is done.
// In each case the events before that point are committed, unless the target is lost.
func Run(ctx context.Context, source io.Reader, o Options) (Summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	target, err := dial(ctx, o)
	if err != nil {
		return Summary{}, err
	}
	defer target.close()
	if target.foldsCase {
		o.Router, o.StatusSchema = o.Router.Folded(), strings.ToLower(o.StatusSchema)
	}
	store, err := openStore(target, o)
	if err != nil {
		return Summary{}, err
	}
	a := &applier{
		Options: o, ctx: ctx, target: target, store: store, journal: newJournal(store),
		probe:  eventsql.NewProbe(o.Router, target.conn.GetServerVersion(), target.foldsCase),
		tables: map[routing.Name]*table{}, unknown: map[routing.Name]bool{},
	}
	err = a.consume(changeevent.NewReader(newInput(ctx, source, a.tick)))
	if earlier := a.flush(); earlier != nil {
		err = earlier
	}
	return a.summary, err
}

func (a *applier) consume(reader *changeevent.Reader) error {
	for {
		record, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case a.ctx.Err() != nil:
			return context.Cause(a.ctx)
		case record.Kind == changeevent.RowChange:
			err = a.rowEvent(record)
		case record.Kind == changeevent.SchemaChange:
			err = a.schemaEvent(record)
		case record.Kind != changeevent.Framing:
			a.summary.Other++
		}
		if err != nil {
			return atLine(record.Line, err)
		}
	}
}

func (a *applier) tick(paused bool) error {
	if paused || len(a.batch.changes) > 0 && time.Since(a.batch.begun) > batchAge {
		if err := a.flush(); err != nil {
			return err
		}
	}
	a.Progress(a.summary)
	return nil
}

type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// atLine leaves alone the error of an earlier event that was still in the batch.
func atLine(line int, err error) error {
	if _, placed := errors.AsType[*lineError](err); placed {
		return err
	}
	return &lineError{line, err}
}
