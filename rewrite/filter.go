package rewrite

import (
	"cmp"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// noteFiltered counts a filtered write, and says so the first time for each table.
func (s *Session) noteFiltered(names []routing.Name) {
	if len(names) > 0 {
		s.rewriter.skipped.Add(1)
	}
	for _, name := range names {
		if _, again := s.rewriter.reported.LoadOrStore(name, true); !again {
			s.step.notice("a filter skips writes to %s; later ones are only counted", name)
		}
	}
}

// skip has the target do what a filtered statement would have done besides writing.
func (s *Session) skip(st *plan.Statement) (Text, error) {
	found := st.Plan.Found
	s.step.Skipped = true
	if s.server.Offline() {
		return nil, nil
	}
	var err error
	switch {
	case found.Begins:
		err = s.server.Run("BEGIN")
	case found.Verb == "LOCK":
		err = cmp.Or(s.server.Run("UNLOCK TABLES"), s.server.Run(lookup.Commit))
	case found.Kind != find.Plain || found.Account || found.Objects[0].Role == find.Lock: // it commits, and so uses up its GTID
		err = s.server.Run(lookup.Commit)
	case s.conn.GTIDMayBeSet && !s.server.InTransaction():
		var row []string
		row, err = s.server.Values("@@session.autocommit + 0")
		if err == nil && row[0] == "1" {
			err = s.server.Run(lookup.Commit)
		}
	}
	return nothing(st), err
}

// nothing returns a statement that does nothing, and has as many parameters as st.
func nothing(st *plan.Statement) Text {
	return Text{[]byte("DO 0" + strings.Repeat(", ?", st.Shape.Markers))}
}
