package debezium

import (
	"maps"
	"strings"

	"github.com/tableroute/tableroute/rewrite/debezium/eventsql"
	"github.com/tableroute/tableroute/routing"
)

// knownTables is the source's tables, as far as the stream and the ledger show them.
type knownTables struct {
	ledger *routing.Ledger
	exists map[routing.Name]bool // false for one that the stream has dropped or renamed
}

// note follows the tables through a schema change.
func (k knownTables) note(script eventsql.Script) {
	for _, s := range script.Statements {
		for i, name := range s.Names {
			switch {
			case !s.Defines:
			case s.Verb == "DROP" && name.Table == "":
				maps.DeleteFunc(k.exists, func(table routing.Name, _ bool) bool { return table.Schema == name.Schema })
			case s.Verb == "DROP":
				k.exists[name] = k.exists[name] && isDropIndex(s.SQL)
			case s.Verb == "RENAME":
				k.exists[name] = i%2 == 1
			default:
				k.exists[name] = i > 0 || name == s.Subject
			}
		}
	}
}

func isDropIndex(sql string) bool {
	words := strings.Fields(sql)
	return len(words) > 1 && strings.EqualFold(words[1], "INDEX")
}

func (k knownTables) find(table string, _ func(string) (eventsql.Script, error)) (schemas []string, _ error) {
	for name, exists := range k.exists {
		if exists && name.Table == table {
			schemas = append(schemas, name.Schema)
		}
	}
	for _, entry := range k.ledger.Entries() {
		_, seen := k.exists[entry.Source]
		if !seen && entry.Kind == routing.KindTable && entry.Source.Table == table && !entry.History {
			schemas = append(schemas, entry.Source.Schema)
		}
	}
	return schemas, nil
}
