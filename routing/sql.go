package routing

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/routing/internal/match"
	"github.com/tableroute/tableroute/routing/internal/template"
)

// Operand is a name as an SQL expression.
type Operand struct {
	// SQL is empty if there is no such name.
	SQL string
	// Known is the name itself, if the expression is a constant.
	Known string
}

// RouteSQL returns expressions with which a server works out what [Router.Route] would answer. It serves
// stored programs, whose names may be parameters. Without a table, only the schema's home is returned.
func (r *Router) RouteSQL(schema, table Operand) (targetSchema, targetTable string) {
	if schema.Known != "" && (table.Known != "" || table.SQL == "") {
		target, _, err := r.Route(Name{Schema: schema.Known, Table: table.Known})
		if err != nil { // nothing can have been created under that name
			return "NULL", "NULL"
		}
		return sqltext.String(target.Schema), sqltext.String(target.Table)
	}
	if r.IsExempt(schema.Known) {
		return schema.SQL, table.SQL
	}
	var schemas, tables strings.Builder
	when := func(condition, schemaResult, tableResult string) {
		schemas.WriteString(" WHEN " + condition + " THEN " + schemaResult)
		tables.WriteString(" WHEN " + condition + " THEN " + tableResult)
	}
	if schema.Known == "" {
		when(schema.SQL+" IS NULL OR "+r.exemptSQL(schema), schema.SQL, table.SQL)
	}
	for i := range r.rules {
		rule := &r.rules[i]
		if condition := r.matchSQL(rule.matcher, schema, table); condition != "" {
			when(condition, expandSQL(rule.schema, schema, table), expandSQL(rule.table, schema, table))
		}
	}
	if schemas.Len() == 0 {
		return schema.SQL, table.SQL
	}
	return "CASE" + schemas.String() + " ELSE " + schema.SQL + " END",
		"CASE" + tables.String() + " ELSE " + table.SQL + " END"
}

func (r *Router) exemptSQL(schema Operand) string {
	var names []string
	for _, name := range slices.Concat(systemSchemas, slices.Sorted(maps.Keys(r.exempt))) {
		names = append(names, sqltext.String(name))
	}
	return r.keySQL(schema) + " IN (" + strings.Join(names, ", ") + ")"
}

// matchSQL returns the condition that a list takes a name, or "" if it cannot.
func (r *Router) matchSQL(list match.List, schema, table Operand) string {
	var cases string
	for _, e := range slices.Backward(list) {
		inSchema, isTable := r.partSQL(&e.Schema, schema), r.partSQL(&e.Table, table)
		if inSchema != "" && isTable != "" {
			cases += " WHEN " + inSchema + " AND " + isTable + " THEN " + strconv.FormatBool(!e.Negated)
		}
	}
	if cases == "" {
		return ""
	}
	return "CASE" + cases + " END"
}

// partSQL returns the condition that one side of a pattern takes a name, or "" if it cannot.
func (r *Router) partSQL(part *match.Part, name Operand) string {
	expression := part.Expression()
	switch isEverything := expression == "" && !part.IsLiteral(); {
	case isEverything, name.Known != "" && part.Matches(r.dialect.Key(name.Known)):
		return "TRUE"
	case name.Known != "" || name.SQL == "":
		return ""
	case part.IsLiteral():
		return r.keySQL(name) + " = " + sqltext.String(part.Key)
	}
	return r.keySQL(name) + " REGEXP " + sqltext.String(expression)
}

// keySQL returns a name as the matchers compare it.
func (r *Router) keySQL(name Operand) string {
	key := "CONVERT(" + name.SQL + " USING utf8mb4)"
	if !r.dialect.CaseSensitive {
		key = "LOWER(" + key + ")"
	}
	return key + " COLLATE utf8mb4_bin"
}

func expandSQL(t template.Template, schema, table Operand) string {
	pieces := make([]string, len(t))
	for i, piece := range t {
		switch piece {
		case template.Schema:
			pieces[i] = schema.SQL
		case template.Table:
			pieces[i] = cmp.Or(table.SQL, "NULL")
		default:
			pieces[i] = sqltext.String(piece)
		}
	}
	return "CONCAT(" + strings.Join(pieces, ", ") + ")"
}
