package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/placement"
	"github.com/tableroute/tableroute/routing"
)

// A program runs on the target, where information_schema has target names. Migrations guard their DDL with it:
// IF EXISTS (SELECT … WHERE table_schema = DATABASE() AND table_name = name). So the values that such a
// query compares names with are routed: now if they are constants, and else by SQL that applies the rules.

// storedRead routes the names that a view or program looks for in one table of information_schema.
type storedRead struct {
	rs     *resolver
	read   find.CatalogRead
	search find.Search
	// inexact is set once it is clear that the query may see other rows or names than on the source.
	inexact bool
}

// operand is the value that a column must equal.
type operand struct {
	routing.Operand
	comparisons []find.Equality // none if the column is not compared
}

func (rs *resolver) storedReads() {
	if len(rs.found.StoredReads) == 0 || !rs.conn.Rules().Renames {
		return
	}
	lexer, warned := lex.NewLexer(rs.st.Shape.Text(), &rs.conn.Dialect), false
	for _, read := range rs.found.StoredReads {
		columns, holdsNames := catalog.ColumnsOf(read.Table.Name.Table)
		if !holdsNames {
			continue
		}
		sr := &storedRead{rs: rs, read: read, search: find.Search{Lexer: lexer, Conditions: read.Conditions}}
		sr.route(columns)
		if sr.inexact && !warned {
			warned = true
			rs.notice("%s reads information_schema.%s, and may see target names there; only a name that it looks for "+
				"by = is routed, so compare both the schema and the name that way", rs.routes.Subject(),
				read.Table.Name.Table)
		}
	}
}

// routeWhere does the same for a SHOW whose WHERE the target applies to rows with target names.
func (rs *resolver) routeWhere(show *find.Show) {
	if len(show.Where) == 0 || !rs.mayConsult() {
		return
	}
	lexer := lex.NewLexer(rs.st.Shape.Text(), &rs.conn.Dialect)
	sr := &storedRead{rs: rs, search: find.Search{Lexer: lexer, Conditions: []find.Condition{show.Where}}}
	schema, table := sr.operand(show.Columns.Schema), sr.operand(show.Columns.Table)
	if len(schema.comparisons) == 0 {
		schema.Operand = constant(rs.conn.Schema)
	}
	sr.routePair(schema, table, true)
}

func (sr *storedRead) route(columns catalog.NameColumns) {
	schema, table := sr.operand(columns.Schemas...), sr.operand(columns.Table)
	if schema.Known != "" && sr.rs.conn.Rules().IsVerbatim(schema.Known) && sr.keepsNames(schema.Known) {
		sr.inexact = false
		return
	}
	if len(schema.comparisons) == 0 { // any schema would do, and its own is the likeliest
		schema.Operand = constant(sr.ownSchema())
		sr.inexact = sr.inexact || !sr.isJoined(columns.Table)
	}
	unique := sr.operand(columns.Unique)
	program, _ := sr.search.Equalities(sr.read.Name, columns.Program)
	isSchemaRow := columns.Table == "" && columns.Program == ""
	if len(table.comparisons)+len(unique.comparisons)+len(program) == 0 && !isSchemaRow && !sr.isJoined(columns.Table) {
		sr.inexact = true
	}
	if len(unique.comparisons) > 0 {
		sr.routeUnique(unique, schema, table)
	}
	sr.routePair(schema, table, columns.Table != "")

	otherSchema, other := sr.operand(columns.OtherSchema), sr.operand(columns.OtherTable)
	if len(otherSchema.comparisons) == 0 {
		otherSchema.Operand = schema.Operand
	}
	sr.routePair(otherSchema, other, true)
}

// keepsNames reports whether no rule applies to a schema.
func (sr *storedRead) keepsNames(schema string) bool {
	route, err := sr.rs.conn.Router().Schema(schema)
	return err == nil && !placement.IsRouted(route)
}

func (sr *storedRead) routePair(schema, table operand, ofTable bool) {
	if schema.SQL == "" {
		sr.inexact = sr.inexact || len(table.comparisons) > 0
		return
	}
	targetSchema, targetTable := sr.rs.conn.Router().RouteSQL(schema.Operand, table.Operand)
	sr.compare(table, targetTable)
	if !ofTable || table.SQL != "" || schema.Known == "" {
		sr.compare(schema, targetSchema)
		return
	}
	// Its tables may be in any of its targets.
	route, _ := sr.rs.conn.Router().Schema(schema.Known)
	var targets []string
	for _, target := range placement.Targets(schema.Known, route) {
		targets = append(targets, sqltext.String(target))
	}
	sr.compare(schema, targets...)
}

// routeUnique lets a constraint or trigger be found under each name that it may have got.
func (sr *storedRead) routeUnique(name, schema, table operand) {
	if schema.SQL == "" {
		return
	}
	names := []string{
		name.SQL, fmt.Sprintf("LEFT(CONCAT(%s, '_', %s), %d)", schema.SQL, name.SQL, routing.MaxNameLength),
	}
	if stem, suffix := sqltext.CutGenerated(name.Known); suffix != "" {
		_, target := sr.rs.conn.Router().RouteSQL(schema.Operand, constant(stem))
		names = append(names, "CONCAT("+target+", "+sqltext.String(suffix)+")")
	} else if table.SQL != "" && name.Known == "" {
		_, target := sr.rs.conn.Router().RouteSQL(schema.Operand, table.Operand)
		names = append(names, fmt.Sprintf("IF(LEFT(%[1]s, CHAR_LENGTH(%[2]s)) = %[2]s, "+
			"CONCAT(%[3]s, SUBSTRING(%[1]s, CHAR_LENGTH(%[2]s) + 1)), NULL)", name.SQL, table.SQL, target))
	}
	if table.SQL == "" && (schema.Known == "" || sr.isShared(schema.Known)) {
		sr.inexact = true // another source's may have that name
	}
	sr.compare(name, names...)
}

func (sr *storedRead) isShared(source string) bool {
	route, err := sr.rs.conn.Router().Schema(source)
	return err != nil || slices.ContainsFunc(placement.Targets(source, route), func(target string) bool {
		return sr.rs.conn.Rules().MayBeShared(source, target)
	})
}

// compare makes an operand's column equal one of some values instead.
func (sr *storedRead) compare(o operand, values ...string) {
	if len(values) == 1 && values[0] == o.SQL {
		return
	}
	test := " IN (" + strings.Join(values, ", ") + ") "
	if len(values) == 1 {
		test = " = " + values[0] + " "
	}
	for _, c := range o.comparisons {
		column, _ := sr.text(c.Column)
		sr.rs.compared[c.Whole[0].Start] = true
		sr.rs.replaceTokens(c.Whole, " "+column+test)
	}
}

// operand returns what the columns, which all hold the same, are compared with.
func (sr *storedRead) operand(columns ...string) (o operand) {
	for _, column := range columns {
		if column == "" {
			continue
		}
		found, mentions := sr.search.Equalities(sr.read.Name, column)
		for _, c := range found {
			mentions--
			if len(c.Value) == 1 && sr.namesColumn(c.Value[0], column) { // it is a parameter
				mentions--
			}
			if c.Joins || sr.rs.compared[c.Whole[0].Start] { // a bare column may be that of two tables
				continue
			}
			value, ok := sr.value(c.Value)
			if !ok || o.SQL != "" && value != o.Operand {
				sr.inexact = true
				continue
			}
			o.Operand, o.comparisons = value, append(o.comparisons, c)
		}
		sr.inexact = sr.inexact || mentions > 0
	}
	return o
}

func (sr *storedRead) namesColumn(token lex.Token, column string) bool {
	name, _ := sr.search.Lexer.Name(token)
	return token.IsName() && strings.EqualFold(name, column)
}

// isJoined reports whether a column must equal another table's, which then holds the target's name too.
func (sr *storedRead) isJoined(column string) bool {
	found, _ := sr.search.Equalities(sr.read.Name, column)
	return slices.ContainsFunc(found, func(c find.Equality) bool { return c.Joins })
}

func (sr *storedRead) value(tokens find.Condition) (routing.Operand, bool) {
	rs, first := sr.rs, tokens[0]
	isSchemaCall := len(tokens) == 3 && (first.Text == "DATABASE" || first.Text == "SCHEMA")
	switch {
	case slices.ContainsFunc(tokens, func(t lex.Token) bool { return t.Text == "FROM" }): // it may yield target names
		return routing.Operand{}, false
	case isSchemaCall: // in a view it is the reader's, which is a target already
		return constant(sr.ownSchema()), !sr.isInView() && sr.ownSchema() != ""
	case len(tokens) == 1 && first.Kind == lex.String:
		name, ok := rs.conn.Dialect.Charset.Decode(rs.conn.Dialect.Unquote(rs.st.Shape.Source(first.Span)))
		return constant(rs.conn.Fold(routing.Name{Table: name}).Table), ok && name != ""
	}
	text, ok := sr.text(tokens)
	return routing.Operand{SQL: "(" + text + ")"}, ok
}

// text returns some tokens as they are routed, in UTF-8.
func (sr *storedRead) text(tokens find.Condition) (string, bool) {
	st, span := sr.rs.st, lex.Span{Start: tokens[0].Start, End: tokens[len(tokens)-1].End}
	sortEdits(sr.rs.routes.Edits)
	edits := editsIn(sr.rs.routes.Edits, span)
	pieces := st.SpliceRange(nil, edits, st.Shape.Offset(span.Start), st.Shape.Offset(span.End))
	return sr.rs.conn.Dialect.Charset.Decode(slices.Concat(pieces...))
}

func (sr *storedRead) isInView() bool { return sr.read.Table != nil && !sr.read.Table.Deferred }

// ownSchema returns the source schema of the view or program.
func (sr *storedRead) ownSchema() string {
	switch table := sr.read.Table; {
	case sr.isInView():
		return sr.rs.found.Objects[0].Name.Schema
	case table != nil && table.Within != nil:
		return table.Within.Name.Schema
	}
	return sr.rs.conn.Schema
}

func constant(name string) routing.Operand {
	if name == "" {
		return routing.Operand{}
	}
	return routing.Operand{SQL: sqltext.String(name), Known: name}
}
