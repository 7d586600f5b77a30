package find

import (
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// recoverObject reads TiDB's RECOVER and FLASHBACK, and OceanBase's FLASHBACK … TO BEFORE DROP.
func (p *parser) recoverObject() {
	p.is(Definition)
	p.next()
	switch {
	case p.acceptAny("DATABASE", "SCHEMA"):
		p.wholeSchema()
		if p.atNewName() {
			p.wholeSchema()
		}
	case p.at("TABLE", "BY"), p.at("CLUSTER"):
		p.found.HidesNames = true
	case p.accept("TABLE"):
		p.recoverTables()
	default:
		p.expect("TENANT")
		p.found.ServerWide = true
	}
	p.nameless()
}

func (p *parser) recoverTables() {
	var table *Object
	p.list(func() { table = p.recycledTable(Create, routing.EventRecoverTable) })
	takesSchema := p.at("TO", "BEFORE")
	switch {
	case p.atNewName():
		table.Role, table.Events = Read, nil
		renamed := p.table(Create, routing.EventRecoverTable)
		if !takesSchema {
			renamed.Within, renamed.NoSchema = table, true
		}
	case p.at("TO"): // a point in time, of tables that exist
		for _, o := range p.found.Objects {
			o.Role = Write
		}
	}
}

// atNewName reads up to the name under which a dropped object is to come back, and reports whether there is one.
func (p *parser) atNewName() bool {
	if p.accept("TO", "BEFORE", "DROP") {
		return p.accept("RENAME", "TO")
	}
	after := p.from(p.peek(2))
	return after.atEnd() && p.accept("TO")
}

// recycledTable reads a dropped table's own name, or the one that OceanBase's recycle bin gave it, which is not routed.
func (p *parser) recycledTable(role Role, events ...routing.Event) *Object {
	table := p.table(role, events...)
	table.Invalid = table.Invalid || isRecycled(table.Name.Table)
	return table
}

func isRecycled(name string) bool { return strings.HasPrefix(name, "__recycle_$_") }

// wholeSchema reads a schema of which the statement takes all that there is on the target.
func (p *parser) wholeSchema() {
	schema := p.schema(Read)
	schema.Whole, schema.Invalid = true, schema.Invalid || isRecycled(schema.Name.Schema)
}

// backupOrRestore reads TiDB's BACKUP and RESTORE.
func (p *parser) backupOrRestore() {
	isRestore := p.at("RESTORE")
	p.found.ServerWide = true
	if isRestore {
		p.is(Definition)
	}
	p.next()
	switch {
	case p.at("TABLE") && isRestore:
		p.next()
		p.members(func() *Object { return p.table(Create, routing.EventCreateTable) })
	case p.accept("TABLE"):
		p.list(func() { p.table(Read) })
	case p.acceptAny("DATABASE", "SCHEMA") && !p.at("*"):
		p.list(p.wholeSchema)
	default:
		p.found.HidesNames = isRestore
	}
	p.nameless()
}
