package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

func (p *parser) use() {
	p.is(Use)
	p.next()
	p.found.Subject = p.schema(Read)
}

func (p *parser) createSchema(replace bool) {
	p.is(CreateSchema)
	p.next()
	conditional := p.ifNotExists()
	schema := p.schema(Create, routing.EventCreateSchema)
	p.found.Subject = schema
	schema.Conditional = conditional
	if replace {
		schema.Role, schema.Events = Drop, append(schema.Events, routing.EventDropSchema)
	}
	p.schemaOptions()
}

func (p *parser) alterSchema() {
	p.is(AlterSchema)
	p.next()
	next := p.peek(1)
	atOption := p.atAny("CHARSET", "ENCRYPTION", "COMMENT") &&
		(next.Text == "=" || next.Kind == lex.String || p.at("CHARSET") && p.peek(2).Kind == lex.EOF)
	if p.atName() && !atOption {
		p.found.Subject = p.schema(Write, routing.EventAlterSchema)
	} else {
		p.found.Subject = p.defaultSchema(Write, routing.EventAlterSchema)
		p.found.Schema.NameAt = p.last.End
	}
	p.schemaOptions()
}

func (p *parser) schemaOptions() {
	options := &p.found.Schema
	for !p.atEnd() {
		switch {
		case p.accept("DEFAULT"):
		case p.accept("CHARACTER", "SET"), p.accept("CHAR", "SET"), p.accept("CHARSET"):
			options.Charset = p.optionValue()
		case p.accept("COLLATE"):
			options.Collation = p.optionValue()
		case p.accept("ENCRYPTION"): // dumps always say 'N'
			options.Other = options.Other || p.found.Kind == AlterSchema
			p.optionValue()
		default:
			options.Other = true
			p.term()
		}
	}
}

func (p *parser) optionValue() lex.Span {
	p.accept("=")
	value := p.token
	if p.atEnd() {
		p.unexpected()
	}
	p.next()
	return value.Span
}

func (p *parser) dropSchema() {
	p.is(DropSchema)
	p.next()
	conditional := p.ifExists()
	p.found.Subject = p.schema(Drop, routing.EventDropSchema)
	p.found.Subject.Conditional = conditional
}
