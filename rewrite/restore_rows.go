package rewrite

import (
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// reply puts source names in a row of a statement's answer, and reports whether the client is to see it.
// Only statements that cannot return a table's rows have one.
type reply func(st *Step, cells [][]byte) (keep bool)

// RestoresRows reports whether the rows of the step's reply hold names.
func (st *Step) RestoresRows() bool { return st.reply() != nil }

// RestoreRow puts source names in a row, and reports whether the client is to see it.
func (st *Step) RestoreRow(cells [][]byte) (keep bool) {
	restore := st.reply()
	return restore == nil || restore(st, cells)
}

// reply is that of the last statement, since a statement that has one is sent alone or by EXECUTE.
func (st *Step) reply() reply {
	if len(st.routes) == 0 {
		return nil
	}
	return st.routes[len(st.routes)-1].reply
}

func (st *Step) cell(cells [][]byte, i int) string {
	if i >= len(cells) {
		return ""
	}
	text, _ := st.session.resultsCharset.Decode(cells[i])
	return text
}

func (st *Step) setCell(cells [][]byte, i int, text string) {
	if encoded, ok := st.session.resultsCharset.Encode(text); ok && i < len(cells) && cells[i] != nil {
		cells[i] = encoded
	}
}

// reportReply returns the reply of a statement that reports on the tables that it names, or nil.
func (pl *planner) reportReply() reply {
	if !slices.ContainsFunc(pl.routes.bindings, func(b *binding) bool { return b.Name != b.target && !b.IsSchema() }) {
		return nil
	}
	switch pl.found.Verb {
	case "ALTER", "ANALYZE", "CACHE", "CHECK", "CHECKSUM", "OPTIMIZE", "REPAIR":
		return restoreReport
	case "LOAD":
		if pl.routes.bindings[0].Role == find.Read { // LOAD INDEX
			return restoreReport
		}
	case "DESC", "DESCRIBE", "EXPLAIN":
		return restorePlan
	}
	return nil
}

// restoreReport is for the Table and Msg_text of CHECK TABLE and its like.
func restoreReport(st *Step, cells [][]byte) bool {
	const message = 3
	table := st.cell(cells, 0)
	for _, b := range st.routes[len(st.routes)-1].bindings {
		if b.target.String() == table {
			st.setCell(cells, 0, b.Name.String())
			break
		}
	}
	if len(cells) > message && cells[message] != nil {
		cells[message] = st.RestoreMessage(0, cells[message])
	}
	return true
}

// restorePlan is for the table and ref columns of a tabular EXPLAIN. DESCRIBE's answer for a table is narrower.
func restorePlan(st *Step, cells [][]byte) bool {
	const narrowest, table, refFromEnd = 10, 2, 3
	if len(cells) < narrowest {
		return true
	}
	name := st.cell(cells, table)
	for _, b := range st.routes[len(st.routes)-1].bindings {
		if b.InScope && b.target.Table == name {
			st.setCell(cells, table, b.Name.Table)
			break
		}
	}
	for ref := len(cells) - refFromEnd - 1; ref <= len(cells)-refFromEnd; ref++ { // MySQL has one more column after it than MariaDB
		if cells[ref] != nil {
			cells[ref] = st.RestoreMessage(0, cells[ref])
		}
	}
	return true
}

// restoreWarning is for SHOW WARNINGS, whose texts are about earlier statements.
func restoreWarning(st *Step, cells [][]byte) bool {
	const code, message = 1, 2
	if len(cells) <= message || cells[message] == nil {
		return true
	}
	number, err := strconv.ParseUint(string(cells[code]), 10, 16)
	if err != nil { // a binary row's numbers are not shown here
		number = mysql.ER_UNKNOWN_ERROR
	}
	s := st.session
	cells[message] = s.restoreMessage(s.names(s.lastNamed), uint16(number), cells[message])
	return true
}

func restoreOpenTable(schema string, matches func(name string) bool) reply {
	return func(st *Step, cells [][]byte) bool {
		source, visible := st.names().Table(routing.Name{Schema: st.cell(cells, 0), Table: st.cell(cells, 1)})
		st.setCell(cells, 0, source.Schema)
		st.setCell(cells, 1, source.Table)
		return visible && (schema == "" || schema == source.Schema) && matches(source.Table)
	}
}

// restoreDefinition is for SHOW CREATE of anything in a schema.
func restoreDefinition(object catalog.Pair) reply {
	const sqlMode = 1
	text := 2
	switch object.Kind {
	case routing.KindTable:
		text = 1
	case routing.KindEvent:
		text = 3
	default:
	}
	return func(st *Step, cells [][]byte) bool {
		if object.Source.Table != object.Target.Table {
			st.setCell(cells, 0, object.Source.Table)
		}
		switch {
		case len(cells) <= text || cells[text] == nil: // grants can hide it
		case object.Kind == routing.KindTable:
			cells[text] = st.names().CreateTable(cells[text], object.Target, st.session.printer())
		default:
			cells[text] = st.names().CreateProgram(cells[text], object, st.cell(cells, sqlMode), st.session.printer())
		}
		return true
	}
}

func restoreDatabase(schema catalog.Pair, defaults string) reply {
	return func(st *Step, cells [][]byte) bool {
		if st.setCell(cells, 0, schema.Source.Schema); len(cells) > 1 && cells[1] != nil {
			cells[1] = st.names().CreateDatabase(cells[1], schema, defaults, st.session.printer())
		}
		return true
	}
}

func (s *Session) printer() catalog.Printer {
	p := catalog.Printer{Dialect: s.dialect, Schema: schemaPair(s.schema, s.realSchema)}
	p.Dialect.Charset = s.resultsCharset
	return p
}
