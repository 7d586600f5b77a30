package shadow

import (
	"fmt"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// outcomeOf runs a statement, and returns what the report made of it.
func (m shadowed) outcomeOf(t *testing.T, c *harness.Conn, statement string, args ...any) string {
	t.Helper()
	before := m.caughtUp(t)
	c.Exec(statement, args...)
	after := m.caughtUp(t)
	for kind, count := range after.Differences {
		if count > before.Differences[kind] {
			return kind
		}
	}
	for reason, count := range after.Reasons {
		if count > before.Reasons[reason] {
			return "inconclusive: " + reason
		}
	}
	harness.Equal(t, after.Statements, before.Statements+1)
	return "equal"
}

func TestWhatCountsAsADifference(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor).Endpoint
		m := startShadowed(t, server, server, "compare-results = true")
		c := m.Connect(t, "sales")
		c.ExecAll("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9) COLLATE utf8mb4_general_ci, grade INT)",
			"INSERT INTO t VALUES (1, 'a', 1), (2, 'B', 1), (3, 'c', 2)",
			"CREATE TABLE heap (name VARCHAR(9) COLLATE utf8mb4_general_ci, grade INT)",
			"INSERT INTO heap VALUES ('é', 1), ('E', 1), ('f', 2)",
			"CREATE TABLE made (id INT PRIMARY KEY, v VARCHAR(40), at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6))",
			"INSERT INTO made (id, v) VALUES (1, UUID())", "INSERT INTO made (id, v) VALUES (2, 'a'), (3, 'a')",
			"CREATE VIEW lucky AS SELECT id, RAND() AS luck FROM t")
		m.caughtUp(t)
		server.Exec(t, "USE shadow", "ALTER TABLE t MODIFY name VARCHAR(9) COLLATE utf8mb4_bin",
			"TRUNCATE heap", "INSERT INTO heap VALUES ('f', 2), ('E', 1), ('é', 1)",
			"UPDATE made SET v = 'b' WHERE id = 3", "UPDATE made SET at = at + INTERVAL 1 MICROSECOND")
		for _, test := range []struct{ statement, want string }{
			{"SELECT * FROM t ORDER BY id DESC", "equal"},
			{"SELECT * FROM t ORDER BY name", "order"},
			{"SELECT id, name AS label FROM t ORDER BY 2", "order"},
			{"SELECT id FROM t ORDER BY name, id", "order"},
			{"SELECT name FROM t ORDER BY name LIMIT 1", "results"},
			{"SELECT * FROM heap", "equal"},
			{"SELECT * FROM heap ORDER BY grade", "equal"},
			{"SELECT * FROM heap ORDER BY name", "equal"},
			{"SELECT * FROM heap LIMIT 1", "inconclusive: ties"},
			{"SELECT GROUP_CONCAT(name) FROM heap", "inconclusive: chance"},
			{"SELECT NOW(6)", "inconclusive: chance"},
			{"SELECT UUID(), CONNECTION_ID()", "inconclusive: chance"},
			{"SELECT * FROM lucky", "inconclusive: chance"},
			{"SELECT v FROM made WHERE id = 1", "inconclusive: inherited"},
			{"SELECT * FROM made WHERE id = 2", "inconclusive: inherited"},
			{"SELECT * FROM made WHERE id = 3", "results"},
		} {
			if got := m.outcomeOf(t, c, test.statement); got != test.want {
				t.Errorf("%s: %s, want %s", test.statement, got, test.want)
			}
		}
		harness.Equal(t, m.outcomeOf(t, c, "SELECT * FROM t WHERE id > ? ORDER BY name", 0), "order")
		harness.Equal(t, m.outcomeOf(t, c, "SELECT * FROM heap WHERE grade > ? ORDER BY grade", 0), "equal")
	})
}

func TestAReadBesideAnotherClientsCommitIsInconclusive(t *testing.T) {
	server := harness.Shared(t, harness.MariaDB).Endpoint
	m := startShadowed(t, server, server, "compare-results = true")
	reader, writer := m.Connect(t, "sales"), m.Connect(t, "sales")
	writer.ExecAll("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 0), (2, 0)")
	m.caughtUp(t)
	server.Exec(t, "UPDATE shadow.t SET v = 9 WHERE id = 2")
	reader.ExecAll("BEGIN", "SELECT v FROM t WHERE id = 1")
	writer.Exec("UPDATE t SET v = 1 WHERE id = 1")
	harness.Eventually(t, "the shadow has the write", func() bool {
		return server.Value(t, "SELECT v FROM shadow.t WHERE id = 1") == "1"
	})
	reader.ExecAll("SELECT v FROM t WHERE id = 2", "COMMIT")
	r := m.caughtUp(t)
	harness.Equal(t, r.Reasons, map[string]int{"concurrent": 1})
	harness.Equal(t, r.Differences, map[string]int{"results": 1}) // in the row that nobody was writing
}

func TestWritesGetTheTargetsVariables(t *testing.T) {
	eachShadow(t, func(t *testing.T, m shadowed) {
		c := m.Connect(t, "sales?multiStatements=true")
		c.ExecAll("CREATE TABLE t (id INT PRIMARY KEY, v BLOB)",
			"SET @v = GET_LOCK('mine', 0)", "INSERT INTO t VALUES (1, @v)",
			"SET @v = UUID(); SET @w = CONCAT(@v, 'é'); INSERT INTO t VALUES (2, @w)",
			"SELECT RAND(), RANDOM_BYTES(9), NULL INTO @a, @b, @c",
			"INSERT INTO t VALUES (3, @a * 2), (4, @b), (5, @c)",
			"DO @n := SLEEP(0) + 1.50", "PREPARE p FROM 'INSERT INTO t VALUES (6, ?)'", "EXECUTE p USING @n",
			"SELECT @v := UUID()")
		c.Exec("INSERT INTO t VALUES (?, @v)", 7)
		m.wantAlike(t)
		harness.Equal(t, m.shadow.Value(t, "SELECT v FROM shadow.t WHERE id = 1"), "1")
	}, "compare-results = true")
}

func TestAShadowForReadsOnly(t *testing.T) {
	target, shadow := harness.Shared(t, harness.MariaDB), harness.Shared(t, harness.MariaDB)
	for schema, server := range map[string]*harness.Server{"archive": target, "shadow": shadow} {
		server.Exec(t, "CREATE DATABASE "+schema, "USE "+schema, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)",
			"INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, '"+schema+"')",
			"CREATE FUNCTION noted() RETURNS INT BEGIN INSERT INTO t VALUES (9, ''); RETURN 1; END")
	}
	config := shadowConfig(shadow.Endpoint, "compare-results = true", "reads-only = true", "sample-rate = 0.5")
	m := shadowed{harness.Serve(t, target.Endpoint, config), target.Endpoint, shadow.Endpoint}
	before := shadow.Checksum(t, "shadow.t")
	c := m.Connect(t, "sales")
	c.ExecAll("UPDATE t SET v = 'b' WHERE id = 1", "BEGIN", "INSERT INTO t VALUES (4, '')", "COMMIT",
		"CREATE TABLE u (id INT)", "SET SESSION TRANSACTION READ WRITE")
	const reads = 100
	for range reads {
		c.ExecAll("SELECT v AS written FROM t WHERE id = 1", "SELECT v AS alike FROM t WHERE id = 2",
			"SELECT v AS other FROM t WHERE id = 3")
	}
	m.caughtUp(t)
	c.Exec("SELECT noted()")
	r := m.caughtUp(t)
	harness.Equal(t, shadow.Checksum(t, "shadow.t"), before)
	harness.Equal(t, shadow.Tables(t), []string{"shadow.t"})
	harness.Equal(t, r.Skipped["not_read"], 7)
	harness.Equal(t, r.Statements+r.Skipped["unsampled"], 3*reads)
	got := map[string]string{}
	for _, s := range r.Shapes {
		got[s.Shape] = fmt.Sprintf("%d%% differ, %d%% inconclusive",
			100*s.Differences["results"]/s.Statements, 100*s.Inconclusive/s.Statements)
		if s.Statements < 10 || s.Statements > 90 { // which chance does less than once in 10^16 runs
			t.Errorf("%d of %d were sampled", s.Statements, reads)
		}
	}
	harness.Equal(t, got, map[string]string{
		"SELECT v AS written FROM t WHERE id = ?": "0% differ, 100% inconclusive",
		"SELECT v AS alike FROM t WHERE id = ?":   "0% differ, 0% inconclusive",
		"SELECT v AS other FROM t WHERE id = ?":   "100% differ, 0% inconclusive",
	})
}
