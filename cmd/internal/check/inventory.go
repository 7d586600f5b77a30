package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// inventory is what an account can see of a server, outside the exempt schemas.
type inventory struct {
	schemas map[string]defaults
	objects []object // tables first, and each kind by name
}

type defaults struct{ charset, collation string }

type object struct {
	kind   routing.Kind
	name   routing.Name
	view   bool
	parent string // of a trigger or constraint: its table
}

// listings each return a schema, a name, a type and a parent table.
var listings = []string{
	"SELECT table_schema, table_name, table_type, '' FROM information_schema.tables",
	"SELECT trigger_schema, trigger_name, 'TRIGGER', event_object_table FROM information_schema.triggers",
	"SELECT routine_schema, routine_name, routine_type, '' FROM information_schema.routines",
	"SELECT event_schema, event_name, 'EVENT', '' FROM information_schema.events",
	"SELECT constraint_schema, constraint_name, constraint_type, table_name FROM information_schema.table_constraints " +
		"WHERE constraint_type IN ('FOREIGN KEY', 'CHECK')",
}

var kindsByType = map[string]routing.Kind{
	"BASE TABLE": routing.KindTable, "VIEW": routing.KindTable, "SEQUENCE": routing.KindTable, "SYSTEM VERSIONED": routing.KindTable,
	"TRIGGER": routing.KindTrigger, "PROCEDURE": routing.KindProcedure, "FUNCTION": routing.KindFunction, "EVENT": routing.KindEvent,
	"FOREIGN KEY": routing.KindForeignKey, "CHECK": routing.KindCheck,
}

func (s *server) inventory(router *routing.Router) (inventory, error) {
	found := inventory{schemas: map[string]defaults{}}
	rows, err := s.query("SELECT schema_name, default_character_set_name, default_collation_name FROM information_schema.schemata")
	if err != nil {
		return inventory{}, fmt.Errorf("cannot list the schemas: %w", err)
	}
	for _, row := range rows {
		if !router.IsExempt(row[0]) {
			found.schemas[row[0]] = defaults{row[1], row[2]}
		}
	}
	for _, listing := range listings {
		rows, err := s.query(listing)
		if err != nil && !mysqlerr.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_UNKNOWN_TABLE) { // Not every server has every kind.
			return inventory{}, fmt.Errorf("cannot read information_schema: %w", err)
		}
		for _, row := range rows {
			kind, known := kindsByType[row[2]]
			perTable := kind == routing.KindCheck && s.isMariaDB()
			if known && !perTable && !router.IsExempt(row[0]) {
				found.objects = append(found.objects, object{kind, routing.Name{Schema: row[0], Table: row[1]}, row[2] == "VIEW", row[3]})
			}
		}
	}
	slices.SortFunc(found.objects, func(a, b object) int { return cmp.Or(cmp.Compare(a.kind, b.kind), compareNames(a.name, b.name)) })
	return found, nil
}

func compareNames(a, b routing.Name) int {
	return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
}
