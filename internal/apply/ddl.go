package apply

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/rewrite"
)

// outcome is what became of a statement. An event counts as the highest among its statements.
type outcome uint8

const (
	changedNothing outcome = iota
	filtered
	repeated
	applied
)

// schemaChange is one statement of an event's ddl.
type schemaChange struct {
	*applier
	rewrite.Outline
	stamp  stamp
	schema string // the default
	sql    string
	index  int // among the event's statements
}

func (a *applier) schemaEvent(record *changeevent.Record) error {
	if err := a.flush(); err != nil {
		return err
	}
	c := schemaChange{applier: a, schema: record.DefaultSchema()}
	var err error
	if c.stamp, err = a.stamp(record); err != nil {
		return err
	}
	result := changedNothing
	for rest := record.DDL.Text(); len(rest) > 0; rest, c.index = rest[c.Length:], c.index+1 {
		a.probe.Assume(rewrite.Context{Schema: c.schema})
		if c.Outline, err = a.probe.Outline(rest); err != nil {
			return fmt.Errorf("field ddl: %w", err)
		}
		c.sql = string(bytes.TrimSpace(bytes.TrimSuffix(rest[:c.Length], []byte(";"))))
		one, err := c.dispatch()
		if err != nil {
			return fmt.Errorf("field ddl, statement %d: %w", c.index+1, err)
		}
		result = max(result, one)
	}
	*[...]*int{&a.summary.Other, &a.summary.Filtered, &a.summary.Repeats, &a.summary.SchemaChanges}[result]++
	return nil
}

// serverCharset is how a snapshot begins. It gives the default for schemas that name no charset.
var serverCharset = regexp.MustCompile(`(?i)^SET\s+character_set_server\s*=\s*\w+(\s*,\s*collation_server\s*=\s*\w+)?$`)

func (c *schemaChange) dispatch() (outcome, error) {
	switch {
	case c.Defines:
		return c.define()
	case c.Verb == "":
	case c.Verb == "USE":
		c.schema = c.Names[0].Schema
	case serverCharset.MatchString(c.sql):
		err := c.target.exec(c.sql)
		if !hasCode(err, mysql.ER_UNKNOWN_CHARACTER_SET, mysql.ER_UNKNOWN_COLLATION) {
			return changedNothing, err
		}
		c.Notice("the target lacks the source's default charset or collation, so a schema that names none gets the target's")
	case len(c.Names) == 0:
		c.Notice(fmt.Sprintf("a %s statement at %s:%d is not run, since it changes no schema, table or stored program", c.Verb, c.stamp.file, c.stamp.offset))
	case c.isFiltered():
		return filtered, nil
	default:
		return changedNothing, fmt.Errorf("%w: %s is not a schema change; set binlog_format=ROW on the source", ErrDDL, c.Verb)
	}
	return changedNothing, nil
}

// isFiltered asks before anything is locked or recorded. Any other refusal comes again when the statement runs.
func (c *schemaChange) isFiltered() bool {
	if !c.Router.Filters() {
		return false
	}
	step, err := c.probe.Query([]byte(c.sql), false)
	if err != nil {
		return false
	}
	skipped := step.Skipped
	_ = step.Done(mysql.NewDefaultError(mysql.ER_QUERY_INTERRUPTED)) // as a failure, so that the probe's ledger stays empty
	return skipped
}

func (c *schemaChange) define() (outcome, error) {
	if c.isFiltered() {
		return filtered, nil
	}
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
	parts := []string{c.schema, c.sql, strconv.Itoa(c.index)}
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
