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
	if p.at("PASSWORD") || p.at("DEFAULT", "ROLE") {
		p.found.ServerWide = true
		p.changesAccounts()
	}
	// TiDB's saved session holds a default schema and prepared statements.
	p.found.HidesNames = p.found.HidesNames || p.at("SESSION_STATES") && p.peek(1).Kind == lex.String
	isGlobal := false
	p.list(func() { isGlobal = p.assignment(isGlobal) })
	// The new values may come from variables, so only the target can tell them.
	text := p.lexer.Upper(p.spanFrom(start))
	for _, word := range []string{"SQL_MODE", "NAMES", "CHAR"} {
		p.found.ChangesMode = p.found.ChangesMode || strings.Contains(text, word)
	}
	p.found.SetsGTID = p.found.SetsGTID || strings.Contains(text, "GTID_NEXT")
}

var (
	globalScopes  = lex.NewWords(`GLOBAL PERSIST PERSIST_ONLY`)
	sessionScopes = lex.NewWords(`LOCAL SESSION`)
)

// assignment reads one item of a SET. A keyword such as GLOBAL holds for the items
// that follow too, so it takes and returns whether the last one was global.
func (p *parser) assignment(afterGlobal bool) bool {
	if word := p.token.Text; globalScopes[word] || sessionScopes[word] {
		afterGlobal = globalScopes[word]
		p.next()
	}
	name, isGlobal := p.lexer.Upper(p.token.Span), afterGlobal
	if variable, ok := strings.CutPrefix(name, "@@"); ok {
		scope, rest, _ := strings.Cut(variable, ".")
		name, isGlobal = variable, globalScopes[scope]
		if isGlobal || sessionScopes[scope] {
			name = rest
		}
	}
	p.found.ServerWide = p.found.ServerWide || isGlobal || afterGlobal

	var setting *[]lex.Token
	switch name = strings.Trim(name, "`\""); {
	case p.inBody:
	case p.accept("NAMES"), p.accept("CHARSET"), p.accept("CHARACTER", "SET"), p.accept("CHAR", "SET"):
		setting = &p.found.Charset
	case name == "CHARACTER_SET_CLIENT" && !isGlobal:
		setting = &p.found.Charset
		p.next()
	case name == "SQL_MODE" && !isGlobal:
		setting = &p.found.Mode
		p.next()
	}
	p.acceptAll(":", "=")
	start := p.token.Start
	p.termsUntil(",")
	if setting != nil {
		*setting = p.tokens(p.spanFrom(start))
	}
	return afterGlobal
}
