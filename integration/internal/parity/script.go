// Package parity plays a SQL script to a server and records everything that a client
// can see, so that a direct run and a proxied run can be compared.
package parity

import (
	"cmp"
	"regexp"
	"strings"
)

// Statement is what the mysql client would send as one query.
type Statement struct {
	Line     int
	SQL      string
	Compound bool // it ended with a delimiter other than ";", so it may hold several statements
}

// Script is a case file.
type Script struct {
	Statements []Statement
	// Skip holds the words of a line such as "-- skip: fold mariadb (the reason)".
	Skip []string
}

const comment = `(?s:/\*.*?\*/)|(?:#|--[ \t\r])[^\n]*|--\n`

var (
	skipLine        = regexp.MustCompile(`(?m)^-- skip:([^(\n]*)`)
	delimiterLine   = regexp.MustCompile(`^(?i)delimiter[ \t]+(\S+)`)
	versionOpener   = regexp.MustCompile(`^/\*M?!\d*`)
	filler          = regexp.MustCompile(`^(?:\s+|` + comment + `)`)
	quoted          = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`)")
	quotedLiterally = regexp.MustCompile(`^(?:'[^']*'|"[^"]*"|` + "`[^`]*`)")
	setsSQLMode     = regexp.MustCompile(`(?is)^set\s+(?:session\s+|@@(?:session\.)?)?sql_mode\s*=(.*)`)
)

// Parse splits a script as the mysql client does with --comments.
func Parse(text string) Script {
	var script Script
	for _, match := range skipLine.FindAllStringSubmatch(text, -1) {
		script.Skip = append(script.Skip, strings.Fields(match[1])...)
	}
	delimiter, start, line := ";", 0, 0
	quotes := quoted
	flush := func(end int) {
		if line > 0 {
			statement := Statement{line, strings.TrimSpace(text[start:end]), delimiter != ";"}
			script.Statements, quotes = append(script.Statements, statement), statement.quotesAfter(quotes)
		}
	}
	for at := 0; at < len(text); {
		rest := text[at:]
		if match := delimiterLine.FindStringSubmatch(rest); line == 0 && match != nil {
			at += len(match[0])
			delimiter, start = match[1], at
		} else if strings.HasPrefix(rest, delimiter) {
			flush(at)
			at += len(delimiter)
			start, line = at, 0
		} else if n := fillerLength(rest); n > 0 {
			at += n
		} else {
			if line == 0 {
				line = 1 + strings.Count(text[:at], "\n")
			}
			at += cmp.Or(len(quotes.FindString(rest)), 1)
		}
	}
	flush(len(text))
	return script
}

// quotesAfter follows NO_BACKSLASH_ESCAPES where a script sets it by name.
func (s Statement) quotesAfter(before *regexp.Regexp) *regexp.Regexp {
	switch mode := setsSQLMode.FindStringSubmatch(s.code()); {
	case mode == nil:
		return before
	case strings.Contains(strings.ToUpper(mode[1]), "NO_BACKSLASH_ESCAPES"):
		return quotedLiterally
	default:
		return quoted
	}
}

// fillerLength measures the space or comment at the start of text. A version comment is code.
func fillerLength(text string) int {
	if versionOpener.MatchString(text) {
		return 0
	}
	return len(filler.FindString(text))
}

// code returns the statement from its first keyword on.
func (s Statement) code() string {
	text := s.SQL
	for {
		n := cmp.Or(len(versionOpener.FindString(text)), fillerLength(text))
		if n == 0 {
			return text
		}
		text = text[n:]
	}
}
