package parity

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

var (
	// namesInRows matches statements that answer with names of schemas and tables.
	namesInRows = regexp.MustCompile(`(?is)^(show|desc|describe|analyze|check|checksum|optimize|repair|cache\s+index|load\s+index)\b|` +
		`\binformation_schema\b|\b(database|schema)\s*\(\s*\)`)
	// aboutServer matches statements that answer with a plan or the server's state, which differ from run to run.
	aboutServer = regexp.MustCompile(`(?is)^(explain|(desc|describe|analyze)\s+(select|with|insert|update|delete|format)|` +
		`show\s+(\w+\s+)?(status|processlist|engines?|open|profiles?))\b`)
	// schemaDDL counts the target's tables and schemas, which need not be as many as the source's.
	schemaDDL = regexp.MustCompile(`(?is)^(set\s+statement\s.*\sfor\s+)?(create|alter|drop)\s+(or\s+replace\s+)?(database|schema)\b`)
)

// Diff says how a proxied answer differs from the direct one, or returns "". With names, it also
// compares what carries the names of schemas and tables: catalog rows, column origins and error texts.
func Diff(statement Statement, direct, proxied Answer, names bool) string {
	if direct.Error == mysql.ER_PARSE_ERROR &&
		(proxied.Error == mysql.ER_PARSE_ERROR || proxied.Error == mysql.ER_UNKNOWN_ERROR) {
		return "" // The proxy may refuse what it cannot read, and the server's message quotes the routed text.
	}
	if direct.Error != proxied.Error || names && direct.Message != proxied.Message {
		return fmt.Sprintf("outcome\n   direct: %s\n  proxied: %s", direct.outcome(), proxied.outcome())
	}
	code := statement.code()
	if aboutServer.MatchString(code) || !names && namesInRows.MatchString(code) {
		return ""
	}
	for _, part := range []struct {
		what            string
		compared        bool
		direct, proxied []string
	}{
		{"counts", !schemaDDL.MatchString(code), direct.Counts, proxied.Counts},
		{"column names", true, direct.Labels, proxied.Labels},
		{"column origins", names && !namesInRows.MatchString(code), direct.Origins, proxied.Origins},
		{"rows", true, direct.Rows, proxied.Rows},
	} {
		if difference := FirstDifference(part.direct, part.proxied); part.compared && difference != "" {
			return part.what + difference
		}
	}
	return ""
}

// FirstDifference shows the first line in which two lists differ, or returns "".
func FirstDifference(direct, proxied []string) string {
	if slices.Equal(direct, proxied) {
		return ""
	}
	for len(direct) > 0 && len(proxied) > 0 && direct[0] == proxied[0] {
		direct, proxied = direct[1:], proxied[1:]
	}
	first := func(lines []string) string {
		if len(lines) == 0 {
			return "(no more)"
		}
		return lines[0]
	}
	return fmt.Sprintf("\n   direct: %.1000q\n  proxied: %.1000q", first(direct), first(proxied))
}

func (a Answer) outcome() string {
	if a.Error == 0 {
		return "OK"
	}
	return fmt.Sprintf("error %d: %s", a.Error, a.Message)
}

// LacksSchema reports whether the statement failed because a schema does not exist.
func (a Answer) LacksSchema() bool {
	const noSuchDatabase = 3503 // ALTER DATABASE in MySQL 8
	return a.Error == mysql.ER_BAD_DB_ERROR || a.Error == mysql.ER_DB_DROP_EXISTS || a.Error == noSuchDatabase
}
