package find

// tableReferences reads a FROM clause into the current block. What follows it
// must be a known clause: anything else could be hiding more tables.
func (p *parser) tableReferences() {
	p.list(func() { p.joinedTable() })
	if !p.atClause() {
		p.unexpected()
	}
}

// joinedTable reads tables and their joins. Like tableFactor, it returns a
// scope if all it found was a query in parentheses with no alias.
func (p *parser) joinedTable() *scope {
	first := len(p.scope.block.sources)
	query := p.tableFactor()
	for ; ; query = nil {
		switch {
		case p.at("ON") && !p.atInsertClause():
			p.next()
			p.within(p.scope.soFar(first), func() { p.terms(p.atJoinEnd) })
		case p.accept("USING"):
			p.group()
		case p.atJoin():
			p.acceptAll("NATURAL", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "OUTER")
			if !p.accept("STRAIGHT_JOIN") {
				p.expect("JOIN")
			}
			p.tableFactor()
		default:
			return query
		}
	}
}

func (p *parser) atJoin() bool {
	return p.atAny("JOIN", "STRAIGHT_JOIN", "NATURAL", "INNER", "CROSS") ||
		p.atAny("LEFT", "RIGHT") && p.peek(1).Text != "(" ||
		p.atFullJoin()
}

// atJoinEnd reports whether a joined table, or the condition after its ON, ends here.
func (p *parser) atJoinEnd() bool { return p.atAny(",", "}", "USING") || p.atJoin() || p.atClause() }

// tableFactor returns the scope of a query in parentheses with no alias, which
// may yet turn out to be the start of a longer query: ((SELECT 1) UNION …) d.
func (p *parser) tableFactor() *scope {
	switch {
	case p.accept("DUAL"):
	case p.accept("{"): // ODBC's { OJ … }
		p.next()
		p.enter()
		p.joinedTable()
		p.leave()
		p.expect("}")
	case p.at("JSON_TABLE", "("):
		p.next()
		p.within(p.scope.soFar(0), func() { p.group() })
		p.expose(nil, p.alias())
	case p.at("LATERAL", "("):
		p.next()
		p.within(p.scope.soFar(0), func() { p.queryPrimary(named) })
		p.derivedTableAlias()
	case p.at("("):
		if query := p.parenthesizedTables(); query != nil && !p.derivedTableAlias() {
			return query
		}
	default:
		p.singleTable(p.table(Read))
	}
	return nil
}

// parenthesizedTables reads nested joins, or a derived table and returns its scope.
func (p *parser) parenthesizedTables() (query *scope) {
	p.enter()
	defer p.leave()
	p.expect("(")
	outside := p.scope.parent // a derived table does not see its neighbours
	if p.atQuery() || p.at("VALUES") {
		p.within(outside, func() { query = p.queryExpression(named) })
	} else if query = p.joinedTable(); query != nil {
		p.within(outside, func() { query = p.queryRest(query) })
	} else if p.accept(",") {
		p.tableReferences()
	}
	p.expect(")")
	return query
}

func (p *parser) derivedTableAlias() bool {
	p.systemTime()
	a := p.alias()
	if a.name == "" {
		return false
	}
	p.expose(nil, a)
	p.columnNames()
	return true
}

// singleTable reads what may follow a table's name.
func (p *parser) singleTable(table *Object) {
	p.partitions()
	p.systemTime()
	p.sample()
	p.snapshot() // OceanBase has it before the alias, and TiDB after
	p.sources = append(p.sources, p.expose(table, p.alias()))
	p.snapshot()
	for p.atAny("USE", "IGNORE", "FORCE") {
		p.next()
		p.acceptAll("INDEX", "KEY", "FOR", "JOIN", "ORDER", "GROUP", "BY")
		p.group()
	}
	if p.accept("TABLESAMPLE") {
		p.next()
		p.group()
		if p.accept("REPEATABLE") {
			p.group()
		}
	}
}

// snapshot reads AS OF TIMESTAMP and AS OF SNAPSHOT.
func (p *parser) snapshot() {
	if p.accept("AS", "OF", "TIMESTAMP") || p.accept("AS", "OF", "SNAPSHOT") {
		p.innerExpression()
	}
}

// sample reads OceanBase's SAMPLE.
func (p *parser) sample() {
	for p.at("SAMPLE", "(") || p.at("SAMPLE", "BLOCK") || p.at("SEED", "(") {
		p.acceptAll("SAMPLE", "BLOCK", "SEED")
		p.group()
	}
}

func (p *parser) partitions() {
	if p.at("PARTITION", "(") {
		p.next()
		p.group()
	}
}

// alias reads a table's alias, if there is one.
func (p *parser) alias() (a alias) {
	atSample := p.at("TABLESAMPLE") && p.peek(2).Text == "("
	implicit := p.atName() && !p.atClause() && !p.atJoin() && !atSample
	if p.acceptAny("AS", "=") || implicit {
		a.name, a.span = p.identifier()
	}
	return a
}

// systemTime reads MariaDB's FOR SYSTEM_TIME and FOR PORTION OF.
func (p *parser) systemTime() {
	if p.accept("FOR", "PORTION", "OF") {
		p.next()
	} else if !p.accept("FOR", "SYSTEM_TIME") || p.accept("ALL") {
		return
	}
	for p.accept("AS", "OF") || p.acceptAny("BETWEEN", "FROM", "TO") {
		p.historyPoint()
	}
}

func (p *parser) historyPoint() {
	for more := true; more; more = p.operator() {
		p.acceptAny("TIMESTAMP", "TRANSACTION")
		p.operand()
	}
}
