package catalog

import (
	"fmt"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Table is what a write to a table sets off.
type Table struct {
	Triggers     []routing.Name
	BeforeInsert bool // one of the triggers runs before an INSERT
	// AutoColumn is the AUTO_INCREMENT column in lower case, if there is one.
	AutoColumn  string
	AutoIsFirst bool
}

// Table describes a table. One that does not exist sets nothing off.
func (c *Catalog) Table(name routing.Name) (*Table, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if table := c.tables[name]; table != nil {
		return table, nil
	}
	schema, tableName := sqltext.String(name.Schema), sqltext.String(name.Table)
	triggers, err := c.query(fmt.Sprintf("SELECT TRIGGER_NAME AS name, CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION) AS moment "+
		"FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = %s AND EVENT_OBJECT_TABLE = %s", schema, tableName))
	if err != nil {
		return nil, err
	}
	columns, err := c.query(fmt.Sprintf("SELECT COLUMN_NAME AS name, ORDINAL_POSITION AS position "+
		"FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND EXTRA LIKE '%%auto_increment%%'", schema, tableName))
	if err != nil {
		return nil, err
	}
	table := &Table{}
	for _, trigger := range triggers {
		table.Triggers = append(table.Triggers, routing.Name{Schema: name.Schema, Table: trigger["name"]})
		table.BeforeInsert = table.BeforeInsert || trigger["moment"] == "BEFORE INSERT"
	}
	for _, column := range columns {
		table.AutoColumn, table.AutoIsFirst = strings.ToLower(column["name"]), column["position"] == "1"
	}
	c.tables[name] = table
	return table, nil
}

// Children returns the tables whose foreign keys refer to a table.
func (c *Catalog) Children(parent routing.Name) ([]routing.Name, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.children != nil {
		return c.children[parent], nil
	}
	keys, err := c.query("SELECT DISTINCT REFERENCED_TABLE_SCHEMA AS parent_schema, REFERENCED_TABLE_NAME AS parent, " +
		"TABLE_SCHEMA AS child_schema, TABLE_NAME AS child FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL")
	if err != nil {
		return nil, err
	}
	c.children = map[routing.Name][]routing.Name{}
	for _, key := range keys {
		name := c.fold(routing.Name{Schema: key["parent_schema"], Table: key["parent"]})
		c.children[name] = append(c.children[name], c.fold(routing.Name{Schema: key["child_schema"], Table: key["child"]}))
	}
	return c.children[parent], nil
}
