package replay

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog/catalogtest"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
)

func stateAfter(script string) (s State) {
	for sql := range strings.SplitSeq(script, "; ") {
		s, _ = s.after(&record.Request{Statement: catalogtest.Analyze(sql).Profile, Command: query(sql)})
	}
	return s
}

func TestWhatRestoresAConnection(t *testing.T) {
	for script, want := range map[string]string{
		"USE a; SET autocommit = 0; DELETE FROM t; SET autocommit = 1; USE b": "SET autocommit = 1; USE b",
		"SET @a = 1; SET @b = @a; SET @a = 2":                                 "SET @a = 1; SET @b = @a; SET @a = 2",
		"USE a; PREPARE p FROM 'DO 1'; USE b":                                 "USE a; PREPARE p FROM 'DO 1'; USE b",
		"SET TRANSACTION READ ONLY; SET @a = f(1); SET NAMES latin1":          "SET NAMES latin1",
		"SET sql_mode = LOWER(@@sql_mode)":                                    "SET sql_mode = LOWER(@@sql_mode)",
	} {
		stored, err := json.Marshal(stateAfter(script))
		var restored State
		if err != nil || json.Unmarshal(stored, &restored) != nil {
			t.Fatalf("%s: cannot store %s: %v", script, stored, err)
		}
		var got []string
		for _, r := range restored.Log {
			got = append(got, string(r.Command[1:]))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestTemporaryTablesAreFollowed(t *testing.T) {
	s := stateAfter("CREATE TEMPORARY TABLE a (n INT); CREATE TEMPORARY TABLE b (n INT); " +
		"CREATE TABLE c (n INT); DROP TABLE a")
	if len(s.Temporary) != 1 || s.Temporary[0].Table != "b" {
		t.Errorf("got %v", s.Temporary)
	}
}

func TestTheJournalOutlivesACrash(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	crashed, err := OpenJournal(path)
	if err != nil {
		t.Fatal(err)
	}
	defer crashed.Close()
	for _, err := range []error{
		crashed.note(10, committed), crashed.note(20, committed), crashed.Trim(20), crashed.note(30, committing),
		crashed.note(40, committing), crashed.note(40, notCommitted),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	j, err := OpenJournal(path)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	got := []stage{j.stageOf(10), j.stageOf(20), j.stageOf(30), j.stageOf(40)}
	if !slices.Equal(got, []stage{notCommitted, committed, committing, notCommitted}) || !j.isResumed(25) ||
		j.isResumed(41) {
		t.Errorf("got %v, up to %d", got, j.resumedUpTo)
	}
}
