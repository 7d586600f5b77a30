package binlog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
)

// definition is a statement whose routing may read or change who owns a name: DDL, in the main.
type definition struct {
	statement
	timestamp uint32
	byRules   outcome
}

// key names a definition in the journal. It covers the statement, in case the
// source reuses a place, and what the rules make of it, so that an outcome is
// not repeated once the rules for that very statement have changed.
func (d definition) key(at place) key {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %d %d %q %q %q %q %q", at.Origin, at.Sequence, d.timestamp,
		d.context.Schema, d.sql, d.byRules.Schema, d.byRules.Before, d.byRules.SQL) // a hash takes every write
	return key(hash.Sum(nil))
}

// routeDefinition gives a definition the same outcome each time that it passes,
// and lets it change the ledger only the first time.
func (s *Stream) routeDefinition(d definition) (outcome, error) {
	journal, at, coordinates := s.options.Journal, s.place(), s.position.place()
	journal.mu.Lock()
	defer journal.mu.Unlock()
	known, found, err := journal.find(d.key(at))
	if err != nil || found {
		s.sessions.forgetPast()
		return known.or(d.byRules), err
	}

	session, past := s.sessions.live, journal.isPast(at, coordinates)
	if past {
		session = s.sessions.past()
		s.options.Notice("the statement at " + s.describePlace() + " is older than the ledger and not in the journal, " +
			"so it is routed without the ledger; a replica that starts this far back needs a relay with its own state-dir")
	}
	routed, step, err := prepare(session, d.statement)
	if err != nil {
		return outcome{}, err
	}
	s.notify(step)
	// A reader that resumes just after the GTID event knows the statement by its coordinates only.
	e := entry{keys: []key{d.key(at), d.key(coordinates)}, record: recordOf(routed, d.byRules)}
	if !past {
		e.marks, e.log = maps.Clone(s.reached), coordinates.Origin
		e.marks.raise(at)
		e.marks.raise(coordinates)
	}
	if err := journal.add(e); err != nil {
		return outcome{}, errors.Join(err, step.Discard())
	}
	return routed, journal.settle(step.Done(nil))
}
