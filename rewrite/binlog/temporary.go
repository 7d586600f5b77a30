package binlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/routing"
)

// Temporary tables claim nothing and are never filtered, but a statement does not say which
// of its tables are temporary. They belong to one connection on the source and outlive any
// stream, so the journal follows them, under their source names and whatever the rules are.

// connection is a client of the server on which a statement first ran.
type connection struct{ server, thread uint32 }

func (j *Journal) temporaryTables(c connection) timeline[temporaryChange] {
	return timeline[temporaryChange]{j, temporaryBucket, fmt.Sprint(c.server, "/", c.thread)}
}

// temporaryChange is what one statement does to a connection's temporary tables.
type temporaryChange struct {
	// Whole is set if Added lists them all, so that no earlier change matters.
	Whole   bool           `json:"whole,omitempty"`
	Added   []routing.Name `json:"added,omitempty"`
	Removed []routing.Name `json:"removed,omitempty"`
}

// UnmarshalJSON also reads version 1, which has a plain list of them all.
func (c *temporaryChange) UnmarshalJSON(stored []byte) error {
	if !bytes.HasPrefix(stored, []byte("{")) {
		c.Whole = true
		return json.Unmarshal(stored, &c.Added)
	}
	type plain temporaryChange
	return json.Unmarshal(stored, (*plain)(c))
}

// temporaries are one connection's tables, and the number of changes that the journal needs to tell them.
type temporaries struct {
	names   []routing.Name
	changes int
}

// temporaryCache saves reading those changes for each statement. It holds the connections that have such tables.
type temporaryCache map[connection]temporaries

// temporariesOf returns the temporary tables that the current statement can see.
func (s *Stream) temporariesOf(c connection) ([]routing.Name, error) {
	if known, found := s.temporaries[c]; found {
		return known.names, nil
	}
	var known temporaries
	seen := map[routing.Name]bool{}
	tables := s.options.Journal.temporaryTables(c)
	err := tables.walkBack(s.place(), s.transaction.statements, func(change temporaryChange) bool {
		known.changes++
		known.names = append(known.names, without(change.Added, seen)...)
		for _, name := range slices.Concat(change.Added, change.Removed) {
			seen[name] = true
		}
		return !change.Whole
	})
	s.temporaries.put(c, known)
	return known.names, err
}

func (cache temporaryCache) put(c connection, t temporaries) {
	cache[c] = t
	if len(t.names) == 0 {
		delete(cache, c)
	}
}

// followTemporaries records what the current statement does to its connection's temporary tables.
func (s *Stream) followTemporaries(c connection, st statement) error {
	after, err := s.sessions.temporariesAfter(st)
	change := temporaryChange{
		Added:   without(after, setOf(st.temporaries)),
		Removed: without(st.temporaries, setOf(after)),
	}
	if err != nil || len(change.Added)+len(change.Removed) == 0 {
		return err
	}
	// A whole list is written only after as many changes as it is long, so the journal grows in step with the log.
	next := temporaries{after, s.temporaries[c].changes + 1}
	if next.changes > len(after) {
		change, next.changes = temporaryChange{Whole: true, Added: after}, 1
	}
	s.temporaries.put(c, next)
	tables, from := s.options.Journal.temporaryTables(c), s.transaction.statements+1
	known, err := tables.isSetAt(s.place(), from)
	if known || err != nil {
		return err
	}
	return tables.set(s.place(), from, change)
}

// temporariesAfter runs a statement under no rules at all, as the source did.
func (s *sessions) temporariesAfter(st statement) ([]routing.Name, error) {
	noRules, err := routing.New(routing.Config{})
	if err != nil {
		return nil, err
	}
	session := s.scratch(noRules, nil)
	if _, step, refusal := prepare(session, st); refusal == nil { // else routing it has the last word
		err = step.Done(nil)
	}
	return session.Temporaries(), err
}

func setOf(names []routing.Name) map[routing.Name]bool {
	set := make(map[routing.Name]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func without(names []routing.Name, set map[routing.Name]bool) []routing.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name routing.Name) bool { return set[name] })
}
