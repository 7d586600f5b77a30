package rewrite

import (
	"cmp"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// noteFiltered counts a filtered write, and says so the first time for each table.
func (s *Session) noteFiltered(names []routing.Name) {
	if len(names) > 0 {
		s.rewriter.skipped.Add(1)
	}
	for _, name := range names {
		if _, again := s.rewriter.reported.LoadOrStore(name, true); !again {
			s.notice("a filter skips writes to %s; later ones are only counted", name)
		}
	}
}

// skipStatement has the target do what a filtered statement would have done besides writing.
func (s *Session) skipStatement(found *find.Statement) (Text, error) {
	s.step.Skipped = true
	if s.offline() {
		return nil, nil
	}
	var err error
	switch {
	case found.Begins:
		err = s.run("BEGIN")
	case found.Verb == "LOCK":
		err = cmp.Or(s.run("UNLOCK TABLES"), s.run(commit))
	case found.Kind != find.Plain || found.Objects[0].Role == find.Lock: // it commits, and so uses up its GTID
		err = s.run(commit)
	case s.gtidMayBeSet && !s.server.InTransaction():
		var row []string
		if row, err = s.values("@@session.autocommit + 0"); err == nil && row[0] == "1" {
			err = s.run(commit)
		}
	}
	return s.nothing(), err
}

// nothing returns a statement that does nothing, and has as many parameters as the one in s.shape.
func (s *Session) nothing() Text {
	return Text{[]byte("DO 0" + strings.Repeat(", ?", s.shape.Markers))}
}
