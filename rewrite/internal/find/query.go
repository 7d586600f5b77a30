package find

import (
	"math"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// naming says whether anyone sees the names of a query's columns.
type naming bool

const (
	named   naming = true
	unnamed naming = false
)

func (p *parser) selectStatement() {
	if !p.inBody {
		p.found.Verb = "SELECT"
	}
	p.queryExpression(named)
}

// withStatement reads a WITH clause and the query, UPDATE or DELETE that follows it.
func (p *parser) withStatement() {
	p.withClause()
	if !p.atAny("SELECT", "(", "TABLE", "VALUES", "UPDATE", "DELETE") {
		p.unexpected()
	}
	p.statement()
}

// atQuery reports whether a query starts here without a parenthesis.
func (p *parser) atQuery() bool {
	return p.atAny("SELECT", "TABLE") || p.at("VALUES", "ROW") || p.atWithClause()
}

// atWithClause tells CTEs from WITH ROLLUP, WITH SYSTEM VERSIONING and the like.
func (p *parser) atWithClause() bool {
	return p.at("WITH") && (p.peek(1).Text == "RECURSIVE" || p.peek(2).Text == "AS" || p.peek(2).Text == "(")
}

// atParenthesizedQuery reports whether a query starts here after one or more parentheses.
func (p *parser) atParenthesizedQuery() bool {
	ahead := p.from(p.token)
	for ahead.token.Text == "(" {
		ahead.token = ahead.peek(1)
	}
	return p.at("(") && (ahead.atQuery() || ahead.at("VALUES"))
}

func (p *parser) atSetOperator() bool {
	// A server that greets as MySQL may be OceanBase.
	hasMinus := p.inOracleMode() || p.dialect.Flavor == lex.OceanBase || p.dialect.Flavor == lex.MySQL
	if !p.atAny("UNION", "EXCEPT", "INTERSECT") && (!hasMinus || !p.at("MINUS")) {
		return false
	}
	switch p.peek(1).Text {
	case "ALL", "DISTINCT", "DISTINCTROW", "SELECT", "TABLE", "VALUES", "(":
		return true
	}
	return false
}

// queryExpression returns the scope of the query's last block.
func (p *parser) queryExpression(columns naming) *scope {
	outer := p.scope
	defer func() { p.scope = outer }()
	if p.at("WITH") {
		p.withClause()
	}
	return p.queryRest(p.queryPrimary(columns))
}

// queryRest reads the clauses and set operations that follow a query block.
func (p *parser) queryRest(last *scope) *scope {
	for p.within(last, p.queryClauses); p.atSetOperator(); p.within(last, p.queryClauses) {
		p.next()
		p.acceptAny("ALL", "DISTINCT", "DISTINCTROW")
		last = p.queryPrimary(unnamed)
	}
	return last
}

func (p *parser) queryPrimary(columns naming) *scope {
	if p.accept("(") {
		p.enter()
		defer p.leave()
		inner := p.queryExpression(columns)
		p.expect(")")
		return inner
	}
	outer := p.scope
	defer func() { p.scope = outer }()
	block := p.openBlock()
	switch {
	case p.accept("SELECT"):
		p.querySpecification(columns)
	case p.accept("TABLE"):
		p.sources = append(p.sources, p.expose(p.table(Read), alias{}))
	default:
		p.expect("VALUES")
	}
	return block
}

func (p *parser) querySpecification(columns naming) {
	p.acceptAll("ALL", "DISTINCT", "DISTINCTROW", "UNIQUE", "HIGH_PRIORITY", "STRAIGHT_JOIN", "SQL_SMALL_RESULT",
		"SQL_BIG_RESULT", "SQL_BUFFER_RESULT", "SQL_CACHE", "SQL_NO_CACHE", "SQL_CALC_FOUND_ROWS")
	p.selectList(columns)
	if p.at("INTO") {
		p.term()
		p.terms(func() bool { return p.atClause() && !p.at("SET") }) // OUTFILE … CHARACTER SET
	}
	if p.accept("FROM") {
		p.tableReferences()
	}
}

func (p *parser) selectList(columns naming) {
	list, position := p.token.Start, 0
	p.list(func() {
		position++
		start, names, objects := p.token, p.nameCount(), len(p.found.Objects)
		p.expression()
		span := p.spanFrom(start.Start)
		endsItem := func() bool { return p.at(",") || p.atClause() }
		if p.nameCount() > names && endsItem() && (len(p.found.Objects) > objects || !p.isColumn(span)) {
			p.label(Label{span, p.view != nil, list, position}, columns)
		}
		p.terms(endsItem)
	})
}

func (p *parser) label(label Label, columns naming) {
	if columns == named {
		p.found.Labels = append(p.found.Labels, label)
	} else {
		p.unseenLabels = append(p.unseenLabels, label)
	}
}

func (p *parser) nameCount() int {
	return len(p.found.Objects) + p.repeats + len(p.references) + len(p.found.SchemaCalls)
}

// isColumn reports whether a select item is named after a column, as t.a and (+t.a) are.
func (p *parser) isColumn(item lex.Span) bool {
	token := p.lexer.At(item.Start)
	for token.Text == "(" || token.Text == "+" || token.Text == "." {
		token = p.lexer.At(token.End)
	}
	for token = p.lexer.At(token.End); token.Text == "."; {
		token = p.lexer.At(p.lexer.At(token.End).End)
	}
	for token.Start < item.End && token.Text == ")" {
		token = p.lexer.At(token.End)
	}
	return token.Start >= item.End
}

var clauses = lex.NewWords(`
	) FETCH FOR GROUP HAVING INTO LIMIT LOCK ON ORDER PROCEDURE SET WHERE WITH`)

// atClause reports whether a select list or a list of tables ends here.
func (p *parser) atClause() bool {
	switch p.token.Text {
	case "FROM":
		return !p.atWindowOrigin()
	case "WINDOW":
		return p.peek(2).Text == "AS"
	case "OFFSET":
		count := p.from(p.peek(1))
		unit := count.peek(count.afterDottedName()).Text
		return count.token.Kind == lex.Number || count.at("?") || count.atName() && (unit == "ROW" || unit == "ROWS")
	case "RETURNING":
		return p.dialect.Reserved(p.token)
	}
	return clauses[p.token.Text] || p.atEnd() || p.atSetOperator()
}

// atInsertClause reports whether the query or rows of an INSERT end here.
func (p *parser) atInsertClause() bool {
	return p.at("ON", "DUPLICATE", "KEY") || p.atReturning()
}

func (p *parser) atReturning() bool { return p.at("RETURNING") && p.dialect.Reserved(p.token) }

// queryClauses reads from WHERE to the end of a query block.
func (p *parser) queryClauses() {
	for {
		p.terms(func() bool { return p.at("FOR") || p.atSetOperator() || p.atInsertClause() })
		if !p.accept("FOR") {
			return
		}
		p.found.LocksRows = p.found.LocksRows || p.at("UPDATE")
		if p.accept("UPDATE", "OF") || p.accept("SHARE", "OF") {
			p.list(p.lockedTable)
		}
	}
}

func (p *parser) lockedTable() {
	o := p.qualifiedName(0)
	p.accept(".", "*")
	p.references = append(p.references, reference{o.Name.Schema, o.Name.Table, o.SchemaSpan, o.NameSpan, p.scope, ""})
}

// withClause leaves its CTEs in scope. The caller restores p.scope.
func (p *parser) withClause() {
	p.expect("WITH")
	recursive := p.accept("RECURSIVE")
	with := p.openBlock()
	with.block.isWith = true
	p.list(func() {
		name, _ := p.identifier()
		visible := with.soFar(0)
		with.block.add(&Source{Name: p.cteKey(name)})
		if recursive {
			visible.to++
			if p.dialect.Flavor == lex.MariaDB { // CTEs may refer to later ones
				visible.to = math.MaxInt
			}
		}
		columns := p.columnNames()
		p.expect("AS")
		if !p.at("(") {
			p.unexpected()
		}
		p.within(visible, func() { p.queryPrimary(columns) })
		if p.accept("CYCLE") {
			p.termsUntil("RESTRICT")
			p.expect("RESTRICT")
		}
	})
}

// columnNames reads an optional list of names, which take the place of the query's own.
func (p *parser) columnNames() naming {
	if !p.at("(") {
		return named
	}
	p.group()
	return unnamed
}
