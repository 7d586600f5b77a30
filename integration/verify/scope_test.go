package verify

import (
	"encoding/json"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestKindsKeysAndUnseenTables(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		p.both("CREATE TABLE secret (id INT); CREATE TABLE partly (a INT, b INT)")
		p.source.Exec("CREATE VIEW v AS SELECT 1 AS one; CREATE TABLE keyed (id INT PRIMARY KEY)")
		p.target.Exec("CREATE TABLE v (one INT); CREATE TABLE keyed (id INT NOT NULL); CREATE TABLE dropped (id INT)")
		p.want(1, `
ok   sales.keyed -> archive.keyed: 0 rows
     note: only the source has the primary key (id)
ok   sales.partly -> archive.partly: 0 rows
ok   sales.secret -> archive.secret: 0 rows
FAIL sales.v -> archive.v: a view on the source, but a table on the target
note sales.dropped -> archive.dropped: not on the source
4 tables and 0 rows compared, 1 failed
1 unrouted table left out, as the source and the target are the same server
`)
		harness.Contains(t, p.run("--tables", "sales.keyed", "--tables", "sales.misspelt").Stdout,
			"FAIL sales.misspelt -> archive.misspelt: missing from the source")

		p.from.Exec(t, "CREATE USER reader IDENTIFIED BY 'reader'", "GRANT SELECT ON sales.keyed TO reader",
			"GRANT SELECT (a) ON sales.partly TO reader")
		p.from = p.from.As("reader", "reader")
		got := p.run()
		harness.Equal(t, got.Code, 1)
		harness.Contains(t, got.Stdout, "FAIL sales.secret -> archive.secret: the source's account cannot see it")
		harness.Contains(t, got.Stdout, "FAIL sales.partly -> archive.partly: not compared: source: ERROR 114")
	})
}

func TestConditionIgnoredColumnsAndJSON(t *testing.T) {
	t.Parallel()
	p := verifyOnOneServer(t, harness.MariaDB)
	p.both(`CREATE TABLE t (id INT PRIMARY KEY, state INT, touched INT);
		INSERT INTO t VALUES (1, 0, 0), (2, 1, 0), (3, 1, 0), (4, 0, 0)`)
	p.target.Exec("UPDATE t SET touched = 1; DELETE FROM t WHERE id = 1; UPDATE t SET state = 1 WHERE id = 4")
	narrowed := []string{"--ignore-columns", "t.touched", "--max-rate", "1000", "--where"}
	p.want(0, "ok   sales.t -> archive.t: 2 rows\n1 table and 2 rows compared, 0 failed\n", append(narrowed, "id IN (2, 3)")...)

	// Row 4 meets the condition only on the target. It is no extra row, which a repair would delete.
	got := p.run(append(narrowed, "state = 1", "--json")...)
	type difference struct {
		Kind, Key string
		Columns   []string
	}
	var report struct {
		OK     bool
		Tables []struct{ Differences []difference }
	}
	harness.Check(t, json.Unmarshal([]byte(got.Stdout), &report))
	harness.Equal(t, []bool{got.Code == 1, report.OK}, []bool{true, false})
	harness.Equal(t, report.Tables[0].Differences, []difference{{"changed", "id=4", []string{"state"}}})
}

func TestSharedTables(t *testing.T) {
	t.Parallel()
	p := verifyOnOneServer(t, harness.MariaDB)
	p.source.Exec(`CREATE TABLE t_1 (id INT PRIMARY KEY, v INT); CREATE TABLE t_2 LIKE t_1; CREATE TABLE people LIKE t_1;
		INSERT INTO t_1 VALUES (1, 1); INSERT INTO t_2 VALUES (1, 2), (2, 2); INSERT INTO people VALUES (1, 9), (2, 9)`)
	p.target.Exec(`CREATE TABLE t (id INT, v INT, _source VARCHAR(200), PRIMARY KEY (id, _source));
		CREATE TABLE people LIKE sales.people; INSERT INTO people VALUES (1, 10), (2, 8), (3, 1);
		INSERT INTO t VALUES (1, 1, 'sales.t_1'), (1, 0, 'sales.t_2'), (2, 2, 'sales.t_3')`)
	args := []string{"verify", "--source", p.from.URL(), "--target", p.to.URL(), "--settle", "0",
		"--config", harness.File(t, "routes.toml", `
[[sink.dispatchers]]
matcher = ["sales.t_*"]
target-schema = "archive"
target-table = "t"
merge = true
[[sink.dispatchers]]
matcher = ["sales.people"]
target-schema = "archive"
conflict = "max(v)"
`), "--repair", harness.File(t, "repair.sql", "")}
	harness.Equal(t, harness.Tableroute(t, args...).Run().Stdout, `FAIL sales.people -> archive.people: 2 rows, 1 changed, 1 extra, 1 superseded
     changed id=2 (v)
ok   sales.t_1 -> archive.t: 1 row
FAIL sales.t_2 -> archive.t: 2 rows, 1 missing, 1 changed
     missing id=2
     changed id=1 (v)
3 tables and 5 rows compared, 2 failed
`)
	p.runFile(args[len(args)-1])
	harness.Tableroute(t, args...).Output()
	harness.Equal(t, p.target.Column("SELECT COUNT(*) FROM t UNION ALL SELECT SUM(v) FROM people"), []string{"4", "20"})
}

func TestAChangeAtTheEndOfAChunkTooLongToJoin(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		p := verifyOnOneServer(t, flavor)
		p.both(`CREATE TABLE t (id INT PRIMARY KEY, v VARBINARY(60000));
			INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
			SELECT i, REPEAT('v', 60000) FROM n`)
		p.want(0, "ok   sales.t -> archive.t: 300 rows\n1 table and 300 rows compared, 0 failed\n")
		p.target.Exec("UPDATE t SET v = REPEAT('w', 60000) WHERE id = 300")
		harness.Contains(t, p.run().Stdout, "changed id=300 (v)")
	})
}
