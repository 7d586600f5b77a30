package debezium

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

const salesRoute = "sales.*=archive.{table}"

// connectorEvents returns a file of events in a form that Debezium's source code shows, but not its documentation.
func connectorEvents(t *testing.T, name string) string {
	t.Helper()
	events, err := os.ReadFile("testdata/connector/" + name + ".jsonl")
	harness.Check(t, err)
	return string(events)
}

func (e eventTarget) salesCommand(input string) *harness.Cmd {
	return harness.Tableroute(e.t, "apply", "--route", salesRoute, "--target", e.URL(), "--state-dir", e.state).Input(input)
}

func TestApplyWhatConnectorsSend(t *testing.T) {
	t.Parallel()
	const ids = "SELECT id FROM archive.t ORDER BY id"
	cases := []struct{ name, query, want string }{
		{"failover_between_replicas", ids, "1 2 3"},
		{"position_wraps", ids, "1 2 3"},
		{"total_order_after_restart", "SELECT v FROM archive.t ORDER BY v", "1 2 3"},
		{"add_column_now", "SELECT created FROM archive.t", "2020-09-13 12:26:40"},
		{"partition_comment_cut", "SELECT COUNT(*) FROM information_schema.partitions WHERE table_schema='archive'", "4"},
		{"index_without_create", "SELECT index_name FROM information_schema.statistics WHERE table_schema='archive'", "u"},
		{"rename_id", "SHOW TABLES FROM archive", "t_old"},
		{"enum_comma", "SELECT e FROM archive.t", "Korea, South"},
		{"enum_empty", "SELECT CONCAT('[', e, ']', e+0) FROM archive.t", "[]0"},
		{"readonly_incremental_on_replica", ids, "1 7"},
		{"float_no_key", "SELECT COUNT(*) FROM archive.t", "0"},
		{"noblob_key_change", "SELECT CONCAT(id, b) FROM archive.t", "2hi"},
	}
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				target.Exec(t, "DROP DATABASE IF EXISTS archive", "DROP DATABASE IF EXISTS tableroute")
				target := eventTarget{target.Endpoint, t, harness.Dir(t)}
				events := connectorEvents(t, c.name)
				target.salesCommand(events).Output()
				harness.Contains(t, target.salesCommand(events).Output(), "Applied 0 row changes and 0 schema changes")
				harness.Equal(t, strings.Join(target.Column(t, c.query), " "), c.want)
			})
		}
	})
}

// The window and the marks on the target must carry each case from one run to the next.
func TestApplyWhatConnectorsSendLineByLine(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t, harness.MariaDB)
	for _, name := range []string{"failover_between_replicas", "position_wraps", "total_order_after_restart"} {
		server.Exec(t, "DROP DATABASE IF EXISTS archive", "DROP DATABASE IF EXISTS tableroute")
		target := eventTarget{server.Endpoint, t, harness.Dir(t)}
		lines := slices.Collect(strings.Lines(connectorEvents(t, name)))
		for _, line := range slices.Concat(lines, lines[2:]) {
			target.salesCommand(line).Output()
		}
		target.want("t", "1 2 3")
	}
}

func TestEventsTakeWhatConnectorsSend(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"header_column":         `__debezium.newkey:{"id":2}` + "\t" + `{"id":1}` + "\t" + `{"before": {"id": 1}`,
		"history_record":        `"id": "\"archive\".\"u\"", "previousId": "\"archive\".\"t\""`,
		"partition_comment_cut": `PARTITIONS 4 */`,
		"index_without_create":  "CREATE UNIQUE INDEX u ON `archive`.`t`",
		"rename_id":             "RENAME TABLE `archive`.`t` TO `archive`.`t_old`",
	} {
		routed := harness.Tableroute(t, "events", "--route", salesRoute).Input(connectorEvents(t, name)).Output()
		harness.Contains(t, routed, want)
		if strings.Contains(routed, "sales") {
			t.Errorf("%s: a source name is left in %s", name, routed)
		}
	}
}

func TestApplyLeavesTheTargetsOwnSchemasAlone(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		target.Exec(t, "CREATE DATABASE hr", "CREATE TABLE hr.staff (name TEXT)", "INSERT INTO hr.staff VALUES ('kept')",
			"CREATE TABLE hr.pay (n INT)", "CREATE PROCEDURE hr.raise() DO 1")
		s := &eventStream{pos: 1000, lines: []string{connectorEvents(t, "uncaptured_schema")}}
		feed := func() harness.Result {
			return target.salesCommand(strings.ReplaceAll(s.String(), `"binlog.`, `"mysql-bin.`)).Run()
		}
		untouched := func() {
			t.Helper()
			harness.Equal(t, target.Column(t, "SHOW TABLES FROM hr"), []string{"pay", "staff"})
			harness.Equal(t, target.Rows(t, "SELECT * FROM hr.staff"), [][]string{{"kept"}})
			target.Exec(t, "CALL hr.raise()")
		}
		harness.Contains(t, feed().Stderr, "a table hr.staff of its own")
		untouched()
		target.want("t", "1")

		// The log has the statements of uncaptured schemas too. What the stream made there, it may remove.
		s.ddl("hr", "ALTER TABLE staff ADD age INT").ddl("hr", "CREATE TABLE made (id INT)").ddl("hr", "DROP DATABASE hr")
		s.snapshot("hr", "staff (id INT)", "made (id INT)").snapshot("hr", "staff (id INT)")
		for range 2 {
			harness.Equal(t, feed().Code, 0)
			untouched()
		}
		s.read("hr.staff", `{"name":"new"}`)
		harness.Contains(t, feed().Stderr, "ErrSnapshotAmbiguous", "has rows that this stream did not write")
		untouched()
	})
}

func TestApplyBlockingSnapshotWithoutAKey(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MariaDB)
	events := connectorEvents(t, "blocking_snapshot_no_key")
	harness.Contains(t, target.salesCommand(events).Run().Stderr, "line 6: ErrSnapshotAmbiguous", "blocking snapshot")
	target.want("t", "1")

	// A change from after the snapshot was read cannot be in it.
	last := strings.LastIndex(events, "1600000000000")
	target.salesCommand(events[:last] + "1600000001000" + events[last+13:]).Output()
	target.want("t", "1 1")
}

func TestApplyRenameNeedsOneTableOfThatName(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MariaDB)
	s := new(eventStream).snapshot("a", "t (id INT)").read("a.t", `{"id":1}`).snapshot("b").ddl("b", "RENAME TABLE t TO b.old").
		ddl("b", "CREATE TABLE t (id INT)").ddl("a", "CREATE TABLE t (id INT)")
	target.apply(s.String())
	target.wantStop(s.ddl("b", "RENAME TABLE t TO b.older").String(), fmt.Sprintf("line %d: ", len(s.lines)), "which schema")
	target.want("b_old", "1")
}

// After a failover the connector sends its last transactions again, from the other server's log.
func TestApplyAfterAFailoverThatRepeats(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MariaDB)
	event := func(body, file string, pos, transaction int) string {
		return fmt.Sprintf(`{%s,"source":{"name":"shop","db":"s","table":"t","server_id":1,"gtid":"0-1-%d","file":%q,"pos":%d,`+
			`"ts_ms":%d}}`+"\n", body, transaction, file, pos, 1e12+transaction)
	}
	const equal, alter = `"op":"c","after":{"id":1}`, `"databaseName":"s","ddl":"ALTER TABLE t ADD KEY (id)"`
	snapshot := new(eventStream).snapshot("s", "t (id INT)").read("s.t", `{"id":0}`).String()
	old := event(equal, "binlog.1000001", 100, 7) + event(alter, "binlog.1000001", 200, 8) + event(equal, "binlog.1000001", 300, 9)
	next := event(equal, "other.000002", 510, 7) + event(alter, "other.000002", 520, 8) + event(equal, "other.000002", 530, 9) +
		event(equal, "other.000002", 540, 9) + event(equal, "other.000002", 550, 10)
	target.apply(snapshot + old)
	harness.Contains(t, target.apply(next), "Applied 2 row changes and 0 schema changes")
	target.apply(old + next)
	target.want("s_t", "0 1 1 1 1")
}

func TestApplyWithTheRightsInTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(harness.Root(t) + "/docs/debezium.md")
	harness.Check(t, err)
	grants := regexp.MustCompile(`(?m)^GRANT [^;]*`).FindAllString(string(manual), -1)
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		root := newEventTarget(t, flavor)
		root.Exec(t, "CREATE USER applier IDENTIFIED BY 'secret'")
		root.Exec(t, grants...)
		target := eventTarget{root.As("applier", "secret"), t, root.state}
		target.salesCommand(connectorEvents(t, "view_definer")).Output()
		s := new(eventStream).ddl("sales", "CREATE PROCEDURE p() DO 1").create("sales.t", `{"id":1}`).
			ddl("sales", "CREATE TABLE u (id INT, FOREIGN KEY (id) REFERENCES t (id))").ddl("sales", "CREATE INDEX i ON u (id)").
			ddl("sales", "RENAME TABLE u TO w").ddl("sales", "ALTER VIEW v AS SELECT id + 1 AS id FROM t").truncate("sales.w")
		target.salesCommand(strings.ReplaceAll(s.String(), `"binlog.`, `"mysql-bin.`)).Output()
		root.want("v", "2")
	})
}

// The fixture is what the first release left after the first 20 lines: in the middle of one table's snapshot,
// and between the halves of another's key change.
func TestApplyGoesOnFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	events, err := os.ReadFile("testdata/released/events.jsonl")
	harness.Check(t, err)
	dump, err := os.ReadFile("testdata/released/target.sql")
	harness.Check(t, err)
	target := newEventTarget(t, harness.MariaDB)
	target.Client(t, "mysql").Input(string(dump)).Output()
	harness.Contains(t, target.apply(string(events)), "Applied 4 row changes and 1 schema changes")
	harness.Contains(t, target.apply(string(events)), "Applied 0 row changes and 0 schema changes")
	target.want("s_keyed", "1,5,7 3,5,7")
	target.want("s_keyless", "1 1 3 4")
	target.want("s_unfinished", "1 1 1 2")
}
