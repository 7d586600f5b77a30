package binlog

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tableroute/tableroute/routing"
)

// released returns a file of testdata/released: a MariaDB log, and the state folder and output of the first
// release's relay, which read it up to its last statement, a DROP DATABASE that it left to the operator.
func released(name string) []byte {
	packed := must(os.ReadFile(filepath.Join("testdata", "released", name+".gz")))
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(packed)))))
}

func releasedFolder(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{journalFile, "ledger.db"} {
		must(0, os.WriteFile(filepath.Join(dir, name), released(name), 0o600))
	}
	return dir
}

func TestReleasedJournalGivesTheSameEvents(t *testing.T) {
	config := archive
	config.EventFilters = []routing.EventFilter{{Matcher: []string{"*.*"}, IgnoreEvent: []string{"delete"}}}
	log, want := cutLog(released("source.binlog")[4:]), cutLog(released("routed.binlog")[4:])
	journal := openJournal(t, releasedFolder(t))
	read := func(events [][]byte) [][]byte {
		stream := newStreamFrom(journal, config, "10.11.0-MariaDB")
		return must(translate(stream, servedAs("binlog.000001", events)...))[1:]
	}

	got := read(log)
	sameEvents(t, got[:len(want)], want)
	if rest := string(bytes.Join(got[len(want):], nil)); !containsAll(rest, "`archive`.`old_u`", "DROP VIEW", "COMMIT") {
		t.Errorf("DROP DATABASE became %q", rest)
	}

	// Only the journal knows that this table is temporary, and so not filtered.
	deletion := slices.IndexFunc(log, func(raw []byte) bool { return bytes.Contains(raw, []byte("DELETE FROM sales.staged")) })
	got = read([][]byte{log[0], log[deletion-1], log[deletion]})
	if last := string(got[len(got)-1]); !containsAll(last, "DELETE FROM `archive`.`old_staged`") {
		t.Errorf("got %q", last)
	}
}

func TestTruncatedJournalIsAnError(t *testing.T) {
	for _, size := range []int64{0, 100, 8192, 16384} {
		dir := releasedFolder(t)
		must(0, os.Truncate(filepath.Join(dir, journalFile), size))
		_, err := OpenJournal(t.Context(), dir)
		if err == nil || !containsAll(err.Error(), "ErrLedgerUnavailable", "damaged", "check --adopt") {
			t.Errorf("at %d bytes: %v", size, err)
		}
	}
}
