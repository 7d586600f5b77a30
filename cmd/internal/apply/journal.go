package apply

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// StatementID tells one schema change from every other. The source chooses what its parts mean.
type StatementID struct {
	Source, Log    string
	Offset, Digest uint64
}

func (id StatementID) condition() string {
	return fmt.Sprintf(" WHERE source_name=%s AND log_file=%s AND log_pos=%d AND digest=%d",
		sqltext.String(id.Source), sqltext.String(id.Log), id.Offset, id.Digest)
}

// journal holds every schema change that was begun, and whether it is known to be done.
// A statement without an ID leaves nothing in it.
type journal struct {
	store     *store
	pretended map[StatementID]bool // what a dry run would have done
}

type journalEntry struct {
	begun, done  bool
	tablesBefore uint64 // the fingerprint of its tables before it began
}

func (j *journal) find(id StatementID) (journalEntry, error) {
	if id == (StatementID{}) {
		return journalEntry{}, nil
	}
	if j.pretended[id] {
		return journalEntry{begun: true, done: true}, nil
	}
	rows, err := j.store.read("SELECT done, tables_before FROM " + j.store.name(journalTable) + id.condition())
	if len(rows) == 0 {
		return journalEntry{}, err
	}
	return journalEntry{begun: true, done: rows[0][0] == "1", tablesBefore: Unsigned(rows[0][1])}, nil
}

// begin returns what marks a statement as begun.
func (j *journal) begin(id StatementID, tablesBefore uint64) []string {
	if id == (StatementID{}) || j.store.target.dryRun != nil {
		return nil
	}
	return []string{j.row(id, false, tablesBefore)}
}

func (j *journal) row(id StatementID, done bool, tablesBefore uint64) string {
	return fmt.Sprintf("REPLACE INTO %s VALUES (%s,%s,%d,%d,%d,%t,%d)", j.store.name(journalTable),
		sqltext.String(id.Source), sqltext.String(id.Log), id.Offset, id.Digest, statusFormat, done, tablesBefore)
}

func (j *journal) removal(id StatementID) string {
	return "DELETE FROM " + j.store.name(journalTable) + id.condition()
}

func (j *journal) cancel(id StatementID) error { return j.store.write(j.removal(id)) }

// finish returns what marks a statement as done, to commit with its checkpoints.
func (j *journal) finish(st Statement) []string {
	switch {
	case st.ID == StatementID{}:
		return nil
	case j.store.target.dryRun != nil:
		j.pretended[st.ID] = true
		return nil
	case st.Transient:
		return []string{j.removal(st.ID)}
	}
	return []string{j.row(st.ID, true, 0)}
}

var (
	// A restart of the server can move the counter.
	counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)
	// exchange may also match a comment, which costs only time.
	exchange = regexp.MustCompile(`(?i)\bEXCHANGE\b`)
)

// fingerprint digests all that would tell whether a statement has run. One that leaves no trace
// in it, such as TRUNCATE, does no harm by running again. It is stored, and so part of the status format.
func (j *journal) fingerprint(outline rewrite.Outline, targets []routing.Name) (uint64, error) {
	target := j.store.target
	if onSchema(outline) || target.dryRun != nil {
		return 0, nil
	}
	var parts []string
	for _, name := range targets {
		rows, err := target.Query("SHOW CREATE TABLE " + sqltext.Name(name))
		switch {
		case mysqlerr.IsNoTable(err):
			parts = append(parts, "")
		case err != nil:
			return 0, err
		default:
			parts = append(parts, counter.ReplaceAllString(rows[0][1], ""))
		}
	}
	if !swapsRows(outline) {
		return Digest(parts...), nil
	}
	for _, name := range targets {
		rows, err := target.Query("CHECKSUM TABLE " + sqltext.Name(name))
		if err != nil {
			return 0, err
		}
		parts = append(parts, rows[0][1])
	}
	return Digest(parts...), nil
}

// swapsRows reports whether tables may trade their rows and keep their definitions.
// Renames can if they go round in a circle, that is, if every name comes twice.
func swapsRows(outline rewrite.Outline) bool {
	if outline.Verb != "RENAME" {
		return len(outline.Names) > 1 && exchange.MatchString(outline.SQL)
	}
	uses := map[routing.Name]int{}
	for _, name := range outline.Names {
		uses[name]++
	}
	return !slices.ContainsFunc(outline.Names, func(name routing.Name) bool { return uses[name]%2 == 1 })
}

func onSchema(outline rewrite.Outline) bool {
	return len(outline.Names) == 1 && outline.Names[0].Table == ""
}
