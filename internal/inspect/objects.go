package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// Schema is a schema with its defaults.
type Schema struct{ Name, Charset, Collation string }

// Schemas lists the schemas that the account can see.
func Schemas(query Query) ([]Schema, error) {
	rows, err := query("SELECT schema_name, default_character_set_name, default_collation_name " +
		"FROM information_schema.schemata")
	if err != nil {
		return nil, fmt.Errorf("cannot list the schemas: %w", err)
	}
	schemas := make([]Schema, len(rows))
	for i, row := range rows {
		schemas[i] = Schema{row[0], row[1], row[2]}
	}
	slices.SortFunc(schemas, func(a, b Schema) int { return cmp.Compare(a.Name, b.Name) })
	return schemas, nil
}

// Object is something in a schema that has a name.
type Object struct {
	Kind   routing.Kind
	Name   routing.Name
	Type   string // as information_schema has it, such as BASE TABLE, VIEW, SEQUENCE or TRIGGER
	Parent string // of a trigger or constraint: its table
	Rows   int64  // of a table: the server's estimate
}

// IsView reports whether the object is a view.
func (o Object) IsView() bool { return o.Type == "VIEW" }

// Each listing returns a schema, a name, a type, a parent table and a number of rows.
const (
	tablesListing   = "SELECT table_schema, table_name, table_type, '', 0 FROM information_schema.tables"
	sizesListing    = "SELECT table_schema, table_name, table_type, '', table_rows FROM information_schema.tables"
	triggersListing = "SELECT trigger_schema, trigger_name, 'TRIGGER', event_object_table, 0 " +
		"FROM information_schema.triggers"
	routinesListing    = "SELECT routine_schema, routine_name, routine_type, '', 0 FROM information_schema.routines"
	eventsListing      = "SELECT event_schema, event_name, 'EVENT', '', 0 FROM information_schema.events"
	constraintsListing = "SELECT constraint_schema, constraint_name, constraint_type, table_name, 0 " +
		"FROM information_schema.table_constraints WHERE constraint_type IN ('FOREIGN KEY', 'CHECK')"
)

var kindsByType = map[string]routing.Kind{
	"BASE TABLE": routing.KindTable, "SYSTEM VERSIONED": routing.KindTable,
	"VIEW": routing.KindTable, "SEQUENCE": routing.KindTable,
	"TRIGGER": routing.KindTrigger, "EVENT": routing.KindEvent,
	"PROCEDURE": routing.KindProcedure, "FUNCTION": routing.KindFunction,
	"FOREIGN KEY": routing.KindForeignKey, "CHECK": routing.KindCheck,
}

// Tables lists by name the tables, views and sequences that the account can see, with their estimated sizes.
func Tables(query Query) ([]Object, error) { return list(query, sizesListing) }

// TablesAndPrograms is Tables, followed by the routines, triggers and scheduled events.
func TablesAndPrograms(query Query) ([]Object, error) {
	return list(query, sizesListing, triggersListing, routinesListing, eventsListing)
}

// Objects lists all that the account can see, without sizes: tables first, and each kind by name.
func Objects(query Query) ([]Object, error) {
	return list(query, tablesListing, triggersListing, routinesListing, eventsListing, constraintsListing)
}

func list(query Query, listings ...string) ([]Object, error) {
	var objects []Object
	for _, listing := range listings {
		rows, err := query(listing)
		if mysqlerr.HasCode(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_UNKNOWN_TABLE) {
			continue // Not every server has every kind.
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read information_schema: %w", err)
		}
		for _, row := range rows {
			kind, known := kindsByType[row[2]]
			if !known {
				continue
			}
			estimate, _ := strconv.ParseInt(row[4], 10, 64) // A view has none.
			name := routing.Name{Schema: row[0], Table: row[1]}
			objects = append(objects, Object{Kind: kind, Name: name, Type: row[2], Parent: row[3], Rows: estimate})
		}
	}
	slices.SortFunc(objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), CompareNames(a.Name, b.Name))
	})
	return objects, nil
}

// CompareNames orders names by schema and then by table.
func CompareNames(a, b routing.Name) int {
	return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
}
