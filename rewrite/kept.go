package rewrite

import (
	"errors"
	"slices"
	"time"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/kept"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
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
	return s.finish(s.takeWay(way))
}

// tendKept is TendKept for a Session with a Target.
func (s *Session) tendKept(st *plan.Statement) error {
	if s.server.Offline() || st.Plan.Found.Kind != find.Definition && len(st.Routes.Undropped) == 0 {
		return nil
	}
	way, err := kept.Tend(st, s.conn, s.server, time.Now())
	if err != nil || len(way.Change.Release)+len(way.Change.Claim) == 0 {
		return err
	}
	assigned, executed, err := s.server.GTID()
	switch {
	case executed || err != nil: // the target has been here before, and will not run the statement
		return err
	case assigned && len(way.Statements) > 0:
		return s.besideGTID(func() error { return s.takeWayNow(way) })
	}
	return s.takeWayNow(way)
}

// takeWay begins a way's change to the ledger, and runs its statements.
func (s *Session) takeWay(way kept.Way) error {
	if err := s.owners.ClaimSchema(way.Change); err != nil {
		return err
	}
	for _, statement := range way.Statements {
		encoded, err := s.conn.Encode(statement)
		if err != nil {
			return err
		}
		if err := s.server.Run(string(encoded)); err != nil {
			return err
		}
	}
	s.step.Notices = slices.Concat(s.step.Notices, way.Notices)
	return nil
}

// takeWayNow also ends the change, which holds whatever becomes of the client's statement.
func (s *Session) takeWayNow(way kept.Way) error {
	outcome := s.takeWay(way)
	if err := s.owners.Done(outcome); err != nil {
		return errors.Join(outcome, err)
	}
	return outcome
}

// besideGTID runs DDL without using up the GTID that the client has assigned to its statement.
func (s *Session) besideGTID(run func() error) error {
	next, err := s.server.Values("@@session.gtid_next")
	if err != nil {
		return err
	}
	for _, statement := range []string{"ROLLBACK", "SET gtid_next = 'AUTOMATIC'"} {
		if err := s.server.Run(statement); err != nil {
			return err
		}
	}
	outcome := run()
	s.conn.GTIDMayBeSet = true
	if err := s.server.Run("SET gtid_next = " + sqltext.String(next[0])); err != nil {
		return err
	}
	return outcome
}
