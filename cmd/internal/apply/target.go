package apply

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

const (
	// laxMode lets a server store what it must adjust; see [InvalidEnum].
	laxMode = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION"
	// strictMode makes it refuse that instead.
	strictMode = "STRICT_ALL_TABLES," + laxMode

	// Foreign keys are not checked: the source has done that, and rows may come in another order.
	sessionSettings = "foreign_key_checks=0, unique_checks=1, time_zone='+00:00', sql_mode='" + strictMode + "', " +
		"wait_timeout=2147483"

	// stopPatience is how long the statements of a writer that was told to stop may still take.
	stopPatience = 30 * time.Second
)

// target is a writer's one connection. It is never replaced, since it holds the writer's locks.
type target struct {
	// mu is held through a whole batch, so that a look-up never lands in the middle of one.
	mu     sync.Mutex
	conn   *sqlconn.Conn
	url    dburl.URL
	ctx    context.Context // outlives the writer's own by stopPatience
	cancel func()
	dryRun io.Writer
}

func dial(ctx context.Context, url dburl.URL, dryRun io.Writer) (*target, error) {
	conn, err := sqlconn.Open(ctx, url, sqlconn.Options{Settings: sessionSettings, Scripts: true, FoundRows: true})
	if err != nil {
		return nil, &dialError{err}
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopPatience, cancel) })
	t := &target{conn: conn, url: url, ctx: lasting, cancel: func() { stop(); cancel() }, dryRun: dryRun}
	if err := t.avoidGapLocks(); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// avoidGapLocks keeps writers that share a table from waiting for each other, where the server's log allows it.
func (t *target) avoidGapLocks() error {
	rows, err := t.Query("SELECT @@log_bin AND @@binlog_format = 'STATEMENT'")
	if err != nil || rows[0][0] == "1" {
		return err
	}
	_, err = t.Query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	return err
}

func (t *target) close() {
	t.conn.Close()
	t.cancel()
}

// fold returns a name as the target compares it.
func (t *target) fold(name routing.Name) routing.Name {
	if t.conn.Server().FoldsCase {
		return name.Fold()
	}
	return name
}

// Query runs a statement whose names are the target's own, even in a dry run.
func (t *target) Query(sql string) ([][]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queryLocked(sql)
}

func (t *target) queryLocked(sql string) ([][]string, error) {
	rows, err := t.conn.Query(t.ctx, sql)
	return rows, markLost(err)
}

// InTransaction completes rewrite.Target.
func (t *target) InTransaction() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.conn.InTransaction()
}

// change runs statements up to the first that fails, or in a dry run prints them.
func (t *target) change(statements ...string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dryRun != nil && len(statements) > 0 {
		_, err := io.WriteString(t.dryRun, strings.Join(statements, ";\n")+";\n")
		return err
	}
	return explainDirectory(markLost(t.conn.Exec(t.ctx, statements...)))
}

// count is change for one statement, and returns how many rows it matched.
func (t *target) count(statement string) (uint64, error) {
	if t.dryRun != nil {
		return 0, t.change(statement)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	results, err := t.conn.Script(t.ctx, []byte(statement))
	if err != nil {
		return 0, markLost(err)
	}
	return results[0].AffectedRows, nil
}

// aside is change on a connection of its own, for DDL that must not commit the writer's open transaction.
func (t *target) aside(statements ...string) error {
	if len(statements) == 0 || t.dryRun != nil {
		return t.change(statements...)
	}
	other, err := dial(t.ctx, t.url, nil)
	if err != nil {
		return lostIfUnreachable(err)
	}
	defer other.close()
	// It may be waiting for that very transaction, which only a new start can end.
	err = other.change(append([]string{"SET lock_wait_timeout = 60"}, statements...)...)
	if mysqlerr.IsContention(err) {
		return startOver(err)
	}
	return err
}
