package archive

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/routing"
)

// path is a way for statements to reach a target that keeps histories.
type path struct {
	target harness.Endpoint
	// exec returns once the target has the statements' effects.
	exec func(statements ...string)
}

// eachPath runs a test through serve and through follow, on each flavor, with the schema shop as the default.
func eachPath(t *testing.T, rules string, test func(t *testing.T, p path)) {
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		t.Run("serve", func(t *testing.T) {
			target := harness.Shared(t, flavor)
			conn := harness.Serve(t, target.Endpoint, rules).Connect(t, "")
			conn.ExecAll("CREATE DATABASE shop", "USE shop")
			test(t, path{target.Endpoint, conn.ExecAll})
		})
		t.Run("follow", func(t *testing.T) {
			source, target := startSource(t, flavor), harness.Shared(t, flavor)
			conn, job := source.Connect(t, ""), newJob(t, target.Endpoint, rules, source)
			conn.ExecAll("CREATE DATABASE shop", "USE shop")
			job.catchUp()
			test(t, path{target.Endpoint, func(statements ...string) {
				conn.ExecAll(statements...)
				job.catchUp()
			}})
		})
	})
}

func TestHistoryFollowsItsTable(t *testing.T) {
	t.Parallel()
	eachPath(t, historyRule+"history-updates = true\n", func(t *testing.T, p path) {
		p.exec("CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), b DECIMAL(6,3), c INT, twice INT AS (id * 2), "+
			"UNIQUE "+
			"(a))",
			"INSERT INTO t (id, a, b, c) VALUES (1, 'ninechars', 1.125, 5)",
			"SET timestamp = 1600000000", "DELETE FROM t",
			"ALTER TABLE t MODIFY a VARCHAR(2), MODIFY b DECIMAL(8,0), DROP c, ADD d DATE",
			"INSERT INTO t (id, a, b, d) VALUES (1, 'ab', 12345678, '2020-01-02')",
			"UPDATE t SET a = 'AB'", "UPDATE t SET a = 'AB'", "TRUNCATE t",
			"DROP TABLE t", "CREATE TABLE t (id CHAR(3))", "INSERT INTO t VALUES ('x'), ('x')", "DELETE FROM t LIMIT 1",
			"RENAME TABLE t TO _t_old", "DROP TABLE _t_old",

			"CREATE TABLE parts (id INT) PARTITION BY LIST (id) (PARTITION p1 VALUES IN (1), "+
				"PARTITION p2 VALUES IN (2), "+
				"PARTITION p3 VALUES IN (3))",
			"CREATE TABLE _parts_new (id INT)", "INSERT INTO parts VALUES (1), (2), (3)",
			"ALTER TABLE parts EXCHANGE PARTITION p1 WITH TABLE _parts_new", "ALTER TABLE parts DROP PARTITION `p2`",
			"CREATE VIEW v AS SELECT 1", "CREATE TABLE kept (id INT)", "INSERT INTO kept VALUES (1)",
			"CREATE TEMPORARY TABLE kept (id INT)", "INSERT INTO kept VALUES (2)", "TRUNCATE kept", "DROP TABLE kept",
			"DROP DATABASE shop")
		wantRows(t, p.target, "SELECT id, a, b, c, twice, d, _event FROM archive.t_history",
			"1 ninechars 1.125 5 2 NULL delete",
			"1 ab 12345678.000 NULL 2 2020-01-02 update",
			"1 AB 12345678.000 NULL 2 2020-01-02 truncate",
			"x NULL NULL NULL NULL NULL delete", "x NULL NULL NULL NULL NULL move")
		wantRows(t, p.target, "SELECT id, _event FROM archive.parts_history", "1 move", "2 drop", "3 drop")
		wantRows(t, p.target, "SELECT id, _event FROM archive.kept_history", "1 drop")
		wantRows(t, p.target, "SELECT DISTINCT DATE(_at) FROM archive.t_history", "2020-09-13")
		wantRows(t, p.target, "SHOW TABLES FROM archive", "kept_history", "parts_history", "t_history")
	})
}

const family = `CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, parent INT, elder INT,
  CONSTRAINT to_parent FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (elder) REFERENCES child (id) ON DELETE CASCADE);
CREATE TABLE toy (name CHAR(9), child INT, parent INT, FOREIGN KEY (child) REFERENCES child (id) ON DELETE CASCADE,
  FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
CREATE TABLE photo (id INT PRIMARY KEY, child INT, FOREIGN KEY (child) REFERENCES child (id) ON DELETE SET NULL);
INSERT INTO parent VALUES (1), (2), (3);
INSERT INTO child VALUES (10, 1, NULL), (11, 2, 10), (12, 2, 11), (20, 2, NULL), (30, 3, NULL);
INSERT INTO toy VALUES ('both', 10, 1), ('deep', 12, NULL), ('other', 20, 2);
INSERT INTO photo VALUES (1, 11), (2, 20)`

func TestFollowKeepsWhatCascadesRemove(t *testing.T) {
	t.Parallel()
	source, target := startSource(t, harness.MariaDB, "--binlog-row-image=MINIMAL"), harness.Shared(t, harness.MariaDB)
	source.Exec(t, "CREATE DATABASE shop")
	conn, job := source.Connect(t, "shop"), newJob(t, target.Endpoint, historyRule+"history-updates = true\n", source)
	conn.ExecAll(strings.Split(family, ";\n")...)
	job.catchUp()
	conn.ExecAll("DELETE FROM parent WHERE id = 1", "UPDATE parent SET id = 4 WHERE id = 3")
	job.catchUp()
	wantRows(t, target.Endpoint, "SELECT id, parent, _event FROM archive.child_history",
		"10 1 delete", "11 2 delete", "12 2 delete", "30 3 update")
	wantRows(t, target.Endpoint, "SELECT name, _event FROM archive.toy_history", "both delete", "deep delete")
	wantRows(t, target.Endpoint, "SELECT id, child, _event FROM archive.photo_history", "1 11 update")
	wantRows(t, target.Endpoint, "SELECT id, parent FROM archive.child", "20 2", "30 4")

	conn.Exec("CREATE TABLE child_history (id INT)")
	job.stops("ErrTableRouteConflict", "the history of shop.child")
}

func TestServeWarnsOfCascadesAndHidesHistories(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target, plain := harness.Shared(t, flavor), harness.Shared(t, flavor)
		proxy := harness.Serve(t, target.Endpoint, historyRule)
		through, direct := proxy.Connect(t, ""), plain.Connect(t, "")
		script := "CREATE DATABASE shop;\nUSE shop;\n" + family + `;
SET sql_select_limit = 1, autocommit = 0, sql_mode = 'ANSI_QUOTES';
ALTER TABLE toy ADD price INT;
SELECT @@sql_select_limit, @@autocommit, @@sql_mode;
SET sql_select_limit = DEFAULT;
CREATE TRIGGER own AFTER DELETE ON toy FOR EACH ROW SET @gone = OLD.name;
SHOW TABLES;
SELECT trigger_name, action_order FROM information_schema.triggers WHERE trigger_schema = 'shop';
SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = 'shop';
TRUNCATE parent;
DROP TABLE parent;
ALTER TABLE toy DROP nothing;
CREATE TABLE IF NOT EXISTS toy (id INT);
SELECT @@warning_count;
LOCK TABLES toy WRITE;
ALTER TABLE toy DROP price;
DELETE FROM toy WHERE name = 'both';
TRUNCATE toy;
SELECT * FROM parent;
UNLOCK TABLES;
DROP TABLE IF EXISTS parent, nothing;
INSERT INTO parent VALUES (9);
DROP TABLE IF EXISTS photo, nothing;
SHOW TABLES`
		for statement := range strings.SplitSeq(script, ";\n") {
			got, gotErr := through.TryRows(statement)
			want, wantErr := direct.TryRows(statement)
			if fmt.Sprint(got) != fmt.Sprint(want) || harness.ErrorCode(gotErr) != harness.ErrorCode(wantErr) {
				t.Fatalf("%s\ngot  %v, %v\nwant %v, %v", statement, got, gotErr, want, wantErr)
			}
		}
		proxy.WaitForLog(t, "the foreign key to_parent of archive.child cascades")
		wantRows(t, target.Endpoint, "SELECT name, _event FROM archive.toy_history", "both delete", "deep truncate",
			"other truncate")
		wantRows(t, target.Endpoint, "SELECT id, _event FROM archive.photo_history", "1 drop", "2 drop")
		wantRows(t, target.Endpoint, "SELECT id FROM archive.parent_history")
		for _, statement := range []string{"DROP TABLE toy_history", "TRUNCATE toy_history",
			"DELETE FROM archive.toy_history"} {
			harness.Contains(t, fmt.Sprint(through.Try(statement)), "ErrTableRouteConflict")
		}
	})
}

func TestServeKeepsTheRowsOfTablesThatWereThereBefore(t *testing.T) {
	t.Parallel()
	target := harness.Shared(t, harness.MariaDB)
	target.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT)", "INSERT INTO shop.t VALUES (1), (2)",
		"CREATE USER clerk IDENTIFIED BY 'secret'", "GRANT SELECT, DELETE ON shop.* TO clerk")
	proxy := harness.Serve(t, target.Endpoint, "[[sink.dispatchers]]\nmatcher = ['shop.*']\nhistory-table = "+
		"'{table}_history'\n")
	err := proxy.As("clerk", "secret").Connect(t, "").Try("DELETE FROM shop.t")
	harness.Contains(t, fmt.Sprint(err), "ErrHistoryNotKept", "TRIGGER")

	err = proxy.Connect(t, "").Try("BEGIN NOT ATOMIC TRUNCATE shop.t; END")
	harness.Contains(t, fmt.Sprint(err), "ErrHistoryNotKept", "unseen")
	proxy.Exec(t, "CREATE PROCEDURE shop.wipe() ALTER TABLE t DROP PARTITION p")
	proxy.WaitForLog(t, "will not reach its history")

	proxy.Exec(t, "BEGIN", "DELETE FROM shop.t WHERE id = 1", "COMMIT", "DROP DATABASE shop")
	wantRows(t, target.Endpoint, "SELECT id, _event FROM shop.t_history", "1 delete", "2 drop")
	wantRows(t, target.Endpoint, "SHOW TABLES FROM shop", "t_history")
}

func TestServeThatStartsUnderAnApplierDoublesNoRow(t *testing.T) {
	t.Parallel()
	eachQuickFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		source, target := startSource(t, flavor), harness.Shared(t, flavor)
		source.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY)",
			"INSERT INTO shop.t VALUES (1), (2), (3)")
		process := newJob(t, target.Endpoint, historyRule, source).command("follow").Start()
		process.WaitForLog(t, "following")
		remove := func(id string) {
			source.Exec(t, "DELETE FROM shop.t WHERE id = "+id)
			harness.Eventually(t, "the delete to arrive, or follow to stop", func() bool {
				return !process.Running() || target.Value(t, "SELECT COUNT(*) FROM archive.t WHERE id = "+id) == "0"
			})
		}
		remove("1")
		harness.Serve(t, target.Endpoint, historyRule).Exec(t, "DELETE FROM shop.t WHERE id = 2")
		remove("3")
		wantRows(t, target.Endpoint, "SELECT id FROM archive.t_history", "1", "2")
		process.WaitForLog(t, "tableroute serve keeps this history too")
	})
}

func TestServeHoldsDeletesWhileATableMovesToAnotherSchema(t *testing.T) {
	t.Parallel()
	eachQuickFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := harness.Shared(t, flavor)
		proxy := harness.Serve(t, target.Endpoint,
			historyRule+"[[sink.dispatchers]]\nmatcher = ['moved.*']\nhistory-table = '{table}_history'\n")
		proxy.Exec(t, "CREATE DATABASE a", "CREATE DATABASE shop", "CREATE DATABASE moved", "CREATE TABLE a.x (id INT)",
			"CREATE TABLE shop.t (id INT)", "INSERT INTO shop.t VALUES (1), (2)")
		reader, mover, writer := target.Connect(t, ""), proxy.Connect(t, ""), proxy.Connect(t, "")
		writer.Exec("DELETE FROM shop.t WHERE id = 1")
		isWaiting := func(state string) bool {
			return target.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE state = '"+state+
				"'") != "0"
		}

		// A server locks tables in the order of their names, so this holds up the rename with shop.t still free.
		reader.ExecAll("BEGIN", "SELECT * FROM a.x")
		moved, deleted := make(chan error, 1), make(chan error, 1)
		go func() { moved <- mover.Try("RENAME TABLE a.x TO a.y, shop.t TO moved.t") }()
		harness.Eventually(t, "the rename to wait", func() bool { return isWaiting("Waiting for table metadata lock") })
		go func() { deleted <- writer.Try("DELETE FROM shop.t") }()
		harness.Eventually(t, "the delete to wait or end", func() bool {
			return len(deleted) > 0 || isWaiting("User lock")
		})
		reader.Exec("COMMIT")
		harness.Check(t, <-moved)
		harness.Equal(t, harness.ErrorCode(<-deleted), 1146)
		wantRows(t, target.Endpoint, "SELECT id FROM moved.t", "2")
		proxy.WaitForLog(t, "has no triggers meanwhile")
	})
}

// The writer's snapshot is older than the rename, and MySQL answers information_schema from that.
func TestServeKeepsWhatAnOldTransactionDeletesJustAfterARename(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := harness.Shared(t, flavor)
		proxy := harness.Serve(t, target.Endpoint, historyRule)
		proxy.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE t (id INT)", "CREATE TABLE other (id INT)",
			"CREATE TABLE _t_new (id INT)", "INSERT INTO _t_new VALUES (1), (2)")
		reader, renamer, writer := target.Connect(t, ""), proxy.Connect(t, "shop"), proxy.Connect(t, "shop")
		writer.ExecAll("DELETE FROM t", "BEGIN", "SELECT * FROM other")
		reader.ExecAll("BEGIN", "SELECT * FROM archive.t")
		renamed, deleted := make(chan error, 1), make(chan error, 1)
		go func() { renamed <- renamer.Try("RENAME TABLE t TO _t_old, _t_new TO t") }()
		target.AwaitQueued(t, "RENAME")
		go func() { deleted <- writer.Try("DELETE FROM t") }()
		target.AwaitQueued(t, "DELETE")
		reader.Exec("COMMIT")
		harness.Check(t, <-deleted)
		writer.Exec("COMMIT")
		harness.Check(t, <-renamed)
		wantRows(t, target.Endpoint, "SELECT id FROM archive.t_history", "1", "2")
	})
}

// A crash can leave these triggers for a long time, on either side of the rename.
func TestTriggersForARenameKeepRowsOnlyAfterIt(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := harness.Shared(t, flavor)
		conn := target.Connect(t, "")
		conn.ExecAll("CREATE DATABASE shop", "USE shop", "CREATE TABLE fresh (unused INT)",
			"INSERT INTO fresh VALUES (1), (2), (3), (4), (5)",
			"CREATE TABLE past (unused INT, _event CHAR(9), _at DATETIME(6))")
		table := history.Table{
			Name: routing.Name{Schema: "shop", Table: "fresh"}, History: routing.Name{Schema: "shop", Table: "past"},
			Columns: []inspect.Column{{Name: "unused", Type: "int"}},
		}
		for _, trigger := range table.TriggersAfterRename(true) {
			conn.Exec(trigger.Create())
		}
		conn.ExecAll("DELETE FROM fresh WHERE unused = 1",
			"LOCK TABLES fresh WRITE", "DELETE FROM fresh WHERE unused = 2", "UNLOCK TABLES",
			"RENAME TABLE fresh TO t", "UPDATE t SET unused = 6 WHERE unused = 3", "LOCK TABLES t WRITE")
		// The server cannot lock the name that is gone, and stops the statement before it removes anything.
		harness.WantError(t, conn.Try("DELETE FROM t"), 1100, "fresh")
		conn.ExecAll("UNLOCK TABLES", "DELETE FROM t")
		harness.Equal(t, len(conn.Rows("SHOW WARNINGS")), 0)
		wantRows(t, target.Endpoint, "SELECT unused, _event FROM shop.past",
			"3 update", "6 delete", "4 delete", "5 delete")
		conn.ExecAll("DROP TABLE past", "INSERT INTO t VALUES (7)")
		harness.WantError(t, conn.Try("DELETE FROM t"), 1146, "past")
	})
}

// Writers wait at each statement that locks or renames their table, and get in as soon as it ends.
func TestServeMissesNoRowWhileTheTableChanges(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := harness.Shared(t, flavor)
		proxy := harness.Serve(t, target.Endpoint, historyRule)
		const definition = " (id INT PRIMARY KEY, serial INT)"
		admin := proxy.Connect(t, "")
		admin.ExecAll("CREATE DATABASE shop", "USE shop", "CREATE TABLE t"+definition)
		var writers sync.WaitGroup
		var stop atomic.Bool
		var removed atomic.Int64
		for id := range 2 {
			conn := proxy.Connect(t, "shop")
			writers.Go(func() {
				for !stop.Load() {
					_, err := conn.SQL.ExecContext(t.Context(),
						fmt.Sprintf("REPLACE INTO t (id, serial) VALUES (%d, %d)", id, removed.Add(1)))
					if err != nil {
						t.Errorf("a writer got %v", err)
						return
					}
				}
			})
		}
		for round := range harness.Scale(3, 40) {
			admin.ExecAll("ALTER TABLE t ADD note INT", "TRUNCATE t", "ALTER TABLE t DROP note",
				"CREATE TABLE _t_new"+definition,
				fmt.Sprintf("RENAME TABLE t TO _t_%d_old, _t_new TO t", round))
		}
		stop.Store(true)
		writers.Wait()
		all := "SELECT serial FROM archive.t UNION ALL SELECT serial FROM archive.t_history"
		for round := range harness.Scale(3, 40) {
			all += fmt.Sprintf(" UNION ALL SELECT serial FROM archive._t_%d_old", round)
		}
		wantRows(t, target.Endpoint, "SELECT COUNT(*), COUNT(DISTINCT serial) FROM ("+all+") AS every",
			fmt.Sprint(removed.Load(), removed.Load()))
	})
}

func TestServeKeepsAHistoryThroughRealTools(t *testing.T) {
	t.Parallel()
	target := harness.Shared(t, harness.MariaDB)
	proxy := harness.Serve(t, target.Endpoint, historyRule)
	proxy.Exec(t, "CREATE DATABASE shop", "USE shop", "CREATE TABLE t (id INT PRIMARY KEY)",
		"INSERT INTO t VALUES (1), (2), (3)")
	harness.Command(t, harness.Tool(t, "pt-online-schema-change"), "--no-version-check", "--execute",
		"--recursion-method=none",
		"--alter", "ADD n INT DEFAULT 5",
		fmt.Sprintf("h=%s,P=%s,u=%s,p=%s,D=shop,t=t", proxy.Host(), proxy.Port(), harness.User,
			harness.Password)).Output()
	conn := proxy.Connect(t, "shop")
	conn.Exec("DELETE FROM t WHERE id = ?", 1)
	dump := proxy.Client(t, "mysqldump", "shop").Output()
	if strings.Contains(dump, "history") {
		t.Errorf("the dump shows the history:\n%s", dump)
	}
	proxy.Client(t, "mysql", "shop").Input(dump).Output()
	conn.ExecAll("PREPARE wipe FROM 'TRUNCATE t'", "EXECUTE wipe")
	wantRows(t, target.Endpoint, "SELECT id, n, _event FROM archive.t_history",
		"1 5 delete", "2 5 drop", "3 5 drop", "2 5 truncate", "3 5 truncate")
	harness.Equal(t, target.Tables(t), []string{"archive.t", "archive.t_history"})
}

func TestServeKeepsAHistoryUnderAssignedGTIDs(t *testing.T) {
	t.Parallel()
	target := harness.Start(t, harness.MySQL, harness.Options{Binlog: true, GTID: true})
	conn := harness.Serve(t, target.Endpoint, historyRule).Connect(t, "")
	const source = "11111111-1111-1111-1111-111111111111"
	for range 2 { // The second time, the target ignores every statement.
		for n, statement := range []string{
			"CREATE DATABASE shop", "CREATE TABLE shop.t (id INT)", "INSERT INTO shop.t VALUES (1), (2)",
			"DELETE FROM shop.t WHERE id = 1", "ALTER TABLE shop.t ADD n INT DEFAULT 5", "TRUNCATE shop.t",
			"INSERT INTO shop.t VALUES (3, 3)", "RENAME TABLE shop.t TO shop._t_old",
			"RENAME TABLE shop._t_old TO shop.t",
		} {
			conn.ExecAll(fmt.Sprintf("SET gtid_next = '%s:%d'", source, n+1), statement)
		}
	}
	harness.Contains(t, target.Value(t, "SELECT @@gtid_executed"), source+":1-9")
	wantRows(t, target.Endpoint, "SELECT id, n, _event FROM archive.t_history", "1 NULL delete", "2 5 truncate",
		"3 3 move")
	wantRows(t, target.Endpoint, "SELECT * FROM archive.t", "3 3")
}

func TestASchemaIsMadeAgainBesideItsHistories(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"routed":   historyRule,
		"in place": strings.Replace(historyRule, `target-schema = "archive"`, "", 1),
	} {
		t.Run(name, func(t *testing.T) {
			conn := harness.Serve(t, harness.Shared(t, harness.MariaDB).Endpoint, rule).Connect(t, "")
			for _, charset := range []string{"latin1", "utf8mb4"} {
				conn.ExecAll("CREATE DATABASE shop CHARSET "+charset, "CREATE TABLE shop.t (c CHAR(1))",
					"CREATE VIEW shop.v AS SELECT 1", "INSERT INTO shop.t VALUES ('é')")
				harness.Equal(t, conn.Column("SHOW TABLES FROM shop"), []string{"t", "v"})
				harness.Equal(t, conn.Value("SELECT CHARSET(c) FROM shop.t"), charset)
				harness.Equal(t, len(conn.Rows("SHOW TRIGGERS FROM shop")), 0)
				conn.Exec("DROP DATABASE shop")
				harness.Equal(t, len(conn.Rows("SHOW DATABASES LIKE 'shop'")) > 0, name == "in place")
				harness.WantError(t, conn.Try("DROP DATABASE shop"), 1008)
			}
		})
	}
}
