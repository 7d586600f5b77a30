package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// WriterOptions describe one source.
type WriterOptions struct {
	// Origin is the source server's name. If it is empty, it is the router's.
	Origin string
	// Exclusive locks the origin for the writer's life. Without it the source must use Lock or a [Fence].
	Exclusive bool
	// RefuseTriggers stops at a table that has a trigger on the target, which would repeat the source's own.
	RefuseTriggers bool
	// Committed is called after each commit with the last checkpoint of each key. It must not call the writer.
	Committed func([]Checkpoint)
}

// Server holds facts about the target.
type Server struct {
	sqlconn.Server
	MariaDB bool
}

// Writer applies one source's changes in order, on one connection. One goroutine calls it, and it commits in
// the background. Once a commit has failed every call returns that error; the source transactions before the
// one at fault are committed, and none after it.
type Writer struct {
	engine  *Engine
	options WriterOptions
	router  *routing.Router
	meter   *meter
	holder  Fence // set if the origin is locked

	target   *target
	store    *store
	session  *session
	tables   *tables
	journal  *journal
	pipeline *pipeline
}

// Open connects a writer, and creates the status tables if they are missing.
func (e *Engine) Open(ctx context.Context, options WriterOptions) (*Writer, error) {
	options.Origin = cmp.Or(options.Origin, e.options.Router.Origin())
	w, err := e.connect(ctx, options, nil)
	if err != nil {
		return nil, err
	}
	err = w.store.open(w.statusTables()...)
	if err == nil && options.Exclusive {
		err = w.takeOrigin()
	}
	if err != nil {
		w.target.close()
		return nil, err
	}
	w.meter.connected()
	return w, nil
}

func (w *Writer) statusTables() []string {
	tables := []string{journalTable, checkpointsTable}
	for _, rule := range w.router.Rules() {
		if rule.Merge || rule.Conflict != "" {
			tables = append(tables, membersTable)
		}
		if rule.Conflict != "" {
			tables = append(tables, ExceptionsTable)
		}
	}
	return tables
}

// Loader opens another writer for the same origin, to copy rows in parallel. It may be called from any
// goroutine. A loader's commits fail once another writer has taken the origin, and it must not change schemas.
func (w *Writer) Loader(ctx context.Context) (*Writer, error) {
	loader, err := w.engine.connect(ctx, w.options, w.holder)
	if err != nil {
		return nil, lostIfUnreachable(err)
	}
	loader.pipeline.batchSize = loaderBatchSize
	// The server then scans statements byte by byte, which is quicker. It still takes names and strings as UTF-8.
	if _, err := loader.target.Query("SET character_set_client = binary"); err != nil {
		loader.target.close()
		return nil, err
	}
	return loader, nil
}

func (e *Engine) connect(ctx context.Context, options WriterOptions, fence Fence) (*Writer, error) {
	target, err := dial(ctx, e.options.Target, e.options.DryRun)
	if err != nil {
		return nil, err
	}
	w := &Writer{engine: e, options: options, target: target, meter: e.meterOf(options.Origin)}
	w.router = e.options.Router.ForOrigin(options.Origin)
	w.store = &store{ctx: ctx, target: target, schema: e.options.StatusSchema, notice: e.options.Notice}
	if w.Server().FoldsCase {
		w.router, w.store.schema = w.router.Folded(), strings.ToLower(w.store.schema)
	}
	w.session, err = newSession(target, w.router, e.options)
	if err != nil {
		target.close()
		return nil, err
	}
	w.tables = newTables(w.store, w.session, options.RefuseTriggers)
	w.journal = &journal{store: w.store, pretended: map[StatementID]bool{}}
	w.pipeline = newPipeline(newCommitter(w, fence))
	return w, nil
}

// Server describes the target.
func (w *Writer) Server() Server {
	server := w.target.conn.Server()
	return Server{server, server.IsMariaDB()}
}

// Router returns the rules for this origin and target.
func (w *Writer) Router() *routing.Router { return w.router }

// Ignores reports whether a filter drops an operation on a source table.
func (w *Writer) Ignores(source routing.Name, op Op) bool {
	return w.router.Ignores(w.target.fold(source), op.event())
}

// Add appends a change to the open source transaction, unless a filter drops it. It keeps nothing of c.
// After an error the transaction must not be ended.
func (w *Writer) Add(c *Change) error {
	plan := c.Plan
	if plan.ignored[c.Op] {
		return nil
	}
	if plan.Stale() {
		return placed(c.At, fmt.Errorf("%w: the plan for %s is from before a schema change", ErrRow, plan.Source))
	}
	if err := w.tables.prepare(c, w.pipeline.batches.Load()); err != nil {
		return placed(c.At, err)
	}
	return w.pipeline.add(c)
}

// End ends a source transaction, which may be empty. It will commit whole, together with the checkpoints.
func (w *Writer) End(at Position, committed time.Time, checkpoints ...Checkpoint) error {
	return w.pipeline.end(at, committed, checkpoints)
}

// Rollback drops what was added since the last End.
func (w *Writer) Rollback() error { return w.pipeline.rollback() }

// Flush returns once every transaction that has ended is committed.
func (w *Writer) Flush() error { return w.pipeline.flush() }

// Close commits the transactions that have ended, drops an open one and disconnects.
func (w *Writer) Close() error {
	defer w.target.close()
	return cmp.Or(w.Rollback(), w.Flush())
}

// Query runs a statement with the target's own names on the writer's connection, even in a dry run.
// It does not wait for changes that are not yet written.
func (w *Writer) Query(sql string) ([][]string, error) { return w.target.Query(sql) }

// Lock keeps other writers away from a subject, until Unlock or Close.
func (w *Writer) Lock(subject string) error { return w.store.lock(subject) }

// Unlock frees a subject. Call Flush first if changes under the lock may still be waiting.
func (w *Writer) Unlock(subject string) error { return w.store.unlock(subject) }

// Forget makes every plan stale, for when another process has changed a table.
func (w *Writer) Forget() {
	_ = w.Flush() // Changes under old and new plans must not share a batch. The next call returns any error.
	w.tables.forget()
}

// Empty reports whether the target has no row of a source table, once all changes so far are written.
func (w *Writer) Empty(source routing.Name) (bool, error) {
	t, err := w.tables.describe(w.target.fold(source))
	if err != nil {
		return false, err
	}
	found, err := w.finds("SELECT 1 FROM " + t.quoted + " WHERE " + t.own + "TRUE LIMIT 1")
	return !found, err
}

// Holds reports whether the target has a row with this key or, without a key, one that equals it.
func (w *Writer) Holds(plan *TablePlan, values []Value) (bool, error) {
	var b batch
	if err := b.add(&Change{Plan: plan, Op: Delete, Before: values}); err != nil {
		return false, err
	}
	return w.finds(string(b.appendMatch([]byte("SELECT 1 FROM "+plan.table.quoted), &b.rows[0])))
}

func (w *Writer) finds(query string) (bool, error) {
	if err := w.Flush(); err != nil {
		return false, err
	}
	rows, err := w.target.Query(query)
	return len(rows) > 0, withoutValues(err)
}

// Clear deletes a source table's rows from the target in the open transaction. They do not go to a history.
func (w *Writer) Clear(source routing.Name) error {
	_, err := w.ClearWhere(source, "TRUE")
	return err
}

// ClearWhere is Clear for the rows that meet a condition. It returns how many there were.
func (w *Writer) ClearWhere(source routing.Name, condition string) (uint64, error) {
	t, err := w.tables.describe(w.target.fold(source))
	if err != nil || t.policy.Sharing() == routing.ByKey {
		return 0, err // Rows shared by key are not this source's alone. Those that come again meet the conflict rule.
	}
	if err := w.session.claim(t.source); err != nil {
		return 0, err
	}
	if err := w.pipeline.begin(); err != nil {
		return 0, err
	}
	rows, err := w.target.count("DELETE FROM " + t.quoted + " WHERE " + t.own + "(" + condition + ")")
	return rows, refusedRows(err)
}
