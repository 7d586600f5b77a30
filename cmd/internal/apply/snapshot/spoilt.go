package snapshot

import (
	"errors"
	"fmt"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// ErrUnsteady is a source whose DDL spoils every snapshot.
const ErrUnsteady routing.Cause = "ErrSourceKeepsChanging"

// A copy gives up after so many spoilt rounds: because of one table, and in all.
const (
	maxSpoiltByTable = 10
	maxSpoilt        = 50
)

// overlapError is DDL that has made a round's snapshot useless. Its table is the zero name if that is not known.
type overlapError struct{ table routing.Name }

func (e overlapError) Error() string {
	if e.table == (routing.Name{}) {
		return "DDL ran on the source during the copy"
	}
	return "DDL ran on the source during the copy of " + e.table.String()
}

// readError is the source's refusal to read a table.
type readError struct {
	table routing.Name
	err   error
	// fatal says that the reader has lost its snapshot, so that the round cannot go on with other tables.
	fatal bool
}

func (e readError) Error() string {
	return fmt.Sprintf("cannot read %s on the source: %v", e.table, e.err)
}
func (e readError) Unwrap() error { return e.err }

// isSurvivable reports whether an error leaves a worker fit for other tables.
func isSurvivable(err error) bool {
	read, refused := errors.AsType[readError](err)
	return refused && !read.fatal
}

// spoiler reports whether a round's error calls for a new one, and which table is to blame. That is so after DDL
// in the log, and wherever a statement has lost to another, as a deadlock's victim does. No statement is repeated
// by itself, since its loss may have ended the snapshot.
func spoiler(err error) (table routing.Name, spoilt bool) {
	if overlap, overlapped := errors.AsType[overlapError](err); overlapped {
		return overlap.table, true
	}
	read, _ := errors.AsType[readError](err)
	return read.table, mysqlerr.IsContention(err)
}

// spoilage counts a copy's spoilt rounds.
type spoilage struct {
	rounds  int
	byTable map[routing.Name]int
}

// add returns an error once another round is not worth trying.
func (s *spoilage) add(table routing.Name, cause error) error {
	s.rounds++
	s.byTable[table]++
	const wayOn = "the rows so far are kept, so start again while the source's DDL is paused"
	switch {
	case table != routing.Name{} && s.byTable[table] >= maxSpoiltByTable:
		return fmt.Errorf("%w: %s gets DDL faster than it can be copied, which has spoilt %d snapshots; %s, or %s",
			ErrUnsteady, table, s.byTable[table], wayOn, leaveItOut)
	case s.rounds >= maxSpoilt:
		// The cause is kept as text, so that it does not pass for one that is worth another try.
		return fmt.Errorf("%w: %d snapshots were spoilt, the last because %s; %s, or leave out the tables that get it",
			ErrUnsteady, s.rounds, cause.Error(), wayOn)
	}
	return nil
}
