package debezium

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/integration/internal/harness"
)

func TestApplySnapshotLeavesOtherSourcesAlone(t *testing.T) {
	t.Parallel()
	harness.EachFlavor(t, func(t *testing.T, flavor harness.Flavor) {
		target := newEventTarget(t, flavor)
		s := new(eventStream).snapshot("crm", "people (id INT)").read("crm.people", `{"id":1}`).
			snapshot("sales", "orders (id INT)", "old (id INT)").read("sales.orders", `{"id":2}`).
			snapshot("sales", "orders (id INT)").read("sales.orders", `{"id":3}`)
		for range 2 {
			target.apply(s.String())
			harness.Equal(t, target.Column(t, "SHOW TABLES FROM archive"), []string{"crm_people", "sales_orders"})
			target.want("crm_people", "1")
			target.want("sales_orders", "3")
		}
	})
}

func TestApplySnapshotsInPieces(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	target.Exec(t, "CREATE DATABASE archive")
	// Each step is a run, whose input is a list of ids; "|" starts the snapshot again, "+" moves to a later one, "$" marks the last row,
	// and "@" gives the time at which the connector handled a row.
	for i, c := range []struct{ name, key, steps, want, stop string }{
		{"continued", "", "1 1; 2 1; 1 1 2 1 3", "1 1 1 2 3", ""},
		{"a prefix again", "", "1 2 3; 1 2; 1 2 3 3", "1 2 3 3", ""},
		{"twice in one run", "", "1 1 2$ 1 1 2$", "1 1 2", ""},
		{"the end of a finished one again", "", "1 2 3$; 2 3$", "1 2 3", ""},
		{"started again", "", "1 2 | 1 2 3; 1 2 | 1 2 3", "1 2 3", ""},
		{"abandoned for a later one", "", "1 2 + 2 3; 1 2 + 2 3", "2 3", ""},
		{"overlap without a key", "", "1 2 3; 3 4", "1 2 3", "feed the snapshot from its first row"},
		{"other rows without a key", "", "1 2 3; 1 4", "1 2 3", "has other rows"},
		{"twice in one run, unmarked", "", "1@1 1@1 2@2 1@1 1@1 2@2 3@3; 1@1 1@1 2@2 1@1 1@1 2@2 3@3", "1 1 2 3", ""},
		{"back to the middle in one run", "", "1@1 2@2 3@3 2@2 3@3 4@4", "1 2 3", "feed the snapshot from its first row"},
		{"a clock that is set back", "", "1@5 2@6 3@1 3@2; 1@5 2@6 3@1 3@2 4@3", "1 2 3 3 4", ""},
		{"a row without a time", "", "1@5 1 2@6 2", "1 1 2 2", ""},
		{"started again with other rows in a new run", "PRIMARY KEY", "1 3 4; | 1 2 3 4 5", "1 2 3 4 5", ""},
		{"an overlap, then none", "PRIMARY KEY", "1 2 3 2 3 4 5; 1 2 3 4 5", "1 2 3 4 5", ""},
		{"overlap with a key", "PRIMARY KEY", "1 2 3; 3 4; 1 2 3 4 5", "1 2 3 4 5", ""},
		{"started again with other rows", "PRIMARY KEY", "1 3 4 1 2 3 4 5; 1 3 4 1 2 3 4 5", "1 2 3 4 5", ""},
		{"abandoned with a key", "PRIMARY KEY", "1 2 + | 2 3", "2 3", ""},
		{"abandoned, with the same first row", "PRIMARY KEY", "1 2 + 1 3", "1 3", ""},
		{"parts at several positions", "PRIMARY KEY", "1 2 + 3 + 4", "1 2 3 4", ""},
		{"such parts without a key", "", "1 + 2", "1", "they would be doubled"},
		{"a finished one stays", "PRIMARY KEY", "1 2$ + 3$", "1 2 3", ""},
	} {
		t.Log(c.name)
		table := fmt.Sprint("t", i)
		target.Exec(t, fmt.Sprintf("CREATE TABLE archive.s_%s (id INT %s)", table, c.key))
		steps := strings.Split(c.steps, ";")
		for n, step := range steps {
			if input := snapshotPiece("s."+table, step); n == len(steps)-1 && c.stop != "" {
				target.wantStop(input, "ErrSnapshotAmbiguous", c.stop)
			} else {
				target.apply(input)
			}
		}
		target.want("s_"+table, c.want)
	}
}

func snapshotPiece(table, description string) string {
	s, mark := new(eventStream), "true"
	for word := range strings.FieldsSeq(description) {
		row, last := strings.CutSuffix(word, "$")
		id, time, _ := strings.Cut(row, "@")
		switch {
		case word == "|":
			mark = "first"
			continue
		case word == "+":
			s.next()
			continue
		case last:
			mark = "last"
		}
		s.time, _ = strconv.Atoi(time)
		s.at(0, mark, "r", table, "null", `{"id":`+id+`}`)
		mark = "true"
	}
	return s.String()
}

func TestApplyEqualSnapshotRowsWithOneTime(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MariaDB)
	target.Exec(t, "CREATE DATABASE archive", "CREATE TABLE archive.s_coarse (id INT)",
		"CREATE TABLE archive.s_fine (id INT)", "CREATE TABLE archive.s_keyed (id INT PRIMARY KEY)")
	result := target.command(snapshotPiece("s.coarse", "1@5 2@5 1@5")).Run()
	harness.Equal(t, result.Code, 0)
	harness.Contains(t, result.Stderr, "equal rows with the same time")
	target.want("s_coarse", "1 1 2")

	rows := "|"
	for id := range 20 {
		rows += fmt.Sprintf(" %d@17000000000001%02d", id, id)
	}
	inMicroseconds := func(table string) string {
		return strings.ReplaceAll(snapshotPiece(table, rows+" 19@1700000000000119"), "ts_ms", "ts_us")
	}
	target.apply(inMicroseconds("s.keyed"))
	for range 2 {
		target.wantStop(inMicroseconds("s.fine"), "line 21: ErrSnapshotAmbiguous", "sent twice")
		harness.Equal(t, target.Value(t, "SELECT COUNT(*) FROM archive.s_fine"), "20")
	}
}

func TestApplySnapshotKeepsWhatFiltersKept(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	target.Exec(t, "CREATE DATABASE archive")
	for i, filter := range []string{
		`ignore-event = ["delete"]`, `ignore-event = ["truncate table"]`, `ignore-event = ["drop table"]`, `ignore-sql = ["^TRUNCATE"]`,
	} {
		t.Log(filter)
		config := harness.File(t, "filters.toml", "[[filter.event-filters]]\nmatcher = ['s.*']\n"+filter)
		keyed, keyless := fmt.Sprint("keyed", i), fmt.Sprint("keyless", i)
		target.Exec(t, "CREATE TABLE archive.s_"+keyed+" (id INT PRIMARY KEY)", "CREATE TABLE archive.s_"+keyless+" (id INT)")
		target.apply(snapshotPiece("s."+keyed, "1 2 + 1 3"), "--config", config)
		target.want("s_"+keyed, "1 2 3")
		result := target.command(snapshotPiece("s."+keyless, "1 2$ + 1$"), "--config", config).Run()
		harness.Contains(t, result.Stderr, "ErrSnapshotAmbiguous", "add a key")
		target.want("s_"+keyless, "1 2")
	}
}

// The way that docs/debezium.md gives to keep a copy through a snapshot of only some rows.
func TestApplyPartialSnapshotBehindFilters(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	s := new(eventStream).snapshot("s", "t (id INT PRIMARY KEY)").read("s.t", numberedRows(1, 2)...)
	target.apply(s.String())
	config := harness.File(t, "filters.toml", `
[[filter.event-filters]]
matcher = ["s.*"]
ignore-event = ["drop schema", "create schema", "drop table", "create table"]
`)
	target.apply(s.snapshot("s", "t (id INT PRIMARY KEY)").read("s.t", numberedRows(1, 3)...).String(), "--config", config)
	target.want("s_t", "1 2 3")
}

func TestApplySnapshotWithoutAPosition(t *testing.T) {
	t.Parallel()
	target := newEventTarget(t, harness.MySQL)
	target.Exec(t, "CREATE DATABASE archive", "CREATE TABLE archive.s_keyed (id INT PRIMARY KEY)", "CREATE TABLE archive.s_keyless (id INT)")
	const event = `{"op":"r","after":{"id":%d},"source":{"name":"shop","snapshot":"false","db":"s","table":%q,"server_id":0,"file":"","pos":0,"row":0}}`
	s := new(eventStream)
	for id := range 3 {
		s.add(fmt.Sprintf(event, id, "keyed")).add(fmt.Sprintf(event, id, "keyless"))
	}
	target.apply(s.between(0, 4))
	target.wantStop(strings.Replace(s.String(), `"shop"`, `"other"`, 1), "line 1: ErrEventPosition")
	target.wantStop(strings.Replace(s.String(), `"r"`, `"c"`, 1), "line 1: ErrBadEvent: field source.file")
	s.delete("s.keyed", `{"id":0}`).delete("s.keyless", `{"id":0}`)
	for range 2 {
		target.apply(s.String())
		target.want("s_keyed", "1 2")
		target.want("s_keyless", "1 2")
	}
}
