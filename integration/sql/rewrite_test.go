package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const foldSalesAndCRM = `route = ["sales.*=archive.{schema}_{table}", "crm.*=archive.{schema}_{table}"]`

func serveFolded(t *testing.T, server *harness.Server) *harness.Proxy {
	t.Helper()
	proxy := harness.Serve(t, server.Endpoint, foldSalesAndCRM)
	proxy.Exec(t, "CREATE DATABASE sales", "CREATE DATABASE crm")
	return proxy
}

// The finder's list of reserved words must never hide a name that the server accepts.
func TestEveryKeywordThatCanBeANameIsRouted(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := serveFolded(t, server)
		server.Exec(t, "CREATE DATABASE direct")
		direct, proxied := server.Connect(t, "direct"), proxy.Connect(t, "sales")
		names := 0
		for _, word := range server.Column(t, "SELECT WORD FROM information_schema.KEYWORDS") {
			for _, form := range []string{"SELECT %[1]s.a FROM %[1]s, t", "INSERT INTO %s VALUES (1)", "UPDATE %s SET a = 1", "DELETE FROM %s"} {
				sql := fmt.Sprintf(form, word)
				if err := direct.Try(sql); harness.ErrorCode(err) != 1146 || !strings.Contains(err.Error(), "direct."+word) {
					continue
				}
				names++
				// The error names the source only if the target was asked for the routed table.
				if err := proxied.Try(sql); harness.ErrorCode(err) != 1146 || !strings.Contains(err.Error(), "sales."+word) {
					t.Errorf("%s: %v", sql, err)
				}
			}
		}
		if names < 1000 {
			t.Errorf("only %d statements were valid", names)
		}
	})
}

func TestCharsetsFollowTheTarget(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		conn := serveFolded(t, server).Connect(t, "sales?multiStatements=true")
		conn.Exec("CREATE TABLE `縗é` (s VARCHAR(9)); CREATE TABLE `é` (s VARCHAR(9)); CREATE TABLE t (s VARCHAR(9))")
		conn.Exec("INSERT INTO t VALUES ('t')")

		// In GBK the second byte of 縗 is a backslash; the charset changes in the middle of the packet.
		conn.Exec("SET @c = 'gbk'; SET character_set_client = @c, character_set_connection = @c; " +
			"INSERT INTO `\xbf\x5c\xa8\xa6` VALUES ('\xbf\x5c'), ((SELECT s FROM t)) -- '")
		conn.Exec("SET NAMES latin1")
		conn.Exec("INSERT INTO\xa0`\xe9`\xa0SELECT '\xe9'")
		conn.Exec("CREATE PROCEDURE switch() SET NAMES gbk")
		conn.Exec("CALL switch()")
		conn.Exec("INSERT INTO `\xe9` VALUES ('\xbf\\''), ((SELECT s FROM t))")

		harness.Equal(t, server.Column(t, "SELECT s FROM archive.`sales_縗é`"), []string{"縗", "t"})
		harness.Equal(t, server.Column(t, "SELECT s FROM archive.`sales_é`"), []string{"é", "¿'", "t"})
	})
}

func TestARefusalEndsAPacketAndLeavesTheTransaction(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := serveFolded(t, server)
	proxy.Exec(t, "CREATE TABLE sales.t (id INT PRIMARY KEY)", "CREATE TABLE crm.t (id INT)")
	conn := proxy.Connect(t, "sales?multiStatements=true")

	err := conn.Try("BEGIN; INSERT INTO t VALUES (1); INSRT INTO t VALUES (2); INSERT INTO t VALUES (3)")
	harness.WantError(t, err, 1105, "ErrStatementNotUnderstood")
	harness.WantError(t, conn.Try("INSERT INTO t VALUES (1); USE crm; DROP TABLE t"), 1062)
	conn.Exec("INSERT INTO t VALUES (4); COMMIT")
	harness.Equal(t, server.Column(t, "SELECT id FROM archive.sales_t"), []string{"1", "4"})

	single := proxy.Connect(t, "sales")
	harness.WantError(t, single.Try("DELETE FROM t; DELETE FROM t"), 1064)
	harness.WantError(t, single.Try("DELETE FROM t; DROP TABLE t"), 1064)
	harness.WantError(t, single.Try("SELEC 1"), 1064)
	harness.Equal(t, single.Value("SELECT COUNT(*) FROM t; -- the end"), "2")
}

func TestDatabaseDDLUnderAssignedGTIDs(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	conn := harness.Serve(t, server.Endpoint, `route = ["sales.*=archive.{table}", "crm.*=archive.{table}"]`).Connect(t, "")
	const uuid = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
	log := []string{
		"CREATE DATABASE sales", "CREATE DATABASE crm CHARACTER SET latin1", "ALTER DATABASE crm COLLATE latin1_bin",
		"CREATE TABLE crm.parent (id INT PRIMARY KEY)", "CREATE TABLE sales.orders (id INT PRIMARY KEY)",
		"CREATE TABLE sales.a (id INT, CONSTRAINT up FOREIGN KEY (id) REFERENCES orders (id))",
		"CREATE TABLE crm.b (id INT, CONSTRAINT up FOREIGN KEY (id) REFERENCES parent (id))",
		"CREATE VIEW sales.v AS SELECT 1", "CREATE PROCEDURE sales.p() DO 1",
		"DROP DATABASE sales", "CREATE TABLE crm.orders (id INT)", "DROP DATABASE IF EXISTS sales",
	}
	// The second time the target ignores each statement, and so must the ledger.
	for range 2 {
		for i, statement := range log {
			conn.Exec(fmt.Sprintf("SET @@SESSION.GTID_NEXT = '%s:%d'", uuid, i+1))
			conn.Exec(statement)
		}
		conn.Exec("SET @@SESSION.GTID_NEXT = 'AUTOMATIC'")
		harness.Equal(t, server.Tables(t), []string{"archive.b", "archive.orders", "archive.parent"})
		harness.Contains(t, server.Value(t, "SELECT @@gtid_executed"), fmt.Sprintf("%s:1-%d", uuid, len(log)))
		conn.Exec("INSERT INTO crm.orders SELECT id FROM crm.b FORCE INDEX (up)")
		harness.WantError(t, conn.Try("INSERT INTO sales.orders VALUES (1)"), 1105, "ErrTableRouteConflict")
	}
}

func TestGrantsAreRoutedAndDecide(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		proxy := serveFolded(t, harness.Shared(t, flavor))
		proxy.Exec(t, "CREATE TABLE sales.t (id INT)", "CREATE TABLE crm.t (id INT)", "CREATE DATABASE IF NOT EXISTS crm",
			"CREATE USER reader IDENTIFIED BY 'secret'", "GRANT SELECT ON sales.t TO reader")
		harness.WantError(t, proxy.Connect(t, "").Try("GRANT SELECT ON sales.* TO reader"), 1105, "other sources' tables")

		reader := proxy.As("reader", "secret").Connect(t, "sales")
		harness.Equal(t, reader.Value("SELECT COUNT(*) FROM t"), "0")
		harness.WantError(t, reader.Try("SELECT * FROM crm.t"), 1142)
		// What the proxy does in place of database DDL needs privileges too.
		harness.WantError(t, reader.Try("DROP DATABASE sales"), 1044)
		harness.WantError(t, reader.Try("DROP DATABASE crm"), 1044)
		harness.WantError(t, reader.Try("ALTER DATABASE sales CHARACTER SET latin1"), 1044)

		proxy.Exec(t, "REVOKE SELECT ON sales.t FROM reader")
		harness.WantError(t, reader.Try("SELECT * FROM t"), 1142)
	})
}

// A client that may drop only some tables must not make the ledger forget the others.
func TestDropDatabaseCountsTablesThatGrantsHide(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := serveFolded(t, server)
		proxy.Exec(t, "CREATE TABLE sales.seen (id INT)", "CREATE TABLE sales.hidden (id INT)",
			"CREATE USER limited IDENTIFIED BY 'secret'", "GRANT DROP ON sales.seen TO limited")
		harness.WantError(t, proxy.As("limited", "secret").Connect(t, "").Try("DROP DATABASE sales"), 1044)
		harness.Equal(t, server.Tables(t), []string{"archive.sales_hidden", "archive.sales_seen"})

		proxy.Exec(t, "DROP DATABASE sales")
		harness.Equal(t, len(server.Tables(t)), 0)
	})
}

func TestFanOutAndLoginToASplitSchema(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := harness.Serve(t, server.Endpoint, `
ambiguous-database-ddl = "fan-out"
route = ["sales.orders=hot.{table}", "sales.*=cold.{table}", "crm.leads=hot.{table}"]`)
	proxy.Exec(t, "CREATE DATABASE sales")
	conn := proxy.Connect(t, "sales")
	conn.Exec("CREATE TABLE orders (id INT PRIMARY KEY)")
	conn.Exec("CREATE TABLE item (id INT, FOREIGN KEY (id) REFERENCES orders (id))")

	// Of crm's schemas only hot exists, and its other tables must not be looked for there.
	crm := proxy.Connect(t, "crm")
	crm.Exec("CREATE TABLE leads (id INT)")
	harness.WantError(t, crm.Try("DELETE FROM orders"), 1049)
	harness.Equal(t, server.Tables(t), []string{"cold.item", "hot.leads", "hot.orders"})

	conn.Exec("DROP DATABASE sales")
	harness.Equal(t, server.Column(t, "SHOW DATABASES WHERE `Database` IN ('hot', 'cold')"), []string{"hot"})
	harness.Equal(t, server.Tables(t), []string{"hot.leads"})
}

func TestNamesCompareAsTheTargetComparesThem(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--lower-case-table-names=1"}})
	proxy := harness.Serve(t, server.Endpoint, `route = ["sales.*=Archive.{table}_X", "crm.*=archive.{table}_x"]`)
	proxy.Exec(t, "CREATE DATABASE Sales", "CREATE TABLE SALES.Orders (id INT)", "INSERT INTO sales.ORDERS VALUES (1)")
	conn := proxy.Connect(t, "SALES")
	harness.Equal(t, conn.Value("SELECT oRDERS.id FROM orders"), "1")
	harness.WantError(t, conn.Try("INSERT INTO crm.orDERS VALUES (2)"), 1105, "ErrTableRouteConflict")
	conn.Exec("DROP DATABASE sAles")
	harness.Equal(t, len(server.Tables(t)), 0)
}
