package binlog

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/routing"
)

// Temporary tables claim nothing and are never filtered, but a statement does not say which
// of its tables are temporary. They belong to one connection on the source and outlive any
// stream, so the journal follows them, under their source names and whatever the rules are.

func (j *Journal) temporaryTables(c connection) timeline[[]routing.Name] {
	return timeline[[]routing.Name]{j, temporaryBucket, fmt.Sprint(c.server, "/", c.thread)}
}

// connection is a client of the server on which a statement first ran.
type connection struct{ server, thread uint32 }

// temporariesOf returns the temporary tables that the current statement can see.
func (s *Stream) temporariesOf(c connection) ([]routing.Name, error) {
	return s.options.Journal.temporaryTables(c).get(s.place(), s.transaction.statements)
}

// followTemporaries records what the current statement does to its connection's temporary tables.
func (s *Stream) followTemporaries(c connection, st statement) error {
	after, err := s.sessions.temporariesAfter(st)
	if err != nil || slices.Equal(after, st.temporaries) {
		return err
	}
	tables, next := s.options.Journal.temporaryTables(c), s.transaction.statements+1
	if known, err := tables.get(s.place(), next); err != nil || slices.Equal(known, after) {
		return err
	}
	return tables.set(s.place(), next, after)
}

// temporariesAfter runs a statement under no rules at all, as the source did.
func (s *sessions) temporariesAfter(st statement) ([]routing.Name, error) {
	noRules, err := routing.New(routing.Config{})
	if err != nil {
		return nil, err
	}
	session := s.scratch(noRules)
	if _, step, refusal := prepare(session, st); refusal == nil { // else routing it has the last word
		err = step.Done(nil)
	}
	return session.Temporaries(), err
}
