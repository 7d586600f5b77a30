// Package match implements TiCDC's table matchers, and MySQL's LIKE patterns in their place.
package match

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Entry is one schema.table pattern.
type Entry struct {
	Schema, Table Part
	Negated       bool
}

// List is a matcher: the last entry that matches decides, and none means no.
// Its methods take names that went through [Dialect.Key].
type List []Entry

// Matches reports whether the list takes a table.
func (l List) Matches(schema, table string) bool {
	for i := len(l) - 1; i >= 0; i-- {
		if e := &l[i]; e.Schema.Matches(schema) && e.Table.Matches(table) {
			return !e.Negated
		}
	}
	return false
}

// MatchesEverything reports whether the list ends in *.*, so that nothing before that matters.
func (l List) MatchesEverything() bool {
	if len(l) == 0 {
		return false
	}
	last := l[len(l)-1]
	return !last.Negated && last.Schema.everything && last.Table.everything
}

// Coverage is how much of a schema a list takes.
type Coverage uint8

// The degrees of coverage, in rising order.
const (
	None Coverage = iota
	Some          // only tables that it names or describes
	Most          // the whole schema, with exceptions
	All
)

// Covers reports how much of a schema the list takes.
func (l List) Covers(schema string) Coverage {
	partial, whole := None, All
	for i := len(l) - 1; i >= 0; i-- {
		switch e := &l[i]; {
		case !e.Schema.Matches(schema):
		case e.Table.everything && e.Negated:
			return partial
		case e.Table.everything:
			return whole
		case e.Negated:
			whole = Most
		case !e.Table.IsLiteral() || l.Matches(schema, e.Table.Key):
			partial = Some
		}
	}
	return partial
}

// Dialect says how entries are written and compared.
type Dialect struct {
	Like          bool // % and _ wildcards in place of TiCDC's syntax
	CaseSensitive bool
}

// Key returns a name as lists of this dialect compare it.
func (d Dialect) Key(name string) string {
	if d.CaseSensitive {
		return name
	}
	return strings.ToLower(name)
}

// Parse compiles one line of a matcher: no entry for a comment, many for an @file.
func (d Dialect) Parse(line string) (List, error) {
	if path, ok := strings.CutPrefix(strings.TrimSpace(line), "@"); ok {
		return d.importFile(path)
	}
	return d.parseLine(line)
}

func (d Dialect) importFile(path string) (List, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot import the list: %w", err)
	}
	var list List
	lines := strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n")
	for i, line := range lines {
		entries, err := d.parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		list = append(list, entries...)
	}
	return slices.Clip(list), nil
}

func (d Dialect) parseLine(line string) (List, error) {
	line = strings.Trim(line, " \t\r\n")
	switch {
	case line == "" || line[0] == '#':
		return nil, nil
	case line[0] == '@':
		return nil, errors.New("an imported list cannot import another; name both files in the config")
	}
	pattern, negated := strings.CutPrefix(line, "!")
	entry, err := d.parseEntry(pattern)
	if err != nil {
		return nil, err
	}
	entry.Negated = negated
	return List{entry}, nil
}

func (d Dialect) parseEntry(pattern string) (Entry, error) {
	schema, rest, err := d.parsePart(pattern)
	if err != nil {
		return Entry{}, err
	}
	rest, dotted := strings.CutPrefix(rest, ".")
	if !dotted {
		return Entry{}, fmt.Errorf("expected schema.table; for a whole schema write %s.%s", strings.TrimSuffix(pattern, rest), d.wildcard())
	}
	table, rest, err := d.parsePart(rest)
	if err != nil {
		return Entry{}, err
	}
	if rest != "" {
		return Entry{}, fmt.Errorf("unexpected %q after the table; write one schema.table in each entry, and escape a dot in a name with a backslash", rest)
	}
	return Entry{Schema: schema, Table: table}, nil
}

func (d Dialect) wildcard() string {
	if d.Like {
		return "%"
	}
	return "*"
}
