package find

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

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
	p.found.Argument = p.spanFrom(first.Start)
	if p.found.Argument.Empty() {
		p.unexpected()
	}
	p.found.Literal = first.Kind == lex.String && p.found.Argument == first.Span
}
