package check

import (
	"crypto/rand"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// presence is what a server says about an object. That it is not listed proves nothing, since grants hide objects.
type presence uint8

const (
	present presence = iota
	absent
	hidden
)

// ask runs a statement that names an object and changes nothing.
func (s *server) ask(statement string) (presence, [][]string, error) {
	rows, err := s.query(statement)
	switch {
	case mysqlerr.IsNoObject(err):
		return absent, nil, nil
	case mysqlerr.HasCode(err, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR,
		mysql.ER_PROCACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR):
		return hidden, nil, nil
	}
	if mysqlerr.IsRefusal(err) {
		return present, nil, nil // Such as a view that has lost its table.
	}
	return present, rows, err
}

func (s *server) schemaPresence(schema string) (presence, error) {
	found, _, err := s.ask("SHOW CREATE DATABASE " + sqltext.Identifier(schema))
	return found, err
}

// presence asks about an entry's target. table is the target table of a constraint.
func (s *server) presence(e routing.Entry, table routing.Name) (presence, error) {
	name := sqltext.Qualified(e.Target.Schema, e.Target.Table)
	switch e.Kind {
	case routing.KindForeignKey, routing.KindCheck:
		return s.constraintPresence(table, e.Target.Table)
	case routing.KindProcedure, routing.KindFunction:
		return s.routinePresence(e.Kind, e.Target)
	case routing.KindTable:
		// Opening the table also waits for a statement that is still creating it.
		found, _, err := s.ask("SELECT 1 FROM " + name + " LIMIT 0")
		return found, err
	default:
		found, _, err := s.ask("SHOW CREATE " + e.Kind.String() + " " + name)
		return found, err
	}
}

func (s *server) constraintPresence(table routing.Name, name string) (presence, error) {
	found, rows, err := s.ask("SHOW CREATE TABLE " + sqltext.Qualified(table.Schema, table.Table))
	if len(rows) > 0 && !strings.Contains(strings.ToLower(rows[0][1]), "constraint "+sqltext.Identifier(strings.ToLower(name))) {
		return absent, err
	}
	return found, err
}

// routinePresence takes two steps, as a server also says "does not exist" of a routine that grants hide.
// Calling a function that cannot exist tells whether the account may see all routines of the schema.
func (s *server) routinePresence(kind routing.Kind, name routing.Name) (presence, error) {
	found, _, err := s.ask("SHOW CREATE " + kind.String() + " " + sqltext.Qualified(name.Schema, name.Table))
	if found == absent {
		found, _, err = s.ask("SELECT " + sqltext.Qualified(name.Schema, "tableroute_"+rand.Text()) + "()")
	}
	return found, err
}
