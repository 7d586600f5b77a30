package sql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// What a direct run can answer is in testdata/cases/catalog_*.sql. These tests need a target that holds more than the proxy made.

func listedSchemas(conn *harness.Conn) []string {
	return slices.DeleteFunc(conn.Column("SHOW DATABASES"), func(name string) bool {
		return slices.Contains([]string{"information_schema", "mysql", "performance_schema", "sys"}, name)
	})
}

const listedTablesQuery = "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables " +
	"WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY CAST(CONCAT(table_schema, '.', table_name) AS BINARY)"

func TestListingsOfTablesWithoutOwners(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE archive", "CREATE DATABASE sales", "CREATE DATABASE other",
			"CREATE TABLE archive.sales_orders (id INT PRIMARY KEY)", "CREATE TABLE archive.unrelated (id INT)",
			"CREATE TABLE sales.unreachable (id INT)", "CREATE TABLE other.t (id INT, FOREIGN KEY (id) REFERENCES archive.sales_orders (id))",
			"CREATE TRIGGER archive.audit AFTER INSERT ON archive.sales_orders FOR EACH ROW DELETE FROM archive.sales_orders WHERE sales_orders.id < 0")
		conn := serveArchive(t, server).Connect(t, "")

		harness.Equal(t, listedSchemas(conn), []string{"archive", "other", "sales"})
		harness.Equal(t, conn.Column(listedTablesQuery), []string{"archive.unrelated", "other.t", "sales.orders"})
		harness.Equal(t, conn.Column("SHOW TABLES FROM archive"), []string{"unrelated"})
		harness.Equal(t, conn.Column("SHOW TABLES FROM sales"), []string{"orders"})
		harness.Contains(t, conn.Rows("SHOW CREATE TABLE other.t")[0][1], "REFERENCES `sales`.`orders`")
		harness.Equal(t, conn.Rows("SHOW TRIGGERS FROM sales")[0][:4], []string{"audit", "INSERT", "orders", "DELETE FROM orders WHERE orders.id < 0"})
		harness.WantError(t, conn.Try("SHOW CREATE DATABASE crm"), mysql.ER_BAD_DB_ERROR, "'crm'")

		conn.Exec("DROP TABLE archive.unrelated")
		harness.Equal(t, listedSchemas(conn), []string{"other", "sales"})
		conn.Exec("SELECT * FROM sales.orders, other.t")
		harness.Equal(t, conn.Rows("SHOW OPEN TABLES FROM sales LIKE 'ord_rs'"), [][]string{{"sales", "orders", "0", "0"}})
	})
}

func TestListingsHideTheOriginalsBesideRenamedTables(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.orders (original INT)", "CREATE TABLE sales.items (original INT)",
			"CREATE TRIGGER sales.audit BEFORE INSERT ON sales.orders FOR EACH ROW SET NEW.original = 1", "CREATE PROCEDURE sales.wipe() DELETE FROM orders")
		conn := harness.Serve(t, server.Endpoint, "", "--route", "sales.*=sales.{table}_shadow").Connect(t, "sales")
		harness.Equal(t, listedSchemas(conn), []string{"sales"})
		conn.Exec("CREATE TABLE orders (copy INT)")

		harness.Equal(t, conn.Column("SHOW TABLES"), []string{"orders"})
		harness.Equal(t, conn.Column("SELECT column_name FROM information_schema.columns WHERE table_schema = 'sales'"), []string{"copy"})
		harness.Equal(t, conn.Column("SELECT column_name FROM information_schema.columns WHERE table_schema = 'sales' AND table_name IN ('orders_shadow', 'items')"), nil)
		harness.Equal(t, conn.Column("SHOW TRIGGERS"), nil)
		harness.Equal(t, conn.Column("SHOW PROCEDURE STATUS LIKE 'wipe'"), nil)
	})
}

func TestListingsKeepToGrants(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := serveArchive(t, server)
		loadToolSource(t, proxy.Endpoint)
		server.Exec(t, "CREATE USER clerk IDENTIFIED BY 'clerk-secret'", "CREATE USER nobody IDENTIFIED BY 'nobody-secret'",
			"GRANT SELECT (id) ON archive.sales_orders TO clerk")

		clerk := proxy.As("clerk", "clerk-secret").Connect(t, "sales")
		harness.Equal(t, listedSchemas(clerk), []string{"sales"})
		harness.Equal(t, clerk.Column("SHOW TABLES"), []string{"orders"})
		harness.Equal(t, clerk.Rows("SELECT table_name, column_name FROM information_schema.columns WHERE table_schema IN ('sales', 'crm')"), [][]string{{"orders", "id"}})
		harness.Equal(t, clerk.Column("SELECT column_name FROM information_schema.columns WHERE table_schema = 'crm' AND table_name = 'orders'"), nil)
		harness.Equal(t, clerk.Rows("SELECT table_schema, table_name FROM information_schema.column_privileges"), [][]string{{"sales", "orders"}})
		harness.WantError(t, clerk.Try("SHOW EVENTS"), mysql.ER_DBACCESS_DENIED_ERROR, "database 'sales'")
		if err := clerk.Try("DELETE FROM notes"); err == nil || strings.Contains(err.Error(), "sales_notes") || !strings.Contains(err.Error(), "notes") {
			t.Errorf("the refusal is %v, and should name the table notes", err)
		}

		nobody := proxy.As("nobody", "nobody-secret")
		harness.Equal(t, listedSchemas(nobody.Connect(t, "")), []string{})
		harness.WantError(t, nobody.Connect(t, "").Try("SHOW TABLES FROM crm"), mysql.ER_DBACCESS_DENIED_ERROR, "database 'crm'")
		_, err := nobody.Dial(t, "sales")
		harness.WantError(t, err, mysql.ER_DBACCESS_DENIED_ERROR, "database 'sales'")
	})
}

func TestPreparedCatalogQueriesFollowTheirParametersAndNewTables(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		proxy := serveArchive(t, harness.Shared(t, flavor))
		loadToolSource(t, proxy.Endpoint)
		conn := proxy.Connect(t, "")
		lookUp, err := conn.SQL.PrepareContext(t.Context(), "SELECT ?, table_schema, table_name FROM information_schema.tables "+
			"WHERE 1 IN (?, 1) AND table_schema IN (?, 'none') AND table_name LIKE ? ORDER BY table_name")
		harness.Check(t, err)
		defer lookUp.Close()
		expect := func(schema, pattern any, want string) {
			t.Helper()
			rows, err := lookUp.Query("archive", 2, schema, pattern)
			harness.Check(t, err)
			defer rows.Close()
			got, err := harness.ScanRows(rows)
			harness.Check(t, err)
			harness.Equal(t, fmt.Sprint(got), want)
		}
		expect("crm", "%", "[[archive crm customers] [archive crm orders]]")
		expect("sales", "order_items", "[[archive sales order_items]]")
		expect("crm", "later", "[]")
		conn.Exec("CREATE TABLE crm.later (id INT)")
		expect("crm", "later", "[[archive crm later]]")
		expect("archive", "%", "[]")
		expect(nil, "%", "[]")
		expect("crm", 7, "[]")

		conn.Exec("USE information_schema")
		conn.Exec("PREPARE by_name FROM 'SELECT table_schema FROM TABLES WHERE table_name = ? ORDER BY 1'")
		conn.Exec("SET @name = 'later'")
		harness.Equal(t, conn.Column("EXECUTE by_name USING @name"), []string{"crm"})
		conn.Exec("CREATE TABLE sales.later (id INT)")
		harness.Equal(t, conn.Column("EXECUTE by_name USING @name"), []string{"crm", "sales"})
	})
}

func TestListingsOfManyTablesAndSchemas(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		conn := harness.Serve(t, server.Endpoint, "", "--route", "shop*.*=archive.{table}_of_{schema}").Connect(t, "")
		conn.Exec("CREATE DATABASE plain")
		var schemas, tables []string
		for i := range harness.Scale(70, 1000) { // more than are looked up by name
			schema := fmt.Sprintf("shop%04d", i)
			conn.Exec("CREATE DATABASE " + schema)
			schemas = append(schemas, schema)
			for _, table := range []string{fmt.Sprintf("shop0000.t%04d", i), fmt.Sprintf("plain.t%04d", i)} {
				conn.Exec("CREATE TABLE " + table + " (id INT) ENGINE = MyISAM")
				tables = append(tables, table)
			}
		}
		slices.Sort(tables)
		harness.Equal(t, listedSchemas(conn), append([]string{"plain"}, schemas...))
		harness.Equal(t, conn.Column(listedTablesQuery), tables)
		harness.Equal(t, conn.Column("SHOW WARNINGS"), nil)
	})
}

func TestListingsOnAServerThatFoldsNames(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--lower-case-table-names=1"}})
	conn := harness.Serve(t, server.Endpoint, "", "--route", "sales.*=Archive.Old_{table}").Connect(t, "")
	conn.Exec("CREATE DATABASE Sales")
	conn.Exec("CREATE TABLE Sales.Orders (id INT)")
	harness.Equal(t, server.Tables(t), []string{"archive.old_orders"})

	harness.Equal(t, listedSchemas(conn), []string{"sales"})
	harness.Equal(t, conn.Column("SHOW TABLES FROM SALES LIKE 'ORD%'"), []string{"orders"})
	harness.Equal(t, conn.Column("SELECT table_name FROM information_schema.COLUMNS WHERE COLUMNS.table_schema = 'SALES' AND table_name = 'ORDERS'"), []string{"orders"})
	harness.Contains(t, conn.Rows("SHOW CREATE TABLE SALES.ORDERS")[0][1], "CREATE TABLE `orders` (")
	harness.WantError(t, conn.Try("SELECT * FROM Sales.Missing"), mysql.ER_NO_SUCH_TABLE, "'sales.missing'")
}
