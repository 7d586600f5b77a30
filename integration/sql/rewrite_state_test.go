package sql

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const sameNamesKeepingRows = `
route = ["sales.*=archive.{table}", "crm.*=archive.{table}"]
[filter]
rules = ["*.*", "!sales.local"]
[[filter.event-filters]]
matcher = ["sales.*"]
ignore-event = ["delete"]`

func connectKeepingRows(t *testing.T, server *harness.Server) *harness.Conn {
	t.Helper()
	proxy := harness.Serve(t, server.Endpoint, sameNamesKeepingRows)
	proxy.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.kept (id INT PRIMARY KEY)", "INSERT INTO sales.kept VALUES (1)")
	return proxy.Connect(t, "sales")
}

func TestTemporaryTablesNeverExposeTheTablesTheyHide(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		conn := connectKeepingRows(t, server)

		// Programs make and drop them unseen.
		conn.ExecAll("CREATE PROCEDURE tidy() DROP TEMPORARY TABLE kept", "CREATE PROCEDURE stage() CREATE TEMPORARY TABLE made SELECT 1 AS id",
			"CREATE TEMPORARY TABLE kept (id INT)", "CALL tidy()", "DELETE FROM kept", "CALL stage()", "DELETE FROM made")
		harness.Equal(t, conn.Value("SELECT COUNT(*) FROM kept"), "1")
		harness.Equal(t, conn.Value("SELECT COUNT(*) FROM made"), "0")

		conn.ExecAll("CREATE TEMPORARY TABLE base (id INT)", "CREATE TABLE IF NOT EXISTS base (id INT)", "DROP TABLE base")
		harness.WantError(t, conn.Try("INSERT INTO crm.base VALUES (1)"), 1105, "ErrTableRouteConflict")

		// MySQL renames the hidden table here, and MariaDB the temporary one.
		conn.ExecAll("CREATE TEMPORARY TABLE kept (id INT)", "RENAME TABLE base TO first, kept TO second", "DELETE FROM second",
			"DROP TEMPORARY TABLE IF EXISTS kept, second")
		now := map[bool]string{true: "kept", false: "second"}[flavor == harness.MariaDB]
		harness.Equal(t, server.Value(t, "SELECT COUNT(*) FROM archive."+now), "1")
		for _, table := range []string{"first", now} {
			harness.WantError(t, conn.Try("SELECT * FROM crm."+table), 1105, "ErrTableRouteConflict")
		}
	})
}

func TestAForeignKeyNeverComesToMeanAnotherSourcesTable(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		conn := connectKeepingRows(t, harness.Shared(t, flavor))
		conn.ExecAll("SET foreign_key_checks = 0", "CREATE TABLE crm.child (p INT, FOREIGN KEY (p) REFERENCES parent (id))", "SET foreign_key_checks = 1")
		harness.WantError(t, conn.Try("CREATE TABLE sales.parent (id INT PRIMARY KEY)"), 1105, "a foreign key of crm.child still names crm.parent")
		// The key follows a RENAME, which frees the name.
		conn.ExecAll("CREATE TABLE crm.parent (id INT PRIMARY KEY)", "RENAME TABLE crm.parent TO crm.old", "CREATE TABLE sales.parent (id INT PRIMARY KEY)")
	})
}

func TestDropDatabaseLeavesTablesOutOfScope(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.local (id INT)")
	proxy := harness.Serve(t, server.Endpoint, "[filter]\nrules = ['*.*', '!shop.local']")
	proxy.Exec(t, "CREATE TABLE shop.copied (id INT)", "CREATE DATABASE other", "DROP DATABASE shop", "DROP DATABASE other")
	harness.Equal(t, server.Tables(t), []string{"shop.local"})
	harness.Equal(t, len(server.Column(t, "SHOW DATABASES LIKE 'other'")), 0)
}

func TestTheProxysOwnStatementsLeaveTransactionsAndGTIDsAlone(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	conn := connectKeepingRows(t, server)
	const next = "SET gtid_next = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:"

	conn.Exec(next + "1'")
	conn.Exec("CREATE DATABASE one")
	harness.WantError(t, conn.Try("CREATE DATABASE two"), 1837)

	conn.ExecAll("SET gtid_next = 'AUTOMATIC'", "SET autocommit = 0", next+"2'", "DELETE FROM kept", "INSERT INTO kept VALUES (2)", "COMMIT")
	harness.Equal(t, server.Column(t, "SELECT id FROM archive.kept"), []string{"1", "2"})

	shadow := harness.Serve(t, server.Endpoint, `route = ["one.*=one.{table}_shadow"]`).Connect(t, "")
	shadow.ExecAll("SET autocommit = 0", "USE one", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
}

func TestDatabaseDDLThroughPrepareAndExecute(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		conn := serveFolded(t, server).Connect(t, "")
		conn.ExecAll("CREATE TABLE sales.t (id INT)", "CREATE TABLE crm.t (id INT)", "PREPARE gone FROM 'DROP DATABASE crm'",
			"SET @text = 'CREATE DATABASE crm'", "PREPARE made FROM @text", "CREATE TABLE crm.later (id INT)")
		harness.WantError(t, conn.Try("EXECUTE made"), 1007)
		conn.ExecAll("EXECUTE gone", "EXECUTE made", "CREATE TABLE crm.again (id INT)")
		harness.Equal(t, server.Tables(t), []string{"archive.crm_again", "archive.sales_t"})
	})
}
