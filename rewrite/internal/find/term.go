package find

import (
	"errors"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// terms passes over tokens up to a closing parenthesis, the statement's end
// or, if given, a place where stop says so.
func (p *parser) terms(stop func() bool) {
	for !p.atEnd() && !p.at(")") && (stop == nil || !stop()) {
		if p.at("FROM") && !p.atWindowOrigin() {
			p.unexpected()
		}
		p.term()
	}
}

// termsUntil passes over tokens up to one of the given ones.
func (p *parser) termsUntil(stops ...string) {
	p.terms(func() bool { return p.atAny(stops...) })
}

// term reads one token, name or pair of parentheses of an expression or a
// clause that holds no table. Keywords that lead up to a table fail here,
// so a table is never passed over unseen.
func (p *parser) term() {
	switch {
	case p.at("("):
		p.group()
	case p.atAny("SELECT", "TABLE", "JOIN", "STRAIGHT_JOIN", "REFERENCES"):
		p.unexpected()
	case p.at(`\`): // \N is NULL, and a keyword may follow it without a space
		p.expect(`\`, "N")
	case p.at("{"):
		p.odbcEscape()
	case p.at("MATCH") && !p.inTable: // where it belongs to a foreign key
		p.match()
	case p.sequence():
	case p.token.IsName():
		p.columnOrCall()
	default:
		p.next()
	}
}

// odbcEscape reads {d '…'}, {fn …} and their kin.
func (p *parser) odbcEscape() {
	p.enter()
	defer p.leave()
	p.expect("{")
	p.next()
	p.termsUntil("}")
	p.expect("}")
}

// match reads MATCH … AGAINST (…), whose columns need no parentheses.
func (p *parser) match() {
	p.enter()
	defer p.leave()
	p.expect("MATCH")
	p.termsUntil("AGAINST")
	p.expect("AGAINST")
	p.group()
}

// orderedAggregates have an ORDER BY of their own, which is not that of a query in their arguments.
var orderedAggregates = lex.NewWords(`GROUP_CONCAT JSON_ARRAYAGG`)

// group reads a pair of parentheses. If they hold a query it returns that query's scope.
func (p *parser) group() (query *scope) {
	p.enter()
	defer p.leave()
	isAggregate := orderedAggregates[p.last.Text]
	p.expect("(")
	if p.atQuery() {
		query = p.queryExpression(unnamed)
	} else if p.at("(") && !isAggregate {
		query = p.group()
		if query != nil && (p.atSetOperator() || p.atAny("ORDER", "LIMIT", ")")) {
			query = p.queryRest(query)
		} else {
			query = nil
		}
	}
	for !p.atEnd() && !p.at(")") {
		if p.atSetOperator() { // after MariaDB's VALUES (…), which looks like a function
			p.queryRest(p.scope)
			continue
		}
		p.term()
	}
	p.expect(")")
	return query
}

// columnOrCall reads a keyword, a column with its qualifiers, or a function's name.
func (p *parser) columnOrCall() {
	first := p.token
	if p.dialect.Reserved(first) {
		p.found.ServerWide = p.found.ServerWide || p.at("INTO", "OUTFILE") || p.at("INTO", "DUMPFILE")
		p.next()
		return
	}
	parts := p.dottedName()
	switch isCall := p.at("("); {
	case isCall && len(parts) > 2:
		p.fail(errors.New("calls of a package's routines are not covered"))
	case isCall && len(parts) == 1:
		p.bareCall(first)
	case isCall && len(parts) == 2:
		p.routineCall(p.objectAt(routing.KindFunction, parts))
	case len(parts) > 1 && p.isSequenceValue(parts[len(parts)-1]):
		p.record(p.objectAt(routing.KindTable, parts[:len(parts)-1]), Read)
	case len(parts) > 1:
		p.column(parts)
	case first.Kind == lex.Identifier && strings.ContainsAny(p.lexer.Upper(first.Span), ".( "):
		p.quotesLabel = true
	}
}

// dottedName reads up to three parts. The last may be a star.
func (p *parser) dottedName() []lex.Token {
	parts := []lex.Token{p.token}
	for p.next(); len(parts) < 3 && p.at(".") && (p.peek(1).IsName() || p.peek(1).Text == "*"); p.next() {
		p.next()
		parts = append(parts, p.token)
	}
	return parts
}

// tableReference returns the reference to a table made by [schema.]name.
func (p *parser) tableReference(parts []lex.Token) reference {
	o := p.objectAt(routing.KindTable, parts)
	return reference{o.Name.Schema, o.Name.Table, o.SchemaSpan, o.NameSpan, p.scope, ""}
}

func (p *parser) column(parts []lex.Token) {
	r := p.tableReference(parts[:len(parts)-1])
	if column := parts[len(parts)-1]; column.IsName() {
		if r.schema == "" && p.isRow(r.name) {
			return
		}
		r.column, _ = p.lexer.Name(column)
	}
	p.references = append(p.references, r)
}

func (p *parser) routineCall(o *Object) {
	if !p.isSystemPackage(o.Name.Schema) {
		p.record(o, Read)
	}
}

func (p *parser) bareCall(name lex.Token) {
	// Outside a view or a program all calls of one name are the same, and a bulk INSERT may have very many.
	isPlain, word := p.program == nil && p.view == nil, p.lexer.Upper(name.Span)
	switch first := p.mentioned[word]; {
	case p.inTable:
	case name.Text == "DATABASE" || name.Text == "SCHEMA":
		// In a view it is the default schema of whoever reads the view, which is not known yet.
		if p.accept("(", ")") && p.view == nil {
			p.found.SchemaCalls = append(p.found.SchemaCalls, SchemaCall{p.spanFrom(name.Start), p.program})
		}
	case isPlain && first != nil:
		first.Repeats = append(first.Repeats, name.Span)
		p.repeats++
	default:
		if call := p.record(p.objectAt(routing.KindFunction, []lex.Token{name}), Mention); isPlain {
			p.mentioned[word] = call
		}
	}
}

// atWindowOrigin recognises the FROM of NTH_VALUE(…) FROM FIRST OVER w.
func (p *parser) atWindowOrigin() bool {
	if !p.at("FROM", "FIRST") && !p.at("FROM", "LAST") {
		return false
	}
	after := p.peek(2).Text
	return after == "OVER" || p.peek(3).Text == "NULLS" && (after == "RESPECT" || after == "IGNORE")
}
