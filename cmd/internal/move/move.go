// Package move takes a target from the rules that its ledger was built under to new ones.
//
// Tables are renamed, all in one statement. No server can move a view or a stored program, and their text names
// tables, so they are read as a client of the proxy would see them, dropped, and created again through the new rules.
// The plan holds those definitions. It is stored on the target before anything changes, and each step may be repeated.
package move

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/words"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

const (
	// lockWait is how many seconds a statement waits for a table that is in use.
	lockWait = "20"
	// peerWait is longer than the default lease.
	peerWait = 15 * time.Second
)

// Move is a plan with the connection that carries it out.
type Move struct {
	Plan
	// Resumed is set if the plan is that of an earlier run, which did not finish.
	Resumed bool

	conn   *sqlconn.Conn
	router *routing.Router
	ledger *routing.Ledger
}

// Needed reports whether the ledger has anything that the rules place elsewhere.
func Needed(ledger *routing.Ledger, router *routing.Router) bool {
	moves, err := ledger.Moves(router)
	return len(moves) > 0 || err != nil
}

// Prepare makes the plan and checks it, or finds that of an unfinished move. It changes nothing.
func Prepare(ctx context.Context, target dburl.URL, ledger *routing.Ledger, router *routing.Router) (*Move, error) {
	target.Database = ""
	conn, err := sqlconn.Open(ctx, target,
		sqlconn.Options{Settings: "foreign_key_checks = 0, lock_wait_timeout = " + lockWait})
	if err != nil {
		return nil, err
	}
	m := &Move{conn: conn, router: router, ledger: ledger.For(router)}
	if err := m.prepare(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close hangs up.
func (m *Move) Close() { m.conn.Close() }

func (m *Move) prepare(ctx context.Context) error {
	// The lock also outlasts a killed run for as long as its last statement does.
	locked, err := m.conn.Value(ctx, "SELECT GET_LOCK('"+journalSchema+"', "+lockWait+")")
	if err != nil {
		return err
	}
	if locked != "1" {
		return errors.New("another move is at work on the target; wait for it to end")
	}
	stored, err := readJournal(ctx, m.conn)
	if err != nil {
		return err
	}
	moves, err := m.moves()
	if err != nil {
		return err
	}
	if stored == nil {
		m.Plan, err = makePlan(ctx, m.conn, m.ledger, m.router, moves)
		return err
	}

	m.Plan, m.Resumed = *stored, true
	if _, marked := m.ledger.Find(routing.KindTable, marker(m.ID).Source); !marked {
		return fmt.Errorf("the target has an unfinished move of another ledger or origin, in the schema %s; "+
			"run that one again first", journalSchema)
	}
	if m.Rules != describeRules(m.router) {
		return fmt.Errorf("an unfinished move has other rules; finish it with these, and then move again: %s", m.Rules)
	}
	return nil
}

// moves returns what the ledger must record. The plan deals with names that clash.
func (m *Move) moves() ([]routing.Move, error) {
	all, err := m.ledger.Moves(m.router)
	if _, isConflict := errors.AsType[*routing.ConflictError](err); err != nil && !isConflict {
		return nil, err
	}
	var moves []routing.Move
	for _, move := range all {
		if !isMarker(move.From) {
			moves = append(moves, move)
		}
	}
	return moves, nil
}

// RecordIfDone brings the ledger up to date if the target needs no change, because its tables were moved by hand.
func (m *Move) RecordIfDone() error {
	if m.Resumed || len(m.Problems)+len(m.Tables)+len(m.Definitions)+len(m.Afterwards) > 0 {
		return nil
	}
	moves, err := m.moves()
	if err != nil {
		return err
	}
	return m.ledger.RecordMoves(m.router, moves)
}

// AwaitAlone fails if other processes share the ledger. One that was killed counts until its lease ends.
func (m *Move) AwaitAlone() error {
	for deadline := time.Now().Add(peerWait); ; time.Sleep(200 * time.Millisecond) {
		peers, err := m.ledger.Peers()
		if err != nil || peers == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the ledger is shared with %s, which would go on under the old rules; stop those first",
				words.Count(peers, "running command"))
		}
	}
}

// Run carries the plan out. After an error for which [Unfinished] holds, only another run makes the target whole.
func (m *Move) Run(ctx context.Context) error {
	if len(m.Problems) > 0 {
		return m.Err()
	}
	if err := m.AwaitAlone(); err != nil {
		return err
	}
	if !m.Resumed {
		if err := m.begin(ctx); err != nil {
			return err
		}
	}
	renamed, err := inspect.Find(routing.KindTable, renamedFlag, m.conn.Bind(ctx))
	if err != nil {
		return err
	}
	if renamed != inspect.Present {
		if err := m.clearTheWay(ctx); err != nil {
			return err
		}
		if err := m.renameTables(ctx); err != nil {
			return err
		}
	}
	if err := m.conn.Exec(ctx, m.Afterwards...); err != nil {
		return err
	}
	moves, err := m.createDefinitions(ctx)
	if err != nil {
		return err
	}
	if err := m.ledger.RecordMoves(m.router, moves); err != nil {
		return err
	}
	if err := m.dropEmptySchemas(ctx); err != nil {
		return err
	}
	return m.end(ctx)
}
