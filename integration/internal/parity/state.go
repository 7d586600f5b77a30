package parity

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/integration/internal/harness"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// State is what a script left on a server.
type State []fact

// fact is one thing about a table, or about no table. A foreign key also has a parent.
type fact struct {
	table, parent routing.Name
	text          string
}

const notSystem = " NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"

// Each query gives a table, a parent, and details. Names of constraints, triggers and
// routines are left out, as two sources in one target may need different ones.
var stateQueries = []string{
	"SELECT table_schema, table_name, '', '', 'column', ordinal_position, column_name, column_type, collation_name, " +
		"is_nullable, column_default, extra " +
		"FROM information_schema.columns WHERE table_schema" + notSystem,
	"SELECT table_schema, table_name, '', '', 'index', non_unique, seq_in_index, column_name " +
		"FROM information_schema.statistics WHERE table_schema" + notSystem,
	"SELECT table_schema, table_name, referenced_table_schema, referenced_table_name, 'foreign key', column_name, " +
		"referenced_column_name " +
		"FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema" + notSystem,
	"SELECT event_object_schema, event_object_table, '', '', 'trigger', action_timing, event_manipulation, " +
		"action_order " +
		"FROM information_schema.triggers WHERE event_object_schema" + notSystem,
	"SELECT '', '', '', '', routine_type FROM information_schema.routines WHERE routine_schema" + notSystem,
	"SELECT '', '', '', '', 'EVENT' FROM information_schema.events",
}

// Inspect reads the state of a server.
func Inspect(t harness.T, server harness.Endpoint) State {
	t.Helper()
	conn := server.Connect(t, "?timestamp=1700000000")
	defer conn.Close()
	var state State
	for _, query := range stateQueries {
		for _, row := range conn.Rows(query) {
			state = append(state, fact{routing.Name{Schema: row[0], Table: row[1]},
				routing.Name{Schema: row[2], Table: row[3]}, fmt.Sprint(row[4:])})
		}
	}
	for _, row := range conn.Rows("SELECT table_schema, table_name, table_type, " +
		"engine FROM information_schema.tables WHERE table_schema" + notSystem) {
		table := routing.Name{Schema: row[0], Table: row[1]}
		rows, err := conn.TryRows("SELECT * FROM " + sqltext.Qualified(table.Schema, table.Table))
		if harness.ErrorCode(err) == 0 { // A script may leave a broken view.
			harness.Check(t, err)
		}
		state = append(state, fact{table: table, text: fmt.Sprintf("%s, error %d", row[2:], harness.ErrorCode(err))})
		for _, cells := range rows {
			state = append(state, fact{table: table, text: fmt.Sprintf("row %q", cells)})
		}
	}
	return state
}

// Lines returns the state as sorted text, with every table under the name that rename gives it.
func (s State) Lines(rename func(routing.Name) routing.Name) []string {
	name := func(n routing.Name) string {
		if n.Table == "" {
			return ""
		}
		return rename(n).String()
	}
	lines := make([]string, len(s))
	for i, f := range s {
		lines[i] = name(f.table) + " " + f.text + " " + name(f.parent)
	}
	slices.Sort(lines)
	return lines
}
