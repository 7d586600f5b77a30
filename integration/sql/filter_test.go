package sql

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// filterConfig archives sales.orders and sales.order_lines. sales.carts is an ordinary copy, and scratch is out of scope.
const filterConfig = `route = ["sales.*=archive.{table}"]
[filter]
rules = ["*.*", "!scratch.*"]
[[filter.event-filters]]
like = ["sales.order%"]
ignore-event = ["delete", "truncate table", "drop table", "drop schema"]
`

func startArchive(t *testing.T, server *harness.Server) (*harness.Proxy, *harness.Conn) {
	t.Helper()
	proxy := harness.Serve(t, server.Endpoint, filterConfig)
	c := proxy.Connect(t, "?multiStatements=true")
	c.Exec("CREATE DATABASE sales; USE sales; CREATE TABLE orders (id INT PRIMARY KEY); CREATE TABLE carts (id INT PRIMARY KEY);" +
		"INSERT INTO orders VALUES (1), (2); INSERT INTO carts VALUES (1), (2)")
	return proxy, c
}

func filterIDs(t *testing.T, server *harness.Server, table string) string {
	t.Helper()
	return server.Value(t, "SELECT GROUP_CONCAT(id ORDER BY id) FROM archive."+table)
}

func TestTheArchiveKeepsEveryRow(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy, c := startArchive(t, server)
		statements := []string{
			"DELETE FROM orders", "delete low_priority from `sales`.`orders` where id = 1 order by id limit 1",
			"/*!40000 DELETE FROM orders */", "DELETE o FROM orders o JOIN carts c USING (id)", "DELETE FROM o USING orders AS o, carts",
			"DELETE orders.* FROM orders, carts", "DELETE FROM orders WHERE id IN (SELECT id FROM carts)",
			"TRUNCATE orders", "TRUNCATE TABLE sales.orders", "DROP TABLE orders", "DROP TABLE IF EXISTS orders, order_lines", "DROP DATABASE sales",
		}
		if flavor == harness.MariaDB {
			statements = append(statements, "SET STATEMENT max_statement_time = 9 FOR DELETE FROM orders", "ANALYZE DELETE FROM orders")
		} else {
			statements = append(statements, "WITH c AS (SELECT id FROM carts) DELETE FROM orders WHERE id IN (SELECT id FROM c)")
		}
		for _, statement := range statements {
			harness.Equal(t, c.Exec(statement), 0)
			c.Exec("DO 1; " + statement + "; DO 2")
			c.Exec("SET @text = ?", statement)
			c.Exec("PREPARE p FROM @text; EXECUTE p; EXECUTE p")
			c.Exec("PREPARE p FROM '" + statement + "'; EXECUTE p")
			binary, err := c.SQL.PrepareContext(t.Context(), statement)
			harness.Check(t, err)
			_, err = binary.Exec()
			harness.Check(t, err)
			harness.Check(t, binary.Close())
			if got := filterIDs(t, server, "orders"); got != "1,2" {
				t.Fatalf("after %s the archive has %s", statement, got)
			}
		}
		harness.Equal(t, proxy.Metric(t, "tableroute_skipped_statements_total"), float64(6*len(statements)))
		harness.Equal(t, c.Exec("DELETE FROM orders WHERE id IN (?, ?)", 1, 2), 0)
		c.Exec("PREPARE p FROM 'DELETE FROM orders WHERE id = ?'; SET @id = 1; EXECUTE p USING @id")
		c.Exec("BEGIN; INSERT INTO orders VALUES (3); DELETE FROM orders; UPDATE orders SET id = 4 WHERE id = 3; DELETE FROM carts WHERE id = 1; COMMIT")
		c.Exec("CREATE DATABASE scratch; CREATE TABLE scratch.t (id INT); INSERT INTO scratch.t VALUES (1)")
		harness.Equal(t, filterIDs(t, server, "orders"), "1,2,4")
		harness.Equal(t, filterIDs(t, server, "carts"), "2")
		harness.Equal(t, server.Column(t, harness.SchemasQuery), []string{"archive"})
		proxy.WaitForLog(t, "a filter skips writes to sales.orders")
	})
}

func TestAStatementOnKeptAndFilteredTables(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		_, c := startArchive(t, server)
		refused := []string{"DELETE o, c FROM orders o JOIN carts c USING (id)", "DELETE FROM carts, orders USING orders, carts"}
		if flavor == harness.MariaDB {
			refused = append(refused, "BEGIN NOT ATOMIC DELETE FROM orders; END", "CREATE OR REPLACE TABLE orders (id INT)")
			c.Exec("EXECUTE IMMEDIATE 'DELETE FROM orders'")
		}
		for _, statement := range refused {
			harness.WantError(t, c.Try(statement), 1105, "ErrCannotFilter")
		}
		harness.WantError(t, c.Try("DELETE o, c FROM orders o JOIN carts c USING (id) WHERE o.id = ?", 1), 1105, "ErrCannotFilter")
		harness.Equal(t, filterIDs(t, server, "carts"), "1,2")

		harness.Equal(t, c.Exec("DELETE c FROM orders o JOIN carts c USING (id) WHERE o.id = 1"), 1)
		c.Exec("LOCK TABLES scratch.t WRITE, carts WRITE; INSERT INTO scratch.t VALUES (1); INSERT INTO carts VALUES (3); UNLOCK TABLES")
		harness.Equal(t, filterIDs(t, server, "carts"), "2,3")
		c.Exec("DROP TABLE orders, carts, order_lines")
		harness.Equal(t, server.Tables(t), []string{"archive.orders"})
		harness.Equal(t, filterIDs(t, server, "orders"), "1,2")

		// A skipped statement ends a transaction only if it would have.
		c.Exec("BEGIN; INSERT INTO orders VALUES (5); TRUNCATE orders; ROLLBACK")
		c.Exec("BEGIN; INSERT INTO orders VALUES (6); DELETE FROM orders; ROLLBACK")
		harness.Equal(t, filterIDs(t, server, "orders"), "1,2,5")
	})
}

func TestASkippedStatementUsesUpItsGTID(t *testing.T) {
	const source = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	server := harness.Start(t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	proxy, c := startArchive(t, server)
	c.Exec("PREPARE p FROM 'DELETE FROM orders'")
	for i, statements := range [][]string{
		{"DELETE FROM orders"}, {"BEGIN", "DELETE FROM orders", "COMMIT"}, {"BEGIN; DELETE FROM orders; INSERT INTO orders VALUES (3); COMMIT"},
		{"TRUNCATE orders"}, {"DROP TABLE orders, carts"}, {"DROP DATABASE sales"}, {"EXECUTE p"},
	} {
		c.Exec("SET gtid_next = '" + source + ":" + string(rune('1'+i)) + "'")
		for _, statement := range statements {
			c.Exec(statement)
		}
	}
	c.Exec("SET gtid_next = '" + source + ":8'")
	c.Exec("DELETE FROM orders WHERE id = ?", 1)
	c.Exec("SET gtid_next = '" + source + ":9'; DROP TABLE orders; SET gtid_next = 'AUTOMATIC'")
	harness.Contains(t, server.Value(t, "SELECT @@gtid_executed"), source+":1-9")
	harness.Equal(t, filterIDs(t, server, "orders"), "1,2,3")
	harness.Equal(t, proxy.Metric(t, "tableroute_refusals_total"), 0.0)
}
