package debezium

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestApplyKeys(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		s := new(eventStream).snapshot("s",
			"child (id INT PRIMARY KEY, parent VARCHAR(9), FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)",
			"parent (id VARCHAR(9) PRIMARY KEY)",
			"pair (a INT, b INT, v TEXT, twice INT AS (a*2) STORED, PRIMARY KEY (a, b))",
			"seat (id INT PRIMARY KEY, place INT NOT NULL UNIQUE)",
			"loose (v VARCHAR(9), size INT AS (LENGTH(v)) VIRTUAL)")
		s.create("s.child", `{"id":1,"parent":"a"}`).create("s.parent", `{"id":"a"}`).changeKey("s.parent", `{"id":"a"}`, `{"id":"A"}`)
		s.create("s.pair", `{"a":1,"b":1,"v":"kept","twice":2}`).create("s.pair", `{"a":1,"b":2,"v":"","twice":2}`).
			update("s.pair", "null", `{"a":1,"b":1,"v":"__debezium_unavailable_value","twice":2}`).
			delete("s.pair", `{"a":1,"b":2}`).
			create("s.pair", `{"a":2,"b":2,"v":"x"}`).update("s.pair", `{"a":2,"b":2,"v":"x"}`, `{"a":3,"b":2,"v":"x"}`)
		s.create("s.seat", `{"id":1,"place":1}`).create("s.seat", `{"id":2,"place":2}`).
			update("s.seat", `{"id":1,"place":1}`, `{"id":1,"place":0}`).
			update("s.seat", `{"id":2,"place":2}`, `{"id":2,"place":1}`).
			update("s.seat", `{"id":1,"place":0}`, `{"id":1,"place":2}`)
		for _, v := range []string{"a", "á", "a ", "A", "A", "A"} {
			s.create("s.loose", `{"v":"`+v+`","size":0}`)
		}
		s.delete("s.loose", `{"v":"A","size":1}`).update("s.loose", `{"v":"a "}`, `{"v":"b"}`).update("s.loose", `{"v":"b"}`, `{"v":"b"}`)

		result := target.command(s.String()).Run()
		harness.Contains(t, result.Stdout, "Applied 24 row changes")
		harness.Contains(t, result.Stderr, "a foreign key of archive.s_child cascades from archive.s_parent")
		target.want("s_child", "1,a")
		target.want("s_parent", "A")
		target.want("s_pair", "1,1,kept,2 3,2,x,6")
		target.want("s_seat", "1,2 2,1")
		target.want("s_loose", "A,1 A,1 a,1 b,1 á,2")

		target.wantStop(s.delete("s.loose", `{"v":"B"}`).String(), "ErrRowNotApplied", "no row matches")
		s.lines = nil
		target.wantStop(s.ddl("s", "CREATE TABLE old (v INT) ENGINE=MyISAM").create("s.old", `{"v":1}`).String(), "line 2: ", "ENGINE=InnoDB")
	})
}

func TestApplyEventsThatShareAPosition(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (id INT)").create("s.t", `{"id":1}`).changeKey("s.t", `{"id":1}`, `{"id":2}`)
	last := len(s.lines) - 1
	target.apply(s.between(0, last))
	harness.Contains(t, target.apply(s.between(last, last+1)+s.between(last-2, last+1)), "Applied 1 row changes", "2 repeats")
	target.want("s_t", "2")

	// The statements of a compressed transaction each start again at row 0.
	s.next().at(0, "false", "c", "s.t", "null", `{"id":3}`).at(1, "false", "c", "s.t", "null", `{"id":3}`)
	target.apply(s.String())
	s.at(0, "false", "c", "s.t", "null", `{"id":4}`)
	harness.Contains(t, target.apply(s.String()+s.String()), "Applied 1 row changes and 0 schema changes")
	target.want("s_t", "2 3 3 4")

	s.ddl("s", "CREATE TABLE k (id INT PRIMARY KEY, v INT)").update("s.k", `{"id":1,"v":0}`, `{"id":1,"v":1}`).next().
		at(0, "incremental", "r", "s.k", "null", `{"id":1,"v":1}`).at(0, "incremental", "r", "s.k", "null", `{"id":2,"v":1}`).
		at(0, "false", "u", "s.k", `{"id":2,"v":1}`, `{"id":2,"v":2}`)
	for range 2 {
		target.apply(s.String())
		target.want("s_k", "1,1 2,2")
	}
}

func numberedRows(ids ...int) (rows []string) {
	for _, id := range ids {
		rows = append(rows, fmt.Sprintf(`{"id":%d}`, id))
	}
	return rows
}

func TestApplyRefusesWhatItCannotPlace(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (id INT)").create("s.t", `{"id":1}`)
	target.apply(s.String())
	s.lines = nil
	s.ddl("s", "TRUNCATE t").create("s.t", `{"id":2}`).create("s.t", `{"id":3}`).ddl("s", "ALTER TABLE t ADD KEY (id)")
	row := s.between(1, 2)
	for old, other := range map[string]string{`"shop"`: `"other"`, `"binlog.`: `"mysql-bin.`, `"server_id":1`: `"server_id":2`} {
		target.wantStop(strings.Replace(row, old, other, 1), "line 1: ErrEventPosition", "cannot be compared")
	}
	target.wantStop(strings.Replace(row, `"file"`, `"x"`, 1), "field source.file")
	target.apply(strings.Replace(row, `"server_id":1`, `"server_id":2`, 1), "--ignore-server-id")
	target.wantStop(s.between(0, 1), "ErrEventPosition", "is already at")
	target.wantStop(s.between(3, 4)+s.between(2, 3), "line 2: ErrEventPosition", "before a schema change")
	target.wantStop(s.next().read("s.t", `{"id":1}`).between(4, 5), "they would be doubled")
	target.want("s_t", "1 2")

	target.Exec(t, "UPDATE tableroute.apply_status SET format = 2")
	target.wantStop("", "ErrApplyStatus", "has format 2")
}

func TestApplyFiltersAndConflicts(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	config := harness.File(t, "filters.toml", `
[filter]
rules = ["s.*", "s_a.*"]
[[filter.event-filters]]
matcher = ["s.*"]
ignore-event = ["delete", "truncate table"]
ignore-sql = ["DROP COLUMN"]
`)
	s := new(eventStream).snapshot("s", "a_t (id INT, v INT)").snapshot("other", "t (id INT)").create("other.t", `{"id":1}`).
		create("s.a_t", `{"id":1,"v":2}`).delete("s.a_t", `{"id":1,"v":2}`).truncate("s.a_t").ddl("s", "ALTER TABLE a_t DROP COLUMN v").
		ddl("", "CREATE USER somebody")
	harness.Contains(t, target.apply(s.String(), "--config", config), "Applied 1 row changes and 4 schema changes", "8 filtered")
	harness.Equal(t, target.Column(t, "SHOW TABLES FROM archive"), []string{"s_a_t"})
	harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM mysql.user WHERE user = 'somebody'"), "0")
	s.lines = nil
	target.wantStop(s.create("s_a.t", `{"id":5}`).String(), "line 1: ErrTableRouteConflict", "s.a_t", "s_a.t")
	target.want("s_a_t", "1,2")
}

func TestApplyDryRun(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (id INT)").read("s.t", numberedRows(1, 2)...)
	harness.Contains(t, target.apply(s.String()+s.between(0, 6), "--dry-run"), "CREATE TABLE `archive`.`s_t`", "would apply 2 row changes and 4 schema changes")
	harness.Equal(t, target.Column(t, harness.SchemasQuery), nil)
	files, err := os.ReadDir(target.state)
	harness.Check(t, err)
	harness.Equal(t, len(files), 0)

	harness.Contains(t, target.apply(s.String()), "Applied 2 row changes and 4 schema changes")
	s.create("s.t", `{"id":3}`).truncate("s.t").ddl("s", "DROP TABLE t")
	harness.Contains(t, target.apply(s.String(), "--dry-run"),
		"INSERT INTO `archive`.`s_t` (`id`) VALUES (3);\nTRUNCATE TABLE `archive`.`s_t`;\n", "DROP TABLE `archive`.`s_t`;\n", "6 repeats")
	target.want("s_t", "1 2")
	harness.Contains(t, target.apply(s.String()), "Applied 2 row changes and 1 schema changes")
}

func TestApplyLiveInputAndASecondRun(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (id INT)", "u (id INT)")
	target.apply(s.String())
	reader, writer, err := os.Pipe()
	harness.Check(t, err)
	defer writer.Close()
	defer reader.Close()
	command := target.command("")
	command.Stdin = reader
	first := command.Start()
	_, err = writer.WriteString(s.create("s.t", `{"id":1}`).String())
	harness.Check(t, err)
	harness.Eventually(t, "the row is committed while the input stays open", func() bool { return target.rows("s_t") == "1" })

	other := target
	other.state = harness.Dir(t)
	second := other.command(s.create("s.u", `{"id":1}`).create("s.t", `{"id":2}`).String()).Start()
	second.WaitForLog(t, "waiting for another apply that is writing archive.s_t")
	harness.Contains(t, first.Stop(t).Stdout, "Applied 1 row changes")
	harness.Contains(t, second.Wait(t).Stdout, "Applied 2 row changes")
	target.want("s_t", "1 2")
}
