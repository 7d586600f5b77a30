package find

import (
	"math"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// source is something that a query reads columns from, or a CTE's definition.
type source struct {
	index   int     // in its block
	name    string  // the alias, or else the table's name
	table   *Object // nil for a derived table
	aliased bool
	scope   *scope
}

// block holds the sources of one FROM clause, or the CTEs of one WITH clause.
type block struct {
	byName  map[string][]*source
	sources []*source
	isWith  bool
}

// scope is the part of a block that can be seen from some place in a statement.
type scope struct {
	parent   *scope
	block    *block
	from, to int
}

// reference is a qualifier. It is looked up last, since a select list comes before its FROM.
type reference struct {
	schema, name         string
	schemaSpan, nameSpan lex.Span
	scope                *scope
}

// openBlock starts a block inside the current scope. The caller restores p.scope.
func (p *parser) openBlock() *scope {
	p.scope = &scope{parent: p.scope, block: &block{}, to: math.MaxInt}
	return p.scope
}

// soFar returns the scope that sees the sources from the given index up to the latest.
func (s *scope) soFar(from int) *scope {
	return &scope{parent: s.parent, block: s.block, from: from, to: len(s.block.sources)}
}

// within runs read in another scope.
func (p *parser) within(s *scope, read func()) {
	outer := p.scope
	p.scope = s
	read()
	p.scope = outer
}

func (b *block) add(s *source) {
	if b.byName == nil {
		b.byName = map[string][]*source{}
	}
	s.index = len(b.sources)
	b.sources = append(b.sources, s)
	b.byName[s.name] = append(b.byName[s.name], s)
}

// expose lets columns be qualified by a table's alias or, without one, by its name.
func (p *parser) expose(table *Object, alias string) *source {
	s := &source{name: alias, table: table, aliased: alias != "", scope: p.scope}
	if !s.aliased && table != nil {
		s.name, table.InScope = table.Name.Table, true
	}
	p.scope.block.add(s)
	return s
}

// visible returns the sources of this one scope that have a name.
func (s *scope) visible(name string) []*source {
	all := s.block.byName[name]
	position := func(index int) int {
		i, _ := slices.BinarySearchFunc(all, index, func(s *source, index int) int { return s.index - index })
		return i
	}
	return all[position(s.from):position(s.to)]
}

// lookup returns what a reference means in the innermost scope that knows its name.
func (r reference) lookup() []*source {
	for s := r.scope; s != nil; s = s.parent {
		if s.block.isWith {
			continue
		}
		matches := s.visible(r.name)
		if r.schema != "" {
			matches = slices.DeleteFunc(slices.Clone(matches), func(m *source) bool {
				return m.table == nil || m.table.Name.Schema != r.schema
			})
		}
		if len(matches) > 0 {
			return matches
		}
	}
	return nil
}

// cteKey returns a CTE's name as the server compares it.
func (p *parser) cteKey(name string) string {
	if p.dialect.Flavor == lex.MariaDB {
		return strings.ToLower(name)
	}
	return name
}

func (p *parser) namesCTE(s *source) bool {
	if !s.table.SchemaSpan.Empty() {
		return false
	}
	key := p.cteKey(s.table.Name.Table)
	for scope := s.scope; scope != nil; scope = scope.parent {
		if scope.block.isWith && len(scope.visible(key)) > 0 {
			return true
		}
	}
	return false
}

// resolve gives every name its meaning, once the whole statement has been read.
func (p *parser) resolve(defaultSchema string) {
	for _, s := range p.sources {
		if p.namesCTE(s) {
			s.table.isCTE, s.table, s.aliased = true, nil, true
		}
	}
	p.found.Objects = slices.DeleteFunc(p.found.Objects, func(o *Object) bool { return o.isCTE })
	for _, o := range p.found.Objects {
		owner := o
		for owner.SchemaSpan.Empty() && owner.Within != nil {
			owner = owner.Within
		}
		if o.Name.Schema = owner.Name.Schema; owner.SchemaSpan.Empty() {
			o.Name.Schema = defaultSchema
		}
	}
	for _, r := range p.references {
		p.qualifier(r, r.lookup(), false)
	}
	p.resolveHints()
}

// qualifier records a reference that may mean a table.
func (p *parser) qualifier(r reference, matches []*source, inHint bool) {
	// More sources of one name cannot be joined, and would make this quadratic.
	const mostTables = 64
	q := Qualifier{SchemaSpan: r.schemaSpan, NameSpan: r.nameSpan, InHint: inHint}
	for _, m := range matches[:min(len(matches), mostTables)] {
		q.Alias = q.Alias || m.aliased
		if m.table != nil && (!m.aliased || r.schema != "") {
			q.Tables = append(q.Tables, m.table)
		}
	}
	if q.Alias && !inHint {
		p.found.Aliases[r.name] = true
	}
	if len(q.Tables) > 0 {
		p.found.Qualifiers = append(p.found.Qualifiers, q)
	}
}
