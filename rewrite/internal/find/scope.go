package find

import (
	"math"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// block holds the sources of one FROM clause, or the CTEs of one WITH clause.
type block struct {
	byName  map[string][]*Source
	indexes map[string][]int // of the same, in sources
	sources []*Source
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
	column               string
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

func (b *block) add(s *Source) {
	if b.byName == nil {
		b.byName, b.indexes = map[string][]*Source{}, map[string][]int{}
	}
	b.indexes[s.Name] = append(b.indexes[s.Name], len(b.sources))
	b.sources = append(b.sources, s)
	b.byName[s.Name] = append(b.byName[s.Name], s)
}

// alias is a name that a statement gives to a table. The zero value is none.
type alias struct {
	name string
	span lex.Span
}

// expose lets columns be qualified by a table's alias or, without one, by its name.
func (p *parser) expose(table *Object, a alias) *Source {
	s := &Source{Name: a.name, AliasSpan: a.span, Table: table, scope: p.scope}
	if !s.IsAlias() {
		s.Name, table.InScope = table.Name.Table, true
	}
	p.scope.block.add(s)
	p.exposed[s.Name]++
	p.found.Sources = append(p.found.Sources, s)
	return s
}

// visible returns the sources of this one scope that have a name.
func (s *scope) visible(name string) []*Source {
	from, _ := slices.BinarySearch(s.block.indexes[name], s.from)
	to, _ := slices.BinarySearch(s.block.indexes[name], s.to)
	return s.block.byName[name][from:to]
}

// mostSources of one name are considered. No server joins more, and a limit keeps the search linear.
const mostSources = 64

// lookup returns what a reference may mean in each scope, from the inside out.
func (p *parser) lookup(r reference) (scopes [][]*Source) {
	for s, left := r.scope, min(p.exposed[r.name], mostSources); s != nil && left > 0; s = s.parent {
		if s.block.isWith {
			continue
		}
		matches := s.visible(r.name)
		matches = matches[:min(len(matches), left)]
		left -= len(matches)
		if r.schema != "" {
			matches = slices.DeleteFunc(slices.Clone(matches), func(m *Source) bool {
				return m.Table == nil || m.Table.Name.Schema != r.schema
			})
		}
		if len(matches) > 0 {
			scopes = append(scopes, matches)
		}
	}
	return scopes
}

// cteKey returns a CTE's name as the server compares it.
func (p *parser) cteKey(name string) string {
	if p.dialect.Flavor == lex.MariaDB {
		return strings.ToLower(name)
	}
	return name
}

func (p *parser) namesCTE(s *Source) bool {
	if !s.Table.SchemaSpan.Empty() {
		return false
	}
	key := p.cteKey(s.Table.Name.Table)
	for scope := s.scope; scope != nil; scope = scope.parent {
		if scope.block.isWith && len(scope.visible(key)) > 0 {
			return true
		}
	}
	return false
}

// schemaOf returns the schema that an object's name is in.
func (p *parser) schemaOf(o *Object) string {
	for o.SchemaSpan.Empty() && o.Within != nil {
		o = o.Within
	}
	if o.SchemaSpan.Empty() {
		return p.bareSchema
	}
	return o.Name.Schema
}

// resolve gives every name its meaning, once the whole statement has been read.
func (p *parser) resolve() {
	for _, s := range p.sources {
		if p.namesCTE(s) {
			s.Table.isCTE, s.Table = true, nil
		}
	}
	p.found.Objects = slices.DeleteFunc(p.found.Objects, func(o *Object) bool { return o.isCTE })
	for _, o := range p.found.Objects {
		o.Name.Schema = p.schemaOf(o)
	}
	for _, o := range p.found.Objects {
		o.Invalid = o.Invalid || o.isInvalid()
		if o.Invalid {
			o.Name.Schema = ""
		}
	}
	for _, s := range p.sources {
		if twins := s.scope.block.byName[s.Name]; len(twins) > 1 {
			s.hasTwin = true
			if s == twins[1] {
				p.found.Twins = append(p.found.Twins, twins[:min(len(twins), mostSources)])
			}
		}
	}
	for _, r := range p.references {
		p.qualifier(r, p.lookup(r), false)
	}
	p.resolveHints()
	if !slices.ContainsFunc(p.found.Sources, (*Source).RepeatsName) {
		p.found.Sources = nil
	}
	if p.quotesLabel {
		p.found.Labels = append(p.found.Labels, p.unseenLabels...)
	}
}

// qualifier records a reference, unless it can only mean an alias that stays as it is.
func (p *parser) qualifier(r reference, scopes [][]*Source, inHint bool) {
	mayChange := r.schema != ""
	for _, s := range slices.Concat(scopes...) {
		mayChange = mayChange || !s.IsAlias() || s.hasTwin || s.RepeatsName()
		if s.IsAlias() && !inHint {
			p.found.Aliases[r.name] = true
		}
	}
	if mayChange && len(scopes) > 0 {
		p.found.Qualifiers = append(p.found.Qualifiers, Qualifier{r.schemaSpan, r.nameSpan, r.column, scopes, inHint})
	}
}
