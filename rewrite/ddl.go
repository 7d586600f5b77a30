package rewrite

import (
	"errors"

	"github.com/tableroute/tableroute/rewrite/internal/keeper"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/ownership"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/schemaddl"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// ddl is what a ddlStep is given: a resolved statement on tables, views or programs, and the parts that it may use.
type ddl struct {
	statement *plan.Statement
	conn      *state.Conn
	server    *lookup.Server
	owners    *ownership.Ownership
	keeper    *keeper.Keeper
	step      *Step
}

// A ddlStep adds statements of its own to a client's DDL. It runs those that come first with server.Run, and
// hands those that follow a success to step.thenTry. An error refuses the client's statement.
type ddlStep func(ddl) error

var (
	// beforeClaim holds the steps that clear the way, and so run before the owners are checked.
	beforeClaim = []ddlStep{guardUnowned}
	// afterClaim holds the steps that run once only the target can refuse the statement.
	afterClaim = []ddlStep{fixIndexes, keepHistories}
)

func (s *Session) routeDDL(st *plan.Statement) (Text, error) {
	d := ddl{statement: st, conn: s.conn, server: s.server, owners: s.owners, keeper: s.keeper, step: &s.step}
	if err := d.run(beforeClaim); err != nil {
		return nil, err
	}
	text, err := s.claimNames(st)
	if err != nil {
		return nil, err
	}
	return text, d.run(afterClaim)
}

// claimNames is claimAndSplice for DDL, which chooses again if another connection takes a name that it has chosen.
func (s *Session) claimNames(st *plan.Statement) (Text, error) {
	const mostAttempts = 8
	for attempt := 1; ; attempt++ {
		text, err := s.claimAndSplice(st)
		conflict, isConflict := errors.AsType[*routing.ConflictError](err)
		if !isConflict || attempt == mostAttempts || !st.Routes.ChoseName(conflict.Holder) {
			return text, err
		}
		if err := s.planner.Resolve(st); err != nil {
			return nil, err
		}
		s.restorer.Replace(st.Routes)
	}
}

func (d ddl) run(steps []ddlStep) error {
	for _, step := range steps {
		if err := step(d); err != nil {
			return err
		}
	}
	return nil
}

// routeSchemaDDL runs all but the last of the statements that stand for database DDL, and returns that one.
func (s *Session) routeSchemaDDL(st *plan.Statement) (Text, error) {
	histories, err := s.keeper.ForSchema(st)
	if err != nil {
		return nil, err
	}
	result, err := schemaddl.Translate(st, s.conn, s.server, s.owners)
	if err != nil {
		return nil, err
	}
	if len(result.Statements) > 1 || len(result.Vacated) > 0 {
		histories.Unlocked()
	}
	if err := s.step.around(histories); err != nil {
		return nil, err
	}
	s.step.Notices = append(s.step.Notices, result.Notices...)
	st.Routes.DropsNothing = result.Missing
	if result.Dropped != "" {
		s.step.then(func() { s.conn.SchemasDropped(result.Dropped, result.Vacated...) })
	}
	if len(result.Statements) == 0 {
		return nil, nil
	}
	last := len(result.Statements) - 1
	for _, statement := range result.Statements[:last] {
		if err := s.server.Run(Text(statement).String()); err != nil {
			return nil, err
		}
		if err := s.server.LeaveGTID(); err != nil {
			return nil, err
		}
	}
	return result.Statements[last], nil
}
