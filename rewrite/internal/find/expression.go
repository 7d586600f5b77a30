package find

import (
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// expression reads one expression and stops at the first token that cannot
// continue it. It is for the places where that end matters: before an alias
// with no AS, and before the non-reserved keywords of compound statements.
// Precedence moves no boundary, so it is ignored.
func (p *parser) expression() {
	for more := true; more; more = p.operator() {
		p.operand()
	}
}

// innerExpression reads an expression inside another, where no parenthesis counts the depth.
func (p *parser) innerExpression() {
	p.enter()
	p.expression()
	p.leave()
}

var (
	reservedOperands = lex.NewWords(`
		ALL CHAR CONVERT CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER DEFAULT EXISTS FALSE IF INSERT
		LEFT LOCALTIME LOCALTIMESTAMP MOD NULL REPEAT REPLACE RIGHT TRUE UTC_DATE UTC_TIME UTC_TIMESTAMP VALUES`)
	temporalTypes = lex.NewWords(`DATE TIME TIMESTAMP`)
	intervalUnits = lex.NewWords(`
		DAY DAY_HOUR DAY_MICROSECOND DAY_MINUTE DAY_SECOND HOUR HOUR_MICROSECOND HOUR_MINUTE HOUR_SECOND
		MICROSECOND MINUTE MINUTE_MICROSECOND MINUTE_SECOND MONTH QUARTER SECOND SECOND_MICROSECOND WEEK YEAR
		YEAR_MONTH`)
	endsAlias = lex.NewWords(`, ; FROM UNION`) // ESCAPE may be one
	operators = lex.NewWords(`
		! % & * + - / : < = > ^ | AND BETWEEN DIV IN IS LIKE MOD NOT OR REGEXP RLIKE XOR`)
)

func (p *parser) operand() {
	p.acceptAll("+", "-", "~", "!", "NOT", "BINARY")
	if p.atLeadingDot() {
		p.next()
	}
	switch token := p.token; {
	case p.at("CASE"):
		p.caseExpression()
	case p.accept("INTERVAL"):
		p.interval()
	case p.literal():
	case token.Kind == lex.Variable:
		for p.next(); p.accept("."); { // a structured system variable
			p.next()
		}
	case p.atAny("(", "{", "?", `\`, "MATCH"):
		p.term()
	case p.atName() || reservedOperands[token.Text]:
		p.term()
		p.callSuffixes()
	}
}

// interval reads what follows INTERVAL: an expression and its unit, or the arguments of the function.
func (p *parser) interval() {
	p.enter()
	defer p.leave()
	if p.atParenthesizedQuery() || !p.accept("(") {
		p.operand()
	} else if p.termsUntil(","); !p.accept(")") {
		p.terms(nil)
		p.expect(")")
		return
	}
	for p.operator() {
		p.operand()
	}
	if intervalUnits[strings.TrimPrefix(p.token.Text, "SQL_TSI_")] {
		p.next()
	}
}

// literal reads a number or a string, with its prefixes. Any other word before a string is a column before its alias.
func (p *parser) literal() bool {
	if charset, ok := strings.CutPrefix(p.token.Text, "_"); ok && lex.IsCharset(charset) {
		p.next()
	}
	if next := p.peek(1); next.Kind == lex.String &&
		(temporalTypes[p.token.Text] || p.atAny("B", "N", "X") && next.Start == p.token.End) {
		p.next()
	}
	switch p.token.Kind {
	case lex.Number:
		p.next()
	case lex.String:
		for p.token.Kind == lex.String {
			p.next()
		}
	default:
		return false
	}
	return true
}

// callSuffixes reads a function's arguments and window.
func (p *parser) callSuffixes() {
	if !p.at("(") {
		return
	}
	p.group()
	if p.accept("WITHIN", "GROUP") {
		p.group()
	}
	if p.atWindowOrigin() {
		p.next()
		p.next()
	}
	_ = p.accept("RESPECT", "NULLS") || p.accept("IGNORE", "NULLS")
	if p.accept("OVER") {
		if p.at("(") {
			p.group()
		} else {
			p.next()
		}
	}
}

func (p *parser) caseExpression() {
	p.next()
	if !p.at("WHEN") {
		p.innerExpression()
	}
	for p.acceptAny("WHEN", "THEN", "ELSE") {
		p.innerExpression()
	}
	p.expect("END")
}

func (p *parser) operator() bool {
	for p.accept("COLLATE") { // its name may be the reserved word BINARY
		p.next()
	}
	if p.accept("SOUNDS", "LIKE") || p.accept("MEMBER", "OF") || p.at("MEMBER", "(") && p.accept("MEMBER") {
		return true
	}
	if next := p.peek(1); p.at("ESCAPE") && next.Kind != lex.EOF && !clauses[next.Text] && !endsAlias[next.Text] {
		p.next()
		return true
	}
	if !operators[p.token.Text] {
		return false
	}
	p.next()
	p.acceptAll("=", ">", "<", "|", "&", "BETWEEN", "IN", "LIKE", "REGEXP", "RLIKE") // <=>, ->>, NOT LIKE
	return true
}
