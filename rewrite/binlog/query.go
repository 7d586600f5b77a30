package binlog

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/rewrite"
	"github.com/tableroute/tableroute/rewrite/internal/event"
	"github.com/tableroute/tableroute/routing"
)

// errManualStep is a statement that becomes several, for which one GTID has no room.
const errManualStep routing.Cause = "ErrManualStep"

func (s *Stream) query(out []event.Event, e event.Event) ([]event.Event, error) {
	q, err := e.Query()
	if err != nil {
		return nil, err
	}
	st := statement{sql: q.SQL, context: rewrite.Context{
		Schema: string(q.Schema), SQLMode: q.SQLMode, Collation: q.Collation, FoldCase: s.options.FoldCase,
	}}
	s.follow(st)
	routed, err := s.routeStatement(st, connection{e.Server(), q.Thread}, e.Timestamp())
	switch {
	case err != nil:
		return nil, err
	case len(routed.Before) > 0:
		return nil, s.manualStep(routed)
	case len(routed.SQL) == 0:
		s.context = nil
		return append(out, e.Replaced(s.standIn()...)...), nil
	case routed.Schema != st.context.Schema || !bytes.Equal(routed.SQL, q.SQL):
		e, err = q.With(routed.Schema, routed.SQL)
	}
	return append(s.releaseContext(out), e), err
}

// standIn returns what takes the place of a skipped statement so that its GTID is still used up.
func (s *Stream) standIn() []string {
	switch {
	case !s.transaction.standalone:
		return nil
	case s.transaction.gtid.MariaDB:
		return []string{"DO 0 /* skipped by tableroute */"}
	default:
		return []string{"BEGIN", "COMMIT"}
	}
}

func (s *Stream) routeStatement(st statement, from connection, timestamp uint32) (routed outcome, err error) {
	if sql := string(st.sql); sql == "BEGIN" || sql == "COMMIT" {
		s.sessions.byRules.Assume(st.context)
		return outcome{Schema: s.sessions.byRules.TargetSchema(), SQL: st.sql}, nil
	}
	if orphaned, err := s.endsEmptiedXA(st.sql); orphaned || err != nil {
		return outcome{}, err
	}
	if st.temporaries, err = s.temporariesOf(from); err != nil {
		return outcome{}, err
	}
	// What the rules alone refuse may still pass with the ledger, which has the last word.
	byRules, defines, _ := s.sessions.preview(st)
	if defines {
		if err := s.followTemporaries(from, st); err != nil {
			return outcome{}, err
		}
		return s.routeDefinition(definition{st, timestamp, byRules})
	}
	err = s.withSession(func(session *rewrite.Session) error {
		var step *rewrite.Step
		if routed, step, err = prepare(session, st); err != nil {
			return err
		}
		s.notify(step)
		return step.Done(nil)
	})
	return routed, err
}

func (s *Stream) notify(step *rewrite.Step) {
	for _, text := range step.Notices {
		s.options.Notice(text)
	}
}

// manualStep puts the statements last, because a replica shows only the start of a long message.
func (s *Stream) manualStep(routed outcome) error {
	statements := strings.Join(routed.Before, "; ")
	if len(routed.SQL) > 0 {
		statements += "; " + string(routed.SQL)
	}
	return fmt.Errorf("%w: the DDL at %s becomes several statements; "+
		"run them on the replica (see the relay's log), then skip it: %s",
		errManualStep, s.describePlace(), statements)
}
