package catalog

import (
	"cmp"
	"strings"

	"github.com/tableroute/tableroute/routing"
)

// subject is what each row of an information_schema table is about. A row is shown if its subject is.
type subject uint8

const (
	aTable subject = iota
	aSchema
	aRoutine
	anEvent
)

// layout says which columns of an information_schema table hold names. Empty ones do not apply.
type layout struct {
	subject      subject
	schema, name string   // of the subject
	sameSchema   []string // more columns that hold its schema
	routineType  string
	patterns     bool // schema holds a grant's pattern

	constraint, trigger string // of the subject table
	body, query         string // a program's and a view's text

	sequences string // a column's default, which may name some

	otherKind              routing.Kind // of something that the subject refers to
	otherSchema, otherName string

	// activity is set for a table whose rows come and go, and are not all about tables.
	activity bool
	// statement holds the DDL that a row is about.
	statement string
	// in is the table's own schema. Empty means information_schema.
	in string
	// listedIn is a cheaper table in which to look up the names. Empty means this one.
	listedIn string
}

const performanceSchema = "performance_schema"

func (l layout) ownSchema() string { return cmp.Or(l.in, "information_schema") }

var ofTable = layout{schema: "TABLE_SCHEMA", name: "TABLE_NAME", listedIn: "TABLES"}

var layouts = map[string]layout{
	"SCHEMATA":            {subject: aSchema, schema: "SCHEMA_NAME"},
	"SCHEMATA_EXTENSIONS": {subject: aSchema, schema: "SCHEMA_NAME"},
	"SCHEMA_PRIVILEGES":   {subject: aSchema, schema: "TABLE_SCHEMA", patterns: true},

	"TABLES": ofTable, "TABLES_EXTENSIONS": ofTable, "COLUMNS_EXTENSIONS": ofTable,
	"PARTITIONS": ofTable, "ST_GEOMETRY_COLUMNS": ofTable, "PERIODS": ofTable,
	"TABLE_STATISTICS": ofTable, "INDEX_STATISTICS": ofTable, "TIDB_INDEXES": ofTable,

	"COLUMNS": {schema: "TABLE_SCHEMA", name: "TABLE_NAME", sequences: "COLUMN_DEFAULT", listedIn: "TABLES"},
	"STATISTICS": {
		schema: "TABLE_SCHEMA", name: "TABLE_NAME", sameSchema: []string{"INDEX_SCHEMA"}, listedIn: "TABLES",
	},
	"COLUMN_STATISTICS": {schema: "SCHEMA_NAME", name: "TABLE_NAME"},
	"SEQUENCES":         {schema: "SEQUENCE_SCHEMA", name: "SEQUENCE_NAME"},
	"GEOMETRY_COLUMNS":  {schema: "G_TABLE_SCHEMA", name: "G_TABLE_NAME"},

	"TABLE_PRIVILEGES":   {schema: "TABLE_SCHEMA", name: "TABLE_NAME"},
	"COLUMN_PRIVILEGES":  {schema: "TABLE_SCHEMA", name: "TABLE_NAME"},
	"ROLE_TABLE_GRANTS":  {schema: "TABLE_SCHEMA", name: "TABLE_NAME"},
	"ROLE_COLUMN_GRANTS": {schema: "TABLE_SCHEMA", name: "TABLE_NAME"},

	"TABLE_CONSTRAINTS": {
		schema: "TABLE_SCHEMA", name: "TABLE_NAME", sameSchema: []string{"CONSTRAINT_SCHEMA"},
		constraint: "CONSTRAINT_NAME",
	},
	"KEY_PERIOD_USAGE": {
		schema: "TABLE_SCHEMA", name: "TABLE_NAME", sameSchema: []string{"CONSTRAINT_SCHEMA"},
	},
	"TABLE_CONSTRAINTS_EXTENSIONS": {schema: "CONSTRAINT_SCHEMA", name: "TABLE_NAME", constraint: "CONSTRAINT_NAME"},
	"CHECK_CONSTRAINTS":            {schema: "CONSTRAINT_SCHEMA", name: "TABLE_NAME", constraint: "CONSTRAINT_NAME"},
	"KEY_COLUMN_USAGE": {
		schema: "TABLE_SCHEMA", name: "TABLE_NAME", sameSchema: []string{"CONSTRAINT_SCHEMA"},
		constraint:  "CONSTRAINT_NAME",
		otherSchema: "REFERENCED_TABLE_SCHEMA", otherName: "REFERENCED_TABLE_NAME",
	},
	"REFERENTIAL_CONSTRAINTS": {
		schema: "CONSTRAINT_SCHEMA", name: "TABLE_NAME", constraint: "CONSTRAINT_NAME",
		otherSchema: "UNIQUE_CONSTRAINT_SCHEMA", otherName: "REFERENCED_TABLE_NAME",
	},

	"VIEWS": {schema: "TABLE_SCHEMA", name: "TABLE_NAME", query: "VIEW_DEFINITION"},
	"VIEW_TABLE_USAGE": {
		schema: "VIEW_SCHEMA", name: "VIEW_NAME", otherSchema: "TABLE_SCHEMA", otherName: "TABLE_NAME",
	},
	"VIEW_ROUTINE_USAGE": {
		schema: "TABLE_SCHEMA", name: "TABLE_NAME",
		otherKind: routing.KindFunction, otherSchema: "SPECIFIC_SCHEMA", otherName: "SPECIFIC_NAME",
	},

	"DDL_JOBS":       {schema: "DB_NAME", name: "TABLE_NAME", activity: true, statement: "QUERY"},
	"METADATA_LOCKS": {schema: "OBJECT_SCHEMA", name: "OBJECT_NAME", activity: true, in: performanceSchema},

	"TRIGGERS": {
		schema: "EVENT_OBJECT_SCHEMA", name: "EVENT_OBJECT_TABLE", sameSchema: []string{"TRIGGER_SCHEMA"},
		trigger: "TRIGGER_NAME", body: "ACTION_STATEMENT",
	},
	"EVENTS": {subject: anEvent, schema: "EVENT_SCHEMA", name: "EVENT_NAME", body: "EVENT_DEFINITION"},
	"ROUTINES": {
		subject: aRoutine, schema: "ROUTINE_SCHEMA", name: "ROUTINE_NAME", routineType: "ROUTINE_TYPE",
		body: "ROUTINE_DEFINITION",
	},
	"PARAMETERS": {subject: aRoutine, schema: "SPECIFIC_SCHEMA", name: "SPECIFIC_NAME", routineType: "ROUTINE_TYPE"},
	"ROLE_ROUTINE_GRANTS": {
		subject: aRoutine, schema: "ROUTINE_SCHEMA", name: "ROUTINE_NAME", sameSchema: []string{"SPECIFIC_SCHEMA"},
	},
}

// narrowedTo leaves out the parts that a query does not read, so that they are not looked up.
func (l layout) narrowedTo(reads func(column string) bool) layout {
	for _, column := range []*string{&l.constraint, &l.body, &l.query, &l.sequences} {
		if !reads(*column) {
			*column = ""
		}
	}
	if !reads(l.otherSchema) && !reads(l.otherName) {
		l.otherSchema, l.otherName = "", ""
	}
	return l
}

// details returns the columns to look up besides the subject's name.
func (l layout) details() (columns []string) {
	all := []string{l.routineType, l.constraint, l.trigger, l.body, l.query, l.otherSchema, l.otherName}
	for _, column := range all {
		if column != "" {
			columns = append(columns, column)
		}
	}
	if l.body != "" {
		columns = append(columns, "SQL_MODE")
	}
	return columns
}

// NameColumns says where a table of information_schema holds names. Empty ones do not apply.
type NameColumns struct {
	// Schemas all hold the schema of a row's subject.
	Schemas []string
	// Table is set if the subject is a table.
	Table string
	// Unique holds the name of a constraint or trigger, which may have got its schema in front.
	Unique string
	// OtherSchema and OtherTable name a table that the subject refers to.
	OtherSchema, OtherTable string
	// Program holds the name of a routine or event, which is the same on both sides.
	Program string
}

// ColumnsOf returns the NameColumns of a table, or false if it holds no names.
func ColumnsOf(table string) (NameColumns, bool) {
	l, ok := layouts[strings.ToUpper(table)]
	c := NameColumns{Schemas: append([]string{l.schema}, l.sameSchema...), Unique: cmp.Or(l.constraint, l.trigger)}
	if l.subject == aTable {
		c.Table = l.name
	} else {
		c.Program = l.name
	}
	if l.otherKind == routing.KindTable {
		c.OtherSchema, c.OtherTable = l.otherSchema, l.otherName
	}
	return c, ok
}
