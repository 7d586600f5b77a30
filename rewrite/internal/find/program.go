package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

var programKinds = map[string]routing.Kind{
	"TRIGGER": routing.KindTrigger, "PROCEDURE": routing.KindProcedure,
	"FUNCTION": routing.KindFunction, "EVENT": routing.KindEvent,
}

var programEvents = map[routing.Kind]routing.Event{
	routing.KindTrigger: routing.EventTrigger, routing.KindProcedure: routing.EventRoutine,
	routing.KindFunction: routing.EventRoutine, routing.KindEvent: routing.EventScheduled,
}

// programName reads the keyword and name of a trigger, routine or event that DDL acts on.
func (p *parser) programName(role Role) *Object {
	p.is(Definition)
	kind := programKinds[p.token.Text]
	p.next()
	conditional := p.ifExists() || p.ifNotExists()
	program := p.qualifiedName(kind)
	program.Conditional = conditional
	if kind == routing.KindFunction && role == Create && p.at("RETURNS") { // a loadable function has no schema
		return program
	}
	return p.record(program, role, programEvents[kind])
}

func (p *parser) dropProgram() { p.programName(Drop) }

func (p *parser) alterRoutine() {
	p.programName(Write)
	p.nameless()
}

func (p *parser) createTrigger() {
	trigger := p.programName(Create)
	p.termsUntil("ON")
	p.expect("ON")
	trigger.Table = p.table(Read)
	trigger.Table.Within = trigger
	p.expect("FOR", "EACH", "ROW")
	if p.acceptAny("FOLLOWS", "PRECEDES") {
		p.siblingTrigger(trigger)
	}
	p.body(trigger, p.programStatement)
}

// siblingTrigger reads the name after FOLLOWS or PRECEDES, which cannot take a schema.
func (p *parser) siblingTrigger(trigger *Object) {
	if p.token.Kind == lex.String {
		p.found.QuotedSibling = &Object{Kind: routing.KindTrigger, NameSpan: p.token.Span, Within: trigger,
			Table: trigger.Table}
		p.next()
		return
	}
	sibling := p.object(routing.KindTrigger, Read)
	sibling.Within, sibling.Table = trigger, trigger.Table
}

func (p *parser) createRoutine() {
	defer p.locals.open()()
	routine := p.programName(Create)
	if p.at("RETURNS") && p.peek(2).Text == "SONAME" {
		p.administration()
		return
	}
	if p.inOracleMode() {
		p.oracleRoutine(routine)
		return
	}
	p.inProgram(routine, func() {
		p.parameters()
		if p.accept("RETURNS") {
			p.returnType()
		}
		p.characteristics()
	})
	if p.at("AS") && p.peek(1).Kind == lex.String { // a body in another language
		p.found.DynamicSQL = true
		p.nameless()
		return
	}
	p.body(routine, p.programStatement)
}

// returnType reads up to a function's body, the characteristics included.
func (p *parser) returnType() {
	for p.typeTerm(); !p.atEnd() && !p.atAny("RETURN", "AS") && !p.atCompound(); {
		switch {
		case p.accept("CHARACTER", "SET"), p.accept("CHAR", "SET"):
		case productions[p.token.Text] != nil && !p.at("("):
			return
		default:
			p.typeTerm()
		}
	}
}

func (p *parser) parameters() {
	p.expect("(")
	p.list(func() {
		p.acceptAny("IN", "OUT", "INOUT")
		p.variables()
	})
	p.expect(")")
}

// typeTerm is term for declarations, where MariaDB can take a type from a table.
func (p *parser) typeTerm() {
	switch {
	case p.accept("ROW", "TYPE", "OF"):
		p.rowType()
	case p.accept("TYPE", "OF"), p.atAnchoredType("TYPE"):
		if parts := p.dottedName(); len(parts) > 1 {
			p.record(p.objectAt(routing.KindTable, parts[:len(parts)-1]), Read)
		}
	case p.atAnchoredType("ROWTYPE"):
		p.rowType()
	default:
		p.term()
	}
}

func (p *parser) rowType() {
	if table := p.qualifiedName(routing.KindTable); !p.isCursor(table) {
		p.record(table, Read)
	}
}

func (p *parser) characteristics() {
	for !p.atLabel() {
		switch {
		case p.accept("COMMENT"), p.accept("LANGUAGE"), p.accept("SQL", "SECURITY"):
			p.next()
		case p.accept("DETERMINISTIC"), p.accept("NOT", "DETERMINISTIC"), p.accept("CONTAINS", "SQL"),
			p.accept("NO", "SQL"), p.accept("READS", "SQL", "DATA"), p.accept("MODIFIES", "SQL", "DATA"):
		default:
			return
		}
	}
}

// defineEvent reads CREATE EVENT and ALTER EVENT.
func (p *parser) defineEvent(role Role) {
	event := p.programName(role)
	p.termsUntil("RENAME", "DO")
	if p.accept("RENAME", "TO") {
		event.Role, event.To = RenameFrom, p.object(routing.KindEvent, RenameTo)
		event = event.To
		p.termsUntil("DO")
	}
	if p.accept("DO") {
		p.body(event, p.programStatement)
	}
}

func (p *parser) body(program *Object, read func()) {
	start := p.token.Start
	p.inProgram(program, read)
	if !p.inBody {
		p.found.Body = p.spanFrom(start)
	}
}

// inProgram runs read where bare names are in the program's schema and nothing happens yet.
func (p *parser) inProgram(program *Object, read func()) {
	outer, inBody := p.program, p.inBody
	p.program, p.inBody = program, true
	read()
	p.program, p.inBody = outer, inBody
}
