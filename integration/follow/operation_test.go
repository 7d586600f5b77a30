package follow

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// scenario starts with the table shop.t, which has the row (1, 1), and an empty target.
type scenario struct {
	name string
	only harness.Flavor // MySQL stands for every version
	run  func(t *testing.T, source *harness.Server, j *job)
}

var scenarios = []scenario{
	{name: "the check names every problem and writes nothing", run: checkNamesProblems},
	{name: "the documented privileges are enough", run: leastPrivileges},
	{name: "names and text beyond ASCII", run: beyondASCII},
	{name: "given coordinates", run: givenCoordinates},
	{name: "a value that does not fit", run: valueDoesNotFit},
	{name: "DDL that the target refuses", run: refusedDDL},
	{name: "XA across a restart", run: preparedAcrossRestart},
	{name: "tables without transactions", run: withoutTransactions},
	{name: "statements in the log", run: loggedStatements},
	{name: "filters and changed rules", run: filtersAndRules},
	{name: "large rows and transactions", only: harness.MySQL, run: largeChanges},
	{name: "what only MySQL logs", only: harness.MySQL, run: mySQLFeatures},
	{name: "what only MariaDB logs", only: harness.MariaDB, run: mariaDBFeatures},
	{name: "deadlocks anywhere", only: harness.MariaDB, run: deadlocksAnywhere},
	{name: "a small table with endless DDL", run: smallTableWithEndlessDDL},
	{name: "a large table with endless DDL", only: harness.MariaDB, run: largeTableWithEndlessDDL},
	{name: "a view's change across a lost connection", run: viewChangeAcrossALostConnection},
	{name: "an XA commit without its prepare", only: harness.MariaDB, run: commitWithoutPrepare},
	{name: "a damaged event", run: damagedEvent},
	{name: "a purged log", run: purgedLog},
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Parallel()
		source, target := startSource(t, flavor), harness.Shared(t, flavor)
		for _, s := range scenarios {
			if s.only != "" && (s.only == harness.MariaDB) != (flavor == harness.MariaDB) {
				continue
			}
			t.Run(s.name, func(t *testing.T) {
				defer source.Wipe(t)
				defer target.Wipe(t)
				source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY, v INT)",
					"INSERT INTO shop.t VALUES (1, 1)")
				s.run(t, source, newJob(t, source.Endpoint, target.Endpoint))
			})
		}
	})
}

var skipAdvice = regexp.MustCompile(`--skip (\S+)`)

// skipOf returns the flag that an error offers as the way on.
func skipOf(t *testing.T, stderr string) string {
	t.Helper()
	match := skipAdvice.FindStringSubmatch(stderr)
	if match == nil {
		t.Fatalf("no way on in:\n%s", stderr)
	}
	return "--skip=" + match[1]
}

func checkNamesProblems(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE USER reader IDENTIFIED BY 'r'", "GRANT SELECT ON *.* TO reader",
		"SET GLOBAL binlog_format = 'MIXED'")
	defer source.Exec(t, "SET GLOBAL binlog_format = 'ROW'")
	target := j.target
	target.Exec(t, "CREATE DATABASE copy", "CREATE TABLE copy.t (id INT PRIMARY KEY, v INT)",
		"INSERT INTO copy.t VALUES (1, 7)",
		"CREATE USER writer IDENTIFIED BY 'w'", "GRANT SELECT, INSERT ON *.* TO writer")
	j.source, j.target = j.source.As("reader", "r"), target.As("writer", "w")
	j.fails("nothing was written", "SET GLOBAL binlog_format=ROW", "GRANT RELOAD ON *.* TO `reader`@`%`",
		"GRANT REPLICATION CLIENT, REPLICATION SLAVE", "GRANT UPDATE, DELETE, CREATE, DROP, ALTER, INDEX ON `copy`.*",
		"ErrTargetNotEmpty: copy.t has rows")
	harness.Equal(t, target.Column(t, harness.SchemasQuery), []string{"copy"})
	harness.Equal(t, target.Value(t, "SELECT v FROM copy.t"), "7")

	j.source, j.target = source.Endpoint, source.Endpoint
	j.fails("the source is the target")
}

func beyondASCII(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "USE shop", "CREATE TABLE größe (名前 VARCHAR(9) PRIMARY KEY, é CHAR(2) CHARSET latin1 UNIQUE, "+
		"n VARCHAR(3), KEY clé (n))", `INSERT INTO größe VALUES ('😀\\', 'é', '中\''), ('É', NULL, '')`)
	j.catchUp()
	j.wantEqual()
}

func leastPrivileges(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE USER reader IDENTIFIED BY 'r'",
		"GRANT SELECT, SHOW VIEW, RELOAD, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO reader")
	j.target.Exec(t, "CREATE USER writer IDENTIFIED BY 'w'", "GRANT ALL ON copy.* TO writer",
		"GRANT ALL ON `tableroute%`.* TO writer")
	j.source, j.target = j.source.As("reader", "r"), j.target.As("writer", "w")
	j.catchUp()
	source.Exec(t, "ALTER TABLE shop.t ADD note VARCHAR(5) DEFAULT 'é'", "INSERT INTO shop.t (id) VALUES (2)",
		"CREATE USER other", "GRANT SELECT ON shop.* TO other")
	j.catchUp()
	j.wantEqual()
}

func givenCoordinates(t *testing.T, source *harness.Server, j *job) {
	show, executed := "SHOW MASTER STATUS", "SELECT @@gtid_binlog_pos"
	if source.Flavor != harness.MariaDB {
		executed = "SELECT @@gtid_executed"
		if source.Flavor != harness.MySQL80 {
			show = "SHOW BINARY LOG STATUS"
		}
	}
	end := source.Rows(t, show)[0]
	positions := []string{end[0] + ":" + end[1], source.Value(t, executed)}
	// The source's table no longer looks as it did at those coordinates.
	source.Exec(t, "USE shop", "INSERT INTO t VALUES (2, 2)", "ALTER TABLE t ADD first CHAR(1) FIRST, DROP v",
		"INSERT INTO t VALUES ('x', 3)", "CREATE TABLE later (id INT)", "INSERT INTO later VALUES (1)")
	for _, position := range positions {
		j.target.Exec(t, "DROP DATABASE IF EXISTS tableroute", "DROP DATABASE IF EXISTS copy", "CREATE DATABASE copy",
			"CREATE TABLE copy.t (id INT PRIMARY KEY, v INT)", "INSERT INTO copy.t VALUES (1, 1)")
		j = newJob(t, j.source, j.target, "--start-at", position)
		j.catchUp()
		j.catchUp() // The checkpoint now counts, and not the flag.
		j.wantEqual()
	}
}

func valueDoesNotFit(t *testing.T, source *harness.Server, j *job) {
	j.catchUp()
	j.target.Exec(t, "ALTER TABLE copy.t MODIFY v TINYINT")
	source.Exec(t, "USE shop", "INSERT INTO t VALUES (2, 2)", "INSERT INTO t VALUES (3, 3), (4, 1000)",
		"INSERT INTO t VALUES (5, 5)")
	stderr := j.fails("binlog.0", "copy.t", "Out of range")
	harness.Equal(t, j.target.Column(t, "SELECT id FROM copy.t"), []string{"1", "2"})
	j.catchUp(skipOf(t, stderr))
	harness.Equal(t, j.target.Column(t, "SELECT id FROM copy.t"), []string{"1", "2", "5"})
}

func refusedDDL(t *testing.T, source *harness.Server, j *job) {
	j.catchUp()
	j.target.Exec(t, "ALTER TABLE copy.t ADD w INT")
	source.Exec(t, "ALTER TABLE shop.t ADD w INT", "INSERT INTO shop.t VALUES (2, 2, 2)")
	j.catchUp(skipOf(t, j.fails("ErrSchemaChangeNotApplied", "Duplicate column")))
	j.wantEqual()

	source.Exec(t, "SET sql_log_bin = 0", "ALTER TABLE shop.t DROP w", "SET sql_log_bin = 1", "DELETE FROM shop.t")
	j.fails("the log has 2 columns, and the definition 3")
}

func preparedAcrossRestart(t *testing.T, source *harness.Server, j *job) {
	prepare := func(xid string, id int) *harness.Conn {
		conn := source.Connect(t, "shop")
		conn.ExecAll("XA START "+xid, fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", id), "XA END "+xid, "XA PREPARE "+xid)
		return conn
	}
	prepare("'reused', 'b', 7", 2).Exec("XA ROLLBACK 'reused', 'b', 7")
	beforeCopy := prepare("'reused', 'b', 7", 3)
	j.catchUp()
	afterCopy, undone := prepare("'after'", 4), prepare("'undone'", 5)
	source.Exec(t, "FLUSH BINARY LOGS")
	j.catchUp()
	harness.Equal(t, j.target.Column(t, "SELECT id FROM copy.t"), []string{"1"})
	beforeCopy.Exec("XA COMMIT 'reused', 'b', 7")
	afterCopy.Exec("XA COMMIT 'after'")
	undone.Exec("XA ROLLBACK 'undone'")
	j.catchUp()
	harness.Equal(t, j.target.Column(t, "SELECT id FROM copy.t"), []string{"1", "3", "4"})
}

func withoutTransactions(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE TABLE shop.m (id INT PRIMARY KEY) ENGINE=MyISAM", "INSERT INTO shop.m VALUES (1)")
	j.catchUp()
	// A temporary table or MyISAM makes the server log what is then rolled back.
	source.Exec(t, "USE shop", "BEGIN", "INSERT INTO t VALUES (2, 2)", "SAVEPOINT `a b`", "INSERT INTO t VALUES (3, 3)",
		"CREATE TEMPORARY TABLE scratch (id INT)", "ROLLBACK TO `A b`", "INSERT INTO t VALUES (4, 4)", "COMMIT",
		"BEGIN", "INSERT INTO t VALUES (5, 5)", "DROP TEMPORARY TABLE scratch", "ROLLBACK",
		"INSERT INTO m VALUES (2)")
	j.catchUp()
	j.wantEqual()
}

func loggedStatements(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE TABLE shop.a (id INT AUTO_INCREMENT PRIMARY KEY, at DATETIME(6), s VARCHAR(40))",
		"BEGIN", "INSERT INTO shop.a () VALUES ()", "ROLLBACK")
	j.catchUp()
	source.Exec(t, "USE shop", "BEGIN", "INSERT INTO a () VALUES ()", "ROLLBACK",
		"SET binlog_format = 'STATEMENT', time_zone = '+05:00'",
		"INSERT INTO a (at, s) VALUES (NOW(6), 'é')", "UPDATE t SET v = v + 1 WHERE id IN (1)")
	j.catchUp()
	j.wantEqual()
	source.Exec(t, "SET binlog_format = 'STATEMENT'", "UPDATE shop.a SET s = UUID()")
	j.fails("it might do something else on the target", "binlog_format=ROW")
}

func filtersAndRules(t *testing.T, source *harness.Server, j *job) {
	config := func(scope string) []string {
		return []string{"--config", harness.File(t, "c.toml", `[filter]
			rules = [`+scope+`]
			[[filter.event-filters]]
			matcher = ["shop.t"]
			ignore-event = ["delete"]
			ignore-sql = ["DROP COLUMN"]
			[[sink.dispatchers]]
			matcher = ["crm.people"]
			target-schema = "elsewhere"
			target-table = "crm_people"`)}
	}
	source.Exec(t, "CREATE TABLE shop.secret (id INT)", "CREATE VIEW shop.peek AS SELECT * FROM shop.secret",
		"CREATE DATABASE crm", "CREATE TABLE crm.people (id INT PRIMARY KEY)", "INSERT INTO crm.people VALUES (1)")
	j.args = config(`"*.*", "!shop.secret"`)
	harness.Contains(t, j.catchUp().Stderr, "the view shop.peek is not copied")
	source.Exec(t, "USE shop", "INSERT INTO secret VALUES (1)", "ALTER TABLE secret ADD x INT", "DELETE FROM t",
		"ALTER TABLE t ADD w INT", "ALTER TABLE t DROP COLUMN v", "INSERT INTO t VALUES (2, 22)",
		"INSERT INTO crm.people VALUES (2)")
	j.catchUp()
	harness.Equal(t, j.target.Rows(t, "SELECT * FROM copy.t"), [][]string{{"1", "1", "NULL"}, {"2", "NULL", "22"}})
	harness.Equal(t, j.target.Column(t, "SELECT * FROM elsewhere.crm_people"), []string{"1", "2"})
	harness.Equal(t, j.target.Column(t, "SHOW TABLES FROM copy"), []string{"t"})

	j.args = config(`"*.*"`)
	j.fails("ErrNotCopied: shop.secret was not copied")
	j.args, j.state = nil, harness.Dir(t)
	j.fails("ErrNotCopied")
}

func largeChanges(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE TABLE shop.big (id INT PRIMARY KEY, b LONGBLOB)")
	j.catchUp()
	source.Exec(t, "USE shop", "INSERT INTO big VALUES (1, REPEAT('ab', 9 << 20))",
		"SET binlog_transaction_compression = 1", "BEGIN",
		"INSERT INTO big VALUES (2, REPEAT('c', 5 << 20))", "SAVEPOINT s", "INSERT INTO big VALUES (3, 'undone')",
		"CREATE TEMPORARY TABLE scratch (id INT)", "ROLLBACK TO s", "INSERT INTO big VALUES (4, 'kept')", "COMMIT")
	j.catchUp()
	j.wantEqual()
}

func mySQLFeatures(t *testing.T, source *harness.Server, j *job) {
	j.catchUp()
	if source.Flavor != harness.MySQL80 {
		source.Exec(t, "SET gtid_next = 'AUTOMATIC:nightly'", "INSERT INTO shop.t VALUES (2, 2)")
		harness.Contains(t, j.catchUp().Stdout, ":nightly:1")
	}
	source.Exec(t, "USE shop", "ALTER TABLE t ADD KEY ((v + 1)), ADD hidden INT INVISIBLE DEFAULT 4",
		"SET binlog_rows_query_log_events = 1", "INSERT INTO t VALUES (3, 3)", "UPDATE t SET v = 9",
		"SET sql_generate_invisible_primary_key = 1", "CREATE TABLE generated_key (v INT)",
		"INSERT INTO generated_key VALUES (1), (1)", "DELETE FROM generated_key LIMIT 1",
		"SET binlog_row_image = MINIMAL", "CREATE TABLE defaults (id INT DEFAULT 3 PRIMARY KEY)", "INSERT INTO "+
			"defaults VALUES ()",
		"SET NAMES latin1, sql_mode = 'ANSI_QUOTES'", "CREATE TABLE \"caf\xe9\" (\"\xe9\" ENUM('\xe9') PRIMARY KEY)",
		"INSERT INTO \"caf\xe9\" VALUES (1)")
	j.catchUp()
	j.wantEqual()
}

func mariaDBFeatures(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "CREATE SEQUENCE shop.numbers CACHE 2", "DO NEXTVAL(shop.numbers)")
	j.catchUp()
	source.Exec(t, "USE shop", "DO NEXTVAL(numbers), NEXTVAL(numbers), NEXTVAL(numbers)",
		"SET binlog_alter_two_phase = 1", "ALTER TABLE t ADD long_key TEXT UNIQUE", "INSERT INTO t VALUES (2, 2, "+
			"'two')",
		"UPDATE t SET v = 9", "CREATE OR REPLACE TABLE r SELECT 1 AS a", "CREATE OR REPLACE TABLE r SELECT 2 AS b")
	j.catchUp()
	j.wantEqual()
}

func damagedEvent(t *testing.T, source *harness.Server, j *job) {
	source.Exec(t, "ALTER TABLE shop.t ADD s VARCHAR(20)", "FLUSH BINARY LOGS")
	j.catchUp()
	source.Exec(t, "INSERT INTO shop.t VALUES (2, 2, 'sound')", "INSERT INTO shop.t VALUES (3, 3, 'find me')")
	files := source.Column(t, "SHOW BINARY LOGS")
	path := filepath.Join(source.DataDir, files[len(files)-1])
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	harness.Check(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("lost"), int64(strings.LastIndex(string(content), "find me")))
	harness.Check(t, err)
	j.fails("ErrLogBroken", "fails its checksum", files[len(files)-1]+":", "Starting over")
	harness.Equal(t, j.target.Column(t, "SELECT id FROM copy.t"), []string{"1", "2"})
}

func purgedLog(t *testing.T, source *harness.Server, j *job) {
	j.catchUp()
	source.Exec(t, "INSERT INTO shop.t VALUES (2, 2)", "FLUSH BINARY LOGS")
	harness.Eventually(t, "the purge", func() bool {
		files := source.Column(t, "SHOW BINARY LOGS")
		source.Exec(t, "PURGE BINARY LOGS TO '"+files[len(files)-1]+"'")
		return len(files) == 1
	})
	j.fails("ErrLogPurged", "has purged", "Starting over")
}
