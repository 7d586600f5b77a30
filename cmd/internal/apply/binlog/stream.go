package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog/internal/dump"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
)

// Options say where a stream starts and ends.
type Options struct {
	From    Progress
	Catalog *sourcedef.Catalog // as of From; the stream changes it
	// Until, if not nil, is a place in the source's files at which to stop.
	Until *Position
	// Skip names transactions that are not to be applied, each by its GTID or as the FILE:OFFSET of its start.
	Skip []string
}

// stream applies one connection's transactions.
type stream struct {
	origin   *sourcedef.Origin
	writer   *apply.Writer
	skip     []string
	progress Progress
	resting  bool

	rows       *rowSource
	statements *statementSource
	prepared   *preparedSet
}

// Follow applies a source's log until ctx ends, a fault stops it, or it has reached Until.
// What it gave the writer is whole transactions, and the start of one only if it returns an error.
func Follow(ctx context.Context, o *sourcedef.Origin, w *apply.Writer, options Options) error {
	reader, err := logOf(o).Open(ctx, options.From.Position)
	if err != nil {
		return err
	}
	defer reader.Close()
	s := &stream{
		origin: o, writer: w, skip: options.Skip, progress: options.From,
		rows: newRowSource(o, w, options.Catalog), prepared: newPreparedSet(o),
	}
	s.statements = newStatementSource(o, w, options.Catalog, &s.progress)
	defer s.statements.close()
	defer s.prepared.close()
	for ctx.Err() == nil {
		t, err := reader.Next()
		if err != nil {
			return err
		}
		if err := s.take(ctx, t); err != nil {
			return placed(t, err)
		}
		if options.Until != nil && !t.End.Before(*options.Until) {
			return w.Flush()
		}
	}
	return context.Cause(ctx)
}

func start(t *dump.Transaction) apply.Position {
	return apply.Position{Log: t.Start.File, Offset: t.Start.Offset}
}

func placed(t *dump.Transaction, err error) error {
	if _, hasPosition := errors.AsType[*apply.PositionError](err); hasPosition {
		return err
	}
	return &apply.PositionError{At: start(t), Err: err}
}

// take applies a transaction, and moves the checkpoint past it.
func (s *stream) take(ctx context.Context, t *dump.Transaction) error {
	if t.Ending == dump.Idle && t.End == s.progress.Position {
		return s.rest()
	}
	var err error
	switch t.Ending {
	case dump.Commit:
		defer t.Close()
		err = s.apply(ctx, t, t)
	case dump.XAPrepare:
		s.prepared.add(t)
	case dump.XARollback:
		s.prepared.drop(t.XID)
	case dump.XACommit:
		err = s.commitPrepared(ctx, t)
	}
	if err != nil {
		return err
	}
	s.progress.Position = t.End
	if s.progress.Partial != "" && s.progress.Partial == t.ID() {
		s.progress.Partial, s.progress.Steps = "", 0
	}
	checkpoints := append(s.statements.takeCheckpoints(), s.progress.Checkpoint(s.writer))
	s.resting = false
	// The writer names this place if the transaction fails, so it is the one that Skip takes.
	return s.writer.End(start(t), t.Time, checkpoints...)
}

// rest brings the status up to the end of the log. It is also how a failed commit shows while the source is quiet.
func (s *stream) rest() error {
	if at := s.progress.Position; !s.resting {
		s.resting = true
		if err := s.writer.End(apply.Position{Log: at.File, Offset: at.Offset}, time.Time{}); err != nil {
			return err
		}
	}
	return s.writer.Flush()
}

func (s *stream) skips(t *dump.Transaction) bool {
	return len(s.skip) > 0 && (slices.Contains(s.skip, t.ID()) || slices.Contains(s.skip, start(t).String()))
}

func (s *stream) commitPrepared(ctx context.Context, commit *dump.Transaction) error {
	defer s.prepared.drop(commit.XID)
	changes := commit
	if !s.skips(commit) {
		var err error
		if changes, err = s.prepared.find(ctx, commit); err != nil {
			return err
		}
	}
	return s.apply(ctx, commit, changes)
}

// apply gives the writer the events of changes, which for all but XA is t itself.
func (s *stream) apply(ctx context.Context, t, changes *dump.Transaction) error {
	if s.skips(t) {
		s.origin.Notice(fmt.Sprintf("the transaction at %s is skipped, as --skip asks", start(t)))
		defer s.rows.forget()
		return s.statements.skip(ctx, changes)
	}
	if changes.Fault != nil {
		return changes.Fault
	}
	s.rows.begin(t, changes.Format)
	s.statements.begin(t)
	for event, err := range changes.Events() {
		if err == nil {
			err = s.event(ctx, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) event(ctx context.Context, event dump.Event) error {
	switch event.Type() {
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		defer s.rows.forget()
		return s.statements.run(ctx, event)
	case replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT:
		return s.statements.note(event)
	case replication.BEGIN_LOAD_QUERY_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return fmt.Errorf("%w: LOAD DATA was logged as a statement; %s", apply.ErrRow, wantRows)
	}
	return s.rows.take(event)
}
