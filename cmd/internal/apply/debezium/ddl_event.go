package debezium

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
	"github.com/tableroute/tableroute/routing"
)

func (s *Stream) schemaChange(e *Event) error {
	if err := s.Flush(); err != nil {
		return err
	}
	changes, err := s.readStatements(e)
	if err != nil {
		return err
	}
	// An event counts as the most that became of any of its statements.
	outcome := apply.Unchanged
	for _, c := range changes {
		one, err := c.apply()
		if err != nil {
			return fmt.Errorf("field ddl, statement %d: %w", c.index+1, err)
		}
		outcome = max(outcome, one)
	}
	s.options.Counts.addSchemaChange(outcome)
	return nil
}

func (s *Stream) readStatements(e *Event) ([]*schemaChange, error) {
	if e.err != nil {
		return nil, e.err
	}
	find := func(table string, read func(string) (eventsql.Script, error)) ([]string, error) {
		return s.findRenamed(e, table, read)
	}
	script, err := s.probe.ReadDDL(e.Event, find)
	if err != nil {
		return nil, fmt.Errorf("field ddl: %w", err)
	}
	return s.statementsOf(e, script), nil
}

func (s *Stream) statementsOf(e *Event, script eventsql.Script) (changes []*schemaChange) {
	for i, statement := range script.Statements {
		changes = append(changes, &schemaChange{s, statement, i, s.stampOf(e), e.At})
	}
	return changes
}

// findRenamed returns the schemas that hold a table of that name or, for a rename that comes again, the one that did.
func (s *Stream) findRenamed(e *Event, table string, read func(string) (eventsql.Script, error)) ([]string, error) {
	candidates, err := s.store.tablesWhere("source_table", table)
	if err != nil {
		return nil, err
	}
	for source := range s.pretended {
		if source.Table == table && !slices.Contains(candidates, source) {
			candidates = append(candidates, source)
		}
	}
	var schemas []string
	for _, source := range candidates {
		script, err := read(source.Schema)
		if err != nil {
			return nil, err
		}
		_, begun, err := s.statementsOf(e, script)[0].identify()
		if begun || err != nil {
			return []string{source.Schema}, err
		}
		exists, err := s.exists(source)
		if err != nil {
			return nil, err
		}
		if exists || s.pretended[source] {
			schemas = append(schemas, source.Schema)
		}
	}
	return schemas, nil
}

// Touches returns the tables that a schema change would alter and that the target has.
// It is none for a repeat, and for an event that cannot be read, which Apply then reports.
func (s *Stream) Touches(e *Event) (names []routing.Name, err error) {
	changes, _ := s.readStatements(e)
	for _, c := range changes {
		if !c.statement.Defines || s.probe.Filters(c.statement) {
			continue
		}
		_, begun, err := c.identify()
		if begun || err != nil {
			return nil, err
		}
		sources, err := c.sources()
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			exists, err := s.exists(source)
			if err != nil {
				return nil, err
			}
			if exists {
				names = append(names, source)
			}
		}
	}
	return names, nil
}
