package find

func (p *parser) atLabel() bool {
	return p.atName() && p.peek(1).Text == ":" && p.peek(2).Text != "="
}

// atCompound reports whether a compound statement other than BEGIN … END starts here.
func (p *parser) atCompound() bool {
	return p.atAny("IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR") || p.atLabel()
}

// atAnonymousBlock recognises MariaDB's compound statements outside a program.
func (p *parser) atAnonymousBlock() bool {
	return p.at("BEGIN", "NOT") || p.atCompound() || p.inOracleMode() && p.atAny("BEGIN", "DECLARE", "<")
}

func (p *parser) anonymousBlock() {
	p.found.Kind, p.found.Verb = Definition, "BLOCK" // it may hold any DDL
	p.inProgram(nil, p.programStatement)
	p.found.HidesNames, p.found.DynamicSQL = p.found.DynamicSQL, false
}

// programStatement reads one statement of a program's body, without its semicolon.
func (p *parser) programStatement() {
	if p.inOracleMode() && p.oracleStatement() {
		return
	}
	if p.atLabel() {
		p.next()
		p.next()
	}
	switch p.token.Text {
	case "BEGIN", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR":
		p.compoundStatement()
	case "DECLARE":
		p.next()
		p.declaration()
	case "RETURN", "OPEN":
		p.next()
		p.expressions()
	case "FETCH", "CLOSE", "LEAVE", "ITERATE":
		p.nameless()
	default:
		p.statement()
	}
}

func (p *parser) compoundStatement() {
	p.enter()
	defer p.leave()
	defer p.locals.open()()
	p.blocks++
	keyword := p.token.Text
	p.next()
	switch keyword {
	case "BEGIN":
		p.accept("NOT", "ATOMIC")
		p.statementList()
	case "IF":
		p.branches("ELSEIF", "ELSIF")
	case "CASE":
		if !p.at("WHEN") {
			p.expression()
		}
		p.expect("WHEN")
		p.branches("WHEN")
	case "WHILE", "FOR":
		p.loopHead(keyword)
		if p.inOracleMode() {
			keyword = "LOOP"
		}
		p.statementList()
	default:
		p.statementList()
		if keyword == "REPEAT" {
			p.expect("UNTIL")
			p.expression()
		}
	}
	p.expect("END")
	if keyword != "BEGIN" {
		p.expect(keyword)
	}
	if p.token.IsName() { // the label again
		p.next()
	}
	p.blocks--
}

// loopHead reads what stands between WHILE or FOR and the loop's statements.
func (p *parser) loopHead(keyword string) {
	opening, first := "DO", p.token
	if p.inOracleMode() {
		opening = "LOOP"
	}
	p.expression()
	isRange := !p.at(opening) // 1..9 is more than one expression
	p.termsUntil(opening)
	p.expect(opening)
	if keyword == "FOR" {
		p.locals.declareVariable(p.text(first), !isRange)
	}
}

// branches reads the conditions and statements of IF and CASE.
func (p *parser) branches(another ...string) {
	for more := true; more; more = p.acceptAny(another...) {
		p.expression()
		p.termsUntil("THEN")
		p.expect("THEN")
		p.statementList()
	}
	if p.accept("ELSE") {
		p.statementList()
	}
}

func (p *parser) statementList() {
	for p.err == nil && (!p.atAny("END", "ELSE", "ELSEIF", "ELSIF", "WHEN", "UNTIL", "EXCEPTION") || p.atLabel()) {
		p.programStatement()
		p.semicolon()
	}
}

func (p *parser) semicolon() {
	p.expect(";")
	p.found.Semicolons++
}

// declaration reads what follows DECLARE.
func (p *parser) declaration() {
	switch second := p.peek(1).Text; {
	case second == "HANDLER":
		p.next()
		p.expect("HANDLER", "FOR")
		p.list(p.conditionValue)
		p.enter()
		p.programStatement()
		p.leave()
	case second == "CURSOR", p.accept("CURSOR"):
		p.cursor()
	default:
		p.variables()
	}
}

func (p *parser) cursor() {
	name, _ := p.identifier()
	p.locals.declareCursor(name)
	defer p.locals.open()()
	p.accept("CURSOR")
	if p.at("(") {
		p.parameters()
	}
	p.acceptAny("FOR", "IS")
	p.queryExpression(named)
}

func (p *parser) conditionValue() {
	_ = p.accept("SQLSTATE", "VALUE") || p.accept("SQLSTATE") || p.accept("NOT")
	p.next()
}
