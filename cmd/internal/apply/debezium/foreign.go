package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// By default a connector sends the schema changes of its whole server, and a snapshot drops and creates
// every schema, captured or not. A table that no rule routes and that the stream did not write is foreign:
// it is the target's own, and only has the name of one of the source's.

// spare returns what to run in a statement's place so that it leaves foreign tables alone, and the tables that
// this changes. It returns no SQL if nothing is left.
func (c *schemaChange) spare(tables []*table) (sql string, changed []*table, err error) {
	if c.onSchema() {
		return c.spareSchema(tables)
	}
	var foreign []*table
	for _, t := range tables {
		is, err := c.isForeign(t)
		if err != nil {
			return "", nil, err
		}
		if is {
			foreign = append(foreign, t)
		}
	}
	switch {
	case len(foreign) == 0:
		return c.statement.SQL, tables, nil
	case slices.ContainsFunc(tables, func(t *table) bool { return t.isKnown() || t.routed }):
		return "", nil, fmt.Errorf("%w: the statement also changes %s, which this stream did not write; "+
			"route that table elsewhere, or leave the statement out with an ignore-sql filter",
			apply.ErrDDL, foreign[0].target)
	}
	return "", nil, c.markForeign(foreign)
}

func (c *schemaChange) isForeign(t *table) (bool, error) {
	if t.routed || t.isKnown() || !t.Foreign && !c.stamp.snapshot {
		return false, nil
	}
	// A statement that was cut short may have made the table itself.
	_, begun, err := c.identify()
	if begun || err != nil {
		return false, err
	}
	return c.stream.exists(t.source)
}

func (c *schemaChange) markForeign(tables []*table) error {
	s := c.stream
	for _, t := range tables {
		if !t.Foreign {
			s.options.Notice(fmt.Sprintf("the target has a table %s of its own, so the source's schema changes to "+
				"that name are not run; to have it replaced, add a rule for it", t.target))
		}
		t.Foreign = true
		s.pending = s.store.checkpoint(t).appendTo(s.pending)
	}
	return s.end(c.at, c.stamp.time())
}

// spareSchema keeps a schema that stays in its place and holds more than the stream wrote.
func (c *schemaChange) spareSchema(tables []*table) (string, []*table, error) {
	st := c.statement
	if !c.stamp.snapshot && !slices.ContainsFunc(tables, func(t *table) bool { return t.Foreign }) {
		return st.SQL, tables, nil
	}
	schema := st.Names[0].Schema
	route, err := c.stream.router.Schema(schema)
	if err != nil || route.Home != "" && route.Home != schema {
		return st.SQL, tables, err
	}
	tables = slices.DeleteFunc(tables, func(t *table) bool { return !t.isKnown() })
	shared, err := c.stream.holdsMore(schema, tables)
	switch {
	case err != nil || !shared:
		return st.SQL, tables, err
	case len(tables) == 0:
		// This leaves it as it is, and in the journal, so that the statement does no more if it comes again.
		return "CREATE DATABASE IF NOT EXISTS " + sqltext.Identifier(schema), nil, nil
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = sqltext.Name(t.source)
	}
	return "DROP TABLE IF EXISTS " + strings.Join(names, ", "), tables, nil
}

// holdsMore reports whether the target has a schema, and that is not just the place of these tables.
func (s *Stream) holdsMore(schema string, own []*table) (bool, error) {
	name := sqltext.String(schema)
	rows, err := s.writer.Query("SELECT table_name FROM information_schema.tables WHERE table_schema=" + name +
		" UNION ALL SELECT '' FROM information_schema.routines WHERE routine_schema=" + name +
		" UNION ALL SELECT '' FROM information_schema.events WHERE event_schema=" + name)
	if err != nil {
		return false, err
	}
	if len(own) == 0 && len(rows) == 0 {
		rows, err = s.writer.Query("SELECT '' FROM information_schema.schemata WHERE schema_name=" + name)
	}
	return slices.ContainsFunc(rows, func(row []string) bool {
		found := routing.Name{Schema: schema, Table: row[0]}
		return !slices.ContainsFunc(own, func(t *table) bool { return t.target == found })
	}), err
}

// exists reports whether the target has a table in a source table's place.
func (s *Stream) exists(source routing.Name) (bool, error) {
	_, _, err := s.writer.Describe(source)
	if errors.Is(err, apply.ErrNoTable) {
		return false, nil
	}
	return err == nil, err
}

// adopt lets rows into a foreign table if it has none, since the source's would mix with them.
func (s *Stream) adopt(t *table) error {
	empty, err := s.writer.Empty(t.source)
	switch {
	case err != nil:
		return err
	case !empty && !t.routed:
		return fmt.Errorf("%w: the target's %s has rows that this stream did not write; route the source's table "+
			"elsewhere, filter it out, or empty the target's", ErrSnapshot, t.target)
	}
	t.Foreign = false
	return nil
}
