package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// createTable reads CREATE TABLE and CREATE SEQUENCE.
func (p *parser) createTable(temporary, replace bool) {
	p.is(Definition)
	isSequence := p.at("SEQUENCE")
	p.next()
	conditional := p.ifNotExists()
	table := p.table(Create, routing.EventCreateTable)
	table.Conditional, table.Temporary = conditional, temporary
	if replace {
		table.Events = append(table.Events, routing.EventDropTable)
	}
	switch {
	case isSequence:
		p.nameless()
	case p.accept("LIKE"):
		p.table(Read)
	case p.accept("(", "LIKE"):
		p.table(Read)
		p.expect(")")
	default:
		p.inDefinitionOf(table, func() { p.tableDefinition(table) })
		if !p.atEnd() {
			p.queryExpression(named)
		}
	}
}

// inDefinitionOf runs read where columns may be qualified by the table's name.
func (p *parser) inDefinitionOf(table *Object, read func()) {
	outer := p.scope
	p.openBlock()
	p.expose(table, alias{})
	p.inTable = true
	read()
	p.scope, p.inTable = outer, false
}

// tableDefinition reads columns and options, up to the query of CREATE TABLE … SELECT.
func (p *parser) tableDefinition(table *Object) {
	if p.at("(") && !p.atParenthesizedQuery() {
		p.createDefinitions(table)
	}
	options := p.last.End
	for !p.atEnd() && !p.atQuery() && !p.at("VALUES") && !p.atParenthesizedQuery() {
		if p.atAny("CHARSET", "CHARACTER", "CHAR", "COLLATE") {
			options = 0
		}
		p.found.Begins = p.found.Begins || p.at("START", "TRANSACTION")
		p.definitionTerm(table)
	}
	if !p.inBody {
		p.found.Options = options
	}
}

func (p *parser) createDefinitions(table *Object) {
	p.expect("(")
	for !p.atEnd() && !p.at(")") {
		p.definitionTerm(table)
	}
	p.expect(")")
}

// definitionTerm is term for the definition of a table.
func (p *parser) definitionTerm(table *Object) {
	switch {
	case p.accept("REFERENCES"):
		p.table(Read).Within = table
	case p.accept("CONSTRAINT"):
		p.ifNotExists()
		p.namedConstraint(table)
	case p.at("FOREIGN", "KEY"):
		unnamed := p.unnamed(table, routing.KindForeignKey)
		p.expect("FOREIGN", "KEY")
		p.ifNotExists()
		if p.dialect.Flavor == lex.MariaDB && p.atName() { // there the index's name is the key's too
			p.constraint(table, Create, routing.KindForeignKey)
		} else {
			p.found.Unnamed = append(p.found.Unnamed, unnamed)
		}
	case p.at("CHECK", "("):
		p.found.Unnamed = append(p.found.Unnamed, p.unnamed(table, routing.KindCheck))
		p.next()
	case p.accept("UNION"):
		p.accept("=")
		p.expect("(")
		if !p.at(")") {
			p.list(func() { p.table(Read) })
		}
		p.expect(")")
	default:
		p.term()
	}
}

func (p *parser) namedConstraint(table *Object) {
	switch next := p.peek(1).Text; {
	case !p.atName():
	case next == "FOREIGN":
		p.constraint(table, Create, routing.KindForeignKey)
		p.expect("FOREIGN", "KEY")
	case next == "CHECK":
		p.constraint(table, Create, routing.KindCheck)
		p.next()
	}
}

// unnamed returns the constraint that starts here without a name. Its span is a CONSTRAINT before it, or empty.
func (p *parser) unnamed(table *Object, kind routing.Kind) Constraint {
	span := lex.Span{Start: p.token.Start, End: p.token.Start}
	if p.last.Text == "CONSTRAINT" {
		span = p.last.Span
	}
	return Constraint{Span: span, Kinds: []routing.Kind{kind}, Role: Create, Table: table}
}

func (p *parser) constraint(table *Object, role Role, kinds ...routing.Kind) {
	name, _ := p.lexer.Name(p.token)
	_, span := p.identifier()
	p.found.Constraints = append(p.found.Constraints, Constraint{span, kinds, role, name, table})
}

// dropTables reads DROP TABLE, DROP SEQUENCE and DROP VIEW.
func (p *parser) dropTables(temporary bool) {
	p.is(Definition)
	view, sequence, event := p.at("VIEW"), p.at("SEQUENCE"), routing.EventDropTable
	if view {
		event = routing.EventDropView
	}
	p.next()
	conditional := p.ifExists()
	p.members(func() *Object {
		table := p.table(Drop, event)
		table.Conditional, table.Temporary, table.View, table.Sequence = conditional, temporary, view, sequence
		return table
	})
	p.lockWait()
	p.acceptAny("RESTRICT", "CASCADE")
}

// lockWait passes over MariaDB's WAIT n and NOWAIT.
func (p *parser) lockWait() {
	if !p.accept("NOWAIT") && p.accept("WAIT") {
		p.next()
	}
}

func (p *parser) rename() {
	p.next()
	if !p.acceptAny("TABLE", "TABLES") {
		p.serverObject()
		return
	}
	p.is(Definition)
	conditional := p.ifExists()
	p.members(func() *Object {
		from := p.table(RenameFrom, routing.EventRenameTable)
		p.lockWait()
		p.expect("TO")
		from.To, from.Conditional = p.table(RenameTo), conditional
		return from
	})
}

func (p *parser) truncate() {
	p.is(Definition)
	p.next()
	p.accept("TABLE")
	p.table(Write, routing.EventTruncateTable)
	p.lockWait()
	_ = p.accept("DROP", "STORAGE") || p.accept("REUSE", "STORAGE")
}

func (p *parser) createIndex() {
	switch p.token.Text {
	case "FULLTEXT":
		p.indexOn(routing.EventAddFulltextIndex)
	case "HYBRID":
		p.indexOn(routing.EventCreateHybridIndex)
	default:
		p.indexOn(routing.EventCreateIndex)
	}
}

func (p *parser) dropIndex() {
	if p.atDropOfPrimary(1) {
		p.indexOn(routing.EventDropPrimaryKey)
	} else {
		p.indexOn(routing.EventDropIndex)
	}
}

func (p *parser) indexOn(event routing.Event) {
	p.is(Definition)
	for !p.atEnd() && !p.at("ON") {
		p.next()
	}
	p.expect("ON")
	p.inDefinitionOf(p.table(Write, event), p.expressions)
}

// defineView reads CREATE VIEW and ALTER VIEW.
func (p *parser) defineView(role Role) {
	p.is(Definition)
	p.next()
	conditional := p.ifNotExists()
	view := p.table(role, routing.EventCreateView)
	view.Conditional, view.View = conditional, true
	columns := p.columnNames()
	p.expect("AS")
	p.view = view
	p.queryExpression(columns)
	p.view = nil
}

// alterTablegroup reads OceanBase's ALTER TABLEGROUP. The group is no table, but its members are.
func (p *parser) alterTablegroup() {
	p.found.ServerWide = true
	p.next()
	p.identifier()
	if !p.accept("ADD") || p.at("PARTITION") {
		p.nameless()
		return
	}
	p.is(Definition)
	p.accept("TABLE")
	p.members(func() *Object { return p.table(Write, routing.EventAlterTable) })
}
