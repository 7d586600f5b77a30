package shadow

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// There is one table, because with two a server can deadlock between row and metadata locks, which only a timeout ends.
func TestShadowEqualsTheTargetAfterSysbenchAndDDL(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		sysbench := func(args ...string) *harness.Cmd {
			return m.Sysbench(t, append([]string{"oltp_read_write", "--mysql-db=sales", "--table-size=500",
				"--point-selects=1", "--range-selects=off"}, args...)...)
		}
		sysbench("prepare").Output()
		load := sysbench("--threads=8", "--time=0", fmt.Sprintf("--events=%d", harness.Scale(200, 2000)),
			"--mysql-ignore-errors=1213,1205,1020,1412,1615", "run").Start()
		ddl := m.Connect(t, "sales")
		for i := 0; load.Running() && i < harness.Scale(2, 10) || i == 0; i++ {
			for _, statement := range []string{
				"ALTER TABLE sbtest1 ADD COLUMN extra%d INT DEFAULT 7", "CREATE INDEX c%d ON sbtest1 (c)",
				"CREATE TABLE made%d (id INT)", "INSERT INTO made%d VALUES (1)",
				"ALTER TABLE sbtest1 DROP COLUMN extra%d", "DROP INDEX c%d ON sbtest1",
				"RENAME TABLE made%[1]d TO kept%[1]d",
			} {
				ddl.Exec(fmt.Sprintf(statement, i))
			}
		}
		if result := load.Wait(t); result.Code != 0 {
			t.Fatalf("sysbench failed: %+v", result)
		}
		t.Logf("differences in outcomes: %v", m.wantEqualData(t).Differences)
		harness.Equal(t, m.shadow.Checksum(t, "shadow.sbtest1"), m.target.Checksum(t, "archive.sbtest1"))
	}, `queue-bytes = "512MiB"`)
}

// Each update depends on all before it, and the rows are locked in any order, so that deadlocks are common.
func TestShadowKeepsTheOrderOfCommits(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		m.Exec(t, "CREATE TABLE sales.t (id INT PRIMARY KEY, v BIGINT)",
			"INSERT INTO sales.t VALUES (0, 1), (1, 1), (2, 1), (3, 1)",
			"CREATE TABLE sales.log (id INT AUTO_INCREMENT PRIMARY KEY, worker INT)")
		var workers sync.WaitGroup
		for worker := range 8 {
			c, random := m.Connect(t, "sales?multiStatements=true"), rand.New(rand.NewPCG(1, uint64(worker)))
			workers.Go(func() {
				for range harness.Scale(25, 200) {
					if err := randomTransaction(c, worker, random); err != nil && harness.ErrorCode(err) != 1213 {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		r := m.wantAlike(t)
		harness.Equal(t, r.Unordered, 0)
		t.Logf("%d deadlocks", r.Skipped["interrupted"])
	})
}

func randomTransaction(c *harness.Conn, worker int, random *rand.Rand) error {
	update := func() string {
		return fmt.Sprintf("UPDATE t SET v = (v * 31 + %d) %% 1000000007 WHERE id = %d", worker, random.IntN(4))
	}
	end := []string{"COMMIT", "COMMIT", "COMMIT", "ROLLBACK"}[random.IntN(4)]
	statements := []string{"BEGIN", update(), fmt.Sprintf("INSERT INTO log (worker) VALUES (%d)", worker), update(),
		end}
	if worker%2 == 0 {
		return c.Try(strings.Join(statements, ";"))
	}
	for _, statement := range statements {
		if err := c.Try(statement); err != nil {
			return err
		}
	}
	return nil
}

// startBlocked starts a statement, and returns once it waits for a lock on the target.
func startBlocked(t *testing.T, m shadowed, c *harness.Conn, statement string) (id string, outcome <-chan error) {
	t.Helper()
	id, ended := c.Value("SELECT CONNECTION_ID()"), make(chan error, 1)
	go func() { ended <- c.Try(statement) }()
	harness.Eventually(t, "the statement runs", func() bool {
		return m.target.Value(t,
			"SELECT COUNT(*) FROM information_schema.processlist WHERE id = ? "+
				"AND state IN ('updating', 'Waiting for table metadata lock')", id) == "1"
	})
	return id, ended
}

func TestShadowPutsWhatWaitedBehindWhatItWaitedFor(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		holder, waiter := m.Connect(t, "sales?multiStatements=true"), m.Connect(t, "sales")
		holder.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
		for _, statement := range []string{"UPDATE t SET v = v * 10", "ALTER TABLE t CHANGE v w INT"} {
			holder.Exec("BEGIN; UPDATE t SET v = v + 1")
			_, outcome := startBlocked(t, m, waiter, statement)
			holder.Exec("COMMIT")
			harness.Check(t, <-outcome)
		}
		harness.Equal(t, m.wantAlike(t).Unordered, 2)
		harness.Equal(t, m.shadow.Value(t, "SELECT w FROM shadow.t"), "21")
	})
}

func TestShadowLeavesOutWhatTheTargetDeniedOrInterrupted(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		m.Exec(t, "CREATE TABLE sales.t (id INT PRIMARY KEY, v INT)", "INSERT INTO sales.t VALUES (1, 0)")
		m.target.Exec(t, "CREATE USER clerk IDENTIFIED BY 'x'", "GRANT SELECT, INSERT ON archive.* TO clerk")
		clerk := m.As("clerk", "x").Connect(t, "sales?multiStatements=true")
		harness.WantError(t, clerk.Try("INSERT INTO t VALUES (2, 0); DELETE FROM t"), 1142)
		harness.WantError(t, clerk.Try("DELETE FROM t WHERE id = ?", 1), 1142)
		harness.WantError(t, clerk.Try("DROP TABLE t"), 1142)
		clerk.Exec("SET @v = 0; PREPARE p FROM 'INSERT INTO t VALUES (99, 0)'")
		harness.WantError(t, clerk.Try("PREPARE p FROM 'DELETE FROM t'"), 1142)
		harness.WantError(t, clerk.Try("EXECUTE p"), 1243)

		holder, waiter := m.Connect(t, "sales?multiStatements=true"), m.Connect(t, "sales?multiStatements=true")
		holder.Exec("BEGIN; SELECT * FROM t WHERE id = 1 FOR UPDATE")
		waiter.Exec("BEGIN; INSERT INTO t VALUES (3, 0)")
		id, outcome := startBlocked(t, m, waiter, "UPDATE t SET v = 1 WHERE id = 1")
		m.Exec(t, "KILL QUERY "+id)
		harness.WantError(t, <-outcome, 1317)
		if err := waiter.Try("SELECT * FROM t WHERE id = 1 FOR UPDATE NOWAIT"); err == nil {
			t.Error("the lock was free")
		}
		waiter.Exec("COMMIT; BEGIN; INSERT INTO t VALUES (4, 0)")
		id, outcome = startBlocked(t, m, waiter, "UPDATE t SET v = 2 WHERE id = 1")
		m.Exec(t, "KILL "+id)
		if <-outcome == nil {
			t.Error("the connection survived its KILL")
		}
		holder.Exec("COMMIT")

		r := m.wantAlike(t)
		harness.Equal(t, m.shadow.Rows(t, "SELECT * FROM shadow.t ORDER BY id"),
			[][]string{{"1", "0"}, {"2", "0"}, {"3", "0"}})
		if r.Skipped["denied"] < 4 || r.Skipped["interrupted"] < 2 || r.Skipped["server_wide"] != 2 {
			t.Errorf("skipped %v", r.Skipped)
		}
	})
}

func TestShadowFollowsARollbackOnTimeout(t *testing.T) {
	server := harness.Start(t, harness.MySQL, harness.Options{Args: []string{"--innodb-rollback-on-timeout",
		"--innodb-lock-wait-timeout=1"}})
	m := startShadowed(t, server.Endpoint, server.Endpoint)
	holder, waiter := m.Connect(t, "sales?multiStatements=true"), m.Connect(t, "sales?multiStatements=true")
	holder.Exec("CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1)")
	harness.WantError(t, waiter.Try("SET autocommit = 0; INSERT INTO t VALUES (2); INSERT INTO t VALUES (1)"), 1205)
	waiter.Exec("INSERT INTO t VALUES (3); COMMIT")
	holder.Exec("COMMIT")
	m.wantAlike(t)
	harness.Equal(t, server.Column(t, "SELECT id FROM shadow.t ORDER BY id"), []string{"1", "3"})
}
