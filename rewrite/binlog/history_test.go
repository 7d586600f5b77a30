package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// statementsOf returns the SQL in some events, without BEGIN and COMMIT.
func statementsOf(events [][]byte) (statements []string) {
	for _, raw := range events {
		if event.Type(raw[4]) == event.TypeQuery {
			statements = append(statements, string(must(must(event.Parse(raw, true)).Query()).SQL))
		}
	}
	return slices.DeleteFunc(statements, func(sql string) bool { return sql == "BEGIN" || sql == "COMMIT" })
}

// read passes a history's transactions from first up to end through a new stream, and returns their statements.
func read(journal *Journal, config routing.Config, log [][]byte, first, end int) ([]string, error) {
	events, transaction := [][]byte{log[0]}, -1
	for _, raw := range log[1:] {
		if event.Type(raw[4]) == event.TypeGTID {
			transaction++
		}
		if first <= transaction && transaction < end {
			events = append(events, raw)
		}
	}
	out, err := translate(newStream(journal, config), servedAs("binlog.000001", events)...)
	return statementsOf(out), err
}

func wantLast(t *testing.T, statements []string, want string) {
	t.Helper()
	if got := statements[len(statements)-1]; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReplicaThatPausedGetsTheLedgerOfItsTime(t *testing.T) {
	log := history("CREATE DATABASE sales", "CREATE TABLE sales.a (n INT)", "CREATE TABLE sales.b (n INT)",
		"DROP DATABASE sales", "CREATE DATABASE sales", "CREATE TABLE sales.c (n INT)",
		"CREATE TABLE sales.d (n INT)", "CREATE TABLE crm.a (n INT)", "DROP DATABASE sales")
	journal := openJournal(t, t.TempDir())
	must(read(journal, archive, log, 0, 3))
	must(read(journal, archive, log, 6, 7)) // another replica joins later
	wantLast(t, must(read(journal, archive, log, 3, 4)), "DROP TABLE IF EXISTS `archive`.`old_a`, `archive`.`old_b`")
	// The real ledger has learnt what happened in between: a is free, and c is there.
	wantLast(t, must(read(journal, archive, log, 4, 9)), "DROP TABLE IF EXISTS `archive`.`old_c`, `archive`.`old_d`")
}

func TestReplayedStatementsMendALedgerAdoptedFromAnOldReplica(t *testing.T) {
	log := history("CREATE DATABASE sales", "CREATE TABLE sales.a (n INT)",
		"CREATE TABLE sales.b (n INT)", "DROP TABLE sales.a", "CREATE TABLE sales.c (n INT)",
		"CREATE TABLE crm.a (n INT)", "DROP DATABASE sales")
	journal := openJournal(t, t.TempDir())
	must(read(journal, archive, log, 0, 2))
	then := journal.Ledger().Entries()
	must(read(journal, archive, log, 2, 5))
	must(0, commit(journal.Ledger(), routing.Change{Release: journal.Ledger().Entries(), Claim: then}))
	wantLast(t, must(read(journal, archive, log, 2, 7)), "DROP TABLE IF EXISTS `archive`.`old_b`, `archive`.`old_c`")
}

func TestLostFolderIsNoticed(t *testing.T) {
	for _, steps := range [][]string{{"sales.a", "DROP DATABASE IF EXISTS sales"}, {"other.a", "DROP DATABASE sales"}} {
		var notices []string
		journal := openJournal(t, t.TempDir())
		stream := newStream(journal, archive)
		stream.options.Notice = func(text string) { notices = append(notices, text) }
		_, err := translate(stream, numbered(history(steps...), 70, 71)...)
		if !errors.Is(err, rewrite.ErrNotOwned) || !containsAll(strings.Join(notices, ""), "folder is empty", "check --adopt") {
			t.Errorf("%s: got %v, with the notices %q", steps, err, notices)
		}
	}
	// Scripts begin like this, whether or not there is such a schema.
	must(read(openJournal(t, t.TempDir()), archive, history("DROP DATABASE IF EXISTS sales"), 0, 1))
}

func TestJournalGrowsInStepWithTemporaryTables(t *testing.T) {
	const tables = 400
	var steps []string
	for i := range tables {
		steps = append(steps, fmt.Sprintf("CREATE TEMPORARY TABLE sales.t%d (n INT)", i))
	}
	log := history(append(steps, "DROP TEMPORARY TABLE sales.t7", "DELETE FROM sales.t7", "DELETE FROM sales.t8")...)
	dir := t.TempDir()
	journal := openJournal(t, dir)
	journal.db.NoSync = true
	config := ignoring("delete")
	must(read(journal, config, log, 0, tables+1))
	if size := must(os.Stat(filepath.Join(dir, journalFile))).Size(); size > 2000*tables {
		t.Errorf("the journal has %d bytes", size)
	}
	if got := must(read(journal, config, log, tables+1, tables+3)); len(got) != 1 || !strings.Contains(got[0], "old_t8") {
		t.Errorf("got %q", got)
	}
}

func ignoring(events ...string) routing.Config {
	config := archive
	config.EventFilters = []routing.EventFilter{{Matcher: []string{"sales.*"}, IgnoreEvent: events}}
	return config
}

func TestFilterMayNotShiftColumns(t *testing.T) {
	for _, c := range []struct {
		ignored, statements string
		stops               bool
	}{
		{"drop column", "ALTER TABLE sales.t DROP a", true},
		{"modify column", "ALTER TABLE sales.t MODIFY a INT FIRST", true},
		{"modify column", "ALTER TABLE sales.t RENAME COLUMN a TO z", false},
		{"add column", "ALTER TABLE sales.t ADD c INT AFTER a", true},
		{"add column", "ALTER TABLE sales.t ADD c INT", false},
		{"multi schema change", "ALTER TABLE sales.t ADD c INT, ADD d INT", true},
		{"alter table", "ALTER TABLE sales.t DROP a", true},
		{"alter table", "ALTER TABLE sales.t ADD INDEX (a)", false},
		{"modify table charset and collate", "ALTER TABLE sales.t CONVERT TO CHARACTER SET latin1", true},
		{"rename table", "CREATE TABLE sales.u (b INT);RENAME TABLE sales.t TO sales.old, sales.u TO sales.t", true},
		{"drop table,create table", "INSERT INTO sales.t VALUES (1, 2);DROP TABLE sales.t;CREATE TABLE sales.t (b INT)", true},
		{"drop column,all dml", "ALTER TABLE sales.t DROP a", false},
		{"all ddl", "ALTER TABLE sales.t DROP a", false},
	} {
		log := history(strings.Split("CREATE TABLE sales.t (a INT, b INT);"+c.statements, ";")...)
		_, err := read(openJournal(t, t.TempDir()), ignoring(strings.Split(c.ignored, ",")...), log, 0, 9)
		if errors.Is(err, rewrite.ErrCannotFilter) != c.stops || err != nil && !c.stops {
			t.Errorf("%s, ignoring %s: %v", c.statements, c.ignored, err)
		}
	}
}

func TestSeveralStatementsComeOutTheSameAfterACrash(t *testing.T) {
	log := history("CREATE DATABASE sales", "CREATE DATABASE crm", "CREATE TABLE sales.t (n INT)", "DROP TABLE sales.t",
		"CREATE TABLE crm.t (n INT)", "CREATE VIEW crm.v AS SELECT 1", "DROP DATABASE crm")
	for stop := range log {
		dir := t.TempDir()
		before := must(translate(newStream(openJournal(t, dir), ignoring("drop table")), log[:stop+1]...))
		copied := t.TempDir() // the files as kill -9 would leave them
		must(0, os.CopyFS(copied, os.DirFS(dir)))
		after := must(translate(newStream(openJournal(t, copied), ignoring("drop table")), log...))
		sameEvents(t, after[:len(before)], before)

		var own []uint64
		for _, raw := range after {
			gtid, _, _ := must(event.Parse(raw, true)).GTID()
			if gtid.Sequence != 0 && !bytes.HasPrefix(gtid.UUID[:], []byte("sixteen")) {
				own = append(own, gtid.Sequence)
			}
		}
		statements := strings.Join(statementsOf(after), "; ")
		if !slices.Equal(own, []uint64{1, 2}) || !containsAll(statements,
			"RENAME TABLE `archive`.`old_t` TO `archive`.`old_t_2", "DROP TABLE IF EXISTS `archive`.`old_t`; DROP VIEW") {
			t.Fatalf("got the GTIDs %v for %s", own, statements)
		}
	}
}
