// Package history keeps the rows that leave a table in another, whose columns only ever grow.
//
// It writes the SQL for that, and runs only look-ups. The proxy and the applier each run the rest in their own way.
package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// ErrHistory is a history that cannot be kept.
const ErrHistory routing.Cause = "ErrHistoryNotKept"

// The columns that a history has besides its table's.
const (
	EventColumn = "_event"
	TimeColumn  = "_at" // in UTC
)

// Event is why a row is in a history.
type Event string

// The events. A REPLACE and a cascade are deletes, and a partition goes by the verb that removed it.
const (
	Delete   Event = "delete"
	Update   Event = "update"
	Truncate Event = "truncate"
	Drop     Event = "drop"
	Move     Event = "move" // by RENAME or EXCHANGE PARTITION, to a table without a history
)

// Now is the target's time, for a change whose own is not known.
const Now = "UTC_TIMESTAMP(6)"

// TimeLiteral returns a value for TimeColumn.
func TimeLiteral(t time.Time) string {
	if t.IsZero() {
		return Now
	}
	return t.UTC().Format("'2006-01-02 15:04:05.000000'")
}

// Table is a table of the target and its history.
type Table struct {
	Name, History routing.Name
	Columns       []inspect.Column // those that are kept
}

func (t Table) names(prefix string) string {
	var list strings.Builder
	for _, c := range t.Columns {
		list.WriteString(prefix + sqltext.Identifier(c.Name) + ",")
	}
	return list.String()
}

func (t Table) insert() string {
	return "INSERT INTO " + sqltext.Name(t.History) +
		" (" + t.names("") + "`" + EventColumn + "`,`" + TimeColumn + "`) "
}

// CopyStart begins a statement that copies rows. It goes on with the event, a comma, the time and a FROM clause.
func (t Table) CopyStart() string { return t.insert() + "SELECT " + t.names("") }

// Copy returns the statement that copies all rows, or those that some clauses after the table's name select.
func (t Table) Copy(event Event, at, clauses string) string {
	return t.CopyStart() + "'" + string(event) + "'," + at + " FROM " + sqltext.Name(t.Name) + clauses
}

// Update returns the statements that make the history able to take the table's rows. Mostly there are none.
func (t Table) Update(query inspect.Query) ([]string, error) {
	for _, c := range t.Columns {
		if strings.EqualFold(c.Name, EventColumn) || strings.EqualFold(c.Name, TimeColumn) {
			return nil, fmt.Errorf("%w: %s has a column %s, which its history needs for itself; "+
				"rename it, or give the table a rule without history-table", ErrHistory, t.Name, c.Name)
		}
	}
	kept, err := inspect.ReadTable(t.History, query)
	if mysqlerr.IsNoTable(err) {
		return []string{t.create()}, nil
	}
	if err == nil {
		err = t.check(kept)
	}
	if err != nil {
		return nil, err
	}
	var first, changes []string
	for _, c := range t.Columns {
		at := kept.Position(c.Name)
		if at < 0 {
			changes = append(changes, "ADD COLUMN "+definition(c))
			continue
		}
		old := kept.Columns[at]
		wide := holdingBoth(old, c)
		if old.TypeName() == "float" && wide.Class() != inspect.ClassFloat {
			// As text, a FLOAT would keep only six digits.
			first = append(first, "MODIFY COLUMN "+sqltext.Identifier(c.Name)+" double NULL")
		}
		if !wide.SameType(old) || !old.Nullable {
			changes = append(changes, "MODIFY COLUMN "+definition(wide))
		}
	}
	var statements []string
	for _, parts := range [][]string{first, changes} {
		if len(parts) > 0 {
			statements = append(statements, "ALTER TABLE "+sqltext.Name(t.History)+" "+strings.Join(parts, ", "))
		}
	}
	return statements, nil
}

func (t Table) create() string {
	var columns strings.Builder
	for _, c := range t.Columns {
		columns.WriteString(definition(c) + ", ")
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s`%s` varchar(16) CHARACTER SET ascii NOT NULL, "+
		"`%s` datetime(6) NOT NULL, KEY (`%[4]s`)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4",
		sqltext.Name(t.History), &columns, EventColumn, TimeColumn)
}

// check refuses a table that is there already and is no history.
func (t Table) check(kept inspect.Table) error {
	if kept.Position(EventColumn) < 0 || kept.Position(TimeColumn) < 0 {
		return fmt.Errorf("%w: %s is there already, and lacks the columns %s and %s of a history; "+
			"choose another history-table", ErrHistory, t.History, EventColumn, TimeColumn)
	}
	// A counter that only the history has, such as an invisible primary key, never refuses a row.
	isCounter := func(name string) bool {
		at := kept.Position(name)
		return at >= 0 && kept.Columns[at].AutoIncrement && inspect.Table{Columns: t.Columns}.Position(name) < 0
	}
	for _, index := range kept.Indexes {
		if index.Unique && !slices.ContainsFunc(index.Columns, isCounter) {
			return fmt.Errorf("%w: %s has the unique key %s, which would refuse a key that is used again; drop it",
				ErrHistory, t.History, index.Name)
		}
	}
	return nil
}

func definition(c inspect.Column) string {
	return sqltext.Identifier(c.Name) + " " + c.TypeSQL() + " NULL DEFAULT NULL"
}

// holdingBoth falls back to a type that holds any value as it prints.
func holdingBoth(old, now inspect.Column) inspect.Column {
	wide, ok := old.Widened(now)
	switch {
	case ok:
	case old.Opaque() || now.Opaque():
		wide.Type, wide.Collation = "longblob", ""
	default:
		wide.Type, wide.Collation = "longtext", "utf8mb4_bin"
	}
	return wide
}

// Claim makes the ledger guard the name of a source table's history. It does so before the table is made,
// since the ledger may hold a name that does not exist, but must never lack one that does.
func Claim(ledger *routing.Ledger, source, history routing.Name, query inspect.Query) error {
	entry := routing.Entry{Source: source, Target: history, History: true}
	for _, holder := range ledger.Holders(history) {
		if holder.History && holder.Source == source && holder.Origin == ledger.Origin() {
			return nil
		}
	}
	exists := func(e routing.Entry) (bool, error) {
		_, err := query("SELECT 1 FROM " + sqltext.Name(e.Target) + " LIMIT 0")
		if mysqlerr.IsNoTable(err) {
			return false, nil
		}
		return true, err
	}
	for {
		pending, err := ledger.Begin(routing.Change{Claim: []routing.Entry{entry}})
		if err == nil {
			return pending.Commit()
		}
		conflict, ok := errors.AsType[*routing.ConflictError](err)
		if !ok {
			return err
		}
		changed, failure := ledger.Resolve(conflict.Holder, exists)
		if !changed || failure != nil {
			return errors.Join(err, failure)
		}
	}
}

// UnseenCascade is the warning about a foreign key whose deletes a path cannot see.
func UnseenCascade(key inspect.ForeignKey, history routing.Name) string {
	return fmt.Sprintf("the foreign key %s of %s cascades from %s, and the rows that it deletes are not seen here, "+
		"so they do not reach %s; tableroute follow keeps them", key.Name, key.Child, key.Parent, history)
}
