package rewrite

import (
	"errors"
	"slices"
	"time"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/kept"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/ownership"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
)

// TendKept returns the step that an offline Session needs just before the first statement in sql, if filters
// skip DROP. It notes what that statement leaves on the target, and moves aside what an earlier one left
// where the statement needs a name. The step has no SQL, but may have statements in Before.
//
// A Session with a Target does this by itself, but may be asked earlier. The statements have then run.
func (s *Session) TendKept(sql []byte) (*Step, error) {
	step, st := s.newStep(), &s.statement
	if s.planner.Read(st, sql) != nil || s.planner.Resolve(st) != nil {
		return step, nil //nolint:nilerr // the statement's own step reports that
	}
	way, err := kept.Tend(st, s.conn, s.server, time.Now())
	if err != nil {
		return s.finish(err)
	}
	return s.finish(s.keptTables().takeWay(way))
}

// keptTables looks after the tables that stay on the target because a filter skips their DROP.
type keptTables struct {
	conn   *state.Conn
	server *lookup.Server
	owners *ownership.Ownership
	step   *Step
}

func (s *Session) keptTables() keptTables { return keptTables{s.conn, s.server, s.owners, &s.step} }

// tend is TendKept for a Session with a Target.
func (k keptTables) tend(st *plan.Statement) error {
	if k.server.Offline() || st.Plan.Found.Kind != find.Definition && len(st.Routes.Undropped) == 0 {
		return nil
	}
	way, err := kept.Tend(st, k.conn, k.server, time.Now())
	if err != nil || len(way.Change.Release)+len(way.Change.Claim) == 0 {
		return err
	}
	assigned, executed, err := k.server.GTID()
	switch {
	case executed || err != nil: // the target has been here before, and will not run the statement
		return err
	case assigned && len(way.Statements) > 0:
		return k.besideGTID(func() error { return k.takeWayNow(way) })
	}
	return k.takeWayNow(way)
}

// takeWay begins a way's change to the ledger, and runs its statements.
func (k keptTables) takeWay(way kept.Way) error {
	if err := k.owners.ClaimSchema(way.Change); err != nil {
		return err
	}
	for _, statement := range way.Statements {
		encoded, err := k.conn.Encode(statement)
		if err != nil {
			return err
		}
		if err := k.server.Run(string(encoded)); err != nil {
			return err
		}
	}
	k.step.Notices = slices.Concat(k.step.Notices, way.Notices)
	return nil
}

// takeWayNow also ends the change, which holds whatever becomes of the client's statement.
func (k keptTables) takeWayNow(way kept.Way) error {
	outcome := k.takeWay(way)
	if err := k.owners.Done(outcome); err != nil {
		return errors.Join(outcome, err)
	}
	return outcome
}

// besideGTID runs DDL without using up the GTID that the client has assigned to its statement.
func (k keptTables) besideGTID(run func() error) error {
	next, err := k.server.Values("@@session.gtid_next")
	if err != nil {
		return err
	}
	for _, statement := range []string{"ROLLBACK", "SET gtid_next = 'AUTOMATIC'"} {
		if err := k.server.Run(statement); err != nil {
			return err
		}
	}
	outcome := run()
	k.conn.GTIDMayBeSet = true
	if err := k.server.Run("SET gtid_next = " + sqltext.String(next[0])); err != nil {
		return err
	}
	return outcome
}
