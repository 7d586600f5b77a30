package lookup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Server puts questions to the target of one connection. Offline every listing is empty.
type Server struct {
	lookup Lookup
	conn   *state.Conn
}

// NewServer returns a Server that asks through lookup.
func NewServer(lookup Lookup, conn *state.Conn) *Server { return &Server{lookup, conn} }

// Offline reports whether there is no target to ask.
func (s *Server) Offline() bool { return s.lookup.Offline() }

// InTransaction reports whether a transaction is open.
func (s *Server) InTransaction() bool { return s.lookup.InTransaction() }

// TakeRollback is that of [Lookup].
func (s *Server) TakeRollback() error { return s.lookup.TakeRollback() }

// Run runs an extra statement, which is in the client's charset. Offline it is left to the caller.
func (s *Server) Run(sql string) error { return s.lookup.Run(sql) }

// Exec is Run for a statement that was written here, in UTF-8.
func (s *Server) Exec(sql string) error {
	encoded, err := s.conn.Encode(sql)
	if err != nil {
		return err
	}
	return s.Run(string(encoded))
}

// Query runs a statement that was written here, in UTF-8. It must write no rows, since
// a transaction that it opens may be rolled back.
func (s *Server) Query(sql string) ([][]string, error) {
	if s.Offline() {
		return nil, nil
	}
	encoded, err := s.conn.Encode(sql)
	if err != nil {
		return nil, err
	}
	wasIdle := !s.InTransaction()
	rows, err := s.lookup.Query(string(encoded))
	if err == nil && wasIdle && s.InTransaction() { // autocommit is off
		err = s.endTransaction()
	}
	return rows, err
}

// endTransaction ends a transaction that only a look-up has opened. A commit would use up
// a GTID that the client has assigned, so that is given back by a rollback, and assigned again.
func (s *Server) endTransaction() error {
	if !s.conn.GTIDMayBeSet {
		return s.Run(Commit)
	}
	next, err := s.Values("@@session.gtid_next")
	if mysqlerr.HasCode(err, mysql.ER_UNKNOWN_SYSTEM_VARIABLE) {
		return s.Run(Commit)
	}
	if err != nil {
		return err
	}
	if err := s.Run("ROLLBACK AND NO CHAIN NO RELEASE"); err != nil || next[0] == "AUTOMATIC" {
		return err
	}
	return s.Run("SET gtid_next = " + sqltext.String(next[0]))
}

// Select selects columns in a way that no session setting converts or cuts short.
func (s *Server) Select(from string, columns ...string) ([][]string, error) {
	for i, column := range columns {
		columns[i] = "CAST(" + column + " AS BINARY)"
	}
	verb := "SELECT "
	switch {
	case from == "":
	case s.conn.Dialect.Flavor == lex.MariaDB: // whatever the session's max_join_size
		verb = "SET STATEMENT sql_big_selects = 1 FOR SELECT "
	default:
		verb = "SELECT /*+ SET_VAR(sql_big_selects = ON) */ "
	}
	rows, err := s.Query(verb + strings.Join(columns, ", ") + " " + from + " LIMIT 18446744073709551615")
	if err == nil && slices.ContainsFunc(rows, func(row []string) bool { return len(row) != len(columns) }) {
		return nil, ErrMalformedAnswer
	}
	return rows, err
}

// Commit is COMMIT, whatever completion_type says.
const Commit = "COMMIT AND NO CHAIN NO RELEASE"

// ErrMalformedAnswer is an answer with the wrong number of rows or columns.
var ErrMalformedAnswer = fmt.Errorf("%w: the target gave a malformed answer to a look-up",
	routing.ErrTableRoutingFailed)

// Values evaluates expressions.
func (s *Server) Values(expressions ...string) ([]string, error) {
	rows, err := s.Select("", expressions...)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, ErrMalformedAnswer
	}
	return rows[0], nil
}

// isBarred reports whether the target refused a look-up because, for now, it runs no statement that names a table.
// The client's own statement then goes ahead: it ends that state, or gets its own error.
func isBarred(err error) bool {
	const afterCreateWithStartTransaction = 3977
	return mysqlerr.HasCode(err, mysql.ER_MUST_CHANGE_PASSWORD, afterCreateWithStartTransaction, mysql.ER_XAER_RMFAIL)
}

// KnowMode is LearnMode, unless the mode is known.
func (s *Server) KnowMode() error {
	if s.conn.ModeKnown {
		return nil
	}
	return s.LearnMode()
}

// LearnMode reads the SQL mode and the charsets. It asks the target, since a SET may take its values from variables
// or numbers.
func (s *Server) LearnMode() error {
	if s.Offline() {
		return nil
	}
	row, err := s.Values("@@session.sql_mode", "@@session.character_set_client",
		"@@session.character_set_results", "@@lower_case_table_names")
	if isBarred(err) {
		return nil
	}
	if err != nil {
		return err
	}
	s.conn.Dialect.SetMode(row[0])
	s.conn.Dialect.Charset, s.conn.ResultsCharset = lex.CharsetNamed(row[1]), lex.UTF8
	if row[2] != "" {
		s.conn.ResultsCharset = lex.CharsetNamed(row[2])
	}
	s.conn.Dialect.FoldCase = row[3] != "0"
	s.conn.ModeKnown, s.conn.ServerKnown = true, true
	s.conn.ContextChanged()
	return nil
}

// Text evaluates an expression of the client's, and returns its value in the client's charset.
func (s *Server) Text(expression []byte) ([]byte, error) {
	rows, err := s.lookup.Query(fmt.Sprintf("SELECT CAST(CONVERT(%s USING %s) AS BINARY) LIMIT 1",
		expression, sqltext.Identifier(s.conn.Dialect.Charset.Name)))
	if err != nil || len(rows) != 1 || len(rows[0]) != 1 {
		return nil, cmp.Or(err, ErrMalformedAnswer)
	}
	return []byte(rows[0][0]), nil
}
