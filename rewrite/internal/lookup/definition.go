package lookup

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// MySQL answers information_schema and SHOW COLUMNS from a transaction's snapshot, so they miss all DDL since its
// first read. SHOW CREATE tells the present, and keeps no lock. This file asks that instead.

func (s *Server) catalogMayBeOld() bool {
	return s.conn.Dialect.Flavor == lex.MySQL && s.InTransaction()
}

// update corrects what the catalog has listed for one name. It leaves the list if the target will not tell.
func (s *Server) update(listed []Object, kind routing.Kind, name routing.Name) ([]Object, error) {
	rows, err := s.Query("SHOW CREATE " + kind.String() + " " + sqltext.Name(name))
	switch {
	case mysqlerr.IsNoObject(err):
		return nil, nil
	case err != nil || len(rows) != 1 || len(rows[0]) < 2:
		return listed, unlessRefused(err)
	case kind != routing.KindTable:
		return []Object{{Name: name}}, nil
	case strings.HasPrefix(rows[0][1], "CREATE TEMPORARY "):
		return listed, nil
	case strings.HasPrefix(rows[0][1], "CREATE TABLE "):
		return []Object{{name, "BASE TABLE"}}, nil
	}
	return []Object{{name, "VIEW"}}, nil
}

// definition returns the words of each column, index and constraint of a table.
// There are none for a view, or if a temporary table or grants hide it.
func (s *Server) definition(table routing.Name) (parts [][]string, err error) {
	rows, err := s.Query("SHOW CREATE TABLE " + sqltext.Name(table))
	if err != nil || len(rows) != 1 || len(rows[0]) < 2 || !strings.HasPrefix(rows[0][1], "CREATE TABLE ") {
		return nil, unlessRefused(err)
	}
	charset, err := s.Values("IFNULL(@@session.character_set_results, 'utf8mb4')") // The last SET may not be known yet.
	if err != nil {
		return nil, unlessRefused(err)
	}
	text, _ := lex.CharsetNamed(charset[0]).Decode([]byte(rows[0][1]))
	for line := range strings.Lines(text) {
		words := sqltext.Words(strings.TrimSuffix(line, ",\n"))
		if strings.HasPrefix(line, "  ") && len(words) > 1 {
			parts = append(parts, words)
		}
	}
	return parts, nil
}

// presentColumns returns the name and type of each column of a table, as information_schema spells them.
func (s *Server) presentColumns(table routing.Name) (columns [][]string, err error) {
	parts, err := s.definition(table)
	for _, words := range parts {
		// These words are reserved, so a column of such a name has quotes.
		if slices.Contains([]string{"PRIMARY", "UNIQUE", "FULLTEXT", "SPATIAL", "KEY", "CONSTRAINT"}, words[0]) {
			break
		}
		columnType := words[1]
		for _, word := range words[2:] {
			if word == "unsigned" || word == "zerofill" {
				columnType += " "
			} else if word[0] != '(' {
				break
			}
			columnType += word
		}
		columns = append(columns, []string{sqltext.Unquote(words[0]), columnType})
	}
	return columns, err
}

// hasPresentForeignKey reports whether the child's definition names the parent.
func (s *Server) hasPresentForeignKey(key ForeignKey) (bool, error) {
	parts, err := s.definition(key.Child)
	return slices.ContainsFunc(parts, func(words []string) bool {
		parent, _ := sqltext.After(words, "REFERENCES")
		if len(parent) > 2 && parent[1] == "." {
			return key.Parent == s.name(sqltext.Unquote(parent[0]), sqltext.Unquote(parent[2]))
		}
		return len(parent) > 0 && key.Parent == s.name(key.Child.Schema, sqltext.Unquote(parent[0]))
	}), err
}
