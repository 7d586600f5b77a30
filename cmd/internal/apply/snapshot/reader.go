package snapshot

import (
	"context"
	"sync"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// reader is a connection of a view. Text comes from it in each column's own charset.
type reader struct {
	*sqlconn.Conn

	mu sync.Mutex // lets letGo come between two reads
	// savepoint is where each read ends, to give up the metadata locks that it took: DDL would wait for them, and
	// writers for the DDL. It is empty without a snapshot.
	savepoint string
}

const (
	beforeLocks = "before_locks"
	afterLocks  = "after_locks"
)

func openReader(ctx context.Context, o *sourcedef.Origin) (*reader, error) {
	options := readSettings(o)
	options.Settings += ", character_set_results = binary"
	conn, err := sqlconn.Open(ctx, o.Source, options)
	if err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
		conn.Close()
		return nil, err
	}
	return &reader{Conn: conn}, nil
}

func (r *reader) startSnapshot(ctx context.Context) error {
	r.savepoint = beforeLocks
	return r.Exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SAVEPOINT "+r.savepoint)
}

// hold keeps DDL off some tables until letGo, by opening them. Only this reader can then be sure to read them,
// since any other would queue behind DDL that waits.
func (r *reader) hold(ctx context.Context, tables []routing.Name) error {
	if err := r.Exec(ctx, "SET lock_wait_timeout = 1"); err != nil {
		return err
	}
	for _, name := range tables {
		err := r.Exec(ctx, "SELECT 1 FROM "+sqltext.Qualified(name.Schema, name.Table)+" LIMIT 0")
		if err != nil && !mysqlerr.IsNoTable(err) {
			return err
		}
	}
	r.savepoint = afterLocks
	return r.Exec(ctx, "SAVEPOINT "+r.savepoint, "SET lock_wait_timeout = DEFAULT")
}

// letGo may be called from any goroutine.
func (r *reader) letGo(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.savepoint = beforeLocks
	_ = r.release(ctx) // The next read fails in the same way.
}

func (r *reader) release(ctx context.Context) error {
	if r.savepoint == "" {
		return nil
	}
	return r.Exec(ctx, "ROLLBACK TO SAVEPOINT "+r.savepoint)
}

// read runs a query on a table, and returns the source's refusal as a readError.
func (r *reader) read(ctx context.Context, table routing.Name, query func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := query()
	if r.Lost() {
		return err // It may be the target's, since to stop reading loses the connection.
	}
	// A server that has rolled the snapshot back has forgotten the savepoint too.
	failure := r.release(ctx)
	switch {
	case err == nil, r.Lost():
		return failure
	case mysqlerr.IsServerError(err):
		return readError{table: table, err: err, fatal: failure != nil}
	}
	return err
}

// logEnd returns where the source's log ends now.
func (r *reader) logEnd(ctx context.Context) (binlog.Position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return binlog.End(ctx, r.Conn)
}
