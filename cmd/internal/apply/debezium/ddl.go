package debezium

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
)

// outcome is what became of a statement. An event counts as the highest among its statements.
type outcome uint8

const (
	changedNothing outcome = iota
	filtered
	repeated
	applied
)

func (s *Summary) countSchemaEvent(o outcome) {
	switch o {
	case changedNothing:
		s.Other++
	case filtered:
		s.Filtered++
	case repeated:
		s.Repeats++
	case applied:
		s.SchemaChanges++
	}
}

// schemaChange is one statement of an event's ddl.
type schemaChange struct {
	*applier
	eventsql.Statement
	stamp stamp
	index int // among the event's statements
}

func (a *applier) schemaEvent(record *changeevent.Record) error {
	if err := a.flush(); err != nil {
		return err
	}
	s, err := a.stamp(record)
	if err != nil {
		return err
	}
	script, err := a.probe.ReadDDL(&record.Event, func(string, func(string) (eventsql.Script, error)) ([]string, error) { return nil, nil })
	if err != nil {
		return fmt.Errorf("field ddl: %w", err)
	}
	result := changedNothing
	for i, statement := range script.Statements {
		c := schemaChange{a, statement, s, i}
		one, err := c.dispatch()
		if err != nil {
			return fmt.Errorf("field ddl, statement %d: %w", i+1, err)
		}
		result = max(result, one)
	}
	a.summary.countSchemaEvent(result)
	return nil
}

// serverCharset is how a snapshot begins. It gives the default for schemas that name no charset.
var serverCharset = regexp.MustCompile(`(?i)^SET\s+character_set_server\s*=\s*\w+(\s*,\s*collation_server\s*=\s*\w+)?$`)

func (c *schemaChange) dispatch() (outcome, error) {
	switch {
	case c.Verb == "USE", c.Verb == "" && !c.Defines:
	case c.probe.Filters(c.Statement):
		return filtered, nil
	case c.Automatic:
		c.leaveOut("it is about a trigger or scheduled event, whose effects come as row changes")
	case c.Defines:
		return c.define()
	case serverCharset.MatchString(c.SQL):
		err := c.target.exec(c.SQL)
		if !mysqlerr.HasCode(err, mysql.ER_UNKNOWN_CHARACTER_SET, mysql.ER_UNKNOWN_COLLATION) {
			return changedNothing, err
		}
		c.Notice("the target lacks the source's default charset or collation, so a schema that names none gets the target's")
	case len(c.Names) == 0:
		c.leaveOut("it changes no schema, table or stored program")
	default:
		return changedNothing, fmt.Errorf("%w: %s is not a schema change; set binlog_format=ROW on the source", ErrDDL, c.Verb)
	}
	return changedNothing, nil
}

func (c *schemaChange) leaveOut(reason string) {
	c.Notice(fmt.Sprintf("the %s statement at %s:%d is not run, since %s", c.Verb, c.stamp.file, c.stamp.offset, reason))
}

func (c *schemaChange) define() (outcome, error) {
	key, err := c.key()
	if err != nil {
		return changedNothing, err
	}
	if known, err := c.journal.find(key); known.done || err != nil {
		c.rewindSnapshots()
		return repeated, err
	}
	tables, err := c.lockTables()
	if err != nil {
		return changedNothing, err
	}
	// The statement may concern no table, so it has a lock of its own.
	subject := "the schema changes of source " + strconv.Quote(c.stamp.source)
	if err := c.store.lock(c.ctx, subject); err != nil {
		return changedNothing, err
	}
	result, err := c.runOnce(key, tables)
	if err != nil {
		return result, err
	}
	return result, c.store.unlock(subject)
}

// key holds the targets too, so that one source can fill two copies on a server.
func (c *schemaChange) key() (entryKey, error) {
	parts := []string{c.Context.Schema, c.SQL, strconv.Itoa(c.index)}
	for _, name := range c.Names {
		if name.Table == "" {
			route, err := c.Router.Schema(name.Schema)
			if err != nil {
				return entryKey{}, err
			}
			parts = append(parts, route.Home)
		} else if c.Router.InScope(name) {
			target, _, err := c.Router.Route(name)
			if err != nil {
				return entryKey{}, err
			}
			parts = append(parts, target.Schema, target.Table)
		}
	}
	return entryKey{c.stamp.source, c.stamp.file, c.stamp.offset, digestOf(parts...)}, nil
}

// rewindSnapshots notes that a snapshot whose statements come again will send its rows again.
func (c *schemaChange) rewindSnapshots() {
	for _, name := range c.Names {
		if t := c.tables[name]; t != nil && c.stamp.snapshot {
			t.reading.rewind(true)
		}
	}
}

func (c *schemaChange) lockTables() (tables []*table, err error) {
	names := c.Names
	if c.onSchema() && c.Verb == "DROP" {
		if names[0].Schema == c.StatusSchema {
			return nil, fmt.Errorf("%w: the source drops a schema named like the one that holds the status; filter it out, or choose another --status-schema", ErrStatus)
		}
		if names, err = c.store.tablesOf(names[0].Schema); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if name.Table == "" || !c.Router.InScope(name) {
			continue
		}
		t, err := c.table(name)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

func (c *schemaChange) onSchema() bool { return len(c.Names) == 1 && c.Names[0].Table == "" }
