package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// This file holds what MariaDB's sql_mode ORACLE changes in stored programs.

func (p *parser) inOracleMode() bool { return p.dialect.Mode&lex.Oracle != 0 }

func (p *parser) oracleRoutine(routine *Object) {
	p.inProgram(routine, func() {
		if p.at("(") {
			p.parameters()
		}
		for !p.atEnd() && !p.atAny("AS", "IS") {
			p.typeTerm()
		}
	})
	p.body(routine, func() {
		p.next()
		p.oracleBlock()
	})
}

// oracleBlock reads declarations, then BEGIN … EXCEPTION … END.
func (p *parser) oracleBlock() {
	p.enter()
	defer p.leave()
	defer p.locals.open()()
	p.blocks++
	for p.err == nil && !p.accept("BEGIN") {
		p.declaration()
		p.semicolon()
	}
	p.accept("NOT", "ATOMIC")
	p.statementList()
	if p.accept("EXCEPTION") {
		p.expect("WHEN")
		p.branches("WHEN")
	}
	p.expect("END")
	if p.token.IsName() { // a label, or the routine's name
		p.dottedName()
	}
	p.blocks--
}

// oracleStatement reads a statement of a body, unless it is one that the usual grammar has too.
func (p *parser) oracleStatement() bool {
	for p.accept("<", "<") { // a label
		p.next()
		p.expect(">", ">")
	}
	switch word := p.token.Text; {
	case p.atAssignment(), p.atAny("NULL", "EXIT", "CONTINUE", "GOTO", "RAISE"):
		p.expressions()
	case p.accept("DECLARE"), word == "BEGIN":
		p.oracleBlock()
	case productions[word] != nil, p.atCompound(), !p.atName(), p.atAny("RETURN", "OPEN", "CLOSE", "LEAVE", "ITERATE"):
		return false
	default: // a call, without the CALL
		p.routineCall(p.qualifiedName(routing.KindProcedure))
		if p.at("(") {
			p.group()
		}
	}
	return true
}

// atAssignment recognises a := …, a.b := … and :NEW.a := ….
func (p *parser) atAssignment() bool {
	after := p.afterDottedName()
	return p.at(":") || p.peek(after).Text == ":" && p.peek(after+1).Text == "="
}

// atAnchoredType recognises t.a%TYPE and t%ROWTYPE.
func (p *parser) atAnchoredType(attribute string) bool {
	after := p.afterDottedName()
	return p.inOracleMode() && p.atName() && p.peek(after).Text == "%" && p.peek(after+1).Text == attribute
}

// afterDottedName returns how far to peek to get past a name of up to three parts.
func (p *parser) afterDottedName() int {
	n := 1
	for n < 5 && p.peek(n).Text == "." {
		n += 2
	}
	return n
}
