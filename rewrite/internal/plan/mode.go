package plan

import (
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// NeedsMode reports whether the statement must wait until the SQL mode and charset are known. Asking only then leaves
// SHOW WARNINGS after a SET undisturbed. The statement has no plan if it could not be read.
func (st *Statement) NeedsMode() bool {
	const longStatement = 1 << 10 // asking once is cheaper than searching each such statement
	switch p := st.Plan; {
	case st.conn.ModeKnown:
		return false
	case p != nil && p.Found.Kind == find.Binlog: // base64, and no look-up may precede it
		return lex.DependsOnMode(st.Text())
	case p == nil || p.Routes == nil || p.Routes.nonASCII || p.Found.NeedsMode || !st.conn.ServerKnown:
		return true
	}
	return st.Shape.End > longStatement || lex.DependsOnMode(st.Text())
}

// DialectAfter follows a SET as far as its text tells, for want of a target to ask.
// It also names the settings whose new values it could not read.
func (st *Statement) DialectAfter() (dialect lex.Dialect, unread []string) {
	dialect, set := st.conn.Dialect, st.Plan.Found
	if len(set.Mode) > 0 && !st.assumeSQLMode(&dialect, set.Mode) {
		unread = append(unread, "sql_mode")
	}
	if len(set.Charset) > 0 && !st.assumeCharset(&dialect, set.Charset) {
		unread = append(unread, "charset")
	}
	return dialect, unread
}

var (
	sessionMode  = lex.NewWords("@@SQL_MODE @@SESSION.SQL_MODE @@LOCAL.SQL_MODE")
	joinsStrings = lex.NewWords("( ) , CONCAT SELECT")
)

// assumeSQLMode reports whether it could read the value. Another variable counts as the default, which is what a
// dump restores from one.
func (st *Statement) assumeSQLMode(dialect *lex.Dialect, value []lex.Token) bool {
	if len(value) == 1 && !st.isSessionMode(value[0]) {
		text := st.valueOf(value[0])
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
		case st.isSessionMode(token):
			kept = dialect.Mode
		case token.Kind == lex.String:
			names.WriteString(st.valueOf(token))
		case !joinsStrings[token.Text]:
			return false
		}
	}
	dialect.SetMode(names.String())
	dialect.Mode |= kept
	return true
}

func (st *Statement) isSessionMode(token lex.Token) bool {
	return token.Kind == lex.Variable && sessionMode[strings.ToUpper(st.valueOf(token))]
}

// assumeCharset reports whether it could read the value. A variable, from which a dump restores the charset, changes
// nothing.
func (st *Statement) assumeCharset(dialect *lex.Dialect, value []lex.Token) bool {
	if len(value) > 1 && value[1].Text != "COLLATE" {
		return false
	}
	text := st.valueOf(value[0])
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

// valueOf returns a token as the client wrote it, without its quotes.
func (st *Statement) valueOf(token lex.Token) string {
	return string(st.conn.Dialect.Unquote(st.Shape.Source(token.Span)))
}
