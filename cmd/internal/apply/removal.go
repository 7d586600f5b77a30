package apply

import (
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/history"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// removals lists the rows that the statement takes from tables with a history.
func (c *schemaChange) removals() []history.Removal {
	router := c.writer.router
	switch {
	case c.statement.Restores || !router.HasPolicies():
		return nil
	case !c.dropsSchema():
		return c.text.Removals(router)
	}
	ledger, schema := c.writer.session.ledger, c.analysis.Names[0].Schema
	return history.SchemaRemovals(router, append(ledger.OwnedBy(schema), ledger.SharedBy(schema)...))
}

func (c *schemaChange) dropsSchema() bool {
	return onSchema(c.analysis.Outline) && c.analysis.Verb == "DROP"
}

// withHistory returns a source table with its history ready, or nil if the target has no such table.
func (ts *tables) withHistory(source routing.Name) (*table, error) {
	t, err := ts.describe(source)
	if errors.Is(err, ErrNoTable) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	isTable, err := history.IsTable(t.target, ts.store.target.Query)
	if err != nil || !isTable {
		return nil, err
	}
	if err := ts.session.claim(source); err != nil {
		return nil, err
	}
	if err := ts.readMember(t); err != nil {
		return nil, err
	}
	return t, ts.openHistory(t)
}

// copies returns the statements that put removed rows into their histories.
func (c *schemaChange) copies(removals []history.Removal) (statements []string, err error) {
	for _, removal := range removals {
		t, err := c.writer.tables.withHistory(removal.Source)
		if err != nil {
			return nil, err
		}
		if t == nil || t.policy.Sharing() == routing.ByKey { // whose rows stay
			continue
		}
		rows := removal.Partitions + " WHERE " + t.own + "TRUE"
		_, err = c.writer.target.Query("SELECT 1 FROM " + t.quoted + rows + " LIMIT 0")
		if mysqlerr.HasCode(err, mysql.ER_UNKNOWN_PARTITION) {
			continue
		}
		if err != nil {
			return nil, refusedDDL(err)
		}
		statements = append(statements, t.history.Copy(removal.Event, history.TimeLiteral(c.statement.Time), rows))
		if c.statement.ID == (StatementID{}) && removal.Event != history.Move {
			// Nothing else will tell a second try that the rows were copied.
			statements = append(statements, "DELETE FROM "+t.quoted+rows)
		}
	}
	return statements, nil
}

// updateHistories gives each table that the statement has made or changed a history with its columns.
func (c *schemaChange) updateHistories() error {
	w := c.writer
	if !c.text.Defines() || w.target.dryRun != nil {
		return nil
	}
	w.tables.forget()
	for _, source := range c.analysis.Names {
		if policy, _ := w.router.Policy(source); !policy.HasHistory() || !w.router.InScope(source) {
			continue
		}
		if _, err := w.tables.withHistory(source); err != nil {
			return err
		}
	}
	return nil
}
