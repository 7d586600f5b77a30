package rewrite

import (
	"bytes"
	"fmt"
	"regexp"
)

// Rewrite returns sql with its names routed, as MySQL 8.4 would read it with
// schema as the default. It is [Session.Script] for a single use.
func (r *Rewriter) Rewrite(sql, schema string) (string, error) {
	s := r.NewSession("", nil)
	s.Assume(Context{Schema: schema})
	routed, err := s.Script([]byte(sql), nil)
	return string(routed), err
}

// clientCommand matches what the mysql client deals with itself: DELIMITER, and mysqlbinlog's charset switch.
var clientCommand = regexp.MustCompile(`^(?:(?i:delimiter)[ \t]+(\S+)[^\n]*|/\*!\\C \w+ \*/)`)

// Script rewrites SQL as it is written for the mysql client, DELIMITER
// included, on an offline Session, as if every statement succeeded. each, if
// not nil, sees every step. After a refusal it returns what came before.
func (s *Session) Script(script []byte, each func(*Step)) ([]byte, error) {
	w := scriptWriter{session: s, each: each, delimiter: semicolon}
	for rest := script; len(rest) > 0; {
		blank := s.conn.Dialect.BlankEnd(rest)
		w.routed, rest = append(w.routed, rest[:blank]...), rest[blank:]
		length, err := w.next(rest)
		if err != nil {
			line := 1 + bytes.Count(script[:len(script)-len(rest)], []byte{'\n'})
			return w.routed, fmt.Errorf("line %d: %w", line, err)
		}
		rest = rest[length:]
	}
	return w.routed, nil
}

type scriptWriter struct {
	session   *Session
	each      func(*Step)
	delimiter []byte
	routed    []byte
}

// next writes the command or statement that a script starts with, and returns its length.
func (w *scriptWriter) next(script []byte) (int, error) {
	if command := clientCommand.FindSubmatch(script); command != nil {
		if command[1] != nil {
			w.delimiter = command[1]
		}
		w.routed = append(w.routed, command[0]...)
		return len(command[0]), nil
	}
	sql := script
	if !bytes.Equal(w.delimiter, semicolon) { // else the grammar finds the end, so a program needs no DELIMITER
		sql = script[:w.session.conn.Dialect.DelimiterIndex(script, w.delimiter)]
	}
	s := w.session
	step, st := s.newStep(), &s.statement
	err := s.planner.Read(st, sql)
	end := st.Shape.End
	if err == nil {
		step.SQL, err = s.route(st)
	}
	if _, err := s.finish(err); err != nil {
		return 0, err
	}
	terminator := script[end:min(len(script), end+len(w.delimiter))]
	if end < len(sql) {
		terminator = semicolon
	}
	w.write(step, terminator)
	return end + len(terminator), step.Done(nil)
}

func (w *scriptWriter) write(step *Step, terminator []byte) {
	for _, before := range step.Before {
		w.routed = fmt.Appendf(w.routed, "%s%s\n", before, w.delimiter)
	}
	switch {
	case step.Skipped:
		w.routed = append(w.routed, "/* skipped by a filter */"...)
	case step.SQL == nil:
		w.routed = append(w.routed, "/* nothing to do on the target */"...)
	default:
		w.routed = append(step.SQL.AppendTo(w.routed), terminator...)
	}
	if w.each != nil {
		w.each(step)
	}
}
