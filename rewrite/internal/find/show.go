package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

func (p *parser) show() {
	p.next()
	p.acceptAll("EXTENDED", "FULL")
	switch {
	case p.accept("CREATE"):
		p.showCreate()
	case p.acceptAny("COLUMNS", "FIELDS", "INDEX", "INDEXES", "KEYS"):
		p.showOfTable()
	case p.acceptAny("TABLES", "TRIGGERS", "EVENTS"), p.accept("TABLE", "STATUS"), p.accept("OPEN", "TABLES"):
		if p.acceptAny("FROM", "IN") {
			p.schema(Read)
		}
	case p.at("PROCEDURE", "CODE"), p.at("FUNCTION", "CODE"):
		kind := programKinds[p.token.Text]
		p.next()
		p.next()
		p.object(kind, Read)
	case p.at("TABLE"): // TiDB's SHOW TABLE t …
		p.unexpected()
	default:
		for !p.atEnd() && !p.at("WHERE") {
			p.next()
		}
	}
	p.expressions()
}

func (p *parser) showCreate() {
	kind, isProgram := programKinds[p.token.Text]
	switch {
	case isProgram:
		p.next()
		p.object(kind, Read)
	case p.acceptAny("TABLE", "VIEW", "SEQUENCE"):
		p.table(Read)
	case p.acceptAny("DATABASE", "SCHEMA"):
		p.ifNotExists()
		p.schema(Read)
	case serverObjects[p.token.Text]:
		p.nameless()
	default:
		p.unexpected()
	}
}

// showOfTable reads FROM t [FROM schema]. The second schema overrides the table's own.
func (p *parser) showOfTable() {
	if !p.acceptAny("FROM", "IN") {
		p.unexpected()
	}
	table := p.table(Read)
	if p.acceptAny("FROM", "IN") {
		table.Name.Schema, table.SchemaSpan = p.identifier()
	}
}

var explainable = lex.NewWords(`DELETE INSERT REPLACE SELECT TABLE UPDATE VALUES WITH`)

// explain reads EXPLAIN and DESCRIBE, of a statement or a table.
func (p *parser) explain() {
	verb := p.found.Verb
	p.next()
	for p.at("ANALYZE") || p.atAny("EXTENDED", "PARTITIONS") && (explainable[p.peek(1).Text] || p.peek(1).Text == "(") {
		p.next()
	}
	p.explainFormat()
	if p.accept("INTO") {
		p.next()
	}
	switch {
	case p.accept("FOR", "CONNECTION"):
		p.expressions()
	case p.accept("FOR", "SCHEMA"), p.accept("FOR", "DATABASE"):
		outer := p.program
		p.program = p.schema(Read)
		p.explainedStatement()
		p.program = outer
	case explainable[p.token.Text] || p.at("("):
		p.explainedStatement()
	default:
		p.object(routing.KindTable, Read)
		if !p.atEnd() { // a column, or a pattern for columns
			p.next()
		}
	}
	p.found.Verb = verb
}

func (p *parser) explainFormat() {
	if p.accept("FORMAT", "=") {
		p.next()
	}
}

// explainedStatement reads a statement that is only planned, and so writes nothing.
func (p *parser) explainedStatement() {
	first := len(p.found.Objects)
	p.statement()
	for _, o := range p.found.Objects[first:] {
		if o.Role == Write {
			o.Role, o.Events = Read, nil
		}
	}
}
