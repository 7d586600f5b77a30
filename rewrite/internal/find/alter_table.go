package find

import (
	"slices"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// ColumnChange is what an ALTER TABLE does to the layout of rows.
type ColumnChange uint8

// The changes, from the mildest.
const (
	ColumnsStay     ColumnChange = iota
	ColumnsAppended              // there are more, after the last
	ColumnsDiffer                // one that was there has gone, or has another place or type
)

// alterTable reads ALTER TABLE and ALTER SEQUENCE.
func (p *parser) alterTable() {
	p.is(Definition)
	p.next()
	conditional := p.ifExists()
	table := p.table(Write)
	table.Conditional = conditional
	p.lockWait()
	p.inDefinitionOf(table, func() { p.list(func() { p.alterOption(table) }) })
	if len(table.Events) == 0 {
		table.Events = []routing.Event{routing.EventAlterTable}
	}
	if table.To == nil {
		return
	}
	for _, o := range p.found.Objects {
		if o.Within == table { // a bare parent is in the schema that the child ends up in
			o.Within = table.To
		}
	}
}

func (p *parser) alterOption(table *Object) {
	event := p.alterEvent()
	if event != "" {
		table.Parts++
	}
	table.Columns = max(table.Columns, p.columnChange(event))
	if event != "" && !slices.Contains(table.Events, event) {
		table.Events = append(table.Events, event)
	}
	// The commas in these separate partitions or columns, not options.
	takesRest := p.peek(1).Text == "PARTITION" || p.at("ORDER")
	switch {
	case event == routing.EventRenameTable:
		p.next()
		p.acceptAny("TO", "AS", "=")
		table.Role, table.To = RenameFrom, p.table(RenameTo)
	case p.accept("EXCHANGE", "PARTITION"):
		p.identifier()
		p.expect("WITH", "TABLE")
		p.table(Write, event)
	case p.accept("CONVERT", "PARTITION"):
		p.identifier()
		p.expect("TO", "TABLE")
		p.table(Create, event)
	case p.accept("CONVERT", "TABLE"):
		p.table(Drop, event)
	case p.accept("ADD", "COLUMN") || p.accept("ADD"):
		if p.ifNotExists(); p.at("(") {
			p.createDefinitions(table)
		}
	case p.accept("DROP"):
		p.existingConstraint(table, Drop)
	case p.accept("ALTER"):
		p.existingConstraint(table, Write)
	}
	for !p.atEnd() && (takesRest || !p.at(",")) {
		if event == routing.EventAddColumn && p.atAny("FIRST", "AFTER") {
			table.Columns = ColumnsDiffer
		}
		p.definitionTerm(table)
	}
}

// columnChange judges an option by its first words.
func (p *parser) columnChange(event routing.Event) ColumnChange {
	switch {
	case event == routing.EventAddColumn:
		return ColumnsAppended
	case event == routing.EventDropColumn, p.atAny("CHANGE", "MODIFY"), p.at("CONVERT", "TO"):
		return ColumnsDiffer
	}
	return ColumnsStay
}

// atDropOfPrimary reports whether DROP INDEX, with its name so many tokens ahead, names the primary key.
func (p *parser) atDropOfPrimary(ahead int) bool {
	if p.peek(ahead).Text == "IF" {
		ahead += 2
	}
	name, _ := p.lexer.Name(p.peek(ahead))
	return strings.EqualFold(name, "PRIMARY")
}

func (p *parser) existingConstraint(table *Object, role Role) {
	var kinds []routing.Kind
	switch {
	case p.accept("FOREIGN", "KEY"):
		kinds = []routing.Kind{routing.KindForeignKey}
	case p.accept("CHECK"):
		kinds = []routing.Kind{routing.KindCheck}
	case p.accept("CONSTRAINT"):
		kinds = []routing.Kind{routing.KindForeignKey, routing.KindCheck}
	}
	if p.ifExists(); kinds != nil && p.atName() {
		p.constraint(table, role, kinds...)
	}
}

// alterEvents maps the first words of an option to what filters call it. The
// longest match counts. An empty event marks an option that changes nothing.
var alterEvents = eventsByWords(map[routing.Event]string{
	"": "ALGORITHM, LOCK, WITH VALIDATION, WITHOUT VALIDATION",
	routing.EventAlterTable: "ADD CHECK, ADD PERIOD, ADD SYSTEM, ALTER CHECK, ALTER CONSTRAINT, " +
		"DROP CHECK, DROP CONSTRAINT, DROP PERIOD, DROP SYSTEM, RENAME PARTITION",
	routing.EventRenameTable:          "RENAME",
	routing.EventAddColumn:            "ADD",
	routing.EventDropColumn:           "DROP",
	routing.EventModifyColumn:         "CHANGE, MODIFY, RENAME COLUMN",
	routing.EventSetDefaultValue:      "ALTER",
	routing.EventCreateIndex:          "ADD INDEX, ADD KEY, ADD SPATIAL, ADD UNIQUE",
	routing.EventAddFulltextIndex:     "ADD FULLTEXT",
	routing.EventDropIndex:            "DROP INDEX, DROP KEY",
	routing.EventRenameIndex:          "RENAME INDEX, RENAME KEY",
	routing.EventAlterIndexVisibility: "ALTER INDEX, ALTER KEY",
	routing.EventAddPrimaryKey:        "ADD PRIMARY",
	routing.EventDropPrimaryKey:       "DROP PRIMARY",
	routing.EventAddForeignKey:        "ADD FOREIGN",
	routing.EventDropForeignKey:       "DROP FOREIGN",
	routing.EventAddPartition:         "ADD PARTITION",
	routing.EventDropPartition:        "DROP PARTITION",
	routing.EventTruncatePartition:    "TRUNCATE PARTITION",
	routing.EventExchangePartition:    "EXCHANGE PARTITION",
	routing.EventReorganizePartition:  "REORGANIZE PARTITION",
	routing.EventAlterPartitioning:    "PARTITION BY",
	routing.EventRemovePartitioning:   "REMOVE PARTITIONING",
	routing.EventRebaseAutoID:         "AUTO_INCREMENT",
	routing.EventModifyTableComment:   "COMMENT",
	routing.EventModifyTableCharset:   "CHARACTER, CHARSET, COLLATE, CONVERT TO, DEFAULT",
	routing.EventAlterTTL:             "TTL, TTL_ENABLE, TTL_JOB_INTERVAL",
	routing.EventRemoveTTL:            "REMOVE TTL",
})

func eventsByWords(lists map[routing.Event]string) map[string]routing.Event {
	events := map[string]routing.Event{}
	for event, list := range lists {
		for words := range strings.SplitSeq(list, ", ") {
			events[words] = event
		}
	}
	return events
}

func (p *parser) alterEvent() routing.Event {
	second := p.peek(1).Text
	third := p.peek(2).Text
	if second == "PERIOD" && third != "FOR" && third != "IF" || second == "SYSTEM" && third != "VERSIONING" {
		second = "" // a column of that name
	}
	if (p.at("DROP", "INDEX") || p.at("DROP", "KEY")) && p.atDropOfPrimary(2) {
		return routing.EventDropPrimaryKey
	}
	if p.at("ADD", "CONSTRAINT") {
		second = p.peek(2).Text
		if !p.dialect.Reserved(p.peek(2)) {
			second = p.peek(3).Text
		}
	}
	for _, words := range []string{p.token.Text + " " + second, p.token.Text} {
		if event, ok := alterEvents[words]; ok {
			return event
		}
	}
	return routing.EventAlterTable
}
