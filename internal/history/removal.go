package history

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Removal is rows that a DDL statement takes from a source table, unseen by row events and triggers.
type Removal struct {
	Source routing.Name
	Event  Event
	// Partitions is the clause that selects the rows, or empty for all of them.
	Partitions string
}

// Statement is DDL as far as a history cares.
type Statement struct {
	SQL   string
	Words []string
	// Names are the source tables that it changes, once for each mention and in order.
	Names []routing.Name
}

// Read takes a statement that the rewriter has understood.
func Read(sql string, names []routing.Name) Statement {
	words := sqltext.Words(sql)
	if sqltext.Starts(words, "SET", "STATEMENT") {
		words, _ = sqltext.After(words, "FOR")
	}
	return Statement{sql, words, names}
}

// Is reports whether the statement has a verb, and is about one of some kinds of object.
func (s Statement) Is(verb string, kinds ...string) bool {
	if !sqltext.Starts(s.Words, verb) {
		return false
	}
	for _, word := range s.Words[1:] {
		switch word = strings.ToUpper(word); word {
		case "OR", "REPLACE", "ONLINE", "OFFLINE", "IGNORE", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR":
		default:
			return slices.Contains(kinds, strings.TrimSuffix(word, "S"))
		}
	}
	return false
}

// Defines reports whether the statement makes, changes or renames tables that are not temporary.
func (s Statement) Defines() bool {
	return s.Is("CREATE", "TABLE", "INDEX") || s.Is("ALTER", "TABLE") || s.Is("RENAME", "TABLE") ||
		s.Is("DROP", "INDEX")
}

// Renames returns where the statement puts each table that it renames, by the name that the table had before.
func (s Statement) Renames() map[routing.Name]routing.Name {
	alters := s.Is("ALTER", "TABLE") && len(s.Names) == 2 && sqltext.Has(s.Words, "RENAME")
	if !alters && !s.Is("RENAME", "TABLE") || len(s.Names)%2 != 0 {
		return nil
	}
	original := map[routing.Name]routing.Name{} // by present name
	for pair := range slices.Chunk(s.Names, 2) {
		first, renamed := original[pair[0]]
		if !renamed {
			first = pair[0]
		}
		delete(original, pair[0])
		original[pair[1]] = first
	}
	renames := map[routing.Name]routing.Name{}
	for now, first := range original {
		renames[first] = now
	}
	return renames
}

// Vacates reports whether the statement renames a table, and gives its name to no other.
func (s Statement) Vacates(name routing.Name) bool {
	renames := s.Renames()
	for _, to := range renames {
		if to == name {
			return false
		}
	}
	_, renamed := renames[name]
	return renamed
}

// Drops reports whether the statement drops one of its tables, which a filter may prevent.
func (s Statement) Drops(router *routing.Router, name routing.Name) bool {
	return s.Is("DROP", "TABLE") && !router.Ignores(name, routing.EventDropTable) &&
		!router.IgnoresSQL(name, []byte(s.SQL))
}

// Removals lists what a statement on tables takes from those that have a history.
func (s Statement) Removals(router *routing.Router) []Removal {
	keeps := func(name routing.Name) bool {
		policy, err := router.Policy(name)
		return err == nil && policy.HasHistory()
	}
	var removals []Removal
	renames := s.Renames()
	for i, name := range s.Names {
		switch {
		case name.Table == "" || !keeps(name) || slices.Index(s.Names, name) < i:
		case sqltext.Starts(s.Words, "TRUNCATE"):
			removals = append(removals, Removal{name, Truncate, ""})
		case s.Drops(router, name), sqltext.Starts(s.Words, "CREATE", "OR", "REPLACE", "TABLE"):
			removals = append(removals, Removal{name, Drop, ""})
		case s.Vacates(name) && !keeps(renames[name]):
			removals = append(removals, Removal{name, Move, ""})
		case !s.Is("ALTER", "TABLE") || renames != nil:
		case len(s.Names) == 1:
			removals = append(removals, s.partitionRemovals(name)...)
		case !keeps(s.Names[len(s.Names)-1-i]):
			removals = append(removals, s.exchange(name, i == 0)...)
		}
	}
	return removals
}

// RemovesPartitions reports whether an ALTER TABLE takes rows away or brings some in.
func (s Statement) RemovesPartitions() bool {
	exchanges := len(s.Names) > 1 && s.Renames() == nil
	return s.Is("ALTER", "TABLE") && (exchanges || len(s.partitionRemovals(routing.Name{})) > 0)
}

func (s Statement) partitionRemovals(name routing.Name) (removals []Removal) {
	if sqltext.Has(s.Words, "DISCARD", "TABLESPACE") {
		return []Removal{{name, Drop, ""}}
	}
	for _, event := range []Event{Drop, Truncate} {
		rest, found := sqltext.After(s.Words, string(event), "PARTITION")
		switch {
		case !found || sqltext.Starts(rest, "BY"):
		case sqltext.Starts(rest, "ALL"):
			removals = append(removals, Removal{name, event, ""})
		case sqltext.Starts(rest, "IF", "EXISTS"):
			// One that is missing must not keep the others from being read.
			for _, partition := range listedNames(rest[2:]) {
				removals = append(removals, Removal{name, event, partitionClause(partition)})
			}
		default:
			removals = append(removals, Removal{name, event, partitionClause(listedNames(rest)...)})
		}
	}
	return removals
}

// exchange is for one side of EXCHANGE PARTITION, or of MariaDB's conversions between partitions and tables.
func (s Statement) exchange(name routing.Name, partitioned bool) []Removal {
	rest, exchanges := sqltext.After(s.Words, "EXCHANGE", "PARTITION")
	converted, givesPartition := sqltext.After(s.Words, "CONVERT", "PARTITION")
	switch {
	case partitioned && exchanges:
		return []Removal{{name, Move, partitionClause(listedNames(rest)...)}}
	case partitioned && givesPartition:
		return []Removal{{name, Move, partitionClause(listedNames(converted)...)}}
	case !partitioned && (exchanges || sqltext.Has(s.Words, "CONVERT", "TABLE")):
		return []Removal{{name, Move, ""}}
	}
	return nil
}

func listedNames(words []string) (names []string) {
	for len(words) > 0 {
		names = append(names, sqltext.Identifier(sqltext.Unquote(words[0])))
		if len(words) < 2 || words[1] != "," {
			break
		}
		words = words[2:]
	}
	return names
}

func partitionClause(names ...string) string { return " PARTITION (" + strings.Join(names, ",") + ")" }

// JoinPartitions makes one clause of several.
func JoinPartitions(clauses []string) string {
	if len(clauses) == 1 {
		return clauses[0]
	}
	var names []string
	for _, clause := range clauses {
		names = append(names, sqltext.Items(strings.TrimPrefix(clause, " PARTITION "))...)
	}
	return partitionClause(names...)
}
