package inspect

import (
	"crypto/rand"
	"regexp"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Presence is what a server says about an object. That it is not listed proves nothing, since grants hide objects.
type Presence uint8

// The answers.
const (
	Present Presence = iota
	Absent
	Hidden
)

// Find asks about a table, view or stored program or, for a name without a table, about a schema.
func Find(kind routing.Kind, name routing.Name, query Query) (Presence, error) {
	quoted := sqltext.Name(name)
	statement := "SHOW CREATE " + kind.String() + " " + quoted
	switch {
	case name.Table == "":
		statement = "SHOW CREATE DATABASE " + sqltext.Identifier(name.Schema)
	case kind == routing.KindTable:
		// Opening the table also waits for a statement that is still creating it.
		statement = "SELECT 1 FROM " + quoted + " LIMIT 0"
	}
	found, _, err := ask(statement, query)
	if found == Absent && (kind == routing.KindProcedure || kind == routing.KindFunction) {
		// A server also says "does not exist" of a routine that grants hide. Calling a function that cannot exist
		// tells whether the account may see all routines of the schema.
		found, _, err = ask("SELECT "+sqltext.Qualified(name.Schema, "tableroute_"+rand.Text())+"()", query)
	}
	return found, err
}

// FindConstraint asks about a table's foreign key or check constraint.
func FindConstraint(table routing.Name, name string, query Query) (Presence, error) {
	found, rows, err := ask("SHOW CREATE TABLE "+sqltext.Name(table), query)
	clause := "constraint " + sqltext.Identifier(strings.ToLower(name))
	if len(rows) > 0 && !strings.Contains(strings.ToLower(rows[0][1]), clause) {
		return Absent, err
	}
	return found, err
}

// ask runs a statement that names an object and changes nothing.
func ask(statement string, query Query) (Presence, [][]string, error) {
	rows, err := query(statement)
	switch {
	case mysqlerr.IsNoObject(err):
		return Absent, nil, nil
	case mysqlerr.HasCode(err, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR,
		mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_PROCACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR):
		return Hidden, nil, nil
	case mysqlerr.IsServerError(err):
		return Present, nil, nil // Such as a view that has lost its table.
	}
	return Present, rows, err
}

var literalMatcher = regexp.MustCompile(`^([\pL\pN_$]+)\.(?:\*|([\pL\pN_$]+))$`)

// LiteralMatcher returns the table that a matcher spells out, or the schema if it is schema.*.
func LiteralMatcher(matcher string) (routing.Name, bool) {
	parts := literalMatcher.FindStringSubmatch(strings.TrimSpace(matcher))
	if parts == nil {
		return routing.Name{}, false
	}
	return routing.Name{Schema: parts[1], Table: parts[2]}, true
}
