package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Topic is what a SHOW statement shows, where its answer holds names.
type Topic uint8

// The topics.
const (
	ShowDatabases Topic = iota + 1
	ShowTables
	ShowTableStatus
	ShowTriggers
	ShowEvents
	ShowProcedures
	ShowFunctions
	ShowOpenTables
	ShowIndex
	ShowColumns
	ShowCreate
	ShowWarnings
	ShowPerTable // one of TiDB's, with a schema and a table in each row
)

// Show is a SHOW statement whose answer holds names.
type Show struct {
	Topic Topic
	Full  bool
	// Object is the schema or object that it is about, or nil.
	Object *Object
	// Head holds its tokens before WHERE. Version comments may open and close between them.
	Head []lex.Token
	// Like is the pattern after LIKE, or empty.
	Like  lex.Span
	Where Condition
	// End is where its last token ends.
	End int
	// Columns is for ShowPerTable.
	Columns TableColumns
}

// TableColumns says where a row holds a schema, which its table follows, and what a WHERE calls the two.
type TableColumns struct {
	At            int
	Schema, Table string
}

func (p *parser) show() {
	start := p.token.Start
	p.next()
	if !p.inBody && p.tidbShow() {
		return
	}
	p.accept("EXTENDED")
	show := &Show{Full: p.accept("FULL")}
	show.Topic, show.Object = p.showTopic()
	if p.at("LIKE") && p.peek(1).Kind == lex.String {
		show.Like = p.peek(1).Span
		p.next()
		p.next()
	}
	headEnd, isWellFormed := p.last.End, p.atEnd() || p.at("WHERE") && show.Like.Empty()
	p.expressions()
	if p.inBody || p.err != nil || show.Topic == 0 || !isWellFormed && show.Topic != ShowWarnings {
		return
	}
	show.Head, show.End = p.tokens(lex.Span{Start: start, End: headEnd}), p.last.End
	if where := p.tokens(lex.Span{Start: headEnd, End: p.last.End}); len(where) > 0 {
		show.Where = where[1:]
	}
	p.found.Show = show
}

func (p *parser) showTopic() (Topic, *Object) {
	switch {
	case p.accept("CREATE"):
		return p.showCreate()
	case p.acceptAny("COLUMNS", "FIELDS"):
		return ShowColumns, p.showOfTable()
	case p.acceptAny("INDEX", "INDEXES", "KEYS"):
		return ShowIndex, p.showOfTable()
	case p.acceptAny("DATABASES", "SCHEMAS"):
		return ShowDatabases, nil
	case p.accept("TABLES"):
		return ShowTables, p.showOfSchema()
	case p.accept("TABLE", "STATUS"):
		return ShowTableStatus, p.showOfSchema()
	case p.accept("TRIGGERS"):
		return ShowTriggers, p.showOfSchema()
	case p.accept("EVENTS"):
		return ShowEvents, p.showOfSchema()
	case p.accept("OPEN", "TABLES"):
		if p.atAny("FROM", "IN") {
			return ShowOpenTables, p.showOfSchema()
		}
		return ShowOpenTables, nil
	case p.accept("PROCEDURE", "STATUS"):
		return ShowProcedures, nil
	case p.accept("FUNCTION", "STATUS"):
		return ShowFunctions, nil
	case p.acceptAny("WARNINGS", "ERRORS"):
		return ShowWarnings, nil
	case p.at("PROCEDURE", "CODE"), p.at("FUNCTION", "CODE"):
		kind := programKinds[p.token.Text]
		p.next()
		p.next()
		p.object(kind, Read)
	case p.at("TABLE"):
		p.unexpected()
	default:
		for !p.atEnd() && !p.at("WHERE") {
			p.next()
		}
	}
	return 0, nil
}

func (p *parser) showCreate() (Topic, *Object) {
	kind, isProgram := programKinds[p.token.Text]
	switch {
	case isProgram:
		p.next()
		return ShowCreate, p.object(kind, Read)
	case p.acceptAny("TABLE", "VIEW", "SEQUENCE"):
		return ShowCreate, p.table(Read)
	case p.acceptAny("DATABASE", "SCHEMA"):
		p.ifNotExists()
		return ShowCreate, p.schema(Read)
	case serverObjects[p.token.Text]:
		p.nameless()
	default:
		p.unexpected()
	}
	return 0, nil
}

// showOfSchema reads [FROM schema].
func (p *parser) showOfSchema() *Object {
	switch {
	case p.acceptAny("FROM", "IN"):
		return p.schema(Read)
	case p.inBody:
		return nil
	}
	return p.defaultSchema(Read)
}

// showOfTable reads FROM t [FROM schema]. The second schema overrides the table's own.
func (p *parser) showOfTable() *Object {
	if !p.acceptAny("FROM", "IN") {
		p.unexpected()
	}
	table := p.table(Read)
	if p.acceptAny("FROM", "IN") {
		table.Name.Schema, table.SchemaSpan = p.identifier()
		p.found.written[table.Name.Fold()] = true
	}
	return table
}

var explainable = lex.NewWords(`DELETE INSERT REPLACE SELECT TABLE UPDATE VALUES WITH`)

// explain reads EXPLAIN and DESCRIBE, of a statement or a table.
func (p *parser) explain() {
	verb := p.found.Verb
	p.next()
	for p.at("ANALYZE") || p.atAny("EXTENDED", "PARTITIONS") && (explainable[p.peek(1).Text] || p.peek(1).Text == "(") {
		p.next()
	}
	_ = p.accept("EXTENDED", "ALL") // MariaDB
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
	case p.at("EXPLORE", "SELECT"), p.at("EXPLORE", "ANALYZE", "SELECT"): // TiDB
		p.acceptAll("EXPLORE", "ANALYZE")
		p.explainedStatement()
	case p.token.Kind == lex.String: // a plan's digest
		p.next()
	case p.atExplainable():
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

func (p *parser) atExplainable() bool {
	return explainable[p.token.Text] || p.at("(") || p.at("IMPORT", "INTO")
}

func (p *parser) explainableStatement() {
	if !p.atExplainable() {
		p.unexpected()
	}
	p.statement()
}

// explainedStatement reads a statement that is only planned, and so writes nothing.
func (p *parser) explainedStatement() {
	first := len(p.found.Objects)
	p.explainableStatement()
	for _, o := range p.found.Objects[first:] {
		if o.Role == Write {
			o.Role, o.Events = Read, nil
		}
	}
}
