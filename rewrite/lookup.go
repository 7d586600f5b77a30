package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Look-ups run on the client's connection, just before a statement of the
// client's that replaces their warnings and row count with its own.

// ask runs a statement that was written here, in UTF-8.
func (s *Session) ask(sql string) ([][]string, error) {
	encoded, err := s.encode(sql)
	if err != nil {
		return nil, err
	}
	return s.server.Query(string(encoded))
}

// lookUp selects columns in a way that no session setting converts or cuts short.
func (s *Session) lookUp(from string, columns ...string) ([][]string, error) {
	for i, column := range columns {
		columns[i] = "CAST(" + column + " AS BINARY)"
	}
	verb := "SELECT "
	switch {
	case from == "":
	case s.dialect.Flavor == lex.MariaDB: // whatever the session's max_join_size
		verb = "SET STATEMENT sql_big_selects = 1 FOR SELECT "
	default:
		verb = "SELECT /*+ SET_VAR(sql_big_selects = ON) */ "
	}
	wasIdle := !s.server.InTransaction()
	rows, err := s.ask(verb + strings.Join(columns, ", ") + " " + from + " LIMIT 18446744073709551615")
	if err == nil && wasIdle && s.server.InTransaction() && !s.gtidMayBeSet { // autocommit is off
		err = s.run(commit)
	}
	if err == nil && slices.ContainsFunc(rows, func(row []string) bool { return len(row) != len(columns) }) {
		return nil, errOddAnswer
	}
	return rows, err
}

// commit is COMMIT, whatever completion_type says.
const commit = "COMMIT AND NO CHAIN NO RELEASE"

var errOddAnswer = fmt.Errorf("%w: the target gave a malformed answer to a look-up", routing.ErrTableRoutingFailed)

// values evaluates expressions.
func (s *Session) values(expressions ...string) ([]string, error) {
	rows, err := s.lookUp("", expressions...)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, errOddAnswer
	}
	return rows[0], nil
}

// schemaCollation returns a target schema's default collation, or "" if the client sees no such schema.
func (s *Session) schemaCollation(schema string) (string, error) {
	rows, err := s.lookUp("FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+sqltext.String(schema),
		"SCHEMA_NAME", "DEFAULT_COLLATION_NAME")
	for _, row := range rows {
		if row[0] == schema || s.dialect.FoldCase {
			return row[1], nil
		}
	}
	return "", err
}

// catalogs says where information_schema lists each kind of object. A detail
// tells views from tables, or gives the table that an object belongs to.
var catalogs = map[routing.Kind]struct{ table, schema, name, detail, only string }{
	routing.KindTable:      {"TABLES", "TABLE_SCHEMA", "TABLE_NAME", "TABLE_TYPE", "TABLE_TYPE <> 'TEMPORARY'"},
	routing.KindTrigger:    {"TRIGGERS", "TRIGGER_SCHEMA", "TRIGGER_NAME", "EVENT_OBJECT_TABLE", "TRUE"},
	routing.KindProcedure:  {"ROUTINES", "ROUTINE_SCHEMA", "ROUTINE_NAME", "NULL", "ROUTINE_TYPE = 'PROCEDURE'"},
	routing.KindFunction:   {"ROUTINES", "ROUTINE_SCHEMA", "ROUTINE_NAME", "NULL", "ROUTINE_TYPE = 'FUNCTION'"},
	routing.KindEvent:      {"EVENTS", "EVENT_SCHEMA", "EVENT_NAME", "NULL", "TRUE"},
	routing.KindForeignKey: {"REFERENTIAL_CONSTRAINTS", "CONSTRAINT_SCHEMA", "CONSTRAINT_NAME", "TABLE_NAME", "TRUE"},
	routing.KindCheck:      {"TABLE_CONSTRAINTS", "CONSTRAINT_SCHEMA", "CONSTRAINT_NAME", "TABLE_NAME", "CONSTRAINT_TYPE = 'CHECK'"},
}

// listed is an object that the target's catalog shows.
type listed struct {
	name   routing.Name
	detail string
}

func (l listed) isView() bool     { return l.detail == "VIEW" }
func (l listed) isSequence() bool { return l.detail == "SEQUENCE" }

// list returns the objects of one kind in a target schema: all of them, or the one with the given name.
func (s *Session) list(kind routing.Kind, in routing.Name) ([]listed, error) {
	c := catalogs[kind]
	from := fmt.Sprintf("FROM information_schema.%s WHERE %s AND %s = %s", c.table, c.only, c.schema, sqltext.String(in.Schema))
	if in.Table != "" {
		from += fmt.Sprintf(" AND %s = %s", c.name, sqltext.String(in.Table))
	}
	rows, err := s.lookUp(from, c.schema, c.name, c.detail)
	var objects []listed
	for _, row := range rows {
		name := routing.Name{Schema: row[0], Table: row[1]}
		if name = s.fold(name); name.Schema == in.Schema { // MariaDB compares without case
			objects = append(objects, listed{name, row[2]})
		}
	}
	return objects, err
}
