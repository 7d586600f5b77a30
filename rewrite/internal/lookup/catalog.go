package lookup

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// SchemaCollation returns a target schema's default collation, or "" if the client sees no such schema.
func (s *Server) SchemaCollation(schema string) (string, error) {
	rows, err := s.Select("FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+sqltext.String(schema),
		"SCHEMA_NAME", "DEFAULT_COLLATION_NAME")
	for _, row := range rows {
		if row[0] == schema || s.conn.Dialect.FoldCase {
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
	routing.KindCheck: {"TABLE_CONSTRAINTS", "CONSTRAINT_SCHEMA", "CONSTRAINT_NAME", "TABLE_NAME",
		"CONSTRAINT_TYPE = 'CHECK'"},
}

// Object is something that the target's catalog shows.
type Object struct {
	Name routing.Name
	// Detail is a table's type, or the table that a trigger or constraint belongs to.
	Detail string
}

// IsView reports whether a table is a view.
func (o Object) IsView() bool { return o.Detail == "VIEW" }

// IsSequence reports whether a table is a sequence.
func (o Object) IsSequence() bool { return o.Detail == "SEQUENCE" }

// List returns the objects of one kind in a target schema: all of them, or the one with the given name.
// A named table, routine or event is as it is now. The rest may be as old as the client's transaction.
func (s *Server) List(kind routing.Kind, in routing.Name) ([]Object, error) {
	listed, err := s.readCatalog(kind, in)
	standsAlone := kind != routing.KindTrigger && kind != routing.KindForeignKey && kind != routing.KindCheck
	if err == nil && in.Table != "" && standsAlone && s.catalogMayBeOld() {
		return s.update(listed, kind, in)
	}
	return listed, err
}

func (s *Server) readCatalog(kind routing.Kind, in routing.Name) ([]Object, error) {
	c := catalogs[kind]
	from := fmt.Sprintf("FROM information_schema.%s WHERE %s AND %s = %s", c.table, c.only, c.schema,
		sqltext.String(in.Schema))
	if in.Table != "" {
		from += fmt.Sprintf(" AND %s = %s", c.name, sqltext.String(in.Table))
	}
	rows, err := s.Select(from, c.schema, c.name, c.detail)
	var objects []Object
	for _, row := range rows {
		name := s.name(row[0], row[1])
		if name.Schema == in.Schema { // MariaDB compares without case
			objects = append(objects, Object{name, row[2]})
		}
	}
	return objects, err
}

func (s *Server) name(schema, table string) routing.Name {
	return s.conn.Fold(routing.Name{Schema: schema, Table: table})
}

// ForeignKey is a reference from one target table to another.
type ForeignKey struct{ Child, Parent routing.Name }

// ForeignKeysInto lists the foreign keys whose parent is in a target schema.
func (s *Server) ForeignKeysInto(schema string) (keys []ForeignKey, err error) {
	from := "FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = " + sqltext.String(schema)
	rows, err := s.Select(from, "CONSTRAINT_SCHEMA", "TABLE_NAME", "UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME")
	for _, row := range rows {
		keys = append(keys, ForeignKey{s.name(row[0], row[1]), s.name(row[2], row[3])})
	}
	return keys, err
}

// HasForeignKey reports whether one target table refers to another.
func (s *Server) HasForeignKey(key ForeignKey) (bool, error) {
	keys, err := s.ForeignKeysInto(key.Parent.Schema)
	if listed := slices.Contains(keys, key); listed || err != nil || !s.catalogMayBeOld() {
		return listed, err
	}
	return s.hasPresentForeignKey(key)
}

// Columns returns the names of a target table's columns. There are none if the target will not show the table.
func (s *Server) Columns(table routing.Name) (names []string, err error) {
	if s.catalogMayBeOld() {
		columns, err := s.presentColumns(table)
		for _, column := range columns {
			names = append(names, column[0])
		}
		if len(names) > 0 || err != nil {
			return names, err
		}
	}
	rows, err := s.Query("SHOW COLUMNS FROM " + sqltext.Name(table))
	for _, row := range rows {
		name, _ := s.conn.ResultsCharset.Decode([]byte(row[0]))
		names = append(names, name)
	}
	return names, unlessRefused(err)
}

// DefaultSchema returns the real default schema for a source's: the first candidate that exists.
func (s *Server) DefaultSchema(source string) (string, error) {
	if source == "" {
		return "", nil
	}
	candidates, err := s.conn.Rules().DefaultCandidates(source)
	if err != nil {
		return "", err
	}
	record, _ := s.conn.Rules().Owners.Schema(source)
	for _, schema := range candidates {
		if len(candidates) == 1 || s.Offline() || slices.Contains(record.Targets, schema) {
			return schema, nil
		}
		if collation, err := s.SchemaCollation(schema); collation != "" || err != nil {
			return schema, err
		}
	}
	return candidates[0], nil
}
