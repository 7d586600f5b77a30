package rewrite

import (
	"github.com/tableroute/tableroute/rewrite/internal/keeper"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
)

// keepHistories keeps the rows that a statement removes, and renews the triggers that it makes wrong.
func keepHistories(d ddl) error {
	change, err := d.keeper.ForTables(d.statement)
	if err != nil {
		return err
	}
	return d.step.around(change)
}

// around begins a change to histories, and has it end with the step.
func (st *Step) around(change *keeper.Change) error {
	if err := change.Begin(); err != nil {
		return err
	}
	st.histories = change
	return nil
}

// routePlain is claimAndSplice for a statement that may lock tables with histories.
func (s *Session) routePlain(st *plan.Statement) (Text, error) {
	more, err := s.keeper.MoreLocks(st)
	if err != nil {
		return nil, err
	}
	text, err := s.claimAndSplice(st)
	if len(more) > 0 {
		text = append(text, more)
	}
	return text, err
}

func (s *Session) startKeeper() {
	s.keeper = keeper.New(s.rewriter.histories, s.conn, s.server, s.owners,
		func(text string) { s.step.notice("%s", text) })
}
