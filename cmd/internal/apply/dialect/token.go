package dialect

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// token is a word, a quoted name, a string or one other character. An edit changes its text.
type token struct {
	space string // the blanks and comments before it
	text  string
}

// tokens is a statement, or a part of one that shares its memory.
type tokens []token

// scan splits a statement. The last token is empty, and holds the space at the end.
// The text in a comment for versions up to 5.6, which every server runs, counts as tokens.
func scan(sql string, backslashes bool) tokens {
	var list tokens
	for {
		start := skipSpace(sql)
		end := start + tokenLength(sql[start:], backslashes)
		list = append(list, token{sql[:start], sql[start:end]})
		if start == end {
			return list
		}
		sql = sql[end:]
	}
}

func skipSpace(sql string) int {
	rest := sql
	for {
		rest = strings.TrimLeft(rest, " \t\r\n\f\v")
		switch {
		case strings.HasPrefix(rest, "/*!") && !isRecent(rest[3:]):
			rest = strings.TrimLeft(rest[3:], "0123456789")
		case strings.HasPrefix(rest, "*/") && !strings.HasPrefix(rest, "*/*"):
			rest = rest[2:]
		case strings.HasPrefix(rest, "/*"):
			_, rest, _ = strings.Cut(rest[2:], "*/")
		case strings.HasPrefix(rest, "#"), strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			_, rest, _ = strings.Cut(rest, "\n")
		default:
			return len(sql) - len(rest)
		}
	}
}

func isRecent(comment string) bool {
	version := comment[:len(comment)-len(strings.TrimLeft(comment, "0123456789"))]
	return len(version) > 5 || len(version) == 5 && version >= "50700"
}

func tokenLength(sql string, backslashes bool) int {
	if sql == "" {
		return 0
	}
	quote := sql[0]
	if quote != '\'' && quote != '"' && quote != '`' {
		length := 0
		for length < len(sql) && sqltext.IsWordByte(sql[length]) {
			length++
		}
		return max(length, 1)
	}
	return sqltext.QuotedLength(sql, backslashes)
}

func (ts tokens) String() string {
	var sql strings.Builder
	for _, t := range ts {
		sql.WriteString(t.space)
		sql.WriteString(t.text)
	}
	return sql.String()
}

// is reports whether the token at i is one of some keywords, which are given in upper case.
func (ts tokens) is(i int, keywords ...string) bool {
	return 0 <= i && i < len(ts) && slices.Contains(keywords, strings.ToUpper(ts[i].text))
}

// skip returns the place after a phrase if that starts at i, and otherwise i.
func (ts tokens) skip(i int, phrase ...string) int {
	for j, keyword := range phrase {
		if !ts.is(i+j, keyword) {
			return i
		}
	}
	return i + len(phrase)
}

// after returns the place after the token at i or, if that opens a parenthesis, after the one that closes it.
func (ts tokens) after(i int) int {
	depth := 0
	for ; i < len(ts); i++ {
		switch ts[i].text {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth <= 0 {
			return i + 1
		}
	}
	return len(ts)
}

// afterName returns the place after a name that may have a schema.
func (ts tokens) afterName(i int) int {
	if ts.is(i+1, ".") {
		return min(i+3, len(ts))
	}
	return min(i+1, len(ts))
}

// find returns the place of the first of some keywords outside parentheses, or -1.
func (ts tokens) find(keywords ...string) int {
	for i := 0; i < len(ts); i = ts.after(i) {
		if ts.is(i, keywords...) {
			return i
		}
	}
	return -1
}

// clauses splits a list at its commas.
func (ts tokens) clauses() (list []tokens) {
	for {
		comma := ts.find(",")
		if comma < 0 {
			return append(list, ts)
		}
		list, ts = append(list, ts[:comma]), ts[comma+1:]
	}
}

// name returns the token at i without quotes.
func (ts tokens) name(i int) string {
	if i >= len(ts) {
		return ""
	}
	text := ts[i].text
	if len(text) < 2 || !strings.ContainsAny(text[:1], "`\"'") {
		return text
	}
	return strings.ReplaceAll(text[1:len(text)-1], text[:1]+text[:1], text[:1])
}

// erase removes the tokens from one place up to another.
func (ts tokens) erase(from, to int) {
	for i := from; i < min(to, len(ts)); i++ {
		ts[i].text = ""
	}
}
