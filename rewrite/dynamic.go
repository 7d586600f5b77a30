package rewrite

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
)

// textVariable carries routed text to a PREPARE that took its own from a variable.
const textVariable = "@tableroute_sql"

// dynamic carries out the SQL forms of prepared statements.
func (s *Session) dynamic(found *find.Statement, r *routes, sql []byte) (Text, error) {
	if err := s.reserve(func() (*change, error) { return s.changeFor(found, r, sql) }); err != nil {
		return nil, err
	}
	if found.Kind == find.Prepare || found.Kind == find.ExecuteImmediate {
		return s.withArgument(found, r, sql)
	}
	text := s.splice(nil, sql, r.edits)
	prepared := s.named[found.Prepared]
	switch {
	case prepared == nil: // unknown to the target too, unless a stored program prepared it
	case found.Kind == find.Deallocate:
		s.step.then(func() { delete(s.named, found.Prepared) })
	default:
		s.step.Count = 0 // the prepared statement is the one that counts
		changed, err := s.execute(prepared, func() [][]byte { return nil })
		if err == nil && s.step.Skipped && s.gtidMayBeSet && !s.offline() {
			// Its GTID is used up, and until the client sets another the target refuses PREPARE and EXECUTE.
			if changed {
				prepared.sent, prepared.rewriter = "", nil
			}
			return Text{[]byte("DO 0")}, nil
		}
		if err == nil && changed && prepared.sent != "" {
			err = s.prepareAgain(found.Prepared, prepared.sent)
		}
		return text, err
	}
	return text, nil
}

func (s *Session) prepareAgain(name, text string) error {
	argument, err := s.argumentFor([]byte(text), s.offline())
	if err != nil {
		return err
	}
	prepare, err := s.encode("PREPARE " + sqltext.Identifier(name) + " FROM ")
	if err != nil {
		return err
	}
	return s.run(string(prepare) + string(argument))
}

// withArgument routes the statement inside PREPARE or EXECUTE IMMEDIATE.
func (s *Session) withArgument(found *find.Statement, r *routes, sql []byte) (Text, error) {
	// Take all that is needed of this statement's shape before the inner one replaces it.
	start, end := s.shape.Offset(found.Argument.Start), s.shape.Offset(found.Argument.End)
	split, _ := slices.BinarySearchFunc(r.edits, found.Argument.End, func(e edit, at int) int { return e.Start - at })
	written := s.spliceRange(nil, sql, r.edits[:split], start, end).AppendTo(nil)
	text := s.spliceRange(Text{sql[:start], written}, sql, r.edits[split:], end, s.shape.End)
	if s.rewriter.changesNothing() && s.offline() {
		return text, nil
	}
	inner, err := s.argumentValue(written, found.Literal)
	if err != nil || len(inner) == 0 {
		delete(s.named, found.Prepared)
		return text, err
	}
	var routed string
	if found.Kind == find.Prepare {
		routed, err = s.prepareNamed(found.Prepared, inner)
	} else if _, routed, err = s.performIn(s.context, inner); err == nil && s.following(inner[s.shape.End:], false) != nil {
		err = errSeveralStatements()
	}
	switch {
	case err != nil || routed == "":
		return nil, err
	case routed != string(inner) || !found.Literal && written[0] != '@': // an expression is evaluated only once
		text[1], err = s.argumentFor([]byte(routed), found.Literal)
	}
	return text, err
}

func (s *Session) prepareNamed(name string, sql []byte) (string, error) {
	// A PREPARE that fails still ends the statement that had the name.
	_, existed := s.named[name]
	delete(s.named, name)
	prepared, err := s.prepare(sql)
	if err != nil && existed && !s.offline() {
		if _, failure := s.ask("DEALLOCATE PREPARE " + sqltext.Identifier(name)); !mysqlerr.IsRefusal(failure) {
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

// argumentValue returns the statement that an argument holds, in the client's charset.
// It is empty for NULL and for a broken literal, which the target refuses.
func (s *Session) argumentValue(argument []byte, literal bool) ([]byte, error) {
	switch {
	case literal && s.dialect.IsTerminated(argument):
		return s.dialect.Unquote(argument), nil
	case literal && argument[0] != '$':
		return nil, nil
	case s.offline():
		return nil, fmt.Errorf("%w: the statement's text is in a variable, which only a server can read", ErrStatementNotUnderstood)
	}
	rows, err := s.server.Query(fmt.Sprintf("SELECT CAST(CONVERT(%s USING %s) AS BINARY) LIMIT 1",
		argument, sqltext.Identifier(s.dialect.Charset.Name)))
	if err != nil || len(rows) != 1 || len(rows[0]) != 1 {
		return nil, cmp.Or(err, errOddAnswer)
	}
	return []byte(rows[0][0]), nil
}

// argumentFor returns an argument that holds a statement. Only a variable can hold any bytes.
func (s *Session) argumentFor(statement []byte, literal bool) ([]byte, error) {
	if literal {
		return s.dialect.AppendString(nil, statement), nil
	}
	return []byte(" " + textVariable + " "), s.run("SET " + textVariable + " = X'" + hex.EncodeToString(statement) + "'")
}
