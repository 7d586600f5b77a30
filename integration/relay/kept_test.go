package relay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const keptRules = `route = ["sales.*=archive.{table}"]
[[filter.event-filters]]
matcher = ["sales.*"]
ignore-event = ["delete", "truncate table", "drop table", "drop schema", "account"]`

// ghostMigration has the statements of gh-ost, with the placeholder that it creates and drops before the swap.
func ghostMigration(column string) []string {
	return []string{
		"DROP TABLE IF EXISTS _orders_gho", "DROP TABLE IF EXISTS _orders_del", "DROP TABLE IF EXISTS _orders_ghc",
		"CREATE TABLE _orders_ghc (hint VARCHAR(64))", "CREATE TABLE _orders_gho LIKE orders",
		"ALTER TABLE _orders_gho ADD " + column + " INT AFTER id",
		"INSERT INTO _orders_gho (id, customer) SELECT id, customer FROM orders",
		"CREATE TABLE _orders_del (id INT PRIMARY KEY) COMMENT 'ghost-cut-over-sentry'", "DROP TABLE IF EXISTS _orders_del",
		"RENAME TABLE orders TO _orders_del, _orders_gho TO orders",
		"DROP TABLE IF EXISTS _orders_ghc", "DROP TABLE IF EXISTS _orders_del",
	}
}

// archiveWorkload writes a row and deletes it before each change that takes the table away. It returns their number.
func archiveWorkload(t *testing.T, source harness.Endpoint, changes ...func(*harness.Conn)) int {
	t.Helper()
	source.Exec(t, "CREATE DATABASE sales")
	conn := source.Connect(t, "sales")
	createOrders(conn)
	for i, change := range changes {
		conn.ExecAll(fmt.Sprintf("INSERT INTO orders (id, customer) VALUES (%d, 1)", 100+i), "DELETE FROM orders WHERE id >= 100")
		change(conn)
	}
	conn.Exec("INSERT INTO orders (id, customer) VALUES (2, 1)")
	return len(changes)
}

func createOrders(conn *harness.Conn) {
	conn.ExecAll("CREATE TABLE IF NOT EXISTS customer (id INT PRIMARY KEY)", "INSERT IGNORE INTO customer VALUES (1)",
		"CREATE TABLE orders (id INT PRIMARY KEY, customer INT, CONSTRAINT placed_by FOREIGN KEY (customer) REFERENCES customer (id))",
		"INSERT INTO orders VALUES (1, 1)")
}

func running(statements ...string) func(*harness.Conn) {
	return func(conn *harness.Conn) { conn.ExecAll(statements...) }
}

// recreations are the changes that need no tool.
func recreations() []func(*harness.Conn) {
	programs := []string{
		"CREATE TRIGGER noted BEFORE INSERT ON orders FOR EACH ROW SET @n = 1", "CREATE PROCEDURE report () SELECT 1",
		"CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1", "CREATE VIEW recent AS SELECT id FROM orders",
	}
	return []func(*harness.Conn){
		running(ghostMigration("first_added")...), running(ghostMigration("second_added")...),
		func(conn *harness.Conn) {
			conn.Exec("DROP TABLE orders")
			createOrders(conn)
			conn.ExecAll(programs...)
		},
		func(conn *harness.Conn) {
			conn.ExecAll("DROP DATABASE sales", "CREATE DATABASE sales", "USE sales")
			createOrders(conn)
			conn.ExecAll(programs...)
		},
		running("DROP TABLE orders", "CREATE TABLE orders (id INT PRIMARY KEY) SELECT 1 AS id, 1 AS customer"),
	}
}

// checkKeptRows checks that the archive has the source's table under its name, and each deleted row in exactly one other.
func checkKeptRows(t *testing.T, source, archive harness.Endpoint, deleted int) {
	t.Helper()
	harness.Equal(t, archive.Rows(t, "SELECT * FROM archive.orders"), source.Rows(t, "SELECT * FROM sales.orders"))
	var selects, want []string
	for _, table := range archive.Tables(t) {
		if strings.Contains(table, "orders") && !strings.Contains(table, "_ghc") {
			selects = append(selects, "SELECT id FROM "+table+" WHERE id >= 100")
		}
	}
	for i := range deleted {
		want = append(want, fmt.Sprint(100+i))
	}
	harness.Equal(t, archive.Column(t, strings.Join(selects, " UNION ALL ")+" ORDER BY 1"), want)
}

func TestKeptTablesGetOutOfTheWay(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, replica := binlogSource(t, flavor), relayReplica(t, flavor, "--log-bin=binlog", "--log-slave-updates")
		onlineSchemaChange := func(column string) func(*harness.Conn) {
			dsn := fmt.Sprintf("h=%s,P=%s,u=%s,p=%s,D=sales,t=orders", source.Host(), source.Port(), source.User, source.Password)
			return func(*harness.Conn) {
				harness.Command(t, harness.Tool(t, "pt-online-schema-change"), "--no-version-check", "--execute",
					"--recursion-method=none", "--alter", "ADD "+column+" INT AFTER id", dsn).Output()
			}
		}
		changes := []func(*harness.Conn){onlineSchemaChange("a"), onlineSchemaChange("b"), onlineSchemaChange("c")}
		deleted := archiveWorkload(t, source.Endpoint, append(changes, recreations()...)...)

		t.Run("relay", func(t *testing.T) {
			relay := harness.Relay(t, source.Endpoint, keptRules)
			for range 2 { // the second time, everything comes from the journal
				replica.Exec(t, "/*M! SET GLOBAL gtid_strict_mode = ON */")
				replica.Follow(t, relay.Endpoint)
				replica.CatchUp(t, source)
				checkKeptRows(t, source.Endpoint, replica.Endpoint, deleted)
				replica.Exec(t, "STOP REPLICA", "/*M! SET GLOBAL gtid_strict_mode = OFF */", "SET sql_log_bin = 0",
					"DROP DATABASE archive", "/*M! RESET MASTER */")
				replica.Forget(t)
			}
			relay.WaitForLog(t, "the kept table archive._orders_del is moved aside to archive._orders_del_20")
			relay.Restart(t) // which checks the ledger against the rules
		})
		t.Run("replay", func(t *testing.T) {
			binlogMustReplay(t, harness.Serve(t, replica.Endpoint, keptRules), binlogScript(t, source))
			checkKeptRows(t, source.Endpoint, replica.Endpoint, deleted)
			if flavor != harness.MariaDB {
				harness.Equal(t, replica.Value(t, "SELECT GTID_SUBTRACT(?, @@gtid_executed)", source.Value(t, "SELECT @@gtid_executed")), "")
			}
			replica.Exec(t, "SET foreign_key_checks = 0", "DROP DATABASE archive")
		})
		t.Run("serve", func(t *testing.T) {
			proxy := harness.Serve(t, replica.Endpoint, keptRules)
			conn := proxy.Connect(t, "")
			conn.ExecAll("CREATE DATABASE sales", "USE sales", "CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1)")
			harness.WantError(t, conn.Try("CREATE TABLE t (n INT)"), 1050) // it was not dropped, so it stays
			conn.Exec("DROP TABLE t")
			proxy.Restart(t)
			proxy.Exec(t, "CREATE TABLE IF NOT EXISTS sales.t (m INT)", "INSERT INTO sales.t (m) VALUES (2)",
				"CREATE TABLE IF NOT EXISTS sales.t (m INT)")
			tables := replica.Tables(t)
			harness.Equal(t, len(tables), 2)
			harness.Equal(t, replica.Rows(t, "SELECT m, n FROM "+strings.Join(tables, ", ")), [][]string{{"2", "1"}})
		})
	})
}
