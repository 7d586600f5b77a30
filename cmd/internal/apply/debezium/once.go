package debezium

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
)

// runOnce runs a statement between two entries in the journal. If an earlier run ended between
// them, the tables tell whether it ran: they look as they did before, or they do not.
func (c *schemaChange) runOnce(key entryKey, tables []*table) (outcome, error) {
	known, err := c.journal.find(key)
	if known.done || err != nil {
		return repeated, err
	}
	now, err := c.fingerprint(tables)
	if err != nil {
		return changedNothing, err
	}
	// DROP DATABASE takes several steps, and can safely take them again.
	if known.begun && known.tablesBefore != now && !c.onSchema() {
		return repeated, c.finish(key, tables)
	}
	if err := c.checkOrder(tables); err != nil {
		return changedNothing, err
	}
	if err := c.target.use(c.Context.Schema); err != nil {
		return changedNothing, err
	}
	if err := c.journal.begin(key, now); err != nil {
		return changedNothing, err
	}
	switch err := c.run(); {
	case err == nil:
		return applied, c.finish(key, tables)
	case known.begun && mysqlerr.HasCode(err, alreadyDone...):
		return repeated, c.finish(key, tables)
	case mayHaveRun(err):
		return changedNothing, fmt.Errorf("%w; feed the input again, and it is found out whether the statement ran", err)
	default:
		refusal := fmt.Errorf("%w: %w; mend the target, or leave the statement out with an ignore-sql filter", ErrDDL, withoutValues(err))
		return changedNothing, errors.Join(refusal, c.journal.cancel(key))
	}
}

// run tries ANSI_QUOTES also after a syntax error, which has no effect: only the server reads the names of columns.
func (c *schemaChange) run() error {
	if c.Context.SQLMode != eventsql.ANSIQuotes {
		if _, err := c.target.run(c.SQL); !mysqlerr.HasCode(err, mysql.ER_PARSE_ERROR) || !strings.Contains(c.SQL, `"`) {
			return err
		}
	}
	return c.target.runWithANSIQuotes(c.SQL)
}

// alreadyDone is what schemas and routines, which no fingerprint covers, answer to a second try.
var alreadyDone = []uint16{
	mysql.ER_DB_CREATE_EXISTS, mysql.ER_DB_DROP_EXISTS,
	mysql.ER_SP_ALREADY_EXISTS, mysql.ER_SP_DOES_NOT_EXIST,
}

// checkOrder keeps a late statement from undoing rows, which would then pass for repeats.
func (c *schemaChange) checkOrder(tables []*table) error {
	for _, t := range tables {
		if err := t.admit(c.stamp.position); err != nil {
			return err
		}
		if order := c.stamp.compare(t.at); order < 0 || order == 0 && c.stamp.snapshot || t.changedSince(c.stamp) {
			return fmt.Errorf("%w: this statement is at %s and has not been applied, but %s is already at a later event; "+
				"put the table's rows and schema changes in the order of their positions, or leave the statement out", ErrPosition, c.stamp.position, t.source)
		}
	}
	return nil
}

func (c *schemaChange) finish(key entryKey, tables []*table) error {
	for _, t := range tables {
		if !t.changedSince(c.stamp) {
			t.changedAt = c.stamp.position
		}
		c.unknown[t.source] = c.DryRun != nil
	}
	for _, t := range c.tables { // all, since a statement that cannot be read does not tell which it changes
		t.shape = nil
	}
	return c.journal.finish(key, tables)
}
