package sql

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const foldAll = "*.*=archive.{schema}_{table}"

// sameError fails unless a statement gets the same error on both connections.
func sameError(t *testing.T, direct, proxied *harness.Conn, sql string) {
	t.Helper()
	want := direct.Try(sql)
	if got := proxied.Try(sql); want == nil || got == nil || got.Error() != want.Error() {
		t.Errorf("%s\n direct: %v\nproxied: %v", sql, want, got)
	}
}

func TestDatabaseDDLGetsTheServersErrors(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := harness.Serve(t, server.Endpoint, "", "--route", foldAll)
		root := proxy.Connect(t, "")
		root.ExecAll("CREATE DATABASE sales", "CREATE TABLE sales.secret (id INT)", "CREATE DATABASE crm",
			"CREATE TABLE crm.t (id INT)",
			"CREATE USER clerk IDENTIFIED BY 'pw'", "GRANT ALL ON crm.t TO clerk")
		direct, proxied := server.As("clerk", "pw").Connect(t, ""), proxy.As("clerk", "pw").Connect(t, "")
		for _, sql := range []string{"DROP DATABASE sales", "DROP DATABASE crm", "DROP DATABASE IF EXISTS never",
			"DROP DATABASE never"} {
			sameError(t, direct, proxied, sql)
		}
		harness.Equal(t, server.Tables(t), []string{"archive.crm_t", "archive.sales_secret"})

		sameError(t, server.Connect(t, ""), root, "ALTER DATABASE never CHARACTER SET latin1")
		harness.Equal(t, listedSchemas(root), []string{"crm", "sales"})
		root.Exec("DROP DATABASE IF EXISTS never")
		harness.Equal(t, root.Rows("SHOW WARNINGS"),
			[][]string{{"Note", "1008", "Can't drop database 'never'; database doesn't exist"}})
	})
}

func TestGrantsOnSourceAndTargetNames(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		proxy := harness.Serve(t, server.Endpoint, "", "--route", "*.*=r_{schema}.{table}")
		root := proxy.Connect(t, "")
		root.ExecAll("CREATE DATABASE my_app", "CREATE TABLE my_app.t (id INT)", "CREATE USER app IDENTIFIED BY 'pw'",
			"GRANT SELECT ON `my\\_app`.* TO app")
		const privileges = "SELECT table_schema FROM information_schema.schema_privileges WHERE grantee LIKE '''app%'"
		harness.Equal(t, root.Column(privileges), []string{`my\_app`})
		harness.Equal(t, root.Column(privileges+" AND table_schema = ?", `my\_app`), []string{`my\_app`})

		server.Exec(t, "CREATE USER old IDENTIFIED BY 'pw'", "GRANT ALL ON my_app.* TO old")
		_, err := proxy.As("old", "pw").Dial(t, "my_app")
		harness.WantError(t, err, mysql.ER_DBACCESS_DENIED_ERROR, "'my_app'")
		proxy.WaitForLog(t, "to database 'r_my_app'")
		err = proxy.As("old", "pw").Connect(t, "").Try("SELECT * FROM my_app.t")
		harness.WantError(t, err, mysql.ER_TABLEACCESS_DENIED_ERROR)
		proxy.WaitForLog(t, "my_app.t is r_my_app.t")
	})
}

func TestReservedWordsAreNoNames(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		server.Exec(t, "CREATE DATABASE archive", "CREATE DATABASE sales")
		direct := server.Connect(t, "sales")
		proxied := harness.Serve(t, server.Endpoint, "", "--route", foldAll).Connect(t, "sales")
		// These are reserved in only some releases of a series, and so are routed.
		unsure := []string{"FULL", "INTERSECT", "MANUAL", "PARALLEL", "QUALIFY", "TABLESAMPLE", "LIBRARY", "EXTERNAL",
			"SETS", "MASTER_BIND", "MASTER_SSL_VERIFY_SERVER_CERT"}
		for _, word := range direct.Column("SELECT word FROM information_schema.keywords WHERE word REGEXP '^[A-Z]'") {
			want, got := direct.Try("SHOW CREATE TABLE "+word), proxied.Try("SHOW CREATE TABLE "+word)
			if harness.ErrorCode(want) == mysql.ER_PARSE_ERROR &&
				(harness.ErrorCode(got) == mysql.ER_UNKNOWN_ERROR || slices.Contains(unsure, word)) {
				continue
			}
			if harness.ErrorCode(got) != harness.ErrorCode(want) ||
				strings.Contains(got.Error(), "'archive."+word+"'") {
				t.Errorf("%s\n direct: %v\nproxied: %v", word, want, got)
			}
		}
	})
}

func TestEqualKeyNamesAtTheSameTime(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	proxy := harness.Serve(t, server.Endpoint, "", "--route", foldAll)
	const sources, tables = 4, 15
	conns := make([]*harness.Conn, sources)
	for i := range conns {
		conns[i] = proxy.Connect(t, "")
		conns[i].ExecAll(fmt.Sprintf("CREATE DATABASE s%d", i), fmt.Sprintf("USE s%d", i),
			"CREATE TABLE p (id INT PRIMARY KEY)")
	}
	var wg sync.WaitGroup
	for _, conn := range conns {
		wg.Go(func() {
			for i := range tables {
				sql := fmt.Sprintf("CREATE TABLE t%d (a INT, CONSTRAINT fk_t%[1]d FOREIGN KEY (a) REFERENCES p (id))",
					i)
				if err := conn.Try(sql); err != nil {
					t.Errorf("%s: %v", sql, err)
				}
			}
		})
	}
	wg.Wait()
	for _, conn := range conns {
		harness.Equal(t, conn.Value("SELECT COUNT(*) FROM information_schema.referential_constraints "+
			"WHERE constraint_schema = DATABASE() AND constraint_name = CONCAT('fk_', table_name)"), fmt.Sprint(tables))
	}
}

func TestReplayedDDLUsesOnlyItsOwnGTIDs(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	conn := harness.Serve(t, server.Endpoint, "", "--route", foldAll).Connect(t, "")
	before := server.Value(t, "SELECT @@gtid_executed")
	const source = "11111111-1111-1111-1111-111111111111"
	var script []string
	for _, schema := range []string{"eu", "us"} {
		script = append(script, "CREATE DATABASE "+schema, "CREATE TABLE "+schema+".p (id INT PRIMARY KEY)",
			"CREATE TABLE "+schema+".c (a INT, b INT, CONSTRAINT fk_a FOREIGN KEY (a) REFERENCES p (id))",
			"ALTER TABLE "+schema+".c ADD CONSTRAINT fk_b FOREIGN KEY (b) REFERENCES p (id)",
			"ALTER TABLE "+schema+".c DROP FOREIGN KEY fk_b, DROP INDEX fk_b")
	}
	conn.Exec("SET autocommit = 0") // so that each look-up opens a transaction
	for i, sql := range script {
		conn.ExecAll(fmt.Sprintf("SET gtid_next = '%s:%d'", source, i+1), sql)
	}
	conn.ExecAll("SET gtid_next = 'AUTOMATIC'", "SET autocommit = 1")
	harness.Equal(t, server.Value(t, "SELECT GTID_SUBTRACT(@@gtid_executed, ?)", before),
		fmt.Sprintf("%s:1-%d", source, len(script)))
	harness.Equal(t, conn.Rows("SHOW INDEX FROM us.c")[0][2], "fk_a")

	// Until this transaction ends the server refuses every look-up.
	conn.Exec("CREATE TABLE us.atomic (id INT) START TRANSACTION")
	harness.WantError(t, conn.Try("SET sql_mode = ''"), 3977)
	harness.WantError(t, conn.Try("SELEC 1"), mysql.ER_PARSE_ERROR)
	conn.Exec(`COMMIT /* "done" */`)
	harness.Equal(t, conn.Column("SHOW TABLES FROM us"), []string{"atomic", "c", "p"})
}

func TestMetadataLocksShowSourceNames(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.MariaDB, harness.Options{Args: []string{
		"--performance-schema=ON", "--performance-schema-instrument=wait/lock/metadata/sql/mdl=ON",
	}})
	proxy := harness.Serve(t, server.Endpoint, "", "--route", "sales.*=archive.{schema}_{table}")
	proxy.Connect(t, "").ExecAll("CREATE DATABASE sales", "CREATE TABLE sales.t (id INT)", "DO GET_LOCK('mine', 0)",
		"LOCK TABLES sales.t WRITE")
	conn := proxy.Connect(t, "")
	const locks = "SELECT DISTINCT m.object_type, m.object_schema, m.object_name " +
		"FROM performance_schema.metadata_locks m "
	harness.Equal(t, conn.Rows(locks+"JOIN performance_schema.threads t ON m.owner_thread_id = t.thread_id "+
		"WHERE m.object_schema = ? AND m.object_name = ?", "sales", "t"), [][]string{{"TABLE", "sales", "t"}})
	all := fmt.Sprint(conn.Rows(locks))
	harness.Contains(t, all, "[TABLE sales t]", "[SCHEMA sales ", "mine")
	if strings.Contains(all, "archive") {
		t.Errorf("a target name is shown: %s", all)
	}
}

// With many sources the server is given a search in place of a list of cases.
func TestListingsOfManySources(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		server := harness.Shared(t, flavor)
		conn := harness.Serve(t, server.Endpoint, "",
			"--route", "a*.*=archive.{schema}_{table}", "--route", "b*.*=r_{schema}.{table}_x").Connect(t, "")
		var schemas, tables []string
		for i := range 80 {
			schema := fmt.Sprintf("%c%02dé", "ab"[i/40], i)
			conn.ExecAll("CREATE DATABASE "+schema+" CHARACTER SET "+[]string{"latin1", "utf8mb4"}[i%2],
				"CREATE VIEW "+schema+".v AS SELECT 1")
			schemas, tables = append(schemas, schema), append(tables, schema+".v")
		}
		harness.Equal(t, listedSchemas(conn), schemas)
		harness.Equal(t, conn.Column(listedTablesQuery), tables)
		harness.Equal(t, conn.Column("SHOW DATABASES LIKE 'a1%'"), schemas[10:20])
		const latin = "SELECT schema_name FROM information_schema.schemata " +
			"WHERE default_character_set_name = 'latin1' AND "
		harness.Equal(t, len(conn.Column(latin+"RIGHT(schema_name, 1) = 'é'")), 40)
		harness.Equal(t, conn.Column(latin+"schema_name IN ('a02é', 'a03é', 'b40é', 'a99é') ORDER BY 1"),
			[]string{"a02é", "b40é"})
	})
}
