package debezium

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
	"github.com/tableroute/tableroute/routing"
)

// schemaChange is one statement of an event's ddl.
type schemaChange struct {
	stream    *Stream
	statement eventsql.Statement
	index     int // among the event's statements
	stamp     stamp
	at        apply.Position
}

// serverCharset is how a snapshot begins. It gives the default for schemas that name no charset.
var serverCharset = regexp.MustCompile(`(?i)^SET\s+character_set_server\s*=\s*\w+(\s*,\s*collation_server\s*=\s*\w+)?$`)

func (c *schemaChange) apply() (apply.Outcome, error) {
	s, st := c.stream, c.statement
	if c.stamp.snapshot && (c.onSchema() || len(st.Names) == 0) {
		s.wholeSnapshot = c.stamp.position
	}
	switch {
	case serverCharset.MatchString(st.SQL):
		_, err := s.writer.Query(st.SQL)
		if !mysqlerr.HasCode(err, mysql.ER_UNKNOWN_CHARACTER_SET, mysql.ER_UNKNOWN_COLLATION) {
			return apply.Unchanged, err
		}
		s.options.Notice("the target lacks the source's default charset or collation, " +
			"so a schema that names none gets the target's")
		return apply.Unchanged, nil
	case st.Verb == "DROP" && !c.stamp.snapshot && s.probe.Filters(st): // what it leaves is noted, and only once
		id, _, err := c.identify()
		if err != nil {
			return apply.Unchanged, err
		}
		return c.run(apply.Statement{SQL: st.SQL, ID: id})
	case !st.Defines || st.Automatic || s.probe.Filters(st):
		return c.run(apply.Statement{SQL: st.SQL}) // for the engine to pass over, or to refuse
	}
	id, _, err := c.identify()
	if err != nil {
		return apply.Unchanged, err
	}
	done, err := s.writer.Defined(id)
	if done || err != nil {
		c.rewindSnapshots()
		return apply.Repeated, err
	}
	return c.define(id)
}

// identify returns the statement's key in the journal, and whether it is there. A GTID is the same on
// every replica, so it is preferred, but earlier releases knew only the file and offset.
func (c *schemaChange) identify() (id apply.StatementID, begun bool, err error) {
	digest, err := c.digest()
	if err != nil {
		return id, false, err
	}
	id = apply.StatementID{Source: c.stamp.source, Log: c.stamp.file, Offset: c.stamp.offset, Digest: digest}
	begun, err = c.stream.writer.Begun(id)
	if begun || err != nil || c.stamp.snapshot || c.stamp.gtid.series == 0 {
		return id, begun, err
	}
	id.Log, id.Offset = fmt.Sprintf("gtid %08x", c.stamp.gtid.series), c.stamp.gtid.number
	begun, err = c.stream.writer.Begun(id)
	return id, begun, err
}

// digest covers the targets too, so that one source can fill two copies on a server.
func (c *schemaChange) digest() (uint64, error) {
	router := c.stream.router
	parts := []string{c.statement.Context.Schema, c.statement.SQL, strconv.Itoa(c.index)}
	for _, name := range c.statement.Names {
		if name.Table == "" {
			route, err := router.Schema(name.Schema)
			if err != nil {
				return 0, err
			}
			parts = append(parts, route.Home)
		} else if router.InScope(name) {
			target, _, err := router.Route(name)
			if err != nil {
				return 0, err
			}
			parts = append(parts, target.Schema, target.Table)
		}
	}
	if origin := router.Origin(); origin != "" {
		parts = append(parts, origin)
	}
	return apply.Digest(parts...), nil
}

// rewindSnapshots notes that a snapshot whose statements come again will send its rows again.
func (c *schemaChange) rewindSnapshots() {
	for _, name := range c.statement.Names {
		if t := c.stream.tables[name]; t != nil && c.stamp.snapshot {
			t.reading.rewind(true)
		}
	}
}

func (c *schemaChange) onSchema() bool {
	return len(c.statement.Names) == 1 && c.statement.Names[0].Table == ""
}

func (c *schemaChange) dropsSchema() bool { return c.onSchema() && c.statement.Verb == "DROP" }

// sources returns the tables that the statement changes.
func (c *schemaChange) sources() (names []routing.Name, err error) {
	names = slices.Clone(c.statement.Names)
	if c.dropsSchema() {
		names, err = c.stream.store.tablesWhere("source_schema", names[0].Schema)
	}
	isLeftOut := func(name routing.Name) bool { return name.Table == "" || !c.stream.router.InScope(name) }
	return slices.DeleteFunc(names, isLeftOut), err
}

func (c *schemaChange) lockTables() (tables []*table, err error) {
	sources, err := c.sources()
	for _, source := range sources {
		t, err := c.stream.table(source)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
	}
	return tables, err
}

func (c *schemaChange) define(id apply.StatementID) (apply.Outcome, error) {
	s := c.stream
	tables, err := c.lockTables()
	if err != nil {
		return apply.Unchanged, err
	}
	// The statement may concern no table, so it has a lock of its own.
	subject := "the schema changes of source " + strconv.Quote(c.stamp.source)
	if err := s.writer.Lock(subject); err != nil {
		return apply.Unchanged, err
	}
	outcome := apply.Unchanged
	sql, tables, err := c.spare(tables)
	if sql != "" && err == nil {
		outcome, err = c.runOn(tables, apply.Statement{SQL: sql, ID: id})
	}
	if err != nil {
		return outcome, err
	}
	return outcome, s.writer.Unlock(subject)
}

// runOn runs a statement and moves its tables on.
func (c *schemaChange) runOn(tables []*table, st apply.Statement) (apply.Outcome, error) {
	s := c.stream
	var next []*checkpoint
	for _, t := range tables {
		after := s.store.checkpoint(t)
		after.progress.noteSchemaChange(c.stamp, c.isBlocking())
		next, st.Checkpoints = append(next, after), after.appendTo(st.Checkpoints)
	}
	st.Check = func() error { return c.checkOrder(tables) }
	outcome, err := c.run(st)
	if err != nil {
		return outcome, err
	}
	for i, t := range tables {
		t.progress = next[i].progress
		if s.options.DryRun != nil {
			s.pretended[t.source] = true
		}
	}
	return outcome, nil
}

// isBlocking reports whether the statement is from a snapshot that interrupts the stream. Such a one keeps the
// stream's server id, and has no statement about a schema.
func (c *schemaChange) isBlocking() bool {
	return c.stamp.snapshot && c.stamp.interrupts && c.stamp.position != c.stream.wholeSnapshot
}

func (p *progress) noteSchemaChange(s stamp, blocking bool) {
	if p.hasMoved(s) {
		p.leaveLog()
	}
	if !p.changedSince(s) {
		p.changedAt = s.position
	}
	if s.snapshot {
		p.Blocking = blocking
	}
	p.Newest, p.Foreign = max(p.Newest, s.millis), false
}

// checkOrder keeps a late statement from undoing rows, which would then pass for repeats.
func (c *schemaChange) checkOrder(tables []*table) error {
	s := c.stamp
	for _, t := range tables {
		if err := t.admit(s.position); err != nil {
			return err
		}
		order := s.compare(t.at)
		isLate := order < 0 || order == 0 && s.snapshot || t.changedSince(s)
		if isLate && !t.hasMoved(s) || t.Former.holds(s, t.at) {
			return fmt.Errorf("%w: this statement is at %s and has not been applied, but %s is already at "+
				"a later event; %s, or leave the statement out", ErrPosition, s.position, t.source, reorder)
		}
	}
	return nil
}
