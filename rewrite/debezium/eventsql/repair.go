package eventsql

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
)

var bareIndex = regexp.MustCompile(`(?i)^\s*((UNIQUE|FULLTEXT|SPATIAL|VECTOR)\s+)?INDEX\b`)

// repair puts back what the connector's parser leaves out of a statement. It reports the text from the first
// token of a grammar rule to its last, which may be after the word CREATE, or inside a version comment.
func repair(sql []byte) []byte {
	lacksStart, lacksEnd := cutComments(sql)
	if lacksEnd {
		sql = slices.Concat(sql, []byte(" */"))
	}
	if bareIndex.Match(sql) {
		sql = slices.Concat([]byte("CREATE "), sql)
	}
	if lacksStart {
		sql = slices.Concat([]byte("/*! "), sql)
	}
	return sql
}

// cutComments reports whether the text begins, and whether it ends, inside a version comment.
func cutComments(sql []byte) (lacksStart, lacksEnd bool) {
	open, opened := false, false
	for len(sql) > 0 {
		switch {
		case sql[0] == '\'' || sql[0] == '"' || sql[0] == '`':
			sql = sql[sqltext.QuotedLength(sql, true):]
		case hasPrefix(sql, "/*!", "/*M!"):
			open, opened, sql = true, true, sql[3:]
		case hasPrefix(sql, "/*"):
			_, sql, _ = bytes.Cut(sql[2:], []byte("*/"))
		case hasPrefix(sql, "#", "-- ", "--\t", "--\r", "--\n"):
			_, sql, _ = bytes.Cut(sql, []byte("\n"))
		case hasPrefix(sql, "*/") && (open || !hasPrefix(sql, "*/*")):
			lacksStart = lacksStart || !opened
			open, sql = false, sql[2:]
		default:
			sql = sql[1:]
		}
	}
	return lacksStart, open
}

func hasPrefix(sql []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(sql, []byte(prefix)) })
}
