package find

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// text returns an identifier as the server compares schema and table names.
func (p *parser) text(token lex.Token) string {
	name, ok := p.lexer.Name(token)
	if !ok {
		p.fail(fmt.Errorf("a name cannot be converted from charset %s", p.dialect.Charset.Name))
	}
	if p.dialect.FoldCase {
		return strings.ToLower(name)
	}
	return name
}

// identifier reads one name.
func (p *parser) identifier() (string, lex.Span) {
	token := p.token
	if !p.atName() {
		p.unexpected()
		return "", token.Span
	}
	p.next()
	return p.text(token), token.Span
}

// atLeadingDot recognises MariaDB's .name, which means the same as the bare name.
func (p *parser) atLeadingDot() bool {
	return p.dialect.Flavor == lex.MariaDB && p.at(".") && p.peek(1).IsName()
}

// qualifiedName reads [schema.]name without recording it as an object.
func (p *parser) qualifiedName(kind routing.Kind) *Object {
	start := p.token.Start
	if kind == routing.KindTable && p.atLeadingDot() {
		p.next()
	}
	parts := []lex.Token{p.token}
	p.identifier()
	if start == parts[0].Start && p.at(".") && p.peek(1).IsName() {
		p.next()
		parts = append(parts, p.token) // no keyword follows a dot
		p.next()
	}
	o := p.objectAt(kind, parts)
	o.Invalid = p.dialect.NeedsQuotes(parts[0])
	o.Series = kind == routing.KindTable && p.isSeries(o.Name.Table)
	if o.SchemaSpan.Empty() {
		o.NameSpan.Start = start // a leading dot goes when the name is replaced
	}
	p.found.written[o.Name.Fold()] = true
	return o
}

// objectAt returns the object that one or two names make, without recording it.
func (p *parser) objectAt(kind routing.Kind, parts []lex.Token) *Object {
	name := parts[len(parts)-1]
	o := &Object{Kind: kind, NameSpan: name.Span, Within: p.program, Deferred: p.inBody}
	o.Name.Table = p.text(name)
	if len(parts) > 1 {
		o.Name.Schema, o.SchemaSpan = p.text(parts[0]), parts[0].Span
	}
	if p.view != nil && kind == routing.KindFunction {
		o.Within = p.view
	}
	return o
}

func (p *parser) record(o *Object, role Role, events ...routing.Event) *Object {
	o.Role, o.Events = role, events
	p.found.Objects = append(p.found.Objects, o)
	return o
}

func (p *parser) object(kind routing.Kind, role Role, events ...routing.Event) *Object {
	return p.record(p.qualifiedName(kind), role, events...)
}

func (p *parser) table(role Role, events ...routing.Event) *Object {
	return p.object(routing.KindTable, role, events...)
}

func (p *parser) schema(role Role, events ...routing.Event) *Object {
	o := &Object{Deferred: p.inBody, Invalid: p.dialect.NeedsQuotes(p.token)}
	o.Name.Schema, o.SchemaSpan = p.identifier()
	return p.record(o, role, events...)
}

// defaultSchema records a schema that the statement leaves unsaid.
func (p *parser) defaultSchema(role Role, events ...routing.Event) *Object {
	return p.record(&Object{Within: p.program, Deferred: p.inBody}, role, events...)
}

// isInvalid reports whether every server refuses the name as it is spelled.
func (o *Object) isInvalid() bool {
	bad := func(name string, span lex.Span, mayEndInSpace bool) bool {
		return !span.Empty() && (name == "" || utf8.RuneCountInString(name) > routing.MaxNameLength ||
			!mayEndInSpace && strings.HasSuffix(name, " "))
	}
	return bad(o.Name.Schema, o.SchemaSpan, false) || bad(o.Name.Table, o.NameSpan, o.Kind != routing.KindTable)
}

// members reads a list whose items can each be left out.
func (p *parser) members(item func() *Object) {
	p.list(func() {
		start := p.token.Start
		o := item()
		o.Member = p.spanFrom(start)
	})
}

func (p *parser) ifExists() bool { return p.accept("IF", "EXISTS") }

func (p *parser) ifNotExists() bool { return p.accept("IF", "NOT", "EXISTS") }

// oceanBasePackages look like schemas in a call, but belong to the server.
var oceanBasePackages = lex.NewWords(`
	DBMS_BALANCE DBMS_MVIEW DBMS_MVIEW_STATS DBMS_PARTITION DBMS_RESOURCE_MANAGER DBMS_SCHEDULER DBMS_SPM
	DBMS_STATS DBMS_UDR DBMS_VECTOR DBMS_WORKLOAD_REPOSITORY DBMS_XPLAN`)

// mariaDBPackages choose between the dialects' versions of a type or function.
var mariaDBPackages = lex.NewWords(`MARIADB_SCHEMA MAXDB_SCHEMA ORACLE_SCHEMA`)

func (p *parser) isSystemPackage(schema string) bool {
	upper := strings.ToUpper(schema)
	return oceanBasePackages[upper] ||
		p.dialect.Flavor == lex.OceanBase && strings.HasPrefix(upper, "DBMS_") ||
		p.dialect.Flavor == lex.MariaDB && mariaDBPackages[upper]
}
