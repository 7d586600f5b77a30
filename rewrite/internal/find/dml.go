package find

import (
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// insert reads INSERT and REPLACE.
func (p *parser) insert() {
	outer := p.scope
	target := p.openBlock()
	p.next()
	p.acceptAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
	events := []routing.Event{routing.EventInsert}
	if next := p.from(p.peek(1)); p.at("OVERWRITE") && (next.at("INTO") || next.atName() && !next.at("VALUE")) {
		// OceanBase's INSERT OVERWRITE empties the table first.
		p.acceptAll("OVERWRITE", "INTO")
		events = append(events, routing.EventTruncateTable)
	}
	table := p.table(Write, events...)
	p.expose(table, alias{})
	p.partitions()
	if p.at("(") && !p.atParenthesizedQuery() {
		p.withoutLocals(func() { p.group() })
	}
	readable := target
	if p.at("(") || p.atQuery() && !p.at("VALUES") {
		// ON DUPLICATE KEY UPDATE reads the target's columns and the query's.
		p.within(outer, func() { readable = p.queryExpression(unnamed).beside(target) })
	} else {
		p.insertedRows()
	}
	if p.accept("ON", "DUPLICATE", "KEY", "UPDATE") {
		p.list(func() {
			p.assignedColumn()
			p.within(readable, func() { p.terms(func() bool { return p.at(",") || p.atReturning() }) })
		})
	}
	p.returning()
}

func (p *parser) insertedRows() {
	atEnd := func() bool { return p.at("AS") || p.atSetOperator() || p.atInsertClause() }
	switch {
	case p.acceptAny("VALUES", "VALUE"):
		p.terms(atEnd)
	case p.accept("SET"):
		p.list(func() {
			p.assignedColumn()
			p.terms(func() bool { return p.at(",") || atEnd() })
		})
	default:
		p.unexpected()
	}
	if p.at("AS") {
		p.derivedTableAlias()
	}
	p.queryRest(p.scope)
}

// beside returns a scope that holds the sources of both.
func (s *scope) beside(other *scope) *scope {
	both := &scope{parent: s.parent, block: &block{}}
	for _, source := range slices.Concat(other.block.sources, s.block.sources) {
		both.block.add(source)
	}
	both.to = len(both.block.sources)
	return both
}

func (p *parser) returning() {
	if p.atReturning() {
		p.next()
		p.selectList(named)
		p.expressions()
	}
}

func (p *parser) update() {
	block := p.openBlock().block
	p.next()
	p.acceptAll("LOW_PRIORITY", "IGNORE")
	p.tableReferences()
	p.expect("SET")
	assigned := map[routing.Name]bool{}
	p.list(func() {
		assigned[p.assignedColumn()] = true
		p.terms(func() bool { return p.at(",") || p.atClause() })
	})
	anyTable := assigned[routing.Name{}] // a bare column
	for _, s := range block.sources {
		if s.Table == nil {
			continue
		}
		isSeries := s.Table.Series && len(block.sources) > 1 // which cannot be written
		if anyTable && !isSeries || assigned[routing.Name{Table: s.Name}] ||
			assigned[routing.Name{Schema: p.schemaOf(s.Table), Table: s.Name}] {
			s.written(routing.EventUpdate)
		}
	}
	p.terms(p.atReturning)
	p.returning()
}

// assignedColumn reads the column before an = and returns the table or alias that qualifies it, if any.
func (p *parser) assignedColumn() routing.Name {
	if p.atLeadingDot() {
		p.next()
	}
	if !p.token.IsName() {
		return routing.Name{}
	}
	parts := p.dottedName()
	if len(parts) == 1 {
		return routing.Name{}
	}
	p.withoutLocals(func() { p.column(parts) })
	return p.objectAt(routing.KindTable, parts[:len(parts)-1]).Name
}

func (s *Source) written(event routing.Event) {
	if s.Table != nil {
		s.Table.Role, s.Table.Events = Write, []routing.Event{event}
	}
}

func (p *parser) delete() {
	p.openBlock()
	p.next()
	p.acceptAll("LOW_PRIORITY", "QUICK", "IGNORE")
	if p.at("HISTORY", "FROM") && p.dialect.Flavor == lex.MariaDB {
		p.qualifiedName(routing.KindTable) // no table, though the second opinion takes it for one
	}
	from := p.accept("FROM")
	var targets []*Object
	p.list(func() {
		targets = append(targets, p.qualifiedName(routing.KindTable))
		p.accept(".", "*")
	})
	switch {
	case from && p.accept("USING"), !from && p.accept("FROM"):
		p.tableReferences()
		p.deletedTables(targets)
	case from && len(targets) == 1:
		p.singleTable(p.record(targets[0], Write, routing.EventDelete))
	default:
		p.unexpected()
	}
	p.terms(p.atReturning)
	p.returning()
}

// deletedTables settles the targets of a multi-table DELETE: each is an alias if there is one, else a table.
func (p *parser) deletedTables(targets []*Object) {
	for _, target := range targets {
		sources := p.scope.visible(target.Name.Table)
		if i := slices.IndexFunc(sources, (*Source).IsAlias); i >= 0 && target.SchemaSpan.Empty() {
			sources[i].written(routing.EventDelete)
			if sources[i].RepeatsName() {
				p.references = append(p.references,
					reference{name: target.Name.Table, nameSpan: target.NameSpan, scope: p.scope})
			}
		} else {
			p.record(target, Write, routing.EventDelete)
		}
	}
}

// load reads LOAD DATA, LOAD XML and LOAD INDEX INTO CACHE.
func (p *parser) load() {
	p.next()
	if p.accept("INDEX", "INTO", "CACHE") {
		p.cachedTables()
		return
	}
	if !p.acceptAny("DATA", "XML") {
		p.unexpected()
	}
	for !p.atEnd() && !p.at("INTO") {
		p.next()
	}
	p.expect("INTO", "TABLE")
	p.openBlock()
	p.expose(p.table(Write, routing.EventInsert), alias{})
	p.expressions()
}

// handler keeps the name of an open handler as an alias, so that READ and CLOSE need no change.
func (p *parser) handler() {
	p.next()
	table := p.qualifiedName(routing.KindTable)
	if !p.accept("OPEN") {
		p.expressions()
		return
	}
	p.record(table, Read)
	if end := p.last.End; p.alias().name == "" {
		table.AliasAt = end
	}
}

func (p *parser) call() {
	p.next()
	p.routineCall(p.qualifiedName(routing.KindProcedure))
	if p.at("(") {
		p.group()
	}
}
