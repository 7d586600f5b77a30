package rewrite

import (
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// assumeMode follows the SET in s.shape as far as its text tells, for want of a target to ask.
func (s *Session) assumeMode(set *find.Statement) {
	dialect := s.dialect
	if len(set.Mode) > 0 && !s.assumeSQLMode(&dialect, set.Mode) {
		s.notice("only a server can work out the new sql_mode, so later statements are read in the old one; set it to a literal")
	}
	if len(set.Charset) > 0 && !s.assumeCharset(&dialect, set.Charset) {
		s.notice("only a server can work out the new charset, so later statements are read in the old one; set it to a literal")
	}
	s.step.then(func() {
		s.dialect = dialect
		s.contextChanged()
	})
}

var (
	sessionMode  = lex.NewWords("@@SQL_MODE @@SESSION.SQL_MODE @@LOCAL.SQL_MODE")
	joinsStrings = lex.NewWords("( ) , CONCAT SELECT")
)

// assumeSQLMode reports whether it could read the value. Another variable counts as the default, which is what a dump restores from one.
func (s *Session) assumeSQLMode(dialect *lex.Dialect, value []lex.Token) bool {
	if len(value) == 1 && !s.isSessionMode(value[0]) {
		text := s.valueOf(value[0])
		if bits, err := strconv.ParseUint(text, 10, 64); err == nil {
			dialect.SetModeBits(bits)
		} else {
			dialect.SetMode(text)
		}
		return true
	}
	var names strings.Builder
	var kept lex.Mode
	for _, token := range value {
		switch {
		case s.isSessionMode(token):
			kept = dialect.Mode
		case token.Kind == lex.String:
			names.WriteString(s.valueOf(token))
		case !joinsStrings[token.Text]:
			return false
		}
	}
	dialect.SetMode(names.String())
	dialect.Mode |= kept
	return true
}

func (s *Session) isSessionMode(token lex.Token) bool {
	return token.Kind == lex.Variable && sessionMode[strings.ToUpper(s.valueOf(token))]
}

// assumeCharset reports whether it could read the value. A variable, from which a dump restores the charset, changes nothing.
func (s *Session) assumeCharset(dialect *lex.Dialect, value []lex.Token) bool {
	if len(value) > 1 && value[1].Text != "COLLATE" {
		return false
	}
	text := s.valueOf(value[0])
	switch collation, err := strconv.ParseUint(text, 10, 16); {
	case value[0].Kind == lex.Variable:
	case value[0].Text == "DEFAULT":
		dialect.Charset = lex.UTF8
	case err == nil: // as mysqlbinlog writes it
		dialect.Charset = lex.CharsetOfCollation(uint16(collation))
	default:
		dialect.Charset = lex.CharsetNamed(text)
	}
	return true
}

// valueOf returns a token of s.shape as the client wrote it, without its quotes.
func (s *Session) valueOf(token lex.Token) string {
	return string(s.dialect.Unquote(s.shape.Source(token.Span)))
}
