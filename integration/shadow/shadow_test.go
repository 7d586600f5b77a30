package shadow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// shadowed is a proxy that sends the schema sales to archive on its target, and to shadow on its shadow.
type shadowed struct {
	*harness.Proxy
	target, shadow harness.Endpoint
}

// shadowConfig takes further keys of the [shadow] section.
func shadowConfig(shadow harness.Endpoint, keys ...string) string {
	return fmt.Sprintf(`route = ["sales.*=archive.{table}"]
[shadow]
target = %q
%s
[[shadow.dispatchers]]
matcher = ["sales.*"]
target-schema = "shadow"
`, shadow.URL(), strings.Join(keys, "\n"))
}

func startShadowed(t *testing.T, target, shadow harness.Endpoint, keys ...string) shadowed {
	t.Helper()
	m := shadowed{harness.Serve(t, target, shadowConfig(shadow, keys...)), target, shadow}
	m.Exec(t, "CREATE DATABASE sales")
	return m
}

// eachShadow runs a test for each flavor, with the shadow on a second server and on the target's.
func eachShadow(t *testing.T, test func(*testing.T, shadowed), keys ...string) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Run("apart", func(t *testing.T) {
			m := startShadowed(t, harness.Shared(t, flavor).Endpoint, harness.Shared(t, flavor).Endpoint, keys...)
			test(t, m)
			harness.Equal(t, m.report(t).SameServer, false)
		})
		t.Run("together", func(t *testing.T) {
			server := harness.Shared(t, flavor).Endpoint
			test(t, startShadowed(t, server, server, keys...))
		})
	})
}

type shadowReport struct {
	Verdict, Summary, Waiting string
	Notes                     []string
	Statements, Inconclusive  int
	Reasons                   map[string]int `json:"inconclusive_reasons"`
	Mirroring                 bool
	Diverged                  *struct {
		Since  time.Time
		Reason string
	}
	SameServer  bool `json:"same_server"`
	QueueBytes  int  `json:"queue_bytes"`
	Skipped     map[string]int
	Differences map[string]int
	Unordered   int
	Shapes      []shadowShape
	text        string
}

type shadowShape struct {
	Shape        string
	Statements   int
	Differences  map[string]int
	Shadow       struct{ Mean float64 } `json:"shadow_seconds"`
	Inconclusive int
	Plans        struct{ Target, Shadow []string }
}

func (m shadowed) report(t *testing.T) (r shadowReport) {
	t.Helper()
	_, r.text = m.Get(t, "/shadow")
	harness.Check(t, json.Unmarshal([]byte(r.text), &r))
	return r
}

// caughtUp waits until the shadow has all that was committed.
func (m shadowed) caughtUp(t *testing.T) (r shadowReport) {
	t.Helper()
	harness.Eventually(t, "the queue is empty", func() bool {
		r = m.report(t)
		return r.QueueBytes == 0
	})
	if !r.Mirroring {
		t.Fatalf("the replay has stopped: %+v", r.Diverged)
	}
	return r
}

// wantEqualData compares the tables of both sides, and their rows.
func (m shadowed) wantEqualData(t *testing.T) shadowReport {
	t.Helper()
	r := m.caughtUp(t)
	tables := m.target.Column(t, "SHOW TABLES FROM archive")
	harness.Equal(t, m.shadow.Column(t, "SHOW TABLES FROM shadow"), tables)
	for _, table := range tables {
		want, got := m.target.Rows(t, "SELECT * FROM archive."+table), m.shadow.Rows(t, "SELECT * FROM shadow."+table)
		slices.SortFunc(want, slices.Compare)
		slices.SortFunc(got, slices.Compare)
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s has on the shadow\n%.2000s\nand on the target\n%.2000s", table, fmt.Sprint(got),
				fmt.Sprint(want))
		}
	}
	return r
}

// wantAlike is wantEqualData, and no outcome may have differed.
func (m shadowed) wantAlike(t *testing.T) shadowReport {
	t.Helper()
	r := m.wantEqualData(t)
	if len(r.Differences) > 0 {
		t.Errorf("outcomes differ: %.3000s", r.text)
	}
	return r
}

func TestShadowKeepsAConnectionsState(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		c := m.Connect(t, "sales?multiStatements=true&clientFoundRows=true&allowAllFiles=true")
		for _, statement := range []string{
			"CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)",
			"SET @v = 'variable'", "INSERT INTO t VALUES (1, @v)",
			"BEGIN", "INSERT INTO t VALUES (2, 'kept')", "SAVEPOINT s", "INSERT INTO t VALUES (3, 'undone')",
			"ROLLBACK TO s", "COMMIT AND CHAIN",
			"INSERT INTO t VALUES (4, 'rolled back')", "ROLLBACK",
			"BEGIN", "INSERT INTO t VALUES (5, 'committed by BEGIN')", "BEGIN", "DELETE FROM t", "ROLLBACK",
			"BEGIN", "INSERT INTO t VALUES (6, 'committed by DDL')", "CREATE TABLE u (id INT)", "ROLLBACK",
			"BEGIN", "INSERT INTO t VALUES (7, 'not committed by this DDL')",
			"CREATE TEMPORARY TABLE scratch (id INT)", "ROLLBACK",
			"INSERT INTO scratch VALUES (8)", "INSERT INTO u SELECT id FROM scratch",
			"INSERT INTO u VALUES (ROW_COUNT())",
			"SET autocommit = 0", "INSERT INTO u VALUES (9)", "LOCK TABLES u WRITE", "INSERT INTO u VALUES (10)",
			"UNLOCK TABLES", "ROLLBACK",
			"INSERT INTO u VALUES (11)", "SET autocommit = 1",
			"UPDATE t SET v = v",
			"PREPARE p FROM 'INSERT INTO t VALUES (?, ''sql prepare'')'", "SET @id = 12", "EXECUTE p USING @id",
			"SET sql_mode = 'NO_BACKSLASH_ESCAPES'; INSERT INTO t VALUES (13, 'a;\\'); " +
				"SET sql_mode = DEFAULT; -- the end",
			"CREATE PROCEDURE add_two(n INT) BEGIN INSERT INTO u VALUES (n); SELECT n; SELECT n + 1; " +
				"INSERT INTO u VALUES (n + 1); END",
			"CALL add_two(14); INSERT INTO u VALUES (16); SELECT * FROM t; DELETE FROM u WHERE id = 8",
		} {
			c.Exec(statement)
		}
		c.Exec("INSERT INTO t VALUES (?, ?), (?, ?)", 17, "binary", 18, nil)
		c.Exec("CALL add_two(?)", 19)
		harness.Equal(t, c.Value("SELECT v FROM t WHERE id = ?", 17), "binary")
		file := harness.File(t, "rows.tsv", "21\tloaded\n22\t"+strings.Repeat("x", 300_000)+"\n")
		c.Exec("BEGIN; LOAD DATA LOCAL INFILE '" + file + "' INTO TABLE t; COMMIT")
		// The driver sends what is large for its packet limit as long data.
		m.Connect(t, "sales?maxAllowedPacket=4096").Exec("INSERT INTO t VALUES (?, ?)", 23,
			strings.Repeat("long", 5000))
		m.Connect(t,
			"?collation=latin1_swedish_ci").Exec("INSERT INTO sales.t VALUES (24, CONVERT('\xe9' USING utf8mb4))")
		left := m.Connect(t, "sales?multiStatements=true")
		left.Exec("BEGIN; DELETE FROM u")
		left.Close()

		m.wantAlike(t)
		harness.Equal(t, m.shadow.Value(t, "SELECT GROUP_CONCAT(id ORDER BY id) FROM shadow.t"),
			"1,2,5,6,12,13,17,18,21,22,23,24")
		harness.Equal(t, m.shadow.Value(t, "SELECT GROUP_CONCAT(id ORDER BY id) FROM shadow.u"),
			"1,9,10,11,14,15,16,19,20")
	}, "compare-results = true")
}

func TestShadowFollowsAPacketThatFails(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		c := m.Connect(t, "sales?multiStatements=true")
		c.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
		harness.WantError(t, c.Try("INSERT INTO t VALUES (1); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)"),
			1062)
		harness.Equal(t, c.Rows("SHOW WARNINGS")[0][1], "1062")
		harness.WantError(t, c.Try("BEGIN; INSERT INTO t VALUES (3); INSERT INTO missing VALUES (1); COMMIT"), 1146)
		c.Exec("ROLLBACK")
		harness.WantError(t,
			c.Try("BEGIN; INSERT INTO t VALUES (4); CREATE TABLE t (id INT); INSERT INTO t VALUES (5)"), 1050)
		c.Exec("ROLLBACK") // too late: the failed DDL has committed
		harness.WantError(t, c.Try("BEGIN; INSERT INTO t VALUES (6); SELECT * FROM t t t t; COMMIT"), 1105)
		c.Exec("INSERT INTO t VALUES (7); COMMIT")
		m.wantAlike(t)
		harness.Equal(t, m.shadow.Column(t, "SELECT id FROM shadow.t ORDER BY id"), []string{"1", "4", "6", "7"})
	})
}

func TestShadowGivesTheTargetsIDsAndTime(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		m.Exec(t, "CREATE TABLE sales.t (id INT AUTO_INCREMENT PRIMARY KEY, v INT)",
			"CREATE TABLE sales.child (parent INT)")
		m.caughtUp(t)
		m.shadow.Exec(t, "ALTER TABLE shadow.t AUTO_INCREMENT = 5000")
		first, second := m.Connect(t, "sales"), m.Connect(t, "sales")
		first.Exec("BEGIN")
		first.Exec("INSERT INTO t (v) VALUES (1), (2)")
		second.Exec("INSERT INTO t VALUES (NULL, 3)")
		second.Exec("INSERT INTO t VALUES (?, ?)", nil, 4)
		second.Exec("INSERT INTO t SET v = 5")
		second.Exec("INSERT INTO t (id, v) VALUES (100, 6)")
		first.Exec("INSERT INTO child VALUES (LAST_INSERT_ID())")
		first.Exec("COMMIT")
		m.wantAlike(t)

		// The shadow runs this transaction only once the sleep is over.
		first.Exec("CREATE TABLE times (id INT, at DATETIME(6))")
		first.Exec("BEGIN")
		first.Exec("INSERT INTO times VALUES (1, NOW(6))")
		first.Exec("DO SLEEP(0.01)")
		later := first.Value("SELECT NOW(6)")
		first.Exec("COMMIT")
		first.Exec("SET timestamp = 1000000000")
		first.Exec("INSERT INTO times VALUES (2, NOW(6))")
		m.caughtUp(t)
		harness.Equal(t, m.shadow.Value(t, "SELECT at < ? FROM shadow.times WHERE id = 1", later), "1")
		harness.Equal(t, m.shadow.Value(t, "SELECT UNIX_TIMESTAMP(at) FROM shadow.times WHERE id = 2"),
			"1000000000.000000")
	})
}

func TestShadowReportsDifferencesWithoutValues(t *testing.T) {
	server := harness.Shared(t, harness.MySQL).Endpoint
	m := startShadowed(t, server, server, "compare-results = true")
	m.Exec(t, "CREATE TABLE sales.t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO sales.t VALUES (1, 'a'), (2, 'b')")
	m.wantAlike(t)
	server.Exec(t, "DELETE FROM shadow.t WHERE id = 1", "INSERT INTO shadow.t VALUES (987654, 'c')")
	c := m.Connect(t, "sales")
	c.Exec("INSERT /* secret */ INTO t VALUES (987654, 'secret')")
	c.Exec("UPDATE /*+ SET_VAR(sql_mode = 'secret') */ t SET v = x'736563726574' WHERE id = 1")
	c.Exec("SELECT v FROM t WHERE id = ?", 987654)
	c.Exec("SELECT v FROM t WHERE id IN (2, 0x987654)")
	harness.WantError(t, c.Try("INSERT INTO t VALUE (1, 'secret')"), 1062)

	r, got := m.caughtUp(t), map[string]string{}
	for _, shape := range r.Shapes {
		if len(shape.Differences) > 0 && shape.Shadow.Mean > 0 {
			got[shape.Shape] = fmt.Sprint(shape.Differences)
		}
	}
	harness.Equal(t, got, map[string]string{
		"INSERT INTO t VALUES (?)":         "map[error:1]",
		"INSERT INTO t VALUE (?)":          "map[error:1]",
		"UPDATE t SET v = x? WHERE id = ?": "map[affected_rows:1]",
		"SELECT v FROM t WHERE id = ?":     "map[results:1]",
	})
	harness.Equal(t, m.Metric(t, "tableroute_shadow_differences_total", `kind="error"`), 2.0)
	// what the target refused was undone
	harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM shadow.t WHERE id = 1"), "0")
	m.WaitForLog(t, "the shadow's outcome differs")
	for _, value := range []string{"secret", "736563726574", " 987654", "(987654", "x987654"} {
		if strings.Contains(r.text+m.Logs(), value) {
			t.Errorf("%q is in the report or the log:\n%s\n%s", value, r.text, m.Logs())
		}
	}

	for i := range 1100 {
		c.Exec(fmt.Sprintf("SELECT 1 AS name%d", i))
	}
	harness.Equal(t, len(m.caughtUp(t).Shapes), 1001)
}

func TestShadowToAnotherKindOfServer(t *testing.T) {
	m := startShadowed(t, harness.Shared(t, harness.MySQL).Endpoint, harness.Shared(t, harness.MariaDB).Endpoint)
	m.Exec(t, "CREATE TABLE sales.t (id INT PRIMARY KEY, v VARCHAR(9))")
	// This client has query attributes, which MariaDB has not.
	conn, err := client.Connect(m.Addr, m.User, m.Password, "")
	harness.Check(t, err)
	defer conn.Close()
	insert, err := conn.Prepare("INSERT INTO sales.t VALUES (?, ?)")
	harness.Check(t, err)
	for i, v := range []any{"one", nil, "three"} {
		harness.Check(t, conn.SetQueryAttributes(mysql.QueryAttribute{Name: "origin", Value: "test"}))
		_, err = insert.Execute(i, v)
		harness.Check(t, err)
	}
	m.wantAlike(t)
	harness.Equal(t, m.shadow.Column(t, "SELECT v FROM shadow.t ORDER BY id"), []string{"one", harness.Null, "three"})
}

func TestShadowNeverTakesTheOldSchemaForOneThatTheShadowLacks(t *testing.T) {
	m := startShadowed(t, harness.Shared(t, harness.MySQL).Endpoint, harness.Shared(t, harness.MySQL).Endpoint)
	m.target.Exec(t, "CREATE DATABASE other", "CREATE TABLE other.t (id INT)")
	m.Exec(t, "USE sales", "CREATE TABLE t (id INT)", "USE other", "INSERT INTO t VALUES (1)",
		"INSERT INTO sales.t VALUES (2)")
	harness.Equal(t, m.wantEqualData(t).Differences, map[string]int{"error": 2})
}
