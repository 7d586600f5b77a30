package restore

import (
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// ChangesRows reports whether the rows of the step's reply hold names.
func (rr *Restorer) ChangesRows() bool { return len(rr.statements) > 0 && rr.last().Reply != nil }

// last is the only statement that can have a Reply, since such a statement is sent alone or by EXECUTE.
func (rr *Restorer) last() *plan.Routes { return rr.statements[len(rr.statements)-1] }

// Row puts source names in a row, and reports whether the client is to see it.
func (rr *Restorer) Row(cells [][]byte) (keep bool) {
	if !rr.ChangesRows() {
		return true
	}
	switch reply := rr.last().Reply; reply.Kind {
	case plan.Report:
		rr.report(cells)
	case plan.Explain:
		rr.explain(cells)
	case plan.Warnings:
		rr.warning(cells)
	case plan.Index:
		rr.index(cells, reply.About)
	case plan.Columns:
		rr.columnDefault(cells)
	case plan.PerTable:
		rr.perTable(cells, reply.Column)
	case plan.OpenTables:
		return rr.openTable(cells, reply)
	case plan.CreateObject:
		rr.createObject(cells, reply.About)
	case plan.CreateDatabase:
		rr.createDatabase(cells, reply)
	}
	return true
}

func (rr *Restorer) cell(cells [][]byte, i int) string {
	if i >= len(cells) {
		return ""
	}
	text, _ := rr.conn.ResultsCharset.Decode(cells[i])
	return text
}

func (rr *Restorer) setCell(cells [][]byte, i int, text string) {
	if encoded, ok := rr.conn.ResultsCharset.Encode(text); ok && i < len(cells) && cells[i] != nil {
		cells[i] = encoded
	}
}

// report is for the Table and Msg_text of CHECK TABLE and its like.
func (rr *Restorer) report(cells [][]byte) {
	const message = 3
	table := rr.cell(cells, 0)
	for _, b := range rr.last().Bindings {
		if b.Target.String() == table {
			rr.setCell(cells, 0, b.Name.String())
			break
		}
	}
	if len(cells) > message && cells[message] != nil {
		cells[message] = rr.Message(0, cells[message])
	}
}

// explain is for the table and ref columns of a tabular EXPLAIN. DESCRIBE's answer for a table is narrower.
func (rr *Restorer) explain(cells [][]byte) {
	const narrowest, table, refFromEnd = 10, 2, 3
	if len(cells) < narrowest {
		rr.columnDefault(cells)
		return
	}
	name := rr.cell(cells, table)
	for _, b := range rr.last().Bindings {
		if b.InScope && b.Target.Table == name {
			rr.setCell(cells, table, b.Name.Table)
			break
		}
	}
	// MySQL has one more column after it than MariaDB.
	for ref := len(cells) - refFromEnd - 1; ref <= len(cells)-refFromEnd; ref++ {
		if cells[ref] != nil {
			cells[ref] = rr.Message(0, cells[ref])
		}
	}
}

// warning is for SHOW WARNINGS, whose texts are about earlier statements.
func (rr *Restorer) warning(cells [][]byte) {
	const code, message = 1, 2
	if len(cells) <= message || cells[message] == nil {
		return
	}
	if last := rr.lastNamed; last != nil && last.DropsNothing &&
		string(cells[code]) == strconv.Itoa(mysql.ER_BAD_TABLE_ERROR) {
		rr.setCell(cells, code, strconv.Itoa(mysql.ER_DB_DROP_EXISTS))
		rr.setCell(cells, message, refusal.NoSchemaToDrop(last.Bindings[0].Name.Schema).Message)
		return
	}
	number, err := strconv.ParseUint(string(cells[code]), 10, 16)
	if err != nil { // a binary row's numbers are not shown here
		number = mysql.ER_UNKNOWN_ERROR
	}
	cells[message] = rr.message(plan.Names(rr.conn, rr.lastNamed), uint16(number), cells[message])
}

// index is for SHOW INDEX.
func (rr *Restorer) index(cells [][]byte, table catalog.Pair) {
	const comment = 12
	rr.setCell(cells, 0, table.Source.Table)
	if rr.cell(cells, comment) == catalog.ImplicitIndex {
		cells[comment] = []byte{}
	}
}

// perTable is for a row with a schema, and a table after it.
func (rr *Restorer) perTable(cells [][]byte, at int) {
	target := routing.Name{Schema: rr.cell(cells, at), Table: rr.cell(cells, at+1)}
	if source, _ := rr.names().Object(target); source != target {
		rr.setCell(cells, at, source.Schema)
		rr.setCell(cells, at+1, source.Table)
	}
}

// columnDefault is for SHOW COLUMNS, where a default may name a sequence.
func (rr *Restorer) columnDefault(cells [][]byte) {
	const plainWidth = 6
	at := 4
	if len(cells) > plainWidth { // FULL puts the collation before it
		at++
	}
	if text := rr.cell(cells, at); strings.Contains(text, "val(") {
		rr.setCell(cells, at, rr.names().Default(text))
	}
}

func (rr *Restorer) openTable(cells [][]byte, reply *plan.Reply) (keep bool) {
	source, visible := rr.names().Table(routing.Name{Schema: rr.cell(cells, 0), Table: rr.cell(cells, 1)})
	rr.setCell(cells, 0, source.Schema)
	rr.setCell(cells, 1, source.Table)
	schema := reply.About.Source.Schema
	return visible && (schema == "" || schema == source.Schema) && reply.Matches(source.Table)
}

// createObject is for SHOW CREATE of anything in a schema.
func (rr *Restorer) createObject(cells [][]byte, object catalog.Pair) {
	const sqlMode = 1
	text := 2
	switch object.Kind {
	case routing.KindTable:
		text = 1
	case routing.KindEvent:
		text = 3
	default:
	}
	if object.Source.Table != object.Target.Table {
		rr.setCell(cells, 0, object.Source.Table)
	}
	printer := rr.printer()
	if printer.Dialect.Charset.Name == "binary" && len(cells) > text+1 {
		// Unconverted, a view or program comes in the charset that it was written in, which the next column names.
		printer.Dialect.Charset = lex.CharsetNamed(string(cells[text+1]))
	}
	switch {
	case len(cells) <= text || cells[text] == nil: // grants can hide it
	case object.Kind == routing.KindTable:
		cells[text] = rr.names().CreateTable(cells[text], object.Target, printer)
	default:
		cells[text] = rr.names().CreateProgram(cells[text], object, rr.cell(cells, sqlMode), printer)
	}
}

func (rr *Restorer) createDatabase(cells [][]byte, reply *plan.Reply) {
	rr.setCell(cells, 0, reply.About.Source.Schema)
	if len(cells) > 1 && cells[1] != nil {
		cells[1] = rr.names().CreateDatabase(cells[1], reply.About, reply.Defaults, rr.printer())
	}
}

func (rr *Restorer) printer() catalog.Printer {
	p := catalog.Printer{Dialect: rr.conn.Dialect, Schema: catalog.SchemaPair(rr.conn.Schema, rr.conn.TargetSchema)}
	p.Dialect.Charset = rr.conn.ResultsCharset
	return p
}
