package find

import (
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// locals are the variables and cursors in scope in a program. In MariaDB they can hide tables.
type locals struct {
	declared map[local][]bool // whether each declaration in scope has fields, innermost last
	order    []local
}

// local is a name in lower case. Cursors have a namespace of their own.
type local struct {
	name     string
	isCursor bool
}

func (l *locals) declare(name local, hasFields bool) {
	if l.declared == nil {
		l.declared = map[local][]bool{}
	}
	l.declared[name] = append(l.declared[name], hasFields)
	l.order = append(l.order, name)
}

func (l *locals) declareVariable(name string, isRow bool) {
	l.declare(local{name: strings.ToLower(name)}, isRow)
}

func (l *locals) declareCursor(name string) { l.declare(local{strings.ToLower(name), true}, true) }

func (l *locals) hasFields(name local) bool {
	declarations := l.declared[name]
	return len(declarations) > 0 && declarations[len(declarations)-1]
}

// open starts a block. The function that it returns forgets what was declared since.
func (l *locals) open() (end func()) {
	outer := len(l.order)
	return func() {
		for _, name := range l.order[outer:] {
			l.declared[name] = l.declared[name][:len(l.declared[name])-1]
		}
		l.order = l.order[:outer]
	}
}

// withoutLocals runs read where only a column can stand.
func (p *parser) withoutLocals(read func()) {
	hidden := p.locals
	p.locals = locals{}
	read()
	p.locals = hidden
}

// isRow reports whether name.x is a field of a variable, or of a trigger's row, rather than a table's column.
func (p *parser) isRow(name string) bool {
	name = strings.ToLower(name)
	inTrigger := p.program != nil && p.program.Kind == routing.KindTrigger
	return inTrigger && (name == "new" || name == "old") || p.locals.hasFields(local{name: name})
}

func (p *parser) isCursor(o *Object) bool {
	return o.SchemaSpan.Empty() && p.locals.hasFields(local{strings.ToLower(o.Name.Table), true})
}

// variables reads the names of a declaration, and its type up to a comma or the end.
func (p *parser) variables() {
	var names []string
	p.list(func() {
		if p.token.IsName() {
			names = append(names, p.text(p.token))
			p.next()
		}
	})
	p.acceptAll("IN", "OUT", "INOUT", "NOCOPY") // where sql_mode ORACLE puts them
	isVariable, isRow := !p.atAny("CONDITION", "EXCEPTION"), p.at("ROW") || p.atAnchoredType("ROWTYPE")
	for !p.atEnd() && !p.atAny(",", ")") {
		p.typeTerm()
	}
	if isVariable {
		for _, name := range names {
			p.locals.declareVariable(name, isRow)
		}
	}
}
