package apply

import (
	"encoding/json"
	"fmt"

	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// member is a source table that shares its target, with the definition that it has on its source.
//
// One without a source stands for every source table that is not known by name. It is the definition that
// the target had when it was found, made by someone else.
type member struct {
	origin         string
	source, target routing.Name
	definition     merged.Definition
}

// ownTable is the origin of a member without a source that only marks a table as being made by the engine.
const ownTable = "(new)"

// formerOrigin marks a definition that a member has given up, from the commit of that change until the table
// has been tidied. Nothing else would tell a later process which columns and indexes to drop.
const formerOrigin = "(former)"

// former returns the record of the member's definition as one that is given up.
func (m member) former() member {
	m.origin, m.source = formerOrigin, routing.Name{Table: fmt.Sprintf("%016x", Digest(m.definition.Body))}
	return m
}

func (m member) isUnnamed() bool { return m.source == routing.Name{} && m.origin != ownTable }

func (m member) String() string {
	if m.isUnnamed() {
		return "the table as it was found"
	}
	return merged.Tag(m.origin, m.source)
}

func (s *store) members(condition string) ([]member, error) {
	return s.readMembers(condition + " AND origin<>" + sqltext.String(formerOrigin))
}

// formerMembers returns the definitions that a table has not been tidied of.
func (s *store) formerMembers(target routing.Name) ([]member, error) {
	return s.readMembers(catalogMatch("target_schema", "target_table", target) +
		" AND origin=" + sqltext.String(formerOrigin))
}

func (s *store) readMembers(condition string) ([]member, error) {
	rows, err := s.read("SELECT origin, source_schema, source_table, target_schema, target_table, definition FROM " +
		s.name(membersTable) + " WHERE " + condition + " ORDER BY 1, 2, 3")
	members := make([]member, len(rows))
	for i, row := range rows {
		m := &members[i]
		m.origin, m.source.Schema, m.source.Table, m.target.Schema, m.target.Table = row[0], row[1], row[2], row[3],
			row[4]
		if err := json.Unmarshal([]byte(row[5]), &m.definition); err != nil {
			return nil, fmt.Errorf("%w: %s: the definition of %s is damaged: %w", ErrStatus, s.name(membersTable), m,
				err)
		}
	}
	return members, err
}

func (m member) condition() string {
	return "origin=" + sqltext.String(m.origin) + " AND " + catalogMatch("source_schema", "source_table", m.source) +
		" AND " + catalogMatch("target_schema", "target_table", m.target)
}

// definitionOf returns the zero definition for a source table that is not known by name.
func (s *store) definitionOf(origin string, source, target routing.Name) (merged.Definition, error) {
	members, err := s.members(member{origin: origin, source: source, target: target}.condition())
	if len(members) == 0 {
		return merged.Definition{}, err
	}
	return members[0].definition, nil
}

// saving returns the statement that records a member, or forgets one without a definition.
func (s *store) saving(m member) string {
	if !m.definition.Known() {
		return s.forgetting(m)
	}
	definition, _ := json.Marshal(m.definition) // It holds only strings, numbers and booleans.
	return fmt.Sprintf("REPLACE INTO %s VALUES (%s,%s,%s,%s,%s,%d,X'%x')", s.name(membersTable),
		sqltext.String(m.target.Schema), sqltext.String(m.target.Table), sqltext.String(m.origin),
		sqltext.String(m.source.Schema), sqltext.String(m.source.Table), statusFormat, definition)
}

func (s *store) forgetting(m member) string {
	return "DELETE FROM " + s.name(membersTable) + " WHERE " + m.condition()
}
