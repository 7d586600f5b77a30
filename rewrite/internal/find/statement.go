// Package find locates the names in a statement and says what each one means.
//
// It is a small grammar over a statement's shape, with one file for each
// family of statements. Wherever a table can be named it follows the server's
// grammar and fails on anything else. Elsewhere it only passes over tokens,
// watching for subqueries and qualified names, and leaves syntax errors to the
// server. It knows nothing of rules.
package find

import (
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// Kind sorts statements by what must happen besides changing their names.
type Kind uint8

// The kinds of statement.
const (
	Plain      Kind = iota // nothing: queries, DML, transactions, administration
	Definition             // DDL on tables, views and stored programs
	CreateSchema
	AlterSchema
	DropSchema
	Use
	Grant
	Prepare
	Execute
	ExecuteImmediate
	Deallocate
	Binlog
)

// Statement is all that was found in one statement. Its spans count in the shape.
type Statement struct {
	Kind Kind
	// Verb is the keyword that says what the statement does, such as INSERT.
	Verb string
	// Semicolons counts those inside the statement, in a program's body.
	Semicolons int

	Objects     []*Object
	Qualifiers  []Qualifier
	Labels      []Label
	Constraints []Constraint
	// Unnamed holds the new constraints that the server is to name.
	Unnamed     []Constraint
	SchemaCalls []SchemaCall
	// Show and Catalog are nil unless the answer holds names.
	Show    *Show
	Catalog *Catalog
	// StoredReads are the tables of information_schema that a view or a program will read when it runs.
	StoredReads []CatalogRead
	// Aliases holds the aliases that qualify a column somewhere.
	Aliases map[string]bool
	// Twins holds each set of tables that have one name in one FROM clause, as different schemas allow.
	Twins [][]*Source
	// Sources holds every source, if the alias of one repeats its table's name. Else it is nil.
	Sources []*Source
	// QuotedSibling is a trigger that FOLLOWS or PRECEDES names with a string. No shape holds a
	// string's value, so it has no name yet, and is not among the Objects.
	QuotedSibling *Object

	// Body is the body of the stored program that is being defined.
	Body lex.Span
	// Options is the place for table options in a CREATE TABLE that names no charset or collation, or 0.
	Options int
	// Subject is the schema of USE and database DDL.
	Subject *Object
	// Schema holds the options of CREATE and ALTER DATABASE.
	Schema SchemaOptions
	// Prepared is the statement name in PREPARE, EXECUTE and DEALLOCATE, in lower case.
	Prepared string
	// Argument is the text of PREPARE, EXECUTE IMMEDIATE and BINLOG.
	Argument lex.Span
	// Literal is set if Argument is a single string.
	Literal bool
	// Mode and Charset are the values that a SET gives its own session's SQL mode and client charset, or nil.
	Mode, Charset []lex.Token

	Replace     bool // CREATE OR REPLACE
	Begins      bool // CREATE TABLE … START TRANSACTION
	NeedsMode   bool // another SQL mode would give it another meaning, though the same tokens
	ChangesMode bool // it may change the SQL mode or the charset
	LocksRows   bool // FOR UPDATE
	SetsGTID    bool // it may set gtid_next
	ServerWide  bool // it acts on the server, its accounts or its files
	Account     bool // it changes users, roles or grants
	DynamicSQL  bool // its body runs SQL that is built at run time
	HidesNames  bool // it acts at once on tables that its text does not show

	written map[routing.Name]bool // every table-like name as spelled, in lower case
}

// Role is what a statement does to an object.
type Role uint8

// Changes reports whether the object's rows, definition or name may be different afterwards.
func (r Role) Changes() bool {
	return r == Write || r == Create || r == Drop || r == RenameFrom || r == RenameTo
}

// The roles.
const (
	Read    Role = iota
	Mention      // a bare function call, which may well be a built-in one
	Lock         // locks or maintains it, and changes no row
	Write        // changes its rows or its definition
	Create
	Drop
	RenameFrom
	RenameTo
	Privilege // GRANT or REVOKE on it
)

// Object is one place where a table, a stored program or a schema is named.
type Object struct {
	Kind routing.Kind
	Role Role
	// Name is the source name. Its Schema is empty if the name is bare and there is no default.
	Name routing.Name
	// SchemaSpan is empty for a bare name, and NameSpan for a schema.
	SchemaSpan, NameSpan lex.Span
	// Repeats holds the name in each further call of a Mention.
	Repeats []lex.Span
	// Within is the object whose schema a bare name is in; nil means the default schema.
	Within *Object
	// Events are what filters see of this write.
	Events []routing.Event
	// Parts counts the changes that an ALTER TABLE makes to it, and Columns says what they do to its columns.
	Parts   int
	Columns ColumnChange
	// Member is the object's place in a list that can do without it.
	Member lex.Span

	Table *Object // a trigger's table
	To    *Object // the new name, for RenameFrom

	// InScope is set if columns can be qualified by the table's own name.
	InScope bool
	// AliasAt is where an alias must keep the source name if the table is renamed, or 0.
	AliasAt int

	NoSchema    bool // its name cannot take a schema, and so must stay in that of Within
	Whole       bool // a schema, of which the statement takes all that the target has
	Invalid     bool // the server will refuse it, or made it up, so it has no schema and must stay as it is
	Deferred    bool // in a program's body, so not run now
	Conditional bool // IF EXISTS or IF NOT EXISTS
	Temporary   bool
	View        bool
	Sequence    bool // DROP SEQUENCE
	Series      bool // MariaDB makes up a table of this name, such as seq_1_to_9, unless there is a real one

	isCTE bool
}

// IsSchema reports whether the object is a schema.
func (o *Object) IsSchema() bool { return o.Name.Table == "" }

// Source is something that a query reads columns from.
type Source struct {
	// Name is the alias, or else the table's name.
	Name      string
	AliasSpan lex.Span
	// Table is nil for a derived table or a CTE.
	Table *Object

	scope   *scope
	hasTwin bool
}

// IsAlias reports whether the name is the statement's own rather than a table's.
func (s *Source) IsAlias() bool { return s.Table == nil || !s.AliasSpan.Empty() }

// RepeatsName reports whether a table's alias is its own name, as in orders AS orders.
func (s *Source) RepeatsName() bool {
	return s.Table != nil && s.IsAlias() && s.Name == s.Table.Name.Table
}

// Qualifier is the table part of a column reference, or a table named in a hint or a locking clause.
type Qualifier struct {
	SchemaSpan, NameSpan lex.Span
	// Column is what it qualifies; it is empty for a star, and outside expressions.
	Column string
	// Scopes holds what it may mean in each scope that knows its name, innermost
	// first. The server takes the first that has the column.
	Scopes [][]*Source
	// InHint is set where a wrong name costs only a hint, and no schema may be added.
	InHint bool
}

// Label is a select item that has no alias, and so is named after its own text.
type Label struct {
	lex.Span
	// InView is set if the name must be fit for a view's column.
	InView bool
	// List is where its select list starts, and Position counts from 1 in that list.
	List, Position int
}

// Constraint is one place where a foreign key or a CHECK is named.
type Constraint struct {
	lex.Span
	// Kinds holds both kinds after a mere CONSTRAINT.
	Kinds []routing.Kind
	Role  Role // Create, Drop or Write
	Name  string
	Table *Object
}

// SchemaCall is a call of DATABASE() or SCHEMA().
type SchemaCall struct {
	lex.Span
	// Within is the program whose schema it returns; nil means the default schema.
	Within *Object
}

// SchemaOptions are the options of CREATE and ALTER DATABASE.
type SchemaOptions struct {
	Charset, Collation lex.Span
	// Other is set if there is any option besides those two.
	Other bool
	// NameAt is where a name would go in an ALTER DATABASE that has none.
	NameAt int
}
