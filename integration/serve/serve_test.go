package serve

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/integration/internal/parity"
)

const routedSalesConfig = `
[[sink.dispatchers]]
matcher = ["sales.*"]
target-schema = "archive"
target-table = "{table}_routed"
`

// serveSales starts a proxy that sends sales.x to archive.x_routed, and creates sales through it.
func serveSales(t *testing.T, flavor harness.Flavor) (*harness.Server, *harness.Proxy) {
	t.Helper()
	server := harness.Shared(t, flavor)
	proxy := harness.Serve(t, server.Endpoint, routedSalesConfig)
	proxy.Exec(t, "CREATE DATABASE sales")
	return server, proxy
}

func TestRenameTableRoutesBothNames(t *testing.T) {
	const rename = "RENAME TABLE `sales`.`temp_table` TO `sales`.`renamed_table`"
	explained := harness.Tableroute(t, "explain", "--config", harness.File(t, "routes.toml", routedSalesConfig), rename).Output()
	harness.Equal(t, strings.TrimRight(explained, ";\n"), "RENAME TABLE `archive`.`temp_table_routed` TO `archive`.`renamed_table_routed`")

	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server, proxy := serveSales(t, flavor)
		proxy.Exec(t, "CREATE TABLE sales.temp_table (id INT)", rename)
		harness.Equal(t, server.Tables(t), []string{"archive.renamed_table_routed"})
	})
}

func TestUnknownPlaceholderStopsTheStart(t *testing.T) {
	config := harness.File(t, "routes.toml", strings.Replace(routedSalesConfig, "{table}", "{db}", 1))
	got := harness.Tableroute(t, "serve", "--config", config,
		"--listen", harness.FreeAddr(t), "--target", harness.FreeAddr(t), "--state-dir", harness.Dir(t)).Run()
	harness.Equal(t, got.Code, 2)
	harness.Contains(t, got.Stderr, "routes.toml:5", "ErrInvalidTableRoutingRule", "{db}")
}

const dumpedShop = `
CREATE DATABASE sales; USE sales;
CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(100), photo BLOB);
CREATE TABLE orders (id INT PRIMARY KEY, customer INT, note TEXT, FOREIGN KEY (customer) REFERENCES customers (id));
CREATE VIEW totals AS SELECT customers.id, COUNT(orders.id) AS orders FROM customers JOIN orders ON orders.customer = customers.id GROUP BY customers.id;
CREATE VIEW busy AS SELECT id FROM totals WHERE orders > 1;
INSERT INTO customers VALUES (1, 'sales.orders', X'%x'), (2, 'Zoë 😀', X'5c27'), (3, NULL, '');
INSERT INTO orders VALUES (1, 1, 'INSERT INTO ` + "`orders`" + ` VALUES (''x''); -- sales.customers'), (2, 1, '/*!50001 FROM orders */ \\'), (3, 2, NULL);
`

func TestDumpRestoresUnderRoutedNames(t *testing.T) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		source, target := harness.Shared(t, flavor), harness.Shared(t, flavor)
		source.Connect(t, "?multiStatements=true").Exec(fmt.Sprintf(dumpedShop, everyByte))
		proxy := harness.Serve(t, target.Endpoint, routedSalesConfig)

		// The later restores replace the first, table by table and then as a whole.
		for _, options := range [][]string{nil, nil, {"--add-drop-database"}} {
			dump := source.Client(t, "mysqldump", append(options, "-B", "sales")...).Output()
			proxy.Client(t, "mysql").Input(dump).Output()

			harness.Equal(t, target.Tables(t), []string{"archive.busy_routed", "archive.customers_routed", "archive.orders_routed", "archive.totals_routed"})
			for _, table := range []string{"customers", "orders"} {
				harness.Equal(t, target.Checksum(t, "archive."+table+"_routed"), source.Checksum(t, "sales."+table))
			}
			harness.Equal(t, target.Rows(t, "SELECT * FROM archive.totals_routed ORDER BY id"), [][]string{{"1", "2"}, {"2", "1"}})
			harness.Equal(t, proxy.Value(t, "SELECT id FROM sales.busy"), "1")
			harness.WantError(t, target.Connect(t, "").Try("INSERT INTO archive.orders_routed VALUES (9, 99, '')"), 1452, "customers_routed")
		}
		harness.Tableroute(t, "verify", "--config", proxy.ConfigFile, "--source", source.URL(), "--target", target.URL()).Output()
	})
}

func TestSysbenchRunsThroughTheProxy(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server, proxy := serveSales(t, flavor)
		sysbench := func(args ...string) string {
			return proxy.Sysbench(t, append([]string{"oltp_write_only", "--mysql-db=sales", "--tables=2", "--table-size=500"}, args...)...).Output()
		}
		sysbench("prepare")
		harness.Equal(t, server.Tables(t), []string{"archive.sbtest1_routed", "archive.sbtest2_routed"})
		for _, mode := range []string{"disable", "auto"} {
			executions := func() string { return server.Rows(t, "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0][1] }
			checksum, executed := server.Checksum(t, "archive.sbtest1_routed"), executions()
			report := sysbench("--db-ps-mode="+mode, "--threads=4", "--events=200", "--time=0", "run")
			if !regexp.MustCompile(`transactions:\s+200\s`).MatchString(report) {
				t.Errorf("sysbench did not finish its transactions:\n%s", report)
			}
			harness.Equal(t, server.Checksum(t, "archive.sbtest1_routed") == checksum, false)
			harness.Equal(t, executions() != executed, mode == "auto")
		}
		sysbench("cleanup")
		harness.Equal(t, server.Tables(t), nil)
	})
}

func TestTiCDCBatchesActAsTheyDoDirectly(t *testing.T) {
	script := parity.Parse("CREATE DATABASE sales; CREATE TABLE sales.orders (id INT PRIMARY KEY, note TEXT);\nDELIMITER //\n" + strings.ReplaceAll(`
		BEGIN;REPLACE INTO "sales"."orders" ("id","note") VALUES (1,'a'),(2,'b;COMMIT;'),(3,'c');UPDATE "sales"."orders" SET "id" = 1, "note" = 'new' WHERE "id" = 1 LIMIT 1;DELETE FROM "sales"."orders" WHERE ("id" = 3);COMMIT;//
		BEGIN;INSERT INTO "sales"."orders" VALUES (4,'pending');INSERT INTO "sales"."orders" VALUES (1,'duplicate');INSERT INTO "sales"."orders" VALUES (5,'never');COMMIT;//
		SELECT id FROM sales.orders//
		ROLLBACK//`, `"`, "`"))
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		direct := parity.Play(t, server.Endpoint, script.Statements, false)
		applied, failed, pending := direct[2], direct[3], direct[4]
		harness.Equal(t, []int{len(applied.Counts), len(failed.Counts), int(failed.Error)}, []int{5, 2, 1062})
		harness.Equal(t, pending.Rows[:3], []string{"1", "2", "4"})

		server.Wipe(t)
		proxied := parity.Play(t, harness.Serve(t, server.Endpoint, routedSalesConfig).Endpoint, script.Statements, false)
		for i, statement := range script.Statements {
			harness.Equal(t, parity.Diff(statement, direct[i], proxied[i], false), "")
		}
		harness.Equal(t, server.Rows(t, "SELECT * FROM archive.orders_routed ORDER BY id"), [][]string{{"1", "new"}, {"2", "b;COMMIT;"}})
	})
}

func TestFortyMegabyteStatementArrivesWhole(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < 40<<20; i++ {
		// The counter shows up a lost or repeated packet.
		fmt.Fprintf(&text, "%d %s", i, strings.Repeat("FROM sales.big; ", 64))
	}
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server, proxy := serveSales(t, flavor)
		conn := proxy.Connect(t, "sales")
		conn.Exec("CREATE TABLE big (body LONGTEXT)")
		conn.Exec("INSERT INTO big VALUES ('" + text.String() + "')")
		harness.Equal(t, server.Value(t, "SELECT SHA2(body, 256) FROM archive.big_routed"), fmt.Sprintf("%x", sha256.Sum256([]byte(text.String()))))
		harness.Equal(t, conn.Value("SELECT body FROM big") == text.String(), true)
	})
}

func TestWrongPasswordGetsTheTargetsError(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server, proxy := serveSales(t, flavor)
		_, direct := server.As(harness.User, "wrong").Dial(t, "")
		_, proxied := proxy.As(harness.User, "wrong").Dial(t, "")
		harness.WantError(t, proxied, 1045)
		harness.Equal(t, proxied, direct)
	})
}

func TestDeadTargetIsNamed(t *testing.T) {
	dead := harness.Endpoint{Addr: harness.FreeAddr(t), User: harness.User, Password: harness.Password, Flavor: harness.MySQL}
	proxy := harness.Serve(t, dead, routedSalesConfig)
	_, err := proxy.Dial(t, "")
	harness.WantError(t, err, 1105, "tableroute", dead.Addr)
	harness.Contains(t, proxy.Client(t, "mysql", "-e", "DO 1").Run().Stderr, dead.Addr)
}

func TestStockClientsLogInWithAColdCache(t *testing.T) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server, proxy := serveSales(t, flavor)
		proxy.Exec(t, "CREATE TABLE sales.orders (id INT)", "INSERT INTO sales.orders VALUES (7)")
		const query = "SELECT id FROM orders"
		for _, client := range []harness.Flavor{harness.MySQL, harness.MariaDB} {
			t.Run("client of "+string(client), func(t *testing.T) {
				server.Exec(t, "FLUSH PRIVILEGES")
				harness.Equal(t, proxy.Using(client).Client(t, "mysql", "-Ne", query, "sales").Output(), "7\n")
				harness.Equal(t, proxy.Using(client).Client(t, "mysql", "-N").Input("use sales\n"+query).Output(), "7\n")
			})
		}
		t.Run("go-sql-driver", func(t *testing.T) {
			server.Exec(t, "FLUSH PRIVILEGES")
			harness.Equal(t, proxy.Connect(t, "sales").Value(query), "7")
		})
		if flavor != harness.MariaDB {
			t.Run("TLS is the default", func(t *testing.T) {
				// The proxy encrypts its own leg only for a client that did.
				harness.Contains(t, proxy.Client(t, "mysql", "-Ne", "SHOW STATUS LIKE 'Ssl_version'").Output(), "TLSv1")
			})
		}
	})
}

func TestDemoRuns(t *testing.T) {
	harness.MySQL.Program(t, "mysqld")
	demo := harness.Command(t, "go", "run", "../demo")
	harness.Contains(t, demo.Output(), "archive.sales_orders", "ERROR 1452", "sales_orders_history", "| delete |", "0 failed", "ORDER BY name")
}
