package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// errBusy is a source on which the lock for a snapshot would hold up writers for more than a moment.
var errBusy = errors.New("a long statement runs on the source")

// readSettings keep a server from ending a slow copy.
func readSettings(o *sourcedef.Origin) sqlconn.Options {
	limit := "max_execution_time = 0"
	if o.Pair.Source.IsMariaDB() {
		limit = "max_statement_time = 0"
	}
	return sqlconn.Options{Settings: "wait_timeout = 2147483, net_write_timeout = 86400, " + limit}
}

// view is connections that all see the source as it was at one position.
type view struct {
	position binlog.Position
	readers  []*reader
	// locker holds read locks on the tables whose engines have no snapshots. It is nil if there are none.
	locker       *reader
	lockedTables []routing.Name
	// guard is a further reader, which keeps DDL off some tables until it lets go. It is nil if there are none.
	guard   *reader
	guarded []routing.Name
}

func openView(ctx context.Context, o *sourcedef.Origin, source *sqlconn.Conn, readers int, guarded []routing.Name,
) (*view, error) {
	v := &view{guarded: guarded}
	err := v.connect(ctx, o, source, readers)
	if err == nil {
		err = v.freeze(ctx, source)
	}
	if err == nil {
		err = v.checkEngines(ctx, o, source)
	}
	if err != nil {
		v.close()
		return nil, err
	}
	return v, nil
}

// connect does all that can be done before the lock.
func (v *view) connect(ctx context.Context, o *sourcedef.Origin, source *sqlconn.Conn, readers int) (err error) {
	for range readers {
		r, err := openReader(ctx, o)
		if err != nil {
			return err
		}
		v.readers = append(v.readers, r)
	}
	if len(v.guarded) > 0 {
		if v.guard, err = openReader(ctx, o); err != nil {
			return err
		}
	}
	if err := v.allowRelease(ctx, o); err != nil {
		return err
	}
	if v.lockedTables, err = tablesWithoutSnapshots(ctx, o, source); err == nil && len(v.lockedTables) > 0 {
		v.locker, err = openReader(ctx, o)
	}
	return err
}

func (v *view) inSnapshot() []*reader {
	if v.guard == nil {
		return v.readers
	}
	return append(slices.Clip(v.readers), v.guard)
}

// allowRelease is for MariaDB, where a rollback to a savepoint frees locks only in a session that is not logged.
func (v *view) allowRelease(ctx context.Context, o *sourcedef.Origin) error {
	if !o.Pair.Source.IsMariaDB() {
		return nil
	}
	for _, r := range v.inSnapshot() {
		err := r.Exec(ctx, "SET sql_log_bin = 0")
		if mysqlerr.HasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR) {
			o.Notice("DDL on a copied table of the source will wait until the whole copy ends, and will block that " +
				"table's queries meanwhile; to avoid that, grant the source's account BINLOG ADMIN")
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func tablesWithoutSnapshots(ctx context.Context, o *sourcedef.Origin, source *sqlconn.Conn) ([]routing.Name, error) {
	rows, err := source.Query(ctx, "SELECT table_schema, table_name FROM information_schema.tables "+
		"JOIN information_schema.engines USING (engine) WHERE transactions <> 'YES' AND table_type = 'BASE TABLE' "+
		"AND table_schema NOT IN ('information_schema', 'performance_schema') ORDER BY 1, 2")
	var names []routing.Name
	for _, row := range rows {
		if name := o.Key(routing.Name{Schema: row[0], Table: row[1]}); o.Follows(name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (v *view) checkEngines(ctx context.Context, o *sourcedef.Origin, source *sqlconn.Conn) error {
	now, err := tablesWithoutSnapshots(ctx, o, source)
	if err == nil && !slices.Equal(now, v.lockedTables) {
		return overlapError{}
	}
	return err
}

// longStatements finds what the lock would wait for, while every writer waited for the lock.
// Without the PROCESS privilege it finds nothing, and the lock's timeout is the only guard.
const longStatements = "SELECT id FROM information_schema.processlist WHERE command IN ('Query', 'Execute') " +
	"AND time > 2 AND info IS NOT NULL AND user <> 'system user' AND state NOT IN ('User sleep', 'User lock') LIMIT 1"

// freeze stops commits for as long as it takes to start the snapshots and to read the position.
func (v *view) freeze(ctx context.Context, source *sqlconn.Conn) error {
	id, err := source.Value(ctx, longStatements)
	if err != nil {
		return err
	}
	if id != "" {
		return fmt.Errorf("%w, in connection %s", errBusy, id)
	}
	err = source.Exec(ctx, "SET lock_wait_timeout = 1", "FLUSH TABLES WITH READ LOCK")
	if err == nil {
		err = v.start(ctx, source)
	}
	if unlockErr := source.Exec(ctx, "UNLOCK TABLES", "SET lock_wait_timeout = DEFAULT"); unlockErr != nil {
		return unlockErr
	}
	switch {
	case mysqlerr.HasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT):
		return errBusy
	case mysqlerr.IsNoTable(err):
		return overlapError{}
	}
	return err
}

func (v *view) start(ctx context.Context, source *sqlconn.Conn) (err error) {
	for _, r := range v.inSnapshot() {
		if err := r.startSnapshot(ctx); err != nil {
			return err
		}
	}
	if v.locker != nil {
		locks := make([]string, len(v.lockedTables))
		for i, name := range v.lockedTables {
			locks[i] = sqltext.Qualified(name.Schema, name.Table) + " READ"
		}
		err := v.locker.Exec(ctx, "SET lock_wait_timeout = 1", "LOCK TABLES "+strings.Join(locks, ", "))
		if err != nil {
			return fmt.Errorf("cannot lock the tables whose engines have no transactions, such as %s: %w",
				v.lockedTables[0], err)
		}
	}
	if v.position, err = binlog.End(ctx, source); err != nil || v.guard == nil {
		return err
	}
	return v.guard.hold(ctx, v.guarded)
}

func (v *view) close() {
	for _, r := range v.inSnapshot() {
		r.Close()
	}
	if v.locker != nil {
		v.locker.Close()
	}
}
