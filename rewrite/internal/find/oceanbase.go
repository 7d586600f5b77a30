package find

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// oceanBaseProduction is to OceanBase what tidbProduction is to TiDB.
func (p *parser) oceanBaseProduction() func() {
	kind := p.peek(1).Text
	if p.at("CREATE", "OR", "REPLACE") {
		kind = p.peek(3).Text
	}
	switch {
	case p.at("PURGE") && (kind == "TABLE" || kind == "DATABASE"):
		return p.purge
	case !p.atAny("CREATE", "ALTER", "DROP"):
	case kind == "OUTLINE":
		return p.outline
	case kind == "MATERIALIZED":
		return p.materializedView
	}
	return nil
}

// purge reads PURGE TABLE and PURGE DATABASE, which empty a part of the recycle bin.
func (p *parser) purge() {
	p.next()
	if p.accept("DATABASE") {
		p.wholeSchema()
		return
	}
	p.next()
	p.recycledTable(Read)
}

// outline reads DDL on an outline, which binds a plan to a statement.
func (p *parser) outline() {
	for !p.atEnd() && !p.atAny("ON", "ADD") {
		p.next()
	}
	if p.acceptAny("ON", "ADD") && p.token.Kind != lex.String {
		p.plannedStatements("TO")
	}
	p.administration()
	p.found.Verb = "OUTLINE"
}

// materializedView reads DDL on a materialized view, or on the log that a table keeps for one.
func (p *parser) materializedView() {
	p.is(Definition)
	verb := p.token.Text
	p.next()
	p.accept("OR", "REPLACE")
	p.expect("MATERIALIZED", "VIEW")
	switch {
	case p.accept("LOG", "ON"):
		p.table(Write, routing.EventAlterTable)
		p.nameless()
	case verb == "DROP":
		conditional := p.ifExists()
		p.members(func() *Object {
			view := p.table(Drop, routing.EventDropView)
			view.Conditional, view.View = conditional, true
			return view
		})
		p.acceptAny("RESTRICT", "CASCADE")
	case verb == "ALTER":
		p.table(Write, routing.EventAlterTable)
		p.expressions()
	default:
		view := p.table(Create, routing.EventCreateView)
		view.View = true
		p.termsUntil("AS")
		p.expect("AS")
		p.view = view
		p.queryExpression(named)
		p.view = nil
	}
}

// atFullJoin recognises a join that MySQL lacks, and would read as an alias FULL before a JOIN. OceanBase has it,
// but may greet as MySQL does. The two readings differ only where the statement uses that alias.
func (p *parser) atFullJoin() bool {
	return !p.fullIsAlias && (p.at("FULL", "JOIN") || p.at("FULL", "OUTER"))
}

// usesFullAsAlias reports whether the name FULL stands anywhere but before a join.
func (p *parser) usesFullAsAlias(length int) bool {
	if p.dialect.Flavor != lex.MySQL {
		return p.dialect.Flavor != lex.OceanBase
	}
	if !strings.Contains(p.lexer.Upper(lex.Span{End: length}), "FULL") {
		return false
	}
	for token := p.lexer.At(0); token.Kind != lex.EOF; token = p.lexer.At(token.End) {
		isFull := token.IsName() && strings.Trim(p.lexer.Upper(token.Span), "`\"") == "FULL"
		if isFull && p.lexer.At(token.End).Text != "JOIN" && p.lexer.At(token.End).Text != "OUTER" {
			return true
		}
	}
	return false
}
