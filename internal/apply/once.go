package apply

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/routing"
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
	if err := c.target.use(c.schema); err != nil {
		return changedNothing, err
	}
	if err := c.journal.begin(key, now); err != nil {
		return changedNothing, err
	}
	switch _, err := c.target.run(c.sql); {
	case err == nil:
		return applied, c.finish(key, tables)
	case known.begun && hasCode(err, alreadyDone...):
		return repeated, c.finish(key, tables)
	case mayHaveRun(err):
		return changedNothing, fmt.Errorf("%w; feed the input again, and it is found out whether the statement ran", err)
	default:
		refusal := fmt.Errorf("%w: %w; mend the target, or leave the statement out with an ignore-sql filter", ErrDDL, withoutValues(err))
		return changedNothing, errors.Join(refusal, c.journal.cancel(key))
	}
}

// alreadyDone is what schemas and stored programs, which no fingerprint covers, answer to a second try.
var alreadyDone = []uint16{
	mysql.ER_DB_CREATE_EXISTS, mysql.ER_DB_DROP_EXISTS,
	mysql.ER_SP_ALREADY_EXISTS, mysql.ER_SP_DOES_NOT_EXIST,
	mysql.ER_TRG_ALREADY_EXISTS, mysql.ER_TRG_DOES_NOT_EXIST,
	mysql.ER_EVENT_ALREADY_EXISTS, mysql.ER_EVENT_DOES_NOT_EXIST,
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
		t.shape, c.unknown[t.source] = nil, c.DryRun != nil
	}
	return c.journal.finish(key, tables)
}

var (
	// A restart of the server can move the counter.
	counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)
	// exchange may also match a comment, which costs only time.
	exchange = regexp.MustCompile(`(?i)\bEXCHANGE\b`)
)

// fingerprint digests all that would tell whether the statement has run. One that leaves no trace
// in it, such as TRUNCATE, does no harm by running again. Like the digests of events, it is stored.
func (c *schemaChange) fingerprint(tables []*table) (uint64, error) {
	if c.onSchema() || c.DryRun != nil {
		return 0, nil
	}
	var parts []string
	for _, t := range tables {
		rows, err := c.target.Query("SHOW CREATE TABLE " + quoted(t.target))
		switch {
		case isAbsent(err):
			parts = append(parts, "")
		case err != nil:
			return 0, err
		default:
			parts = append(parts, counter.ReplaceAllString(rows[0][1], ""))
		}
	}
	if !c.swapsRows() {
		return digestOf(parts...), nil
	}
	for _, t := range tables {
		rows, err := c.target.Query("CHECKSUM TABLE " + quoted(t.target))
		if err != nil {
			return 0, err
		}
		parts = append(parts, rows[0][1])
	}
	return digestOf(parts...), nil
}

// swapsRows reports whether tables may trade their rows and keep their definitions.
// Renames can if they go round in a circle, that is, if every name comes twice.
func (c *schemaChange) swapsRows() bool {
	if c.Verb != "RENAME" {
		return len(c.Names) > 1 && exchange.MatchString(c.sql)
	}
	uses := map[routing.Name]int{}
	for _, name := range c.Names {
		uses[name]++
	}
	return !slices.ContainsFunc(c.Names, func(name routing.Name) bool { return uses[name]%2 == 1 })
}
