// Package debezium is the source that turns Debezium's change events into the engine's changes, each exactly once.
//
// Events come at least once, and in order only within a table. So each table has a position (progress.go,
// locate.go), a window of its latest events (window.go, recall.go) and a sample of the earlier ones (sample.go).
// These commit with its rows (status.go) and decide about each event (judge.go, snapshot.go).
// Run reads a file or a pipe; package kafka feeds a Stream itself.
package debezium

import (
	"errors"
	"io"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium/internal/column"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
	"github.com/tableroute/tableroute/routing"
)

// The reasons for which a stream stops, beside the engine's.
const (
	// ErrPosition is an event that cannot be compared with what was applied, or that comes too late.
	ErrPosition routing.Cause = "ErrEventPosition"
	// ErrSnapshot is a snapshot whose repeats cannot be told from new rows, or that would overwrite others' rows.
	ErrSnapshot routing.Cause = "ErrSnapshotAmbiguous"
)

// Modes are the connector's settings that decide how values are written.
type Modes = column.Modes

// Options describe a stream.
type Options struct {
	Modes Modes
	// IgnoreServerID compares positions although events came to the source from several servers.
	IgnoreServerID bool
	// Carrier, if it is not 0, names a reader that keeps its own place with the rows, and so gives no record twice.
	Carrier uint64
	// DryRun and Notice are those of the engine.
	DryRun io.Writer
	Notice func(string)
	Counts *Counts
}

// Stream applies one connector's events through a writer.
type Stream struct {
	options   Options
	writer    *apply.Writer
	router    *routing.Router
	foldsCase bool
	store     *store
	probe     *eventsql.Probe

	tables map[routing.Name]*table
	fields map[routing.Name]fields
	// pretended holds the tables that a dry run would have changed.
	pretended map[routing.Name]bool
	// wholeSnapshot is the position of the latest snapshot that began with the server's or a schema's statements.
	wholeSnapshot position

	row     rowChange
	held    *heldDelete
	written written
	// pending is the checkpoints for the next end of a transaction.
	pending []apply.Checkpoint
}

// NewStream creates the status tables if they are missing.
func NewStream(w *apply.Writer, o Options) (*Stream, error) {
	store, err := openStore(w)
	if err != nil {
		return nil, err
	}
	server := w.Server()
	return &Stream{
		options: o, writer: w, router: w.Router(), foldsCase: server.FoldsCase, store: store,
		probe:  eventsql.NewProbe(w.Router(), server.Version, server.FoldsCase),
		tables: map[routing.Name]*table{}, fields: map[routing.Name]fields{}, pretended: map[routing.Name]bool{},
		written: written{o.Counts.rows.Load(), o.Counts.overwrites.Load()},
	}, nil
}

// Apply passes one event to the writer, unless it is a repeat or changes nothing. The carrier's checkpoint, which
// may be nil, commits with it. After an [ErrAhead] or an [apply.ErrValue] the stream is as it was before.
func (s *Stream) Apply(e *Event, checkpoint apply.Checkpoint) (err error) {
	switch e.Kind {
	case changeevent.RowChange:
		err = s.rowChange(e)
	case changeevent.SchemaChange:
		err = s.schemaChange(e)
	case changeevent.Framing:
	default:
		s.options.Counts.other.Add(1)
	}
	if _, placed := errors.AsType[*apply.PositionError](err); err != nil && !placed {
		return &apply.PositionError{At: e.At, Err: err}
	}
	if err != nil {
		return err
	}
	if checkpoint != nil {
		s.pending = append(s.pending, checkpoint)
	}
	if s.held != nil || len(s.pending) == 0 {
		return nil
	}
	return s.end(e.At, e.stamp.time())
}

func (s *Stream) stampOf(e *Event) stamp {
	stamp := e.stamp
	if s.options.IgnoreServerID {
		stamp.server = 0
	}
	return stamp
}

// record notes a table's progress for the end of the transaction.
func (s *Stream) record(t *table, overwrote bool) {
	if overwrote {
		s.written.overwrites++
	} else {
		s.written.rows++
	}
	c := s.store.checkpoint(t)
	c.counts = s.written
	s.pending = append(c.appendTo(s.pending), &c.counts)
}

func (s *Stream) end(at apply.Position, committed time.Time) error {
	err := s.writer.End(at, committed, s.pending...)
	s.pending = s.pending[:0]
	return err
}

// Holding reports whether the latest event waits for the next, to see if the two are one change.
func (s *Stream) Holding() bool { return s.held != nil }

// Flush commits all events so far. Call it when no more are about to come.
func (s *Stream) Flush() error {
	if err := s.endHeld(); err != nil {
		return err
	}
	return s.writer.Flush()
}

// Release flushes, and lets other processes change the stream's tables until it needs them again.
func (s *Stream) Release() error {
	if err := s.Flush(); err != nil {
		return err
	}
	s.writer.Forget()
	if s.options.DryRun != nil {
		return nil // It holds no locks, and nothing else has its progress.
	}
	for source, t := range s.tables {
		if err := s.writer.Unlock(t.lock); err != nil {
			return err
		}
		delete(s.tables, source)
	}
	return nil
}
