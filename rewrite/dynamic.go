package rewrite

import (
	"cmp"
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
)

// routeDynamic carries out the SQL forms of prepared statements.
func (s *Session) routeDynamic(st *plan.Statement) (Text, error) {
	found := st.Plan.Found
	if err := s.owners.Claim(st); err != nil {
		return nil, err
	}
	if found.Kind == find.Prepare || found.Kind == find.ExecuteImmediate {
		return s.withArgument(st)
	}
	text := st.Splice(nil, st.Routes.Edits)
	prepared := s.named[found.Prepared]
	switch {
	case prepared == nil: // unknown to the target too, unless a stored program prepared it
	case found.Kind == find.Deallocate:
		s.step.then(func() { delete(s.named, found.Prepared) })
	default:
		s.step.Count = 0 // the prepared statement is the one that counts
		changed, err := s.execute(new(plan.Statement), prepared, func() [][]byte { return nil })
		if err == nil && s.step.Skipped && s.conn.GTIDMayBeSet && !s.server.Offline() {
			// Its GTID is used up, and until the client sets another the target refuses PREPARE and EXECUTE.
			if changed {
				prepared.sent, prepared.rewriter = "", nil
			}
			return Text{[]byte("DO 0")}, nil
		}
		if err == nil && changed && prepared.sent != "" {
			err = s.arguments().prepareAgain(found.Prepared, prepared.sent)
		}
		return text, err
	}
	return text, nil
}

// withArgument routes the statement inside PREPARE or EXECUTE IMMEDIATE.
func (s *Session) withArgument(st *plan.Statement) (Text, error) {
	found, edits := st.Plan.Found, st.Routes.Edits
	start, end := st.Shape.Offset(found.Argument.Start), st.Shape.Offset(found.Argument.End)
	split, _ := slices.BinarySearchFunc(edits, found.Argument.End, func(e plan.Edit, at int) int {
		return e.Start - at
	})
	written := slices.Concat(st.SpliceRange(nil, edits[:split], start, end)...)
	text := st.SpliceRange(Text{st.SQL[:start], written}, edits[split:], end, st.Shape.End)
	if s.conn.Rules().ChangesNothing() && s.server.Offline() {
		return text, nil
	}
	inner, err := s.arguments().statement(written, found.Literal)
	if err != nil || len(inner) == 0 {
		delete(s.named, found.Prepared)
		return text, err
	}
	var routed string
	if found.Kind == find.Prepare {
		routed, err = s.prepareNamed(found.Prepared, inner)
	} else {
		routed, err = s.routeImmediate(inner)
	}
	switch {
	case err != nil || routed == "":
		return nil, err
	case routed != string(inner) || !found.Literal && written[0] != '@': // an expression is evaluated only once
		text[1], err = s.arguments().holding([]byte(routed), found.Literal)
	}
	return text, err
}

func (s *Session) routeImmediate(sql []byte) (string, error) {
	var st plan.Statement
	routed, err := s.routeIn(s.conn.Context, &st, sql)
	if err == nil && s.following(&st, false) != nil {
		return "", refusal.SeveralStatements()
	}
	return routed, err
}

func (s *Session) prepareNamed(name string, sql []byte) (string, error) {
	// A PREPARE that fails still ends the statement that had the name.
	_, existed := s.named[name]
	delete(s.named, name)
	prepared, err := s.prepare(new(plan.Statement), sql)
	if err != nil && existed {
		_, failure := s.server.Query("DEALLOCATE PREPARE " + sqltext.Identifier(name))
		if !mysqlerr.IsServerError(failure) {
			err = cmp.Or(failure, err)
		}
	}
	if err != nil {
		return "", err
	}
	s.step.then(func() {
		if s.named == nil {
			s.named = map[string]*Prepared{}
		}
		s.named[name] = prepared
	})
	return prepared.sent, nil
}
