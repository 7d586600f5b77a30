package ledger

import (
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// adoptBehind stops a proxy, runs check --adopt on its ledger, and starts it again.
func adoptBehind(t *testing.T, proxy *harness.Proxy, server *harness.Server, code int) (output string) {
	t.Helper()
	proxy.Stop(t)
	output = checkAdopter{t, server.Endpoint, proxy.StateDir}.run(code, "", "--config", proxy.ConfigFile)
	proxy.Restart(t)
	return output
}

func TestDropDatabaseSparesUnownedTablesUnderASchemaPattern(t *testing.T) {
	t.Parallel()
	for _, scope := range []string{"*.*", "shop_*.*"} {
		t.Run(scope, func(t *testing.T) {
			server := harness.Shared(t, harness.MySQL)
			server.Exec(t, "CREATE DATABASE archive", "CREATE TABLE archive.orders (id INT)")
			conn := harness.Serve(t, server.Endpoint, "route = ['shop_*.*=archive']\nfilter.rules = ['"+scope+"']").Connect(t, "")
			harness.WantError(t, conn.Try("DROP DATABASE IF EXISTS shop_1"), 1105, "ErrNotOwned", "archive.orders")
			conn.Exec("DROP DATABASE IF EXISTS archive")
			harness.Equal(t, server.Tables(t), []string{"archive.orders"})
		})
	}
}

func TestAdoptingLetsDropDatabaseThrough(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"partly in scope":  "filter.rules = ['shop.*', '!shop.kept']",
		"also a target":    "route = ['crm.leads=shop.kept']",
		"renamed in place": "route = ['shop.kept=shop.kept_shadow']",
	} {
		t.Run(name, func(t *testing.T) {
			server := harness.Shared(t, harness.MySQL)
			server.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.kept (id INT)", "CREATE TABLE shop.items (id INT)", "CREATE PROCEDURE shop.p() DO 1")
			proxy := harness.Serve(t, server.Endpoint, config)
			harness.WantError(t, proxy.Connect(t, "").Try("DROP DATABASE shop"), 1105, "ErrNotOwned", "check --adopt")
			adoptBehind(t, proxy, server, 0)
			proxy.Exec(t, "DROP DATABASE shop", "CREATE DATABASE shop")
			harness.Equal(t, server.Tables(t), []string{"shop.kept"})
		})
	}
}

func TestATableRenamedOutOfScopeOutlivesItsSchema(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := harness.Serve(t, server.Endpoint, "filter.rules = ['shop.*', '!shop.tmp_*']")
	proxy.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.a (id INT)", "RENAME TABLE shop.a TO shop.tmp_a", "DROP DATABASE shop", "CREATE DATABASE shop")
	harness.Equal(t, server.Tables(t), []string{"shop.tmp_a"})
	server.Exec(t, "DROP TABLE shop.tmp_a")
	proxy.Exec(t, "DROP DATABASE shop")
	harness.Equal(t, len(server.Column(t, harness.SchemasQuery)), 0)
}

func TestATargetThatExistsAlreadyDoesNotDecideTheCharset(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE archive COLLATE latin1_bin", "CREATE DATABASE contacts COLLATE latin1_bin")
		conn := harness.Serve(t, server.Endpoint, "route = ['sales.*=archive', 'crm.*=contacts']").Connect(t, "")
		conn.ExecAll("CREATE DATABASE sales COLLATE utf8mb4_bin", "CREATE TABLE sales.t (s TEXT)",
			"CREATE DATABASE IF NOT EXISTS crm", "CREATE TABLE crm.t (s TEXT)")
		harness.Equal(t, server.Column(t, "SELECT table_collation FROM information_schema.tables WHERE table_name = 't' ORDER BY table_schema"),
			[]string{"utf8mb4_bin", "latin1_bin"})
		harness.Contains(t, conn.Rows("SHOW CREATE DATABASE sales")[0][1], "utf8mb4_bin")
		harness.Equal(t, conn.Value("SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = 'sales'"), "utf8mb4_bin")
	})
}

func TestIfNotExistsKeepsTheCharsetOfASourceOlderThanTheLedger(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	server.Exec(t, "CREATE DATABASE archive COLLATE latin1_bin", "CREATE TABLE archive.old (id INT)", "CREATE DATABASE contacts COLLATE latin1_bin")
	harness.Serve(t, server.Endpoint, "route = ['sales.*=archive', 'crm.*=contacts']").Exec(t,
		"CREATE DATABASE IF NOT EXISTS sales COLLATE ascii_bin", "CREATE TABLE sales.t (s TEXT)",
		"CREATE DATABASE IF NOT EXISTS crm COLLATE ascii_bin", "CREATE TABLE crm.t (s TEXT)")
	harness.Equal(t, server.Column(t, "SELECT table_collation FROM information_schema.tables WHERE table_name = 't' ORDER BY table_schema"),
		[]string{"latin1_bin", "ascii_bin"})
}

func TestTheAdvisedStatementsClaimTablesUnderFilters(t *testing.T) {
	t.Parallel()
	const filters = `
[[filter.event-filters]]
matcher = ["sales.orders"]
ignore-event = ["delete"]
[[filter.event-filters]]
matcher = ["sales.items"]
ignore-event = ["all ddl"]`
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE archive", "CREATE TABLE archive.orders (id INT, twice INT AS (id * 2))", "CREATE TABLE archive.items (id INT)")
		proxy := harness.Serve(t, server.Endpoint, ledgerRules+filters)
		harness.Contains(t, adoptBehind(t, proxy, server, 1), "with ALTER TABLE schema.table or DELETE FROM schema.table WHERE FALSE")
		proxy.Exec(t, "ALTER TABLE sales.orders", "DELETE FROM sales.items WHERE FALSE")
		ledgerWantConflict(t, proxy.Connect(t, ""), "SELECT * FROM crm.orders", "SELECT * FROM crm.items")
		adoptBehind(t, proxy, server, 0)
	})
}

func TestAChangedRuleDoesNotStrandPrograms(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MySQL)
	proxy := harness.Serve(t, server.Endpoint, "route = ['sales.*=a']")
	proxy.Exec(t, "CREATE DATABASE sales", "CREATE PROCEDURE sales.p() DO 1")
	proxy.Stop(t)
	adopter := checkAdopter{t, server.Endpoint, proxy.StateDir}
	for _, target := range []string{"A", "b"} {
		harness.Contains(t, adopter.run(1, "sales.*="+target), "ErrOwnedTableWouldMove", "DROP PROCEDURE `a`.`p`")
		proxy.WriteConfig(t, "route = ['sales.*="+target+"']")
		harness.Contains(t, proxy.Command(t).Run().Stderr, "ErrOwnedTableWouldMove", "DROP PROCEDURE `a`.`p`")
	}
	server.Exec(t, "DROP PROCEDURE a.p", "CREATE DATABASE b")
	adopter.run(0, "sales.*=b")
	proxy.Restart(t)
	proxy.Exec(t, "CREATE PROCEDURE sales.p() DO 1", "CALL sales.p()")
}

func TestAForeignKeyFollowsItsParentInTheLedger(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		conn := ledgerServe(t, harness.Shared(t, flavor)).Connect(t, "sales")
		conn.ExecAll("CREATE TABLE p (id INT PRIMARY KEY)", "CREATE TABLE child (p INT, FOREIGN KEY (p) REFERENCES p (id))",
			"RENAME TABLE p TO o", "RENAME TABLE o TO q, child TO heir", "SET foreign_key_checks = 0", "DROP TABLE q")
		harness.WantError(t, conn.Try("CREATE TABLE crm.q (id INT PRIMARY KEY)"), 1105, "a foreign key of sales.heir still names sales.q")
		conn.ExecAll("CREATE TABLE crm.p (id INT)", "CREATE TABLE crm.o (id INT)", "CREATE TABLE crm.child (id INT)")
	})
}

func TestDropViewNeverReleasesATable(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		conn := ledgerServe(t, server).Connect(t, "sales")
		server.Exec(t, "CREATE TABLE archive.t (id INT)", "CREATE VIEW archive.v AS SELECT * FROM archive.t")
		conn.ExecAll("INSERT INTO t VALUES (1)", "INSERT INTO v VALUES (2)", "DROP TABLE IF EXISTS v")
		want := uint16(1347)
		if flavor == harness.MariaDB || flavor == harness.MySQL96 { // they pass over a table
			want = 0
		}
		harness.Equal(t, harness.ErrorCode(conn.Try("DROP VIEW IF EXISTS t")), want)
		ledgerWantConflict(t, conn, "SELECT * FROM crm.t", "SELECT * FROM crm.v")
	})
}

func TestDropSequenceReleasesOnlyASequence(t *testing.T) {
	t.Parallel()
	conn := ledgerServe(t, harness.Shared(t, harness.MariaDB)).Connect(t, "sales")
	conn.ExecAll("CREATE TABLE t (id INT)", "CREATE SEQUENCE s", "DROP SEQUENCE IF EXISTS t, s", "CREATE TABLE crm.s (id INT)")
	ledgerWantConflict(t, conn, "INSERT INTO crm.t VALUES (1)")
}

func TestARulesLetterCaseIsFreeOnATargetThatFoldsNames(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--lower-case-table-names=1"}})
	proxy := harness.Serve(t, server.Endpoint, "route = ['sales.*=Archive']")
	proxy.Exec(t, "CREATE DATABASE Sales", "CREATE TABLE Sales.Orders (id INT)", "CREATE PROCEDURE Sales.Tidy() DO 1")
	proxy.WriteConfig(t, "route = ['sales.*=ARCHIVE']")
	proxy.Restart(t)
	proxy.Exec(t, "INSERT INTO sales.orders VALUES (1)", "CALL sales.tidy()")
	harness.Equal(t, adoptBehind(t, proxy, server, 0), "OK: 1 rule, 2 entries in the ledger\n")
}

// The login goes out before the proxy knows that the target folds names, so under other rules than its statements.
func TestALoginInCapitalsReachesTheRoutedSchemaOnATargetThatFoldsNames(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{"--lower-case-table-names=1"}})
	server.Exec(t, "CREATE DATABASE sales", "CREATE TABLE sales.t SELECT 'wrong' AS place",
		"CREATE DATABASE archive", "CREATE TABLE archive.t SELECT 'routed' AS place")
	proxy := harness.Serve(t, server.Endpoint, "case-sensitive = true\nroute = ['sales.*=archive']")
	for _, schema := range []string{"sales", "SALES"} {
		harness.Equal(t, proxy.Connect(t, schema).Value("SELECT place FROM t"), "routed")
	}
}
