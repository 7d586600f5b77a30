package debezium

import (
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

// Routed events, applied without rules, must give what the source's events give with them.
func TestEventsAgreeWithApply(t *testing.T) {
	t.Parallel()
	s := new(eventStream).snapshot("crm", "people (id INT PRIMARY KEY)").read("crm.people", numberedRows(1, 2)...).
		snapshot("sales", "orders (id INT)", "stale (id INT)").read("sales.orders", numberedRows(9)...).
		snapshot("sales", "orders (id INT PRIMARY KEY, person INT, FOREIGN KEY (person) REFERENCES crm.people (id))", "notes (id INT)").
		read("sales.orders", numberedRows(3, 4)...).changeKey("sales.orders", `{"id":3}`, `{"id":5}`).
		ddl("sales", "CREATE VIEW big AS SELECT orders.id FROM orders WHERE id > 4; RENAME TABLE notes TO memos").
		create("sales.memos", `{"id":6}`)
	for _, c := range []struct{ route, want string }{
		{"nothing.*=else", "crm.people=1,2 sales.big=5 sales.memos=6 sales.orders=4,5"},
		{"*.*=archive.{schema}_{table}", "archive.crm_people=1,2 archive.sales_big=5 archive.sales_memos=6 archive.sales_orders=4,5"},
		{"sales.*=archive", "archive.big=5 archive.memos=6 archive.orders=4,5 crm.people=1,2"},
		{"sales.orders=archive", "archive.orders=4,5 crm.people=1,2 sales.big=5 sales.memos=6"},
		{"sales.*=*.{table}_copy", "crm.people=1,2 sales.big_copy=5 sales.memos_copy=6 sales.orders_copy=4,5"},
	} {
		routed := harness.Tableroute(t, "events", "--route", c.route, harness.File(t, "events.jsonl", s.String())).Output()
		for name, run := range map[string]struct{ input, route string }{"apply": {s.String(), c.route}, "events": {routed, "nothing.*=else"}} {
			t.Run(name+" "+c.route, func(t *testing.T) {
				server := harness.Shared(t, harness.MySQL)
				harness.Tableroute(t, "apply", "--route", run.route, "--target", server.URL(), "--state-dir", harness.Dir(t)).Input(run.input).Output()
				var got []string
				for _, table := range slices.DeleteFunc(server.Tables(t), func(table string) bool { return strings.HasPrefix(table, "tableroute.") }) {
					got = append(got, table+"="+server.Value(t, "SELECT GROUP_CONCAT(id ORDER BY id) FROM "+table))
				}
				harness.Equal(t, strings.Join(got, " "), c.want)
			})
		}
	}
}

func TestEventsRememberOwnersInTheStateFolder(t *testing.T) {
	t.Parallel()
	state := harness.Dir(t)
	events := func(table string) *harness.Cmd {
		return harness.Tableroute(t, "events", "--route", "*.*=archive", "--state-dir", state).Input(new(eventStream).create(table, "{}").String())
	}
	harness.Contains(t, events("east.t").Output(), `"db":"archive"`)
	result := events("west.t").Run()
	harness.Equal(t, result.Code, 1)
	harness.Equal(t, result.Stdout, "")
	harness.Contains(t, result.Stderr, "line 1: ErrTableRouteConflict", "east.t")
}
