package binlog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/internal/kept"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// definition is a statement whose routing may read or change who owns a name: DDL, in the main.
type definition struct {
	statement
	byRules outcome
}

// key names a definition in the journal. It covers the statement, in case the
// source reuses a place, and what the rules make of it, so that an outcome is
// not repeated once the rules for that very statement have changed.
func (d definition) key(at place) key {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %d %d %q %q %q %q %q", at.Origin, at.Sequence, d.timestamp,
		d.context.Schema, d.sql, d.byRules.schema, d.byRules.before, d.byRules.sql) // a hash takes every write
	return key(hash.Sum(nil))
}

// routeDefinition gives a definition the same outcome each time that it passes,
// and lets it change the ledger only the first time.
func (s *Stream) routeDefinition(d definition) (outcome, error) {
	journal, now := s.options.Journal, s.now()
	now.Time = d.timestamp
	journal.mu.Lock()
	defer journal.mu.Unlock()
	// A reader that resumes just after the GTID event knows the statement by its coordinates only.
	keys := []key{d.key(now.At), d.key(now.Coordinates)}
	known, found, err := journal.find(keys[0])
	switch {
	case err != nil:
		return outcome{}, err
	case found:
		s.sessions.forgetPast()
		known, err = journal.numberReleased(keys, known, d.byRules)
	case s.isRereading:
		err = s.routed.errLost("the journal does not have the statement at " + s.describePlace())
	default:
		known, err = s.define(d, keys, now)
	}
	if err == nil && !s.isRereading {
		err = journal.reconcile(known.Subjects, s.sessions.router)
	}
	return known.outcome(d.byRules), err
}

// define routes and records a definition that passes for the first time.
func (s *Stream) define(d definition, keys []key, now moment) (record, error) {
	journal := s.options.Journal
	on := books{session: s.sessions.live, ledger: journal.ledger.For(s.sessions.router), now: now}
	on.isPast = journal.isPast(now)
	if on.isPast {
		if err := s.sessions.restorePast(journal, now); err != nil {
			return record{}, err
		}
		on.session, on.ledger = s.sessions.past.session, s.sessions.past.ledger
	} else {
		s.sessions.forgetPast()
	}
	d.context.RowsByPosition = true
	tended, err := s.tendKept(d, keys, on)
	if err != nil {
		return record{}, err
	}
	routed, step, err := prepare(on.session, d.statement)
	if err != nil {
		return record{}, err
	}
	if err := s.checkKnowsSchema(d, on.ledger); err != nil {
		return record{}, errors.Join(err, step.Discard())
	}
	routed.before = append(tended.outcome(outcome{}).before, routed.before...)
	if len(routed.before) > 0 {
		if merged, ok := kept.Merge(routed.before, routed.sql, lex.ForServer(s.options.ServerVersion)); ok {
			routed.before, routed.sql = nil, merged
		}
	}
	r := journal.numbered(recordOf(routed, d.byRules), routed)
	r.Subjects = tended.Subjects
	return s.finish(step, keys, r, on)
}

// books are the session and ledger that fit a moment.
type books struct {
	session *rewrite.Session
	ledger  *routing.Ledger
	now     moment
	isPast  bool
}

// tendKept takes the step that a definition needs first if filters keep tables. That step changes the ledger by
// itself, so it has a record of its own, which holds its statements until the definition's record has them too.
func (s *Stream) tendKept(d definition, keys []key, on books) (record, error) {
	own := make([]key, len(keys))
	for i, k := range keys {
		own[i] = sha256.Sum256(append(k[:], "kept"...))
	}
	known, found, err := s.options.Journal.find(own[0])
	if found || err != nil {
		return known, err
	}
	assume(on.session, d.statement)
	step, err := on.session.TendKept(d.sql)
	if err != nil {
		return record{}, err
	}
	if len(on.ledger.InFlight()) == 0 {
		return record{}, step.Discard()
	}
	return s.finish(step, own, recordOf(outcome{before: step.Before}, outcome{}), on)
}

// finish records a step with what it does to the ledger, and then lets that happen.
func (s *Stream) finish(step *rewrite.Step, keys []key, r record, on books) (record, error) {
	e := entry{keys: keys, record: r}
	for _, change := range on.ledger.InFlight() {
		e.transitions = append(e.transitions, transitionsOf(change, on.ledger, on.now)...)
	}
	for _, t := range e.transitions {
		if !slices.Contains(r.Subjects, t.Subject) {
			e.record.Subjects = append(e.record.Subjects, t.Subject)
		}
	}
	if !on.isPast {
		e.marks, e.log = maps.Clone(s.reached), on.now.Coordinates.Origin
		e.marks.raise(on.now.At)
		e.marks.raise(on.now.Coordinates)
	}
	s.notify(step)
	if err := s.options.Journal.add(e); err != nil {
		return record{}, errors.Join(err, step.Discard())
	}
	return e.record, s.options.Journal.settle(step.Done(nil))
}

// numbered gives the next of the relay's own GTIDs to the statements that come first. They are taken once r is added.
func (j *Journal) numbered(r record, routed outcome) record {
	if len(routed.before) > 0 {
		r.LastSequence = j.state.Sequence + uint64(len(routed.before))
	}
	return r
}

// numberReleased gives GTIDs to a record of version 1, which left such statements to the operator.
func (j *Journal) numberReleased(keys []key, r record, byRules outcome) (record, error) {
	routed := r.outcome(byRules)
	if len(routed.before) == 0 || r.LastSequence != 0 {
		return r, nil
	}
	r = j.numbered(r, routed)
	if err := j.add(entry{keys: keys, record: r}); err != nil {
		return r, err
	}
	return r, j.settle(nil)
}
