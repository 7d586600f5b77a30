package rewrite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// routes says where the names of one statement go, and how its text must change for that.
type routes struct {
	bindings    []*binding
	constraints []constraintBinding
	edits       []edit             // in order
	rules       []int              // those that applied, each once
	reply       reply              // nil unless the rows of the answer hold names
	derived     []find.CatalogRead // the tables of information_schema that were replaced
	aliases     map[string]string  // the client's, by those sent in their place

	skip     bool           // a filter drops the whole statement
	filtered []routing.Name // what filters drop, of the whole or of a list
	nonASCII bool           // an edit depends on the client's charset
}

// binding is an object with its target.
type binding struct {
	*find.Object
	target routing.Name
	rule   int
	// guarded is set for a program in a schema that also holds production's.
	guarded bool
	// series is set for a table that MariaDB makes up from its name, and that is the same in every schema.
	series bool
}

// subject returns the first name in the statement, for messages.
func (r *routes) subject() string {
	if len(r.bindings) == 0 {
		return "the statement"
	}
	return r.bindings[0].Name.String()
}

// errUnstable ends the search for routes that could be cached.
var errUnstable = errors.New("the routes depend on more than the shape")

// planner works out the routes of the statement in its session's shape. It keeps its first error.
type planner struct {
	*Session
	found  *find.Statement
	routes *routes
	bound  map[*find.Object]*binding
	left   map[*find.Object]bool // out of a list, by a filter
	// stable is set if the result is to be cached, so that nothing may be asked of the ledger or the target.
	stable bool
	err    error
}

// stableRoutes returns nil unless the routes follow from the shape and the rules alone.
func (s *Session) stableRoutes(found *find.Statement) *routes {
	r, err := s.resolve(found, nil, true)
	if err != nil {
		return nil
	}
	return r
}

func (s *Session) routesOf(p *plan, sql []byte) (*routes, error) {
	if p.routes != nil {
		return p.routes, nil
	}
	if p.found.Kind != find.Plain && p.found.Kind != find.Execute && p.found.Kind != find.Binlog {
		if err := s.rewriter.ledger.Refresh(); err != nil {
			return nil, err
		}
	}
	return s.resolve(p.found, sql[:s.shape.End], false)
}

func (s *Session) resolve(found *find.Statement, sql []byte, stable bool) (*routes, error) {
	pl := &planner{Session: s, found: found, routes: &routes{}, bound: map[*find.Object]*binding{}, stable: stable}
	if pl.filter(sql); pl.routes.skip || pl.err != nil {
		return pl.routes, pl.err
	}
	for _, o := range slices.Concat(found.Objects, pl.quotedSibling()) {
		if b := pl.bind(o); b != nil && pl.err == nil {
			pl.routes.bindings = append(pl.routes.bindings, b)
			pl.rename(b)
		}
	}
	for _, stage := range []func(){pl.checkDistinct, pl.qualifiers, pl.schemaCalls, pl.definitions, pl.listings, pl.quoteAfterDots, pl.labels} {
		if pl.err == nil {
			stage()
		}
	}
	sortEdits(pl.routes.edits)
	return pl.routes, pl.err
}

func (pl *planner) fail(err error) {
	if pl.err == nil {
		pl.err = err
	}
}

// mayConsult reports whether the ledger and the target may be asked.
func (pl *planner) mayConsult() bool {
	if pl.stable {
		pl.fail(errUnstable)
	}
	return pl.err == nil
}

// bind returns an object with its target, or nil if there is nothing to route.
func (pl *planner) bind(o *find.Object) *binding {
	if b, ok := pl.bound[o]; ok || pl.left[o] {
		return b
	}
	if o.Name.Schema == "" {
		pl.withoutSchema(o)
		return nil
	}
	b := &binding{Object: o}
	pl.bound[o] = b
	var err error
	switch {
	case o.IsSchema():
		b.target.Schema, err = pl.schemaTarget(o)
	case o.Kind == routing.KindTable:
		b.target, b.rule, err = pl.router().Route(o.Name)
		if err == nil && pl.readsSeries(b) {
			b.target.Table, b.series = o.Name.Table, true
		}
	case o.Kind == routing.KindTrigger:
		b.target, err = pl.triggerTarget(o)
	default:
		b.target, b.guarded, err = pl.routineTarget(o)
	}
	pl.fail(err)
	if b.rule != 0 && !slices.Contains(pl.routes.rules, b.rule) {
		pl.routes.rules = append(pl.routes.rules, b.rule)
	}
	return b
}

// readsSeries reports whether a name such as seq_1_to_9 is read, and no real table has been routed under it.
func (pl *planner) readsSeries(b *binding) bool {
	if !b.Series || b.Role != find.Read || !pl.mayConsult() {
		return false
	}
	if _, known := pl.rewriter.ledger.Find(b.Kind, b.Name); known || pl.temporary.lists(b) {
		return false
	}
	if pl.offline() || b.target.Table == b.Name.Table {
		return true
	}
	existing, err := pl.list(b.Kind, b.target)
	pl.fail(err)
	return len(existing) == 0
}

// withoutSchema deals with a bare name when the source has no default schema.
func (pl *planner) withoutSchema(o *find.Object) {
	switch {
	case o.Role == find.Mention, o.Invalid:
	case pl.realSchema != "": // else the target says this itself
		pl.fail(errNoSchema())
	case pl.offline() && !o.IsSchema() && pl.mayConsult():
		pl.notice("%s has no schema and there is no default one, so it stays as it is", o.Name.Table)
	}
	pl.bound[o] = nil
}

// realBase returns the schema in which the target will look for a bare name.
func (pl *planner) realBase(within *find.Object) string {
	if within == nil {
		return pl.realSchema
	}
	if b := pl.bind(within); b != nil {
		return b.target.Schema
	}
	return ""
}

// rename adds the edits that make an object's name mean its target.
func (pl *planner) rename(b *binding) {
	source, target := b.Name, b.target
	isSibling := b.Table != nil && b.Role == find.Read // FOLLOWS takes no schema
	isRoutedTable := b.Kind == routing.KindTable && source != target
	switch {
	case b.IsSchema() && b.SchemaSpan.Empty():
	case b.Role == find.Mention && !pl.needsSchema(b):
	case isRoutedTable && !b.SchemaSpan.Empty() && !b.IsSchema():
		pl.replace(b.SchemaSpan, sqltext.Identifier(target.Schema))
		pl.replace(b.NameSpan, sqltext.Identifier(target.Table))
	case !b.SchemaSpan.Empty() || isSibling:
		pl.replaceName(b.SchemaSpan, source.Schema, target.Schema)
		pl.replaceName(b.NameSpan, source.Table, target.Table)
	case isRoutedTable || target.Schema != pl.realBase(b.Within):
		qualified := sqltext.Qualified(target.Schema, target.Table)
		pl.replace(b.NameSpan, qualified)
		for _, call := range b.Repeats {
			pl.replace(call, qualified)
		}
	default:
		pl.replaceName(b.NameSpan, source.Table, target.Table)
	}
	if b.AliasAt != 0 && source.Table != target.Table {
		pl.insert(b.AliasAt, " AS "+sqltext.Identifier(source.Table))
	}
}

func (pl *planner) replaceName(span lex.Span, source, target string) {
	if source != target && !span.Empty() {
		pl.replace(span, sqltext.Identifier(target))
	}
}

// checkDistinct refuses two sources of one target in a statement, even if the ledger knows neither.
func (pl *planner) checkDistinct() {
	sources := map[routing.Name]routing.Name{}
	for _, b := range pl.routes.bindings {
		if b.Kind != routing.KindTable || b.IsSchema() || b.series || b.Role == find.RenameFrom || b.Role == find.RenameTo {
			continue
		}
		if other, ok := sources[b.target]; ok && other != b.Name {
			pl.fail(errSameTarget(other, b.Name, b.target))
		}
		sources[b.target] = b.Name
	}
}

func errSameTarget(first, second, target routing.Name) error {
	return fmt.Errorf("%w: %s and %s both route to %s; add {schema} to target-table",
		routing.ErrTableRouteConflict, second, first, target)
}

// schemaCalls makes DATABASE() return the source's name.
func (pl *planner) schemaCalls() {
	for _, call := range pl.found.SchemaCalls {
		source := pl.schema
		if call.Within != nil {
			source = call.Within.Name.Schema
		}
		switch {
		case source == pl.realBase(call.Within):
		case source == "":
			pl.replace(call.Span, "CONVERT(NULL USING utf8mb4)")
		default: // the call stays, to give the value its collation
			pl.replace(call.Span, "IF(TRUE, "+sqltext.String(source)+", DATABASE())")
		}
	}
}

func errNoSchema() error { return mysql.NewDefaultError(mysql.ER_NO_DB_ERROR) }
