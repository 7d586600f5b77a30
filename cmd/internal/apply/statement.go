package apply

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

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
	case isContention(err):
		return startOver(err)
	case mysqlerr.IsRefusal(err):
		return fmt.Errorf("%w: %w", ErrRow, withoutValues(err))
	}
	return err
}

// Defined reports whether the journal has a schema change as done.
func (w *Writer) Defined(id StatementID) (bool, error) {
	entry, err := w.journal.find(id)
	return entry.done, err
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
	case analysis.Skipped:
		outcome = Filtered
	case analysis.Automatic:
		w.leaveOut(st, analysis, "it is about a trigger or scheduled event, whose effects come as row changes")
	case analysis.Defines:
		st.SQL = analysis.SQL
		outcome, err = (&schemaChange{w, st, analysis}).apply()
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

// schemaChange is one DDL statement on its way to the target.
type schemaChange struct {
	writer    *Writer
	statement Statement
	analysis  rewrite.Analysis
}

// alreadyDone is what schemas and routines, which no fingerprint covers, answer to a second try.
var alreadyDone = []uint16{
	mysql.ER_DB_CREATE_EXISTS, mysql.ER_DB_DROP_EXISTS,
	mysql.ER_SP_ALREADY_EXISTS, mysql.ER_SP_DOES_NOT_EXIST,
}

// apply runs the statement between two entries in the journal. If an earlier process ended between
// them, the tables tell whether it ran: they look as they did before, or they do not.
func (c *schemaChange) apply() (Outcome, error) {
	w, st := c.writer, c.statement
	known, err := w.journal.find(st.ID)
	if known.done || err != nil {
		return Repeated, err
	}
	defer w.tables.forget() // all, since a statement that cannot be read does not tell which it changes
	targets, err := c.targets()
	if err != nil {
		return Unchanged, err
	}
	now, err := w.journal.fingerprint(c.analysis.Outline, targets)
	if err != nil {
		return Unchanged, err
	}
	// DROP DATABASE takes several steps, and can safely take them again.
	if known.begun && known.tablesBefore != now && !onSchema(c.analysis.Outline) {
		return Repeated, c.finish()
	}
	if st.Check != nil {
		if err := st.Check(); err != nil {
			return Unchanged, err
		}
	}
	if err := w.journal.begin(st.ID, now); err != nil {
		return Unchanged, err
	}
	err = w.session.run(st)
	switch {
	case err == nil:
		return Applied, c.finish()
	case known.begun && mysqlerr.HasCode(err, alreadyDone...):
		return Repeated, c.finish()
	case mayHaveRun(err):
		return Unchanged, fmt.Errorf("%w; the next run finds out whether the statement ran", err)
	}
	return Unchanged, errors.Join(refusedDDL(err), w.journal.cancel(st.ID))
}

func refusedDDL(err error) error {
	return fmt.Errorf("%w: %w; mend the target, or leave the statement out with an ignore-sql filter",
		ErrDDL, withoutValues(err))
}

// targets returns where the tables that the statement changes are, once for each mention.
func (c *schemaChange) targets() (targets []routing.Name, err error) {
	w := c.writer
	for _, source := range c.analysis.Names {
		if source == (routing.Name{Schema: w.store.schema}) && c.analysis.Verb == "DROP" {
			return nil, fmt.Errorf("%w: the source drops a schema named like the one that holds the status; "+
				"filter it out, or choose another --status-schema", ErrStatus)
		}
		if source.Table == "" || !w.router.InScope(source) {
			continue
		}
		target, err := w.tables.route(source)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// finish commits the journal's entry together with the checkpoints, and with any further statements.
func (c *schemaChange) finish(statements ...string) error {
	w, st := c.writer, c.statement
	for _, sql := range append(statements, w.journal.finish(st)...) {
		if err := w.pipeline.addSQL(nil, sql); err != nil {
			return err
		}
	}
	if err := w.End(st.At, st.Time, st.Checkpoints...); err != nil {
		return err
	}
	w.meter.schemaChanged()
	return w.Flush()
}
