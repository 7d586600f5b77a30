// Package lex reads SQL bytes as a given server would.
//
// It works in two steps. [Shape.Scan] makes one pass over a statement and
// reduces it to its shape: the text without literals and comments. [Lexer]
// then cuts a shape into tokens, which only happens when no plan is cached.
package lex

import (
	"strconv"
	"strings"
)

// Flavor is a family of servers that share a grammar.
type Flavor uint8

// The flavors that a greeting can announce.
const (
	MySQL Flavor = iota
	MariaDB
	TiDB
	OceanBase
)

// Mode holds the parts of sql_mode that change how a statement is read.
type Mode uint8

// The modes, named after their sql_mode values.
const (
	ANSIQuotes Mode = 1 << iota
	NoBackslashEscapes
	MSSQL  // MariaDB: [name] is an identifier
	Oracle // MariaDB: s.NEXTVAL reads a sequence
)

// Dialect is everything besides its text that decides what a statement means.
type Dialect struct {
	Flavor   Flavor
	Version  int // as version comments spell it: 80402
	Mode     Mode
	Charset  *Charset
	FoldCase bool // lower_case_table_names is not 0
}

const defaultVersion = 80499

// ForServer returns the default dialect of a server, given the version in its
// greeting. Without one it is the latest MySQL 8.4.
func ForServer(version string) Dialect {
	d := Dialect{Version: defaultVersion, Charset: UTF8}
	switch lower := strings.ToLower(version); {
	case strings.Contains(lower, "mariadb"):
		d.Flavor = MariaDB
		version = strings.TrimPrefix(version, "5.5.5-")
	case strings.Contains(lower, "tidb"):
		d.Flavor = TiDB
	case strings.Contains(lower, "oceanbase"):
		d.Flavor = OceanBase
	}
	if number, ok := versionNumber(version); ok {
		d.Version = number
	}
	return d
}

// versionNumber reads 8.4.2-log as 80402.
func versionNumber(version string) (number int, ok bool) {
	parts := strings.SplitN(version, ".", 3)
	if len(parts) < 3 {
		return 0, false
	}
	parts[2] = strings.TrimSuffix(parts[2], strings.TrimLeft(parts[2], "0123456789"))
	for _, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return 0, false
		}
		number = number*100 + int(min(n, 99))
	}
	return number, true
}

var modes = []struct {
	name string
	bit  uint64 // in a binlog Query event
	mode Mode
}{
	{"ANSI_QUOTES", 1 << 2, ANSIQuotes},
	{"ANSI", 1 << 2, ANSIQuotes},
	{"ORACLE", 1 << 9, Oracle | ANSIQuotes},
	{"MSSQL", 1 << 10, MSSQL | ANSIQuotes},
	{"NO_BACKSLASH_ESCAPES", 1 << 20, NoBackslashEscapes},
}

// SetMode takes the mode from a value of @@sql_mode.
func (d *Dialect) SetMode(sqlMode string) {
	var bits uint64
	for name := range strings.SplitSeq(sqlMode, ",") {
		for _, m := range modes {
			if strings.EqualFold(name, m.name) {
				bits |= m.bit
			}
		}
	}
	d.SetModeBits(bits)
}

// SetModeBits takes the mode from the numeric form of sql_mode.
func (d *Dialect) SetModeBits(bits uint64) {
	d.Mode = 0
	for _, m := range modes {
		if bits&m.bit != 0 {
			d.Mode |= m.mode
		}
	}
	if d.Flavor != MariaDB {
		d.Mode &^= MSSQL | Oracle
	}
}

// DependsOnMode reports whether two SQL modes or charsets could read sql differently.
func DependsOnMode(sql []byte) bool {
	for _, c := range sql {
		if c == '"' || c == '\\' || c == '[' || c >= 0x80 {
			return true
		}
	}
	return false
}
