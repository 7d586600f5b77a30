package debezium

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// journal is the apply_ddl table: every schema change that was begun, and whether it is known to be done.
// A position alone would not do, since a snapshot's statements share one, and each may concern several tables.
type journal struct {
	*store
	pretended map[entryKey]bool // what a dry run would have done
}

type entryKey struct {
	source, file   string
	offset, digest uint64
}

type entry struct {
	begun, done  bool
	tablesBefore uint64 // the digest of its tables before it began
}

func newJournal(s *store) journal { return journal{s, map[entryKey]bool{}} }

func (k entryKey) condition() string {
	return fmt.Sprintf(" WHERE source_name=%s AND log_file=%s AND log_pos=%d AND digest=%d", sqltext.String(k.source), sqltext.String(k.file), k.offset, k.digest)
}

func (j journal) find(k entryKey) (entry, error) {
	if j.pretended[k] {
		return entry{begun: true, done: true}, nil
	}
	rows, err := j.read("SELECT done, tables_before FROM " + j.journal + k.condition())
	if len(rows) == 0 {
		return entry{}, err
	}
	return entry{begun: true, done: rows[0][0] == "1", tablesBefore: number(rows[0][1])}, nil
}

func (j journal) begin(k entryKey, tablesBefore uint64) error {
	return j.write(fmt.Sprintf("REPLACE INTO %s VALUES (%s,%s,%d,%d,%d,FALSE,%d)",
		j.journal, sqltext.String(k.source), sqltext.String(k.file), k.offset, k.digest, statusFormat, tablesBefore))
}

func (j journal) cancel(k entryKey) error { return j.write("DELETE FROM " + j.journal + k.condition()) }

// finish marks a change as done, in one transaction with its tables' progress.
func (j journal) finish(k entryKey, tables []*table) error {
	if j.readOnly {
		j.pretended[k] = true
	}
	statements := []string{"BEGIN", "UPDATE " + j.journal + " SET done=TRUE" + k.condition()}
	for _, t := range tables {
		statements = append(statements, j.saving(t, t.progress))
	}
	for _, s := range append(statements, "COMMIT") {
		if err := j.write(s); err != nil {
			return err
		}
	}
	return nil
}
