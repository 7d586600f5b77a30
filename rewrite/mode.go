package rewrite

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// needsMode reports whether the statement in s.shape must wait until the SQL
// mode and charset are known. Asking only then leaves SHOW WARNINGS after a SET
// undisturbed. p is nil if the statement could not be planned.
func (s *Session) needsMode(p *plan, sql []byte) bool {
	const longStatement = 1 << 10 // asking once is cheaper than searching each such statement
	switch {
	case s.modeKnown:
		return false
	case p != nil && p.found.Kind == find.Binlog: // base64, and no look-up may precede it
		return lex.DependsOnMode(sql[:s.shape.End])
	case p == nil || p.routes == nil || p.routes.nonASCII || p.found.NeedsMode || !s.serverKnown:
		return true
	}
	return s.shape.End > longStatement || lex.DependsOnMode(sql[:s.shape.End])
}

// learnMode asks the target, since a SET may take its values from variables or numbers.
func (s *Session) learnMode() error {
	if s.offline() {
		return nil
	}
	row, err := s.values("@@session.sql_mode", "@@session.character_set_client",
		"@@session.character_set_results", "@@lower_case_table_names")
	if mysqlerr.HasCode(err, mysql.ER_MUST_CHANGE_PASSWORD) { // until then the target runs nothing that names a table
		return nil
	}
	if err != nil {
		return err
	}
	s.dialect.SetMode(row[0])
	s.dialect.Charset, s.resultsCharset = lex.CharsetNamed(row[1]), lex.UTF8
	if row[2] != "" {
		s.resultsCharset = lex.CharsetNamed(row[2])
	}
	s.dialect.FoldCase = row[3] != "0"
	s.modeKnown, s.serverKnown = true, true
	s.contextChanged()
	return nil
}
