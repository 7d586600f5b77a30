package apply

import (
	"fmt"
	"time"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// Statement is one statement of a source, with the source's names.
type Statement struct {
	SQL    string
	Schema string // the default
	// Settings are assignments to session variables for this statement alone, such as "time_zone='+02:00'".
	Settings []string
	// Context gives the SQL mode and charset that the settings put in force, for reading the text.
	Context rewrite.Context
	At      Position
	// Time is when the source ran it, if that is known. It is the statement's NOW(), and its time in a history.
	Time time.Time

	// The rest is for Define.

	// ID is its key in the journal. A statement without one may run again after a crash.
	ID StatementID
	// Transient says that the checkpoints keep it from coming again, so that the journal can forget it.
	Transient bool
	// Check, if not nil, is called before the statement runs, and may refuse it.
	Check func() error
	// Checkpoints commit with the journal's last word on it, unless the journal had that already.
	Checkpoints []Checkpoint
	// Restores marks the statements with which a snapshot rebuilds a table. What they remove is not history.
	Restores bool
}

// Outcome is what became of a schema change.
type Outcome uint8

// The outcomes, from least to most.
const (
	Unchanged Outcome = iota // it is not for the target, like a trigger or a grant
	Filtered
	Repeated // it had been applied before
	Applied
)

// Execute runs a statement that changes rows, or one about a savepoint, in the open transaction.
func (w *Writer) Execute(st Statement) error {
	analysis, err := w.session.analyze(st)
	if err != nil || analysis.Skipped {
		return placed(st.At, err)
	}
	for _, source := range append(analysis.Writes, analysis.Reads...) {
		policy, err := w.router.Policy(source)
		if err == nil && policy != (routing.Policy{}) {
			err = fmt.Errorf("%w: %s has a history, merge or conflict rule, which needs rows and not a statement; "+
				"set binlog_format=ROW on the source", ErrRow, source)
		}
		if err != nil {
			return placed(st.At, err)
		}
	}
	if err := w.pipeline.begin(); err != nil {
		return err
	}
	return placed(st.At, refusedRows(w.session.run(st)))
}

// refusedRows explains the failure of a statement that was run at once, in the open transaction.
func refusedRows(err error) error {
	switch {
	case mysqlerr.IsContention(err):
		return startOver(err)
	case mysqlerr.IsServerError(err):
		return fmt.Errorf("%w: %w", ErrRow, withoutValues(err))
	}
	return err
}

// Defined reports whether the journal has a schema change as done.
func (w *Writer) Defined(id StatementID) (bool, error) {
	entry, err := w.journal.find(id)
	return entry.done, err
}

// Begun reports whether the journal has a schema change at all.
func (w *Writer) Begun(id StatementID) (bool, error) {
	entry, err := w.journal.find(id)
	return entry.begun, err
}

// Define applies a schema change exactly once, after all that came before it. No change may be open.
// It makes every plan stale.
func (w *Writer) Define(st Statement) (Outcome, error) {
	if err := w.pipeline.settle(); err != nil {
		return Unchanged, err
	}
	analysis, err := w.session.analyze(st)
	if err != nil {
		return Unchanged, placed(st.At, err)
	}
	outcome := Unchanged
	switch {
	case analysis.Verb == "USE", analysis.Verb == "" && !analysis.Defines:
	case analysis.Skipped && analysis.Verb == "DROP" && !st.Restores:
		return Filtered, placed(st.At, w.skipDrop(st, analysis))
	case analysis.Skipped:
		outcome = Filtered
	case analysis.Automatic:
		w.leaveOut(st, analysis, "it is about a trigger or scheduled event, whose effects come as row changes")
	case analysis.Defines:
		st.SQL = analysis.SQL
		outcome, err = (&schemaChange{w, st, analysis, history.Read(st.SQL, analysis.Names)}).apply()
		return outcome, placed(st.At, err)
	case len(analysis.Names) == 0:
		w.leaveOut(st, analysis, "it changes no schema, table or stored program")
	default:
		return Unchanged, placed(st.At, fmt.Errorf("%w: %s is not a schema change; set binlog_format=ROW on the source",
			ErrDDL, analysis.Verb))
	}
	return outcome, w.End(st.At, st.Time, st.Checkpoints...)
}

func (w *Writer) leaveOut(st Statement, analysis rewrite.Analysis, reason string) {
	w.store.notice(fmt.Sprintf("the %s statement at %s is not run, since %s", analysis.Verb, st.At, reason))
}
