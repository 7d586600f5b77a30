package follow

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const noTLS = "?tls=disabled"

// What MariaDB can be made to say in place of a statement. A deadlock's victim may lose its transaction too.
const (
	deadlock         = "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'Deadlock found'"
	deadlockRollback = "BEGIN NOT ATOMIC ROLLBACK; " + deadlock + "; END"
)

// tap puts a hop between the job and the source or the target, as its flag says.
func (j *job) tap(flag string, behind harness.Endpoint, edit func(query string) string) {
	cutter := harness.NewCutter(j.t, behind)
	cutter.Edit(edit)
	j.args = append(j.args, flag, cutter.URL()+noTLS)
}

// fault takes the place of a query that holds a text, once, after some such queries have passed.
type fault struct {
	text   string
	after  int
	answer string
}

// inject returns an edit that makes faults, and a function that fails the test unless all were made.
func inject(t *testing.T, faults ...fault) (edit func(string) string, wantAll func()) {
	var mu sync.Mutex
	edit = func(query string) string {
		mu.Lock()
		defer mu.Unlock()
		for i := range faults {
			if f := &faults[i]; f.after >= 0 && strings.Contains(query, f.text) {
				if f.after--; f.after < 0 {
					return f.answer
				}
			}
		}
		return query
	}
	return edit, func() {
		mu.Lock()
		defer mu.Unlock()
		for _, f := range faults {
			if f.after >= 0 {
				t.Errorf("too few queries held %q", f.text)
			}
		}
	}
}

func deadlocksAnywhere(t *testing.T, source *harness.Server, j *job) {
	const rows = "SELECT `id`,`v` FROM `shop`.`t`"
	onSource, wantSourceFaults := inject(t,
		fault{"SHOW CREATE TABLE", 0, deadlock},                    // in the check
		fault{"SHOW CREATE TABLE", 1, deadlock},                    // in the copy
		fault{"JOIN information_schema.engines", 1, deadlock},      // just after the snapshot
		fault{"LIMIT 1 OFFSET", 0, deadlockRollback},               // at a chunk's end
		fault{rows, 0, deadlock}, fault{rows, 0, deadlockRollback}, // with the snapshot kept, and lost
	)
	onTarget, wantTargetFaults := inject(t,
		fault{"CREATE TABLE IF NOT EXISTS `copy`", 0, deadlock},
		fault{"ADD w INT", 0, deadlock}, // on the scratch copy
		fault{"ADD w INT", 1, deadlock}, // on the table
	)
	j.tap("--source", j.source, onSource)
	j.tap("--target", j.target, onTarget)
	source.Exec(t, "CREATE VIEW shop.v AS SELECT id FROM shop.t")
	j.catchUp()
	source.Exec(t, "ALTER TABLE shop.t ADD w INT", "INSERT INTO shop.t VALUES (2, 2, 2)")
	j.catchUp()
	j.wantEqual()
	wantSourceFaults()
	wantTargetFaults()
}

// alterAfterEachSnapshot sends DDL on shop.t as each snapshot is taken, and holds the copy until that has run or waits.
func alterAfterEachSnapshot(t *testing.T, source *harness.Server, j *job) (stop func()) {
	db := source.DB(t, "")
	var stopped atomic.Bool
	var running sync.WaitGroup
	var snapshots atomic.Int32
	var previous atomic.Value
	j.tap("--source", j.source, func(query string) string {
		if previous.Swap(query) != "UNLOCK TABLES" || stopped.Load() {
			return query
		}
		var done atomic.Bool
		running.Go(func() {
			defer done.Store(true)
			if _, err := db.Exec(fmt.Sprintf("ALTER TABLE shop.t COMMENT '%d'", snapshots.Add(1))); err != nil {
				t.Error(err)
			}
		})
		const waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for%lock'"
		for waiters := 0; waiters == 0 && !done.Load() && db.QueryRow(waiting).Scan(&waiters) == nil; {
			continue
		}
		return query
	})
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func smallTableWithEndlessDDL(t *testing.T, source *harness.Server, j *job) {
	stop := alterAfterEachSnapshot(t, source, j)
	harness.Contains(t, j.catchUp().Stderr, "DDL ran on the source during the copy of shop.t")
	stop()
	j.catchUp()
	j.wantEqual()
}

func largeTableWithEndlessDDL(t *testing.T, source *harness.Server, j *job) {
	// The copy goes by the server's estimate of a table's size.
	inflated := harness.NewCutter(t, j.source)
	inflated.Edit(func(query string) string { return strings.ReplaceAll(query, "table_rows", "1000000") })
	j.source = inflated.Endpoint
	stop := alterAfterEachSnapshot(t, source, j)
	j.fails("ErrSourceKeepsChanging: shop.t gets DDL faster than it can be copied", "start again while", "[filter]")
	stop()
	j.catchUp()
	j.wantEqual()
}

// A server prints a view in two ways, which must not pass for a change that has been made.
func viewChangeAcrossALostConnection(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE VIEW shop.v AS SELECT id FROM shop.t")
	cutter := harness.NewCutter(t, j.target)
	j.catchUp()
	source.Exec(t, "USE shop", "CREATE TABLE first (id INT)", "ALTER VIEW v AS SELECT id + 4711 AS id FROM t")
	lost := cutter.LoseRequest("+ 4711")
	j.catchUp("--target", cutter.URL()+noTLS)
	harness.Await(t, "the cut", lost)
	j.wantEqual()
}

// After a crash, a server may log an outcome again. Here it is the prepare that the log lacks, which looks the same.
func commitWithoutPrepare(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE TABLE shop.keyless (n INT)")
	j.catchUp()
	prepare := []string{"XA START 'x'", "INSERT INTO shop.keyless VALUES (1)", "XA END 'x'", "XA PREPARE 'x'"}
	source.Exec(t, append(prepare, "XA COMMIT 'x'")...)
	source.Exec(t, append([]string{"SET sql_log_bin = 0"}, prepare...)...)
	conn := source.Connect(t, "")
	harness.Eventually(t, "the prepared transaction to be free", func() bool { return conn.Try("XA COMMIT 'x'") == nil })
	j.fails("has no prepare since it last ended", "--skip")
	harness.Equal(t, j.target.Value(t, "SELECT COUNT(*) FROM copy.keyless"), "1")
}
