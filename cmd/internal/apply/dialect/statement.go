package dialect

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
)

// Subject is the kind of thing that a DDL statement is about.
type Subject uint8

// The subjects. An index counts as its table.
const (
	Other Subject = iota
	Schema
	Table
	TemporaryTable
	Sequence
)

// Statement is a statement, split into tokens.
type Statement struct {
	Verb    string // in upper case
	Subject Subject
	// Replaces is set for CREATE OR REPLACE.
	Replaces bool

	tokens tokens
	object int // where the keyword for the subject is
}

// Read splits a statement that was written under an SQL mode.
func Read(sql string, sqlMode uint64) Statement {
	ts := scan(sql, sqlMode&modeNoBackslashEscapes == 0)
	s := Statement{Verb: strings.ToUpper(ts[0].text), tokens: ts, object: ts.skip(1, "OR", "REPLACE")}
	s.Replaces = s.object > 1
	if !ts.is(0, "CREATE", "ALTER", "DROP", "RENAME") {
		return s
	}
	for ts.is(s.object, "ONLINE", "IGNORE", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR") {
		s.object++
	}
	switch {
	case ts.is(s.object, "DATABASE", "SCHEMA"):
		s.Subject = Schema
	case ts.is(s.object, "TABLE", "TABLES", "INDEX"):
		s.Subject = Table
	case ts.is(s.object, "TEMPORARY"):
		s.Subject = TemporaryTable
	case ts.is(s.object, "SEQUENCE"):
		s.Subject = Sequence
	}
	return s
}

// Verb returns a statement's first word, in upper case.
func Verb(sql string) string {
	sql = sql[skipSpace(sql):]
	return strings.ToUpper(sql[:tokenLength(sql, true)])
}

// HidesRows reports whether it is DDL that takes rows from a tablespace's file or from a query.
// A log in row format has the rows of CREATE TABLE … SELECT in place of the query.
func (s Statement) HidesRows() bool {
	if s.Subject != Table {
		return false
	}
	rest := s.tokens[s.afterName():]
	if s.Verb == "CREATE" {
		return slices.ContainsFunc(rest, func(t token) bool { return strings.EqualFold(t.text, "SELECT") })
	}
	return rest.is(0, "IMPORT", "DISCARD") && rest.is(1, "TABLESPACE", "PARTITION")
}

// afterName returns the place after the name of the statement's table or schema.
func (s Statement) afterName() int {
	ts := s.tokens
	return ts.afterName(ts.skip(ts.skip(s.object+1, "IF", "NOT", "EXISTS"), "IF", "EXISTS"))
}

// TableBody returns what follows the name in the output of SHOW CREATE TABLE, as a definition that stands alone:
// its foreign keys refer to a table that does not exist. It leaves out the next AUTO_INCREMENT value.
func TableBody(create string) string {
	s := Read(create, 0)
	body := s.tokens[s.afterName():]
	for i := range body {
		switch {
		case body.is(i, "REFERENCES"):
			body.erase(i+1, body.afterName(i+1))
			body[i+1].text = "`no such parent`"
		case body.is(i, "AUTO_INCREMENT") && body.is(i+1, "="):
			body.erase(i, i+3)
			body[i].space = ""
		}
	}
	return body.String()
}

// steadyCalls are the words before a parenthesis that give the same result on any server, at the statement's time.
var steadyCalls = strings.Fields("VALUES VALUE IN AND OR NOT WHERE SET BETWEEN WHEN THEN ELSE " +
	"NOW CURRENT_TIMESTAMP CURDATE UTC_TIMESTAMP CONCAT COALESCE IFNULL NULLIF IF LOWER UPPER LENGTH " +
	"CHAR_LENGTH LEFT RIGHT SUBSTRING TRIM REPEAT REPLACE ABS MOD LEAST GREATEST HEX UNHEX MD5")

// Repeatable reports whether a data statement is sure to do the same to an equal table on another server.
// It errs towards no.
func (s Statement) Repeatable(table string) bool {
	ts := s.tokens
	if !ts.is(0, "INSERT", "REPLACE", "UPDATE", "DELETE") {
		return false
	}
	named := false
	for i, t := range ts {
		isTable := !named && ts.name(i) == table
		named = named || isTable
		isCall := ts.is(i+1, "(") && t.text != "" && (sqltext.IsWordByte(t.text[0]) || t.text[0] == '`')
		hidesCode := strings.Contains(t.space, "/*!") || strings.Contains(t.space, "/*M!")
		if isCall && !isTable && (!ts.is(i, steadyCalls...) || ts.is(i-1, ".")) || hidesCode ||
			ts.is(i, "@", "SELECT", "TABLE", "LIMIT", "IGNORE", "CURRENT_USER", "CURRENT_ROLE", "NEXT", "PREVIOUS") {
			return false
		}
	}
	return true
}

// HasComputedDefault reports whether a table's definition has a default that is neither a constant nor the time.
func HasComputedDefault(body string) bool {
	ts := scan(body, true)
	for i := range ts {
		if ts.is(i, "DEFAULT") && (ts.is(i+1, "(") || ts.is(i+2, "(") && !ts.is(i+1, "CURRENT_TIMESTAMP")) {
			return true
		}
	}
	return false
}

// OnIndex reports whether it is CREATE INDEX or DROP INDEX.
func (s Statement) OnIndex() bool { return s.tokens.is(s.object, "INDEX") }

// Key is an index, as CREATE TABLE defines it.
type Key struct{ Name, Definition string }

// CutKeys takes the plain indexes out of the output of SHOW CREATE TABLE. Adding them again in their order gives
// the same table. If that would not hold, or a foreign key may need one, it takes none.
func CutKeys(create string) (rest string, keys []Key) {
	s := Read(create, 0)
	body := s.tokens[s.afterName():]
	list := body[1:body.after(0)] // with the closing parenthesis
	start := 0
	for _, clause := range list[:len(list)-1].clauses() {
		end := start + len(clause)
		switch {
		case clause.is(0, "FULLTEXT", "SPATIAL", "VECTOR"), clause.find("REFERENCES") >= 0:
			return create, nil
		case clause.is(0, "KEY"):
			// A comment such as /*!80000 INVISIBLE */ is part of the space before the next token.
			keys = append(keys, Key{clause.name(1), strings.TrimSpace(clause.String() + list[end].space)})
			list.erase(start-1, end)
			list[end].space = ""
		}
		start = end + 1
	}
	return s.tokens.String(), keys
}
