package rewrite

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/find"
)

// plan is what is known of every statement with one shape, in one context. It
// is shared between sessions, so only its atomic fields ever change.
type plan struct {
	key     string
	hash    uint64
	found   *find.Statement
	kind    string
	profile *profile.Statement
	// routes is nil if they depend on the ledger, the target or a filter, and must be worked out each time.
	routes *routes

	// clearedAt is the ledger's epoch when it last had nothing to say to this plan.
	clearedAt atomic.Uint64
	used      atomic.Bool
}

// size estimates the memory that a cached plan holds.
func (p *plan) size() int {
	const overhead, perName = 700, 400
	return overhead + len(p.key) + len(p.profile.Shape) + perName*(len(p.found.Objects)+len(p.found.Qualifiers))
}

// plan returns the plan of the first statement in sql, and leaves that statement's shape in s.shape.
func (s *Session) plan(sql []byte) (*plan, error) {
	r := s.rewriter
	s.shape.Scan(s.keyPrefix, sql, &s.dialect, 0)
	if p := r.cache.get(s.shape.Key()); p != nil {
		r.hits.Add(1)
		return p, nil
	}
	r.misses.Add(1)
	found, err := s.find(sql)
	if errors.Is(err, find.ErrTooDeep) {
		return nil, fmt.Errorf("%w: %w", ErrStatementTooDeep, err)
	}
	if err != nil {
		return s.planUnknown(sql, found, err)
	}
	if err := s.confirm(found); err != nil {
		return nil, err
	}
	p := &plan{found: found, kind: kindOf(found), profile: s.profileOf(found)}
	if found.Kind == find.Plain {
		p.routes = s.stableRoutes(found)
	}
	if found.Semicolons == 0 {
		r.cache.add(s.shape.Key(), p)
	}
	return p, nil
}

// find parses the statement in s.shape. Only the grammar can tell where a
// compound statement ends, so the shape is lengthened until it holds all of it.
func (s *Session) find(sql []byte) (*find.Statement, error) {
	semicolons := 0
	for {
		found, err := find.Parse(s.shape.Text(), &s.dialect, s.schema)
		switch {
		case errors.Is(err, find.ErrIncomplete) && s.shape.End < len(sql):
			semicolons = 2*semicolons + 1
			s.shape.Scan(s.keyPrefix, sql, &s.dialect, semicolons)
		case err == nil && found.Semicolons != semicolons:
			s.shape.Scan(s.keyPrefix, sql, &s.dialect, found.Semicolons)
			return found, nil
		default:
			return found, err
		}
	}
}

// confirm refuses a statement that may reach routed tables other than those found.
func (s *Session) confirm(found *find.Statement) error {
	if s.rewriter.changesNothing() {
		return nil
	}
	if found.HidesNames {
		return fmt.Errorf("%w: the statement's text does not show the tables it acts on; run it directly on the target",
			ErrStatementNotUnderstood)
	}
	missed, heard := found.SecondOpinion(s.shape.Text(), &s.dialect)
	if !heard {
		s.rewriter.fallbacks.Add(1)
	}
	for _, name := range missed {
		if s.matters(name) {
			return fmt.Errorf("%w: two parsers disagree on whether %s is a table here; write the statement another way",
				ErrStatementNotUnderstood, name)
		}
	}
	return nil
}

func kindOf(found *find.Statement) string {
	switch found.Verb {
	case "SELECT":
		return "select"
	case "INSERT", "REPLACE", "LOAD":
		return "insert"
	case "UPDATE":
		return "update"
	case "DELETE":
		return "delete"
	case "CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE":
		return "ddl"
	case "BEGIN", "START", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA":
		return "transaction"
	}
	return "other"
}
