package catalog

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing"
)

// Table is a table's columns and keys, and what a write to it sets off.
type Table struct {
	inspect.Table
	Triggers     []routing.Name
	BeforeInsert bool // one of the triggers runs before an INSERT
}

// Table describes a table. One that does not exist has no columns, and sets nothing off.
func (c *Catalog) Table(name routing.Name) (*Table, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if table := c.tables[name]; table != nil {
		return table, nil
	}
	layout, err := inspect.ReadTable(name, c.query)
	if err != nil && !mysqlerr.IsNoTable(err) {
		return nil, err
	}
	triggers, err := c.query(fmt.Sprintf("SELECT trigger_name, action_timing, event_manipulation "+
		"FROM information_schema.triggers WHERE event_object_schema = %s AND event_object_table = %s",
		sqltext.String(name.Schema), sqltext.String(name.Table)))
	if err != nil {
		return nil, err
	}
	table := &Table{Table: layout}
	for _, trigger := range triggers {
		table.Triggers = append(table.Triggers, routing.Name{Schema: name.Schema, Table: trigger[0]})
		table.BeforeInsert = table.BeforeInsert || trigger[1] == "BEFORE" && trigger[2] == "INSERT"
	}
	c.tables[name] = table
	return table, nil
}

// ForeignKeys returns those of which a table is the child, the parent or both.
func (c *Catalog) ForeignKeys(table routing.Name) ([]inspect.ForeignKey, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.foreignKeys != nil {
		return c.foreignKeys[table], nil
	}
	keys, err := inspect.ForeignKeys(c.query)
	if err != nil {
		return nil, err
	}
	c.foreignKeys = map[routing.Name][]inspect.ForeignKey{}
	for _, key := range keys {
		key.Child, key.Parent = c.fold(key.Child), c.fold(key.Parent)
		c.foreignKeys[key.Child] = append(c.foreignKeys[key.Child], key)
		if key.Parent != key.Child {
			c.foreignKeys[key.Parent] = append(c.foreignKeys[key.Parent], key)
		}
	}
	return c.foreignKeys[table], nil
}
