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
	stringPrefixes = lex.NewWords(`B DATE N TIME TIMESTAMP X`)
	intervalUnits  = lex.NewWords(`
		DAY DAY_HOUR DAY_MICROSECOND DAY_MINUTE DAY_SECOND HOUR HOUR_MICROSECOND HOUR_MINUTE HOUR_SECOND
		MICROSECOND MINUTE MINUTE_MICROSECOND MINUTE_SECOND MONTH QUARTER SECOND SECOND_MICROSECOND WEEK YEAR
		YEAR_MONTH`)
	endsAlias = lex.NewWords(`, ; FROM UNION`) // ESCAPE may be one
	operators = lex.NewWords(`
		! % & * + - / : < = > ^ | AND BETWEEN COLLATE DIV IN IS LIKE MOD NOT OR REGEXP RLIKE XOR`)
)

func (p *parser) operand() {
	p.acceptAll("+", "-", "~", "!", "NOT", "BINARY")
	switch token := p.token; {
	case p.at("CASE"):
		p.caseExpression()
	case p.at("MATCH"):
		p.termsUntil("AGAINST")
		p.expect("AGAINST")
		p.group()
	case p.accept("INTERVAL"):
		p.innerExpression()
		if intervalUnits[strings.TrimPrefix(p.token.Text, "SQL_TSI_")] {
			p.next()
		}
	case p.accept("{"):
		p.next()
		p.innerExpression()
		p.expect("}")
	case p.literal():
	case token.Kind == lex.Variable:
		for p.next(); p.accept("."); { // a structured system variable
			p.next()
		}
	case p.atAny("(", "?", `\`):
		p.term()
	case p.atName() || reservedOperands[token.Text]:
		p.term()
		p.callSuffixes()
	}
}

func (p *parser) literal() bool {
	isCharset := strings.HasPrefix(p.token.Text, "_")
	if next := p.peek(1).Kind; next == lex.String && (isCharset || stringPrefixes[p.token.Text]) || next == lex.Number && isCharset {
		p.next()
	} else if isCharset && stringPrefixes[p.peek(1).Text] && p.peek(2).Kind == lex.String {
		p.next()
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
