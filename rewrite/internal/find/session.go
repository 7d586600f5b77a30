package find

import (
	"errors"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

func (p *parser) set() {
	start := p.token.Start
	p.next()
	if p.at("STATEMENT") && p.peek(1).IsName() {
		p.termsUntil("FOR")
		p.expect("FOR")
		p.enter()
		p.anyStatement()
		p.leave()
		if p.found.Subject != nil && p.dialect.Flavor != lex.MariaDB { // database DDL may not be sent as it is written
			p.fail(errors.New("only MariaDB has SET STATEMENT"))
		}
		return
	}
	p.found.ServerWide = p.found.ServerWide || p.at("PASSWORD") || p.at("DEFAULT", "ROLE")
	p.list(func() {
		scope, _, _ := strings.Cut(strings.TrimPrefix(p.lexer.Upper(p.token.Span), "@@"), ".")
		if scope == "GLOBAL" || scope == "PERSIST" || scope == "PERSIST_ONLY" {
			p.found.ServerWide = true
		}
		p.termsUntil(",")
	})
	// The new values may come from variables, so only the target can tell them.
	text := p.lexer.Upper(p.spanFrom(start))
	for _, word := range []string{"SQL_MODE", "NAMES", "CHAR"} {
		p.found.ChangesMode = p.found.ChangesMode || strings.Contains(text, word)
	}
	p.found.SetsGTID = p.found.SetsGTID || strings.Contains(text, "GTID_NEXT")
}

// begin takes nothing it does not know, since in some dialects statements follow BEGIN.
func (p *parser) begin() {
	p.next()
	p.acceptAny("WORK", "OPTIMISTIC", "PESSIMISTIC")
}

func (p *parser) start() {
	if p.at("START", "TRANSACTION") {
		p.nameless()
	} else {
		p.administration()
	}
}

func (p *parser) kill() {
	p.found.ServerWide = true
	p.expressions()
}

func (p *parser) prepare() {
	p.next()
	p.preparedName(Prepare)
	p.expect("FROM")
	p.dynamicSQL()
}

func (p *parser) execute() {
	p.next()
	if next := p.peek(1); p.at("IMMEDIATE") && next.Kind != lex.EOF && next.Text != ";" && next.Text != "USING" {
		p.is(ExecuteImmediate)
		p.next()
		p.dynamicSQL()
	} else {
		p.preparedName(Execute)
	}
	p.expressions()
}

// deallocate reads DEALLOCATE PREPARE and the end of DROP PREPARE.
func (p *parser) deallocate() {
	p.accept("DEALLOCATE")
	p.expect("PREPARE")
	p.preparedName(Deallocate)
}

func (p *parser) preparedName(kind Kind) {
	p.is(kind)
	name, _ := p.identifier()
	p.found.Prepared = strings.ToLower(name)
}

func (p *parser) dynamicSQL() {
	p.found.DynamicSQL = p.inBody
	p.argument()
}

func (p *parser) binlog() {
	p.is(Binlog)
	p.found.DynamicSQL = p.found.DynamicSQL || p.inBody
	p.next()
	p.argument()
}

func (p *parser) argument() {
	first := p.token
	p.termsUntil("USING")
	if p.found.Argument = p.spanFrom(first.Start); p.found.Argument.Empty() {
		p.unexpected()
	}
	p.found.Literal = first.Kind == lex.String && p.found.Argument == first.Span
}
