package plan

import (
	"iter"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Routes says where the names of one statement go, and how its text must change for that.
type Routes struct {
	Bindings    []*Binding
	Constraints []Constraint
	Edits       []Edit             // in order
	Rules       []int              // those that applied, each once
	Reply       *Reply             // nil unless the rows of the answer hold names
	Derived     []find.CatalogRead // the tables of information_schema that were replaced
	Aliases     map[string]string  // the client's, by those sent in their place
	IndexFixes  []IndexFix
	Notices     []string // for the operator

	Skip     bool           // a filter drops the whole statement
	Filtered []routing.Name // what filters drop, of the whole or of a list
	// DropsNothing is set for a DROP DATABASE of a source that does not exist.
	DropsNothing bool
	nonASCII     bool // an edit depends on the client's charset
	// Undropped holds the tables, views, programs and schemas whose DROP a filter skips.
	Undropped []*find.Object
}

// Binding is an object with its target.
type Binding struct {
	*find.Object
	Target routing.Name
	Rule   int
	// Untracked is set if the ledger has nothing to do with it: it is a schema, or in an exempt one.
	Untracked bool
	// Guarded is set for a program in a schema whose tables are renamed in place, beside the originals.
	Guarded bool
	// series is set for a table that MariaDB makes up from its name, and that is the same in every schema.
	series bool
}

// Constraint is a foreign key or CHECK that a statement names.
type Constraint struct {
	Role  find.Role
	Entry routing.Entry
	Table routing.Name // on the target
	// Generated is set for a name that follows its table's, and so needs no entry.
	Generated bool

	at      int  // where it is in the statement
	unnamed bool // the statement gives it no name
}

// Reply says what must be done to the rows of an answer.
// Only statements that cannot return a table's rows have one.
type Reply struct {
	Kind ReplyKind
	// About is the object that is shown. For OpenTables only its source schema is set, if the statement names one.
	About catalog.Pair
	// Column is where a row of PerTable has its schema, which its table follows.
	Column int
	// Defaults is the charset clause for CreateDatabase.
	Defaults string
	// Matches is the LIKE of OpenTables.
	Matches func(name string) bool
}

// ReplyKind sorts answers by where they hold names.
type ReplyKind uint8

// The kinds of reply.
const (
	Report ReplyKind = iota // CHECK TABLE and its like
	Explain
	Warnings
	Index
	Columns
	PerTable
	OpenTables
	CreateObject
	CreateDatabase
)

// Uses yields the objects that the statement names, for the ledger.
func (r *Routes) Uses() iter.Seq[routing.Use] {
	return func(yield func(routing.Use) bool) {
		for _, b := range r.Bindings {
			if !b.Untracked && !yield(routing.Use{Kind: b.Kind, Source: b.Name, Target: b.Target}) {
				return
			}
		}
	}
}

// Subject returns the first name in the statement, for messages.
func (r *Routes) Subject() string {
	if len(r.Bindings) == 0 {
		return "the statement"
	}
	return r.Bindings[0].Name.String()
}

func (r *Routes) renameAlias(written, sent string) {
	if r.Aliases == nil {
		r.Aliases = map[string]string{}
	}
	r.Aliases[sent] = written
}

// Pair returns the binding's two names.
func (b *Binding) Pair() catalog.Pair {
	return catalog.Pair{Kind: b.Kind, Source: b.Name, Target: b.Target}
}

// Names returns the way back from target names, for some statements of a connection.
func Names(conn *state.Conn, statements ...*Routes) *catalog.Names {
	names := &catalog.Names{Router: conn.Router(), Ledger: conn.Rules().Owners, FoldCase: conn.Dialect.FoldCase}
	seen := map[*Routes]bool{nil: true}
	for _, r := range statements {
		if seen[r] {
			continue
		}
		seen[r] = true
		for _, b := range r.Bindings {
			names.Pairs = append(names.Pairs, b.Pair())
		}
		for _, c := range r.Constraints {
			names.Pairs = append(names.Pairs,
				catalog.Pair{Kind: c.Entry.Kind, Source: c.Entry.Source, Target: c.Entry.Target})
		}
	}
	if conn.Schema != "" {
		names.Pairs = append(names.Pairs, catalog.SchemaPair(conn.Schema, conn.TargetSchema))
	}
	return names
}
