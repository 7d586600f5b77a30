package routing

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/spelling"
)

// Event is a kind of statement that a filter can ignore, under TiCDC's name for it.
type Event string

// Changes to rows, which "all dml" covers.
const (
	EventInsert Event = "insert"
	EventUpdate Event = "update"
	EventDelete Event = "delete"
)

// Changes to whole objects. "all ddl" covers these and the parts of ALTER TABLE.
const (
	EventCreateSchema  Event = "create schema"
	EventDropSchema    Event = "drop schema"
	EventAlterSchema   Event = "alter schema"
	EventCreateTable   Event = "create table"
	EventDropTable     Event = "drop table"
	EventTruncateTable Event = "truncate table"
	EventRecoverTable  Event = "recover table"
	EventAlterTable    Event = "alter table"
	EventCreateView    Event = "create view"
	EventDropView      Event = "drop view"
	EventTrigger       Event = "trigger"
	EventRoutine       Event = "routine"
	EventScheduled     Event = "event"
)

// The parts of ALTER TABLE, which "alter table" covers, also when a statement of their own makes the change.
const (
	EventRenameTable          Event = "rename table"
	EventAddColumn            Event = "add column"
	EventDropColumn           Event = "drop column"
	EventModifyColumn         Event = "modify column"
	EventSetDefaultValue      Event = "set default value"
	EventCreateIndex          Event = "create index"
	EventDropIndex            Event = "drop index"
	EventRenameIndex          Event = "rename index"
	EventAlterIndexVisibility Event = "alter index visibility"
	EventAddPrimaryKey        Event = "add primary key"
	EventDropPrimaryKey       Event = "drop primary key"
	EventAddForeignKey        Event = "add foreign key"
	EventDropForeignKey       Event = "drop foreign key"
	EventAddPartition         Event = "add table partition"
	EventDropPartition        Event = "drop table partition"
	EventTruncatePartition    Event = "truncate table partition"
	EventExchangePartition    Event = "exchange table partition"
	EventReorganizePartition  Event = "reorganize table partition"
	EventAlterPartitioning    Event = "alter table partitioning"
	EventRemovePartitioning   Event = "remove table partitioning"
	EventRebaseAutoID         Event = "rebase auto id"
	EventModifyTableComment   Event = "modify table comment"
	EventModifyTableCharset   Event = "modify table charset and collate"
	EventAlterTTL             Event = "alter ttl info"
	EventRemoveTTL            Event = "alter ttl remove"
	EventMultiSchemaChange    Event = "multi schema change" // one ALTER TABLE with several parts
)

// Kinds of "create index", which covers them.
const (
	EventAddFulltextIndex  Event = "add fulltext index"
	EventCreateHybridIndex Event = "create hybrid index" // TiDB's
)

// EventAccount is a change to users, roles or grants. "all ddl" does not cover it. See [Router.IgnoresAccounts].
const EventAccount Event = "account"

const (
	allDML Event = "all dml"
	allDDL Event = "all ddl"
)

// eventGroups gives, for every name that a filter takes, the wider name that covers it.
var eventGroups = groupEvents(map[Event][]Event{
	"":               {allDML, allDDL, EventAccount},
	EventCreateIndex: {EventAddFulltextIndex, EventCreateHybridIndex},
	allDML:           {EventInsert, EventUpdate, EventDelete},
	allDDL: {
		EventCreateSchema, EventDropSchema, EventAlterSchema, EventCreateTable, EventDropTable, EventTruncateTable,
		EventRecoverTable, EventAlterTable, EventCreateView, EventDropView, EventTrigger, EventRoutine, EventScheduled,
	},
	EventAlterTable: {
		EventRenameTable, EventAddColumn, EventDropColumn, EventModifyColumn, EventSetDefaultValue,
		EventCreateIndex, EventDropIndex, EventRenameIndex, EventAlterIndexVisibility,
		EventAddPrimaryKey, EventDropPrimaryKey, EventAddForeignKey, EventDropForeignKey,
		EventAddPartition, EventDropPartition, EventTruncatePartition, EventExchangePartition, EventReorganizePartition,
		EventAlterPartitioning, EventRemovePartitioning, EventRebaseAutoID, EventModifyTableComment,
		EventModifyTableCharset, EventAlterTTL, EventRemoveTTL, EventMultiSchemaChange,
	},
})

var eventAliases = map[Event]Event{
	"create database":                   EventCreateSchema,
	"drop database":                     EventDropSchema,
	"alter database":                    EventAlterSchema,
	"modify schema charset and collate": EventAlterSchema,
	"add index":                         EventCreateIndex,
}

func groupEvents(members map[Event][]Event) map[Event]Event {
	groups := map[Event]Event{}
	for group, events := range members {
		for _, event := range events {
			groups[event] = group
		}
	}
	return groups
}

func parseEvent(name string) (Event, error) {
	event := Event(strings.ToLower(strings.Join(strings.Fields(name), " ")))
	if canonical, ok := eventAliases[event]; ok {
		return canonical, nil
	}
	if _, ok := eventGroups[event]; ok {
		return event, nil
	}
	known := slices.Concat(slices.Sorted(maps.Keys(eventGroups)), slices.Sorted(maps.Keys(eventAliases)))
	return "", fmt.Errorf("no such event can be filtered; the nearest is %q", spelling.Nearest(event, known))
}
