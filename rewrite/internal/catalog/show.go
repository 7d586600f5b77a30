package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
)

// heading is a column of a SHOW statement's answer, and the column of information_schema that it shows.
type heading struct{ title, column string }

// listing is a SHOW statement as a query on information_schema.
type listing struct {
	table    string
	headings []heading
	// order holds expressions. Names sort by their bytes, as in the server's own listings.
	order       []string
	routineType string
}

func byBytes(column string) string { return "CAST(" + column + " AS BINARY)" }

var creationContext = []heading{
	{"character_set_client", "CHARACTER_SET_CLIENT"}, {"collation_connection", "COLLATION_CONNECTION"},
	{"Database Collation", "DATABASE_COLLATION"},
}

var routineHeadings = slices.Concat([]heading{
	{"Db", "ROUTINE_SCHEMA"}, {"Name", "ROUTINE_NAME"}, {"Type", "ROUTINE_TYPE"}, {"Language", "EXTERNAL_LANGUAGE"},
	{"Definer", "DEFINER"}, {"Modified", "LAST_ALTERED"}, {"Created", "CREATED"}, {"Security_type", "SECURITY_TYPE"},
	{"Comment", "ROUTINE_COMMENT"},
}, creationContext)

var listings = map[find.Topic]listing{
	find.ShowDatabases: {table: "SCHEMATA", headings: []heading{{"Database", "SCHEMA_NAME"}},
		order: []string{byBytes("SCHEMA_NAME")}},
	find.ShowTables: {
		table: "TABLES", headings: []heading{{"Tables_in_", "TABLE_NAME"}, {"Table_type", "TABLE_TYPE"}},
		order: []string{byBytes("TABLE_NAME")},
	},
	find.ShowTableStatus: {table: "TABLES", order: []string{byBytes("TABLE_NAME")}, headings: []heading{
		{"Name", "TABLE_NAME"}, {"Engine", "ENGINE"}, {"Version", "VERSION"}, {"Row_format", "ROW_FORMAT"},
		{"Rows", "TABLE_ROWS"},
		{"Avg_row_length", "AVG_ROW_LENGTH"}, {"Data_length", "DATA_LENGTH"}, {"Max_data_length", "MAX_DATA_LENGTH"},
		{"Index_length", "INDEX_LENGTH"}, {"Data_free", "DATA_FREE"}, {"Auto_increment", "AUTO_INCREMENT"},
		{"Create_time", "CREATE_TIME"}, {"Update_time", "UPDATE_TIME"}, {"Check_time", "CHECK_TIME"},
		{"Collation", "TABLE_COLLATION"},
		{"Checksum", "CHECKSUM"}, {"Create_options", "CREATE_OPTIONS"}, {"Comment", "TABLE_COMMENT"},
		{"Max_index_length", "MAX_INDEX_LENGTH"}, {"Temporary", "TEMPORARY"},
	}},
	find.ShowTriggers: {
		table: "TRIGGERS",
		headings: slices.Concat([]heading{
			{"Trigger", "TRIGGER_NAME"}, {"Event", "EVENT_MANIPULATION"}, {"Table", "EVENT_OBJECT_TABLE"},
			{"Statement", "ACTION_STATEMENT"},
			{"Timing", "ACTION_TIMING"}, {"Created", "CREATED"}, {"sql_mode", "SQL_MODE"}, {"Definer", "DEFINER"},
		}, creationContext),
		order: []string{
			byBytes("EVENT_OBJECT_TABLE"), "FIELD(EVENT_MANIPULATION, 'INSERT', 'UPDATE', 'DELETE')",
			"ACTION_TIMING = 'AFTER'", "ACTION_ORDER",
		},
	},
	find.ShowEvents: {table: "EVENTS", order: []string{"EVENT_NAME"}, headings: slices.Concat([]heading{
		{"Db", "EVENT_SCHEMA"}, {"Name", "EVENT_NAME"}, {"Definer", "DEFINER"}, {"Time zone", "TIME_ZONE"},
		{"Type", "EVENT_TYPE"},
		{"Execute at", "EXECUTE_AT"}, {"Interval value", "INTERVAL_VALUE"}, {"Interval field", "INTERVAL_FIELD"},
		{"Starts", "STARTS"},
		{"Ends", "ENDS"}, {"Status", "STATUS"}, {"Originator", "ORIGINATOR"},
	}, creationContext)},
	find.ShowProcedures: {
		table: "ROUTINES", headings: routineHeadings, routineType: "PROCEDURE",
		order: []string{byBytes("ROUTINE_SCHEMA"), "ROUTINE_NAME"},
	},
	find.ShowFunctions: {
		table: "ROUTINES", headings: routineHeadings, routineType: "FUNCTION",
		order: []string{byBytes("ROUTINE_SCHEMA"), "ROUTINE_NAME"},
	},
}

// Listing is a query that answers a SHOW statement. The statement's own WHERE clause goes between its parts.
type Listing struct{ Head, Tail string }

// List returns the query for a SHOW statement that lists objects, of a source schema if it takes one.
func (q *Query) List(show *find.Show, schema string) (Listing, error) {
	l := listings[show.Topic]
	columns := layouts[l.table]
	headings, err := q.headings(show, schema)
	if err != nil {
		return Listing{}, err
	}
	pattern, hasPattern := q.pattern(show)
	d, conditions := q.demandOf(show, headings, schema), []string{"TRUE"}
	if schema != "" {
		conditions = append(conditions, isOneOf(byBytes(columns.schema), []string{schema}))
	}
	if l.routineType != "" {
		conditions = append(conditions, isOneOf(columns.routineType, []string{l.routineType}))
	}
	if hasPattern && (pattern != "" || q.Dialect.Flavor != lex.MariaDB) { // there an empty one matches all
		conditions = append(conditions, like(q.likeColumn(columns), q.withEscapes(pattern)))
	}
	words := map[string]bool{"ACTION_ORDER": true}
	var inner, outer, order []string
	for i, h := range headings {
		words[h.column] = true
		name := sqltext.Identifier(string([]rune(h.title)[:min(len([]rune(h.title)), maxColumnName)]))
		if i == 0 && hasPattern && (show.Topic == find.ShowTables || show.Topic == find.ShowDatabases) {
			h.title += " (" + pattern + ")"
		}
		inner, outer = append(inner, q.value(h)+" AS "+name), append(outer, name+" AS "+sqltext.Identifier(h.title))
	}
	for i, expression := range l.order {
		name := "tableroute_order_" + string(rune('a'+i))
		inner, order = append(inner, expression+" AS "+name), append(order, name)
	}
	table, err := q.derive(l.table, d, words)
	return Listing{
		Head: "SELECT " + strings.Join(outer, ", ") + " FROM (SELECT " + strings.Join(inner, ", ") + " FROM " + table +
			" AS listed WHERE " + strings.Join(conditions, " AND ") + ") AS " + l.table + " ",
		Tail: " ORDER BY " + strings.Join(order, ", "),
	}, err
}

// maxColumnName is the longest name of a derived table's column.
const maxColumnName = 64

// headings returns the columns that this server's own answer has.
func (q *Query) headings(show *find.Show, schema string) ([]heading, error) {
	l := listings[show.Topic]
	columns, err := q.columnsOf(l.table)
	showsLanguage := q.Dialect.Flavor == lex.MySQL && q.Dialect.Version >= 80100
	headings := slices.DeleteFunc(slices.Clone(l.headings), func(h heading) bool {
		return !slices.Contains(columns, h.column) || h.title == "Language" && !showsLanguage ||
			h.title == "Table_type" && !show.Full
	})
	if show.Topic == find.ShowTables && len(headings) > 0 {
		headings[0].title += schema
	}
	return headings, err
}

func (q *Query) value(h heading) string {
	if h.title == "Table_type" && q.Dialect.Flavor == lex.MariaDB {
		return "IF(TABLE_TYPE = 'SYSTEM VERSIONED', 'BASE TABLE', TABLE_TYPE)"
	}
	return sqltext.Identifier(h.column)
}

func (q *Query) pattern(show *find.Show) (pattern string, ok bool) {
	if show.Like.Empty() {
		return "", false
	}
	pattern, _ = q.Dialect.Charset.Decode(q.Dialect.Unquote(q.Shape.Source(show.Like)))
	return strings.ReplaceAll(representable(pattern), "\x00", "?"), true
}

// withEscapes makes backslashes plain characters where a SHOW takes them so.
func (q *Query) withEscapes(pattern string) string {
	if q.Dialect.Mode&lex.NoBackslashEscapes != 0 && q.Dialect.Flavor != lex.MariaDB {
		return strings.ReplaceAll(pattern, `\`, `\\`)
	}
	return pattern
}

// likeColumn returns what the pattern of a SHOW is matched against. For schemas and tables, case counts where it
// does in their names.
func (q *Query) likeColumn(l layout) string {
	column := cmp.Or(l.name, l.schema)
	if q.FoldCase || l.subject == aRoutine || l.subject == anEvent {
		return column
	}
	return "CONVERT(" + column + " USING utf8mb4) COLLATE utf8mb4_bin"
}

func (q *Query) demandOf(show *find.Show, headings []heading, schema string) (d demand) {
	l, search := layouts[listings[show.Topic].table], q.search(show.Where)
	for _, h := range headings {
		switch h.column {
		case l.schema:
			d.schemas = q.patternsFor(search, "", h.title)
		case l.name:
			d.names = q.patternsFor(search, "", h.title)
		}
	}
	if !show.Like.Empty() {
		like := q.evaluate([]find.Value{{Token: lex.Token{Span: show.Like, Kind: lex.String}, Like: true}})
		d.names = like
		if l.subject == aSchema {
			d = demand{schemas: like}
		}
	}
	if schema != "" {
		d.schemas = patterns{exactly(schema)}
	}
	return d
}
