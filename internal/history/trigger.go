package history

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/sqltext"
)

// TriggerPrefix starts the name of every trigger with which the proxy keeps a history.
const TriggerPrefix = "tableroute_history_"

// IsTrigger reports whether a trigger is one of the proxy's.
func IsTrigger(name string) bool { return strings.HasPrefix(strings.ToLower(name), TriggerPrefix) }

// Trigger copies rows to a history as they leave its table.
type Trigger struct {
	schema, definition string
}

// Triggers returns those that keep the table's deleted rows and, with updates, the old versions of the others.
func (t Table) Triggers(updates bool) []Trigger {
	return t.triggers(updates, func(keep string) string { return keep })
}

// TriggersAfterRename is Triggers for a table that is about to get the name to which the history belongs.
// They do nothing until its present name is gone, so that no moment has too few triggers or too many.
// They try that name, since MySQL's information_schema is as old as the writer's transaction.
func (t Table) TriggersAfterRename(updates bool) []Trigger {
	return t.triggers(updates, func(keep string) string {
		return fmt.Sprintf("BEGIN DECLARE unused INT; DECLARE EXIT HANDLER FOR %d %s; "+
			"SET unused = (SELECT 1 FROM %s WHERE FALSE); END",
			mysql.ER_NO_SUCH_TABLE, keep, sqltext.Name(t.Name))
	})
}

func (t Table) triggers(updates bool, body func(keep string) string) []Trigger {
	trigger := func(event Event, condition string) Trigger {
		keep := fmt.Sprintf("IF %s THEN %s; %sVALUES (%s'%s',%s); END IF",
			condition, t.refuseSecondCopy(), t.insert(), t.names("OLD."), event, Now)
		return Trigger{t.Name.Schema, fmt.Sprintf("AFTER %s ON %s FOR EACH ROW %s",
			strings.ToUpper(string(event)), sqltext.Name(t.Name), body(keep))}
	}
	// The TRUE is part of the digest in a trigger's name: without it, every installed trigger is out of date.
	if !updates {
		return []Trigger{trigger(Delete, "TRUE")}
	}
	return []Trigger{trigger(Delete, "TRUE"), trigger(Update, "TRUE AND NOT ("+t.unchanged()+")")}
}

// Announce returns the statement with which a connection says that it copies the table's rows itself.
// Should a proxy give the table triggers later, they fail its changes and do not keep each row a second time.
func (t Table) Announce() string { return "SET " + t.copierVariable() + " = 1" }

func (t Table) copierVariable() string {
	return fmt.Sprintf("@tableroute_copies_%016x", xxhash.Sum64String(sqltext.Name(t.History)))
}

func (t Table) refuseSecondCopy() string {
	return "IF " + t.copierVariable() + " IS NOT NULL THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = " +
		"'tableroute serve keeps this history too; stop it, and drop the triggers " + TriggerPrefix + "*'; END IF"
}

// Guards returns triggers that refuse every write, for a table that is about to be dropped and cannot be locked.
func (t Table) Guards() (guards []Trigger) {
	for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
		guards = append(guards, Trigger{t.Name.Schema, "BEFORE " + event + " ON " + sqltext.Name(t.Name) +
			" FOR EACH ROW SIGNAL SQLSTATE '42S02' " +
			"SET MYSQL_ERRNO = 1146, MESSAGE_TEXT = 'The table is being dropped'"})
	}
	return guards
}

// unchanged is the condition for an update that a binary log would not have.
func (t Table) unchanged() string {
	var same []string
	for _, c := range t.Columns {
		format := "OLD.%[1]s <=> NEW.%[1]s"
		if c.Class() == inspect.ClassText || c.Spatial() {
			format = "CAST(OLD.%[1]s AS BINARY) <=> CAST(NEW.%[1]s AS BINARY)"
		}
		same = append(same, fmt.Sprintf(format, sqltext.Identifier(c.Name)))
	}
	return strings.Join(same, " AND ")
}

// stem holds a digest of the definition, so that a trigger's name tells whether it is up to date.
func (t Trigger) stem() string {
	return fmt.Sprintf("%s%016x_", TriggerPrefix, xxhash.Sum64String(t.definition))
}

// Is reports whether a trigger of the target is this one.
func (t Trigger) Is(name string) bool { return strings.HasPrefix(name, t.stem()) }

// Create returns the statement that makes it, under a new name: a renamed table may still have the last one.
func (t Trigger) Create() string {
	name := t.stem() + strings.ToLower(rand.Text()[:8])
	return "CREATE TRIGGER " + sqltext.Qualified(t.schema, name) + " " + t.definition
}
