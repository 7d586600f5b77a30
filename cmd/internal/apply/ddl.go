package apply

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/routing"
)

// schemaChange is one DDL statement on its way to the target.
type schemaChange struct {
	writer    *Writer
	statement Statement
	analysis  rewrite.Analysis
	text      history.Statement
}

// alreadyDone is what schemas and routines, which no fingerprint covers, answer to a second try.
var alreadyDone = []uint16{
	mysql.ER_DB_CREATE_EXISTS, mysql.ER_DB_DROP_EXISTS,
	mysql.ER_SP_ALREADY_EXISTS, mysql.ER_SP_DOES_NOT_EXIST,
}

func (c *schemaChange) apply() (Outcome, error) {
	w, st := c.writer, c.statement
	known, err := w.journal.find(st.ID)
	if known.done || err != nil {
		return Repeated, err
	}
	defer w.tables.forget() // all, since a statement that cannot be read does not tell which it changes
	if !known.begun {
		if err := w.session.tendKept(st); err != nil {
			return Unchanged, err
		}
	}
	targets, err := c.targets()
	if err != nil {
		return Unchanged, err
	}
	participants, err := c.participants()
	if err != nil {
		return Unchanged, err
	}
	if len(participants) == 0 {
		return c.runOnce(known, targets)
	}
	// A shared change leaves no fingerprint in the journal.
	if !known.begun || known.tablesBefore == 0 {
		outcome, err := (&sharedChange{schemaChange: c, participants: participants}).apply(known.begun)
		if !errors.Is(err, errNotShared) {
			return outcome, err
		}
	}
	// The table is then its own record of what its one source is like.
	for _, p := range participants {
		err := w.store.write("DELETE FROM " + w.store.name(membersTable) + " WHERE " +
			catalogMatch("target_schema", "target_table", p.target))
		if err != nil {
			return Unchanged, err
		}
	}
	return c.runOnce(known, targets)
}

// runOnce runs the statement between two entries in the journal. If an earlier process ended between
// them, the tables tell whether it ran: they look as they did before, or they do not.
func (c *schemaChange) runOnce(known journalEntry, targets []routing.Name) (Outcome, error) {
	w, st := c.writer, c.statement
	now, err := c.fingerprint(targets)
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
	removals := c.removals()
	if !known.begun {
		copies, err := c.copies(removals)
		if err == nil {
			err = c.begin(now, copies)
		}
		if err != nil {
			return Unchanged, err
		}
	}
	err = w.session.run(st)
	switch {
	case err == nil:
		return Applied, c.finish()
	case known.begun && mysqlerr.HasCode(err, alreadyDone...):
		return Repeated, c.finish()
	case mayHaveRun(err):
		return Unchanged, fmt.Errorf("%w; the next run finds out whether the statement ran", err)
	case len(removals) > 0:
		return Unchanged, refusedDDL(err) // The journal must go on saying that the history has the rows.
	}
	return Unchanged, errors.Join(refusedDDL(err), w.journal.cancel(st.ID))
}

func (c *schemaChange) fingerprint(targets []routing.Name) (uint64, error) {
	if c.statement.ID == (StatementID{}) {
		return 0, nil // The journal will not keep it.
	}
	// A server prints a view with shorter names in the default schema, which the next connection would not have.
	if err := c.writer.session.use(Statement{}); err != nil {
		return 0, err
	}
	return c.writer.journal.fingerprint(c.analysis.Outline, targets)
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

// begin commits some statements together with the journal's word that this one has begun.
func (c *schemaChange) begin(tablesBefore uint64, statements []string) error {
	return c.commit(append(statements, c.writer.journal.begin(c.statement.ID, tablesBefore)...), Position{}, nil)
}

// finish commits the checkpoints together with the journal's word that the statement is done.
func (c *schemaChange) finish() error {
	w, st := c.writer, c.statement
	if err := c.updateHistories(); err != nil {
		return err
	}
	statements, err := c.followRenames()
	if err != nil {
		return err
	}
	w.meter.schemaChanged()
	return c.commit(append(statements, w.journal.finish(st)...), st.At, st.Checkpoints)
}

func (c *schemaChange) commit(statements []string, at Position, checkpoints []Checkpoint) error {
	w := c.writer
	for _, sql := range statements {
		if err := w.pipeline.addSQL(sql); err != nil {
			return err
		}
	}
	if err := w.End(at, c.statement.Time, checkpoints...); err != nil {
		return err
	}
	return w.Flush()
}
