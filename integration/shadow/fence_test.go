package shadow

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Each statement adds one row to a table of the primary's, or changes one. A second would be the shadow's.
func TestShadowOnTheSameServerNeverWritesThePrimarysTables(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor).Endpoint
		m := startShadowed(t, server, harness.NewCutter(t, server).Endpoint) // under another address
		server.Exec(t, "CREATE DATABASE other", "CREATE TABLE other.log (n INT)",
			"CREATE PROCEDURE other.note() INSERT INTO other.log VALUES (1)",
			"CREATE FUNCTION other.noted() RETURNS INT DETERMINISTIC "+
				"BEGIN INSERT INTO other.log VALUES (1); RETURN 1; END")
		c := m.Connect(t, "sales")
		for _, table := range []string{"plain", "fired", "viewed", "read_view", "seeded", "parent"} {
			c.Exec("CREATE TABLE " + table + " (n INT PRIMARY KEY)")
			c.Exec("INSERT INTO " + table + " VALUES (1)")
		}
		c.Exec("CREATE PROCEDURE seeded_call() INSERT INTO other.log VALUES (1)")
		c.Exec("CREATE PROCEDURE dynamic() BEGIN PREPARE s FROM 'INSERT INTO other.log VALUES (1)'; EXECUTE s; END")
		c.Exec("CREATE PROCEDURE indirect() CALL other.note()")
		c.Exec("CREATE TRIGGER logged AFTER INSERT ON fired FOR EACH ROW INSERT INTO other.log VALUES (1)")
		c.Exec("CREATE VIEW onto AS SELECT n FROM other.log")
		r := m.caughtUp(t)
		harness.Equal(t, r.SameServer, true)
		harness.Equal(t, r.Differences, map[string]int{"refused": 5})

		// What a shadow that was loaded from a dump may hold.
		server.Exec(t, "USE shadow", "DROP TABLE viewed, read_view",
			"CREATE VIEW viewed AS SELECT n FROM other.log", "CREATE VIEW read_view AS SELECT other.noted() AS n",
			"CREATE TRIGGER dumped AFTER INSERT ON seeded FOR EACH ROW BEGIN SET @s = 'it''s'; CALL other.note(); END",
			"CREATE PROCEDURE seeded_call() INSERT INTO archive.plain VALUES (99)",
			"CREATE TABLE other.child (n INT, FOREIGN KEY (n) REFERENCES shadow.parent (n) ON DELETE CASCADE)",
			"INSERT INTO other.child VALUES (1)")
		logged := 0
		for _, step := range []struct {
			statement string
			logs      int
		}{
			{"INSERT INTO other.log VALUES (1)", 1}, {"INSERT INTO other.log SELECT n FROM plain", 1},
			{"INSERT INTO onto VALUES (1)", 1},
			{"INSERT INTO fired VALUES (2)", 1}, {"CALL other.note()", 1}, {"CALL indirect()", 1},
			{"CALL dynamic()", 1}, {"CALL seeded_call()", 1},
			{"SELECT other.noted()", 1}, {"SET @n = other.noted()", 1},
			{"UPDATE plain SET n = other.noted() LIMIT 1", 1},
			{"PREPARE p FROM 'INSERT INTO other.log VALUES (1)'", 0}, {"EXECUTE p", 1},
			{"USE other", 0}, {"SELECT noted()", 1}, {"INSERT INTO log VALUES (1)", 1}, {"USE sales", 0},
			{"INSERT INTO viewed VALUES (2)", 0}, {"SELECT * FROM read_view", 0}, {"INSERT INTO seeded VALUES (2)", 0},
			{"DELETE FROM parent", 0},
			{"UPDATE plain, other.log SET plain.n = 1, log.n = log.n + 1", 0},
		} {
			c.Exec(step.statement)
			m.caughtUp(t)
			logged += step.logs
			if got := server.Value(t, "SELECT COUNT(*) FROM other.log"); got != fmt.Sprint(logged) {
				t.Fatalf("after %s other.log has %s rows, want %d", step.statement, got, logged)
			}
		}
		c.Exec("INSERT INTO other.log VALUES (?)", 2)
		c.Exec("INSERT INTO plain SELECT MAX(n) FROM other.log") // which only reads the primary's
		harness.Contains(t, m.caughtUp(t).text, "ErrReachesPrimary", "other.log", "other.child", "archive.plain",
			"dynamic SQL")
		harness.Equal(t, server.Rows(t, "SELECT n, COUNT(*) FROM other.log GROUP BY n"),
			[][]string{{"2", fmt.Sprint(logged + 1)}})
		harness.Equal(t, server.Column(t, "SELECT n FROM other.child"), []string{"1"})
		harness.Equal(t, server.Column(t, "SELECT n FROM archive.plain"), []string{"1", "2"})
		harness.Equal(t, server.Column(t, "SELECT n FROM shadow.plain"), []string{"1", "2"})
	})
}

func TestShadowOnTheSameServerLocksNoRowsOfThePrimarys(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor).Endpoint
		m := startShadowed(t, server, server)
		server.Exec(t, "CREATE DATABASE other", "CREATE TABLE other.accounts (n INT)",
			"INSERT INTO other.accounts VALUES (1)")
		c := m.Connect(t, "sales")
		for _, statement := range []string{
			"CREATE TABLE t (n INT)", "CREATE TABLE viewed (n INT)", "CREATE TABLE log (n INT)",
			"INSERT INTO t VALUES (1)",
			"CREATE PROCEDURE seeded() DO 0", "INSERT INTO log SELECT n FROM t FOR UPDATE",
		} {
			c.Exec(statement)
		}
		m.wantAlike(t)
		server.Exec(t, "USE shadow", "DROP TABLE viewed", "CREATE VIEW viewed AS SELECT n FROM other.accounts",
			"DROP PROCEDURE seeded",
			"CREATE PROCEDURE seeded() INSERT INTO log SELECT n FROM other.accounts FOR UPDATE")
		c.Exec("INSERT INTO log SELECT n FROM t JOIN other.accounts USING (n) FOR UPDATE")
		c.Exec("INSERT INTO log SELECT n FROM viewed FOR UPDATE")
		c.Exec("CALL seeded()")
		r := m.caughtUp(t)
		harness.Equal(t, r.Differences, map[string]int{"refused": 3})
		harness.Contains(t, r.text, "FOR UPDATE could lock rows of other.accounts")
		harness.Equal(t, server.Column(t, "SELECT n FROM shadow.log"), []string{"1"})
	})
}

func TestShadowRunsNoServerWideStatement(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor).Endpoint
		m := startShadowed(t, server, server)
		counters := []string{"Com_create_user", "Com_grant", "Com_drop_user", "Com_flush", "Com_lock_tables",
			"Com_drop_db"}
		counts := func() (values []int) {
			for _, name := range counters {
				var value int
				_, err := fmt.Sscan(server.Rows(t, "SHOW GLOBAL STATUS LIKE '"+name+"'")[0][1], &value)
				harness.Check(t, err)
				values = append(values, value)
			}
			return values
		}
		before, limit := counts(), server.Value(t, "SELECT @@max_connections")
		c := m.Connect(t, "sales")
		for _, statement := range []string{
			"CREATE USER once", "GRANT SELECT ON *.* TO once", "PREPARE p FROM 'DROP USER once'", "EXECUTE p",
			"FLUSH TABLES",
			"CREATE TABLE t (n INT)", "LOCK TABLES t WRITE", "UNLOCK TABLES", "CREATE DATABASE other",
			"DROP DATABASE other",
			"SET GLOBAL max_connections = @@max_connections + 2", "SELECT GET_LOCK('mine', 0)",
			"INSERT INTO t VALUES (RELEASE_LOCK('mine'))",
			"CREATE PROCEDURE lower_limit() SET GLOBAL max_connections = @@max_connections - 2", "CALL lower_limit()",
		} {
			c.Exec(statement)
		}
		m.caughtUp(t)
		for i, after := range counts() {
			if after != before[i]+1 {
				t.Errorf("%s rose by %d", counters[i], after-before[i])
			}
		}
		harness.Equal(t, server.Value(t, "SELECT @@max_connections"), limit)
		harness.Equal(t, server.Value(t, "SELECT IS_FREE_LOCK('mine')"), "1")

		for _, statement := range []string{"XA START 'x'", "INSERT INTO t VALUES (1)", "XA END 'x'",
			"XA COMMIT 'x' ONE PHASE"} {
			c.Exec(statement)
		}
		m.WaitForLog(t, "a client uses XA")
	})
}

func TestShadowRulesThatLeadToThePrimarysTables(t *testing.T) {
	server := harness.Shared(t, harness.MySQL).Endpoint
	for name, rule := range map[string]string{"the same target": `target-schema = "archive"`,
		"no new name": `target-schema = "{schema}"`} {
		t.Run(name, func(t *testing.T) {
			m := shadowed{Proxy: harness.Serve(t, server,
				strings.Replace(shadowConfig(server), `target-schema = "shadow"`, rule, 1))}
			m.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t (n INT)", "INSERT INTO sales.t VALUES (1)")
			m.caughtUp(t)
			harness.Equal(t, server.Tables(t), []string{"archive.t"})
			harness.Equal(t, server.Column(t, "SELECT n FROM archive.t"), []string{"1"})
			m.Exec(t, "DROP DATABASE sales")
		})
	}
}

func TestShadowBesideThePrimarysTables(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor).Endpoint
		config := fmt.Sprintf("[shadow]\ntarget = %q\n[[shadow.dispatchers]]\nmatcher = ['sales.*']\n"+
			"target-table = '{table}_shadow'", server.URL())
		m := shadowed{Proxy: harness.Serve(t, server, config)}
		m.Exec(t, "CREATE DATABASE sales", "USE sales", "CREATE TABLE t (n INT)", "CREATE TABLE log (n INT)",
			"CREATE TRIGGER logged AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (NEW.n)",
			"CREATE PROCEDURE fill() INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (1)", "CALL fill()")
		m.caughtUp(t)
		harness.Equal(t, server.Column(t, "SELECT n FROM sales.log"), []string{"1", "2"})
		harness.Equal(t, server.Column(t, "SELECT n FROM sales.log_shadow"), []string{"1"})
	})
}

func TestShadowToItselfStops(t *testing.T) {
	server := harness.Shared(t, harness.MySQL).Endpoint
	proxy := harness.Serve(t, server, "")
	proxy.WriteConfig(t, shadowConfig(proxy.Endpoint))
	proxy.Restart(t)
	proxy.Exec(t, "DO 1")
	proxy.WaitForLog(t, "shadow.target is this proxy")
}

func TestShadowUnderAssignedGTIDs(t *testing.T) {
	const source = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	options := harness.Options{Binlog: true, GTID: true}
	target, other := harness.Start(t, harness.MySQL, options), harness.Start(t, harness.MySQL, options)
	for i, shadow := range []*harness.Server{other, target} {
		m := startShadowed(t, target.Endpoint, shadow.Endpoint)
		next := func(n int) string { return fmt.Sprintf("SET @@SESSION.GTID_NEXT= '%s:%d'", source, 2*i+n) }
		m.Exec(t, next(1), "CREATE TABLE sales.t (n INT)", next(2), "BEGIN", "INSERT INTO sales.t VALUES (1)",
			"COMMIT", "SET gtid_next = 'AUTOMATIC'")
		m.wantAlike(t)
		harness.Contains(t, other.Value(t, "SELECT @@gtid_executed"), source+":1-2")
		m.Exec(t, "DROP DATABASE sales")
	}
}
