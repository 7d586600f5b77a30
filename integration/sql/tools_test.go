package sql

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/integration/internal/parity"
)

// These tests run stock tools through a proxy that folds sales and crm into archive.

var toolTables = []string{"crm.customers", "crm.orders", "sales.history", "sales.notes", "sales.order_items", "sales.orders"}

func loadToolSource(t *testing.T, endpoint harness.Endpoint) {
	t.Helper()
	script, err := os.ReadFile("../testdata/tools/source.sql")
	harness.Check(t, err)
	endpoint.Client(t, "mysql", "--default-character-set=utf8mb4").Input(string(script)).Output()
}

func serveArchive(t *testing.T, server *harness.Server) *harness.Proxy {
	t.Helper()
	return harness.Serve(t, server.Endpoint, "", "--route", "sales.*=archive.{schema}_{table}", "--route", "crm.*=archive.{schema}_{table}")
}

func foldedName(source string) string { return "archive." + strings.Replace(source, ".", "_", 1) }

// toolData reads every table directly, under its own name or its routed one.
func toolData(t *testing.T, server *harness.Server, name func(string) string) (lines []string) {
	t.Helper()
	conn := server.Connect(t, "")
	defer conn.Close()
	for _, table := range toolTables {
		for _, row := range conn.Rows("SELECT * FROM " + name(table) + " ORDER BY 1, 2") {
			lines = append(lines, fmt.Sprint(table, row))
		}
	}
	return lines
}

func ownName(source string) string { return source }

// sameThroughTheProxy runs a tool on the source and then on its folded copy.
// What it prints and the rows that it leaves must be the same, and are returned.
func sameThroughTheProxy(t *testing.T, flavor harness.Flavor, run func(harness.Endpoint) string) (output, data string) {
	t.Helper()
	server := harness.Shared(t, flavor)
	loadToolSource(t, server.Endpoint)
	output = run(server.Endpoint)
	want, tables := toolData(t, server, ownName), server.Tables(t)

	server.Wipe(t)
	proxy := serveArchive(t, server)
	loadToolSource(t, proxy.Endpoint)
	if diff := parity.FirstDifference(strings.Split(output, "\n"), strings.Split(run(proxy.Endpoint), "\n")); diff != "" {
		t.Errorf("different output%s", diff)
	}
	harness.Equal(t, toolData(t, server, foldedName), want)
	for i, table := range tables {
		if !strings.HasPrefix(table, "percona.") {
			tables[i] = foldedName(table)
		}
	}
	slices.Sort(tables)
	harness.Equal(t, server.Tables(t), tables)
	return output, strings.Join(want, "\n")
}

func TestMysqldumpEqualsADirectDump(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		dump, _ := sameThroughTheProxy(t, flavor, func(e harness.Endpoint) string {
			dump := func(args ...string) string {
				return e.Client(t, "mysqldump", append([]string{"--skip-dump-date", "--routines", "--events"}, args...)...).Output()
			}
			whole := dump("--add-drop-database", "--databases", "sales", "crm")
			parts := dump("--single-transaction", "sales") + dump("crm", "orders")
			e.Client(t, "mysql").Input(whole).Output()
			return whole + parts + dump("--databases", "sales", "crm")
		})
		harness.Contains(t, dump, "CREATE TABLE `order_items`", "REFERENCES `crm`.`customers`", "VIEW `buyers`", "PROCEDURE `report`", "EVENT `nightly`")
	})
}

func TestMysqlcheckAndMysqlshow(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		output, _ := sameThroughTheProxy(t, flavor, func(e harness.Endpoint) string {
			return e.Client(t, "mysqlcheck", "--databases", "sales", "crm").Output() +
				e.Client(t, "mysqlcheck", "--analyze", "--all-in-1", "crm").Output() +
				e.Client(t, "mysqlshow").Output() + e.Client(t, "mysqlshow", "--count", "sales").Output() +
				e.Client(t, "mysqlshow", "--keys", "crm", "customers").Output()
		})
		harness.Contains(t, output, "sales.order_items ", "crm.orders ", "| order_items ")
	})
}

func TestMysqlimport(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		file := harness.File(t, "orders.txt", "7\t1\tarchive.sales_orders\n8\t2\t\\N\n")
		_, data := sameThroughTheProxy(t, flavor, func(e harness.Endpoint) string {
			before := e.Value(t, "SELECT @@local_infile")
			e.Exec(t, "SET GLOBAL local_infile = 1")
			defer e.Exec(t, "SET GLOBAL local_infile = "+before)
			return e.Client(t, "mysqlimport", "--local", "--lock-tables", "crm", file).Output()
		})
		harness.Contains(t, data, "crm.orders[7 1 archive.sales_orders]", "crm.orders[8 2 NULL]")
	})
}

func TestMydumperAndMyloader(t *testing.T) {
	t.Parallel()
	tool := func(name string, e harness.Endpoint, args ...string) {
		login := []string{"--host", e.Host(), "--port", e.Port(), "--user", e.User, "--password", e.Password, "--threads", "2"}
		harness.Command(t, harness.Tool(t, name), append(login, args...)...).Output()
	}
	output, _ := sameThroughTheProxy(t, harness.MySQL, func(e harness.Endpoint) string {
		dir := harness.Dir(t)
		tool("mydumper", e, "--regex", `^(sales|crm)\.`, "--triggers", "--routines", "--events", "--outputdir", dir)
		files, err := filepath.Glob(filepath.Join(dir, "*.sql"))
		harness.Check(t, err)
		var all strings.Builder
		for _, file := range files {
			text, err := os.ReadFile(file)
			harness.Check(t, err)
			fmt.Fprintf(&all, "%s\n%s", filepath.Base(file), text)
			if strings.HasSuffix(file, "-schema-post.sql") { // myloader 0.10 fails on these routines, also without the proxy
				harness.Check(t, os.Remove(file))
			}
		}
		e.Exec(t, "DROP DATABASE sales", "DROP DATABASE crm")
		tool("myloader", e, "--directory", dir)
		return all.String()
	})
	harness.Contains(t, output, "sales.order_items-schema.sql", "crm.customers-schema-triggers.sql", "INSERT INTO `orders`")
}

// perconaTool prepares a tool of Percona Toolkit, which would otherwise call home.
func perconaTool(t *testing.T, name string, args ...string) *harness.Cmd {
	t.Helper()
	return harness.Command(t, harness.Tool(t, name), append([]string{"--no-version-check"}, args...)...)
}

func perconaDSN(e harness.Endpoint, rest string) string {
	return fmt.Sprintf("h=%s,P=%s,u=%s,p=%s%s", e.Host(), e.Port(), e.User, e.Password, rest)
}

func TestPerconaArchiver(t *testing.T) {
	t.Parallel()
	_, data := sameThroughTheProxy(t, harness.MySQL, func(e harness.Endpoint) string {
		return perconaTool(t, "pt-archiver", "--no-check-charset", "--where", "id < 3",
			"--source", perconaDSN(e, ",D=sales,t=notes"), "--dest", perconaDSN(e, ",D=sales,t=history")).Output()
	})
	harness.Contains(t, data, "sales.history[2 2 NULL]\nsales.notes[3 3 sales.orders]\n")
}

func TestPerconaTableSync(t *testing.T) {
	t.Parallel()
	source, target := harness.Shared(t, harness.MySQL), harness.Shared(t, harness.MySQL)
	proxy := serveArchive(t, target)
	loadToolSource(t, source.Endpoint)
	loadToolSource(t, proxy.Endpoint)
	source.Exec(t, "INSERT INTO crm.orders VALUES (101, 2, 'new')", "UPDATE sales.orders SET note = 'edited' WHERE id = 2", "DELETE FROM sales.notes WHERE id = 3")

	result := perconaTool(t, "pt-table-sync", "--execute", "--no-check-slave", "--no-check-triggers", "--databases", "sales,crm",
		perconaDSN(source.Endpoint, ""), perconaDSN(proxy.Endpoint, "")).Run()
	const foundDifferences = 2
	harness.Equal(t, result, harness.Result{Code: foundDifferences})
	harness.Equal(t, toolData(t, target, foldedName), toolData(t, source, ownName))
}

func TestPerconaTableChecksum(t *testing.T) {
	t.Parallel()
	output, _ := sameThroughTheProxy(t, harness.MySQL, func(e harness.Endpoint) string {
		perconaTool(t, "pt-table-checksum", "--recursion-method=none", "--no-check-binlog-format", "--databases", "sales,crm", perconaDSN(e, "")).Output()
		return fmt.Sprint(e.Rows(t, "SELECT db, tbl, this_cnt, this_crc FROM percona.checksums ORDER BY 1, 2"))
	})
	harness.Contains(t, output, "[crm customers 3 ", "[crm orders 1 ", "[sales order_items 3 ", "[sales orders 3 ")
}

func TestPerconaOnlineSchemaChange(t *testing.T) {
	t.Parallel()
	output, data := sameThroughTheProxy(t, harness.MySQL, func(e harness.Endpoint) string {
		// The tool copies CHECK constraints with their names, which no server allows.
		e.Exec(t, "ALTER TABLE sales.orders DROP CHECK positive, DROP CHECK orders_chk_1")
		perconaTool(t, "pt-online-schema-change", "--execute", "--recursion-method=none", "--alter-foreign-keys-method=rebuild_constraints",
			"--alter", "ADD COLUMN added INT DEFAULT 7", perconaDSN(e, ",D=sales,t=orders")).Output()
		return fmt.Sprint(e.Rows(t, "SHOW CREATE TABLE sales.orders"), e.Rows(t, "SHOW CREATE TABLE sales.order_items"), e.Column(t, "SHOW TRIGGERS FROM sales"))
	})
	harness.Contains(t, output, "REFERENCES `orders` (`id`)", "[tidy]")
	harness.Contains(t, data, "sales.orders[2 2 NULL 7]", "crm.orders[100 1 crm only]")
}

func TestJDBCSink(t *testing.T) {
	t.Parallel()
	classes := harness.Dir(t)
	harness.Command(t, harness.Tool(t, "javac"), "-d", classes, filepath.Join(harness.Root(t), "integration/testdata/tools/Sink.java")).Output()
	classPath := classes + string(os.PathListSeparator) + harness.Tool(t, harness.JDBCDriver)
	for flavor, options := range map[harness.Flavor]string{
		harness.MySQL:   "allowPublicKeyRetrieval=true&rewriteBatchedStatements=true",
		harness.MariaDB: "useServerPrepStmts=true",
	} {
		t.Run(string(flavor), func(t *testing.T) {
			output, data := sameThroughTheProxy(t, flavor, func(e harness.Endpoint) string {
				return harness.Command(t, harness.Tool(t, "java"), "-XX:TieredStopAtLevel=1", "-cp", classPath, "Sink",
					"jdbc:mariadb://"+e.Addr+"/sales?"+options, e.User, "orders").Setenv("MYSQL_PWD", e.Password).Output()
			})
			harness.Contains(t, output, "tables: sales order_items", "keys: id orders 1", "parents: buyer crm customers", "columns: note orders VARCHAR")
			harness.Contains(t, data, "sales.orders[1 1 edited in sales.orders]", "sales.orders[50 3 upsert 50]")
		})
	}
}
