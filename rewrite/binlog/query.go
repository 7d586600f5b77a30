package binlog

import (
	"bytes"

	event "github.com/tableroute/tableroute/internal/binlogevent"
	"github.com/tableroute/tableroute/rewrite"
)

func (s *Stream) query(out []event.Event, e event.Event) ([]event.Event, error) {
	q, err := e.Query()
	if err != nil {
		return nil, err
	}
	st := statement{sql: q.SQL, timestamp: e.Timestamp(), context: rewrite.Context{
		Schema: string(q.Schema), SQLMode: q.SQLMode, Collation: q.Collation, FoldCase: s.options.FoldCase,
	}}
	s.follow(st)
	routed, err := s.routeStatement(st, connection{e.Server(), q.Thread})
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(routed.sql, q.SQL) && routed.skipsForeignKeyChecks() {
		q, err = q.WithoutForeignKeyChecks()
		if err != nil {
			return nil, err
		}
	}
	out, err = s.addStatementsBefore(out, q, routed)
	if err != nil {
		return nil, err
	}
	switch {
	case len(routed.sql) == 0:
		s.context = nil
		return append(out, e.Replaced(s.standIn()...)...), nil
	case routed.schema != st.context.Schema || !bytes.Equal(routed.sql, q.SQL):
		e, err = q.With(routed.schema, routed.sql)
		if err != nil {
			return nil, err
		}
	}
	if s.transaction.needsCommit {
		return append(s.releaseContext(out), e.At(e.Start()), e.Replaced("COMMIT")[0]), nil
	}
	return append(s.releaseContext(out), e), nil
}

// standIn returns what takes the place of a skipped statement so that its GTID is still used up.
func (s *Stream) standIn() []string {
	switch {
	case s.transaction.needsCommit:
		return []string{"COMMIT"}
	case !s.transaction.standalone:
		return nil
	case s.transaction.gtid.MariaDB:
		return []string{"DO 0 /* skipped by tableroute */"}
	default:
		return []string{"BEGIN", "COMMIT"}
	}
}

func (s *Stream) routeStatement(st statement, from connection) (outcome, error) {
	if sql := string(st.sql); sql == "BEGIN" || sql == "COMMIT" {
		return outcome{schema: s.sessions.targetSchema(st.context), sql: st.sql}, nil
	}
	orphaned, err := s.endsEmptiedXA(st.sql)
	if orphaned || err != nil {
		return outcome{}, err
	}
	st.temporaries, err = s.temporariesOf(from)
	if err != nil {
		return outcome{}, err
	}
	// What the rules alone refuse may still pass with the ledger, which has the last word.
	byRules, defines, _ := s.sessions.preview(st)
	if !defines {
		return s.routeWrite(st, byRules)
	}
	if err := s.followTemporaries(from, st); err != nil {
		return outcome{}, err
	}
	return s.routeDefinition(definition{st, byRules})
}

// routeWrite routes a statement that defines nothing.
func (s *Stream) routeWrite(st statement, byRules outcome) (outcome, error) {
	routed := byRules
	if !s.isRereading {
		err := s.options.Journal.read(s.now(), func(isPast bool) (err error) {
			var step *rewrite.Step
			routed, step, err = prepare(s.sessions.pick(isPast), st)
			if err != nil {
				return err
			}
			s.notify(step)
			return step.Done(nil)
		})
		if err != nil {
			return outcome{}, err
		}
	}
	if s.routed == nil {
		return routed, nil
	}
	// The ledger can have a say, as in a function's name, and a routed log must come out the same each time.
	at := place{s.routed.file(s.position.file), s.position.source}
	return s.options.Journal.repeat(definition{st, byRules}.key(at), routed, byRules)
}

func (s *Stream) notify(step *rewrite.Step) {
	for _, text := range step.Notices {
		s.options.Notice(text)
	}
}
