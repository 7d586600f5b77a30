// Package plan works out what a statement means, and how its text must change.
//
// A [Plan] holds for every statement of one shape, and is cached. [Routes] say where one statement's
// names go; they are part of the plan unless they depend on the ledger or the target.
// Nothing here changes the ledger or the connection.
package plan

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tableroute/tableroute/internal/profile"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/rewrite/internal/state"
)

// Plan is what is known of every statement with one shape, in one context. It
// is shared between connections, so only its atomic fields ever change.
type Plan struct {
	Found   *find.Statement
	Kind    string
	Profile *profile.Statement
	// Routes is nil if they depend on the ledger, the target or a filter, and must be worked out each time.
	Routes *Routes
	// ClearedAt is the ledger's epoch when the owners of the plan's objects were last found in order.
	ClearedAt atomic.Uint64

	key  string
	hash uint64
	used atomic.Bool
}

// size estimates the memory that a cached plan holds.
func (p *Plan) size() int {
	const overhead, perName = 700, 400
	return overhead + len(p.key) + len(p.Profile.Shape) + perName*(len(p.Found.Objects)+len(p.Found.Qualifiers))
}

// Planner reads the statements of one connection.
type Planner struct {
	Cache  *Cache
	conn   *state.Conn
	server *lookup.Server
}

// NewPlanner returns a Planner for a connection.
func NewPlanner(cache *Cache, conn *state.Conn, server *lookup.Server) *Planner {
	return &Planner{cache, conn, server}
}

// Cached makes st the first statement in sql, and reports whether the cache has its plan.
func (p *Planner) Cached(st *Statement, sql []byte) bool {
	st.SQL, st.conn, st.Routes = sql, p.conn, nil
	st.Shape.ScanFolding(p.conn.Key(), sql, &p.conn.Dialect)
	st.Plan = p.Cache.get(st.Shape.Key())
	if st.Plan != nil && st.Shape.IsFolded() && !mayBeFolded(st.Plan.Found) {
		st.Plan = nil
	}
	return st.Plan != nil
}

// Read makes st the first statement in sql, with its plan. It asks the target nothing.
func (p *Planner) Read(st *Statement, sql []byte) error {
	if p.Cached(st, sql) {
		p.Cache.Hits.Add(1)
		return nil
	}
	p.Cache.Misses.Add(1)
	return p.Parse(st)
}

// Parse makes the plan of a statement that [Planner.Cached] did not find.
func (p *Planner) Parse(st *Statement) error {
	found, err := st.find()
	if st.Shape.IsFolded() && (err != nil || !mayBeFolded(found)) {
		st.scan(0)
		found, err = st.find()
	}
	if errors.Is(err, find.ErrTooDeep) {
		return fmt.Errorf("%w: %w", refusal.ErrStatementTooDeep, err)
	}
	if err != nil {
		return p.planUnknown(st, found, err)
	}
	if err := p.confirm(st, found); err != nil {
		return err
	}
	st.Plan = &Plan{Found: found, Kind: kindOf(found), Profile: st.profileOf(found)}
	if found.Kind == find.Plain {
		if routes, err := p.resolve(st, true); err == nil {
			st.Plan.Routes = routes
		}
	}
	if found.Semicolons == 0 {
		p.Cache.add(st.Shape.Key(), st.Plan)
	}
	return nil
}

// Resolve sets the statement's routes, for which it may read the ledger and ask the target.
// After an error they are set too, but not complete.
func (p *Planner) Resolve(st *Statement) (err error) {
	st.Routes = st.Plan.Routes
	if st.Routes == nil {
		st.Routes, err = p.resolve(st, false)
	}
	return err
}

// confirm refuses a statement that may reach routed tables other than those found.
func (p *Planner) confirm(st *Statement, found *find.Statement) error {
	if p.conn.Rules().ChangesNothing() {
		return nil
	}
	if found.HidesNames {
		return fmt.Errorf("%w: the statement's text does not show the tables it acts on; run it directly on the target",
			refusal.ErrStatementNotUnderstood)
	}
	missed, parsed := found.SecondOpinion(st.Shape.Text(), &p.conn.Dialect)
	if !parsed {
		p.Cache.Fallbacks.Add(1)
	}
	for _, name := range missed {
		if p.matters(name) {
			return fmt.Errorf("%w: two parsers disagree on whether %s is a table here; write the statement another way",
				refusal.ErrStatementNotUnderstood, name)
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
