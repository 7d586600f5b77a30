package find

import "github.com/tableroute/tableroute/routing"

// grant reads GRANT and REVOKE.
func (p *parser) grant() {
	p.changesAccounts()
	p.next()
	p.ifExists()
	for proxy := p.at("PROXY", "ON"); !proxy && !p.atEnd() && !p.atAny("TO", "FROM"); p.next() {
		if p.accept("ON") {
			p.is(Grant)
			p.privilegeLevel()
			break
		}
	}
	p.administration()
}

func (p *parser) privilegeLevel() {
	kind := routing.KindTable
	if next := p.peek(1).Text; p.atAny("TABLE", "PROCEDURE", "FUNCTION") && next != "TO" && next != "FROM" &&
		next != "." {
		if !p.at("TABLE") {
			kind = programKinds[p.token.Text]
		}
		p.next()
	}
	switch {
	case p.accept("*", ".", "*"):
	case p.accept("*"):
		p.defaultSchema(Privilege)
	case p.peek(1).Text == "." && p.peek(2).Text == "*":
		p.schema(Privilege)
		p.expect(".", "*")
	default:
		p.object(kind, Privilege)
	}
	if !p.atAny("TO", "FROM") {
		p.unexpected()
	}
}

// changesAccounts notes a statement about users, roles or grants, unless it is only part of a program.
func (p *parser) changesAccounts() { p.found.Account = p.found.Account || !p.inBody }
