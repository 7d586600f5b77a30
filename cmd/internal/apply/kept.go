package apply

import "github.com/tableroute/tableroute/rewrite"

// tendKept notes the tables that a filtered DROP leaves, and moves aside those whose names a statement needs.
// It is a step of its own, so that the journal cannot take a table that has moved for the statement's work.
func (s *session) tendKept(st Statement) error {
	if !s.router.Filters() || s.target.dryRun != nil {
		return nil
	}
	if err := s.use(st); err != nil {
		return err
	}
	return withSettings(st, s.send, func() error {
		step, err := s.live.TendKept([]byte(st.SQL))
		if err != nil {
			return refusedDDL(err)
		}
		for _, notice := range step.Notices {
			s.notice(notice)
		}
		return step.Done(nil)
	})
}

// skipDrop passes over a filtered DROP once. If it came again, it would mark the table that has the name by then.
func (w *Writer) skipDrop(st Statement, analysis rewrite.Analysis) error {
	known, err := w.journal.find(st.ID)
	if known.done || err != nil {
		return err
	}
	if err := w.session.tendKept(st); err != nil {
		return err
	}
	change := schemaChange{writer: w, statement: st, analysis: analysis}
	return change.commit(w.journal.finish(st), st.At, st.Checkpoints)
}
