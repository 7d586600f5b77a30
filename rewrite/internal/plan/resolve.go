package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// errUnstable ends the search for routes that could be cached.
var errUnstable = errors.New("the routes depend on more than the shape")

// resolver works out the routes of one statement. It keeps its first error.
type resolver struct {
	conn   *state.Conn
	server *lookup.Server
	cache  *Cache
	st     *Statement
	found  *find.Statement

	routes   *Routes
	bound    map[*find.Object]*Binding
	left     map[*find.Object]bool // out of a list, by a filter
	names    namer
	compared map[int]bool // the starts of the comparisons whose values were routed
	// stable is set if the result is to be cached, so that nothing may be asked of the ledger or the target.
	stable bool
	err    error
}

func (p *Planner) resolve(st *Statement, stable bool) (*Routes, error) {
	rs := &resolver{
		conn: p.conn, server: p.server, cache: p.Cache, st: st, found: st.Plan.Found,
		routes: &Routes{}, bound: map[*find.Object]*Binding{}, compared: map[int]bool{}, stable: stable,
		names: namer{conn: p.conn, server: p.server},
	}
	if p.conn.Router().Filters() {
		rs.left = applyFilters(rs)
	}
	stages := []func(){
		rs.objects, rs.checkDistinct, rs.qualifiers, rs.schemaCalls, rs.definitions, rs.listings,
		rs.storedReads, rs.quoteAfterDots, rs.labels,
	}
	for _, stage := range stages {
		if rs.err == nil && !rs.routes.Skip {
			stage()
		}
	}
	sortEdits(rs.routes.Edits)
	return rs.routes, rs.err
}

// objects routes each table, program and schema that the statement names.
func (rs *resolver) objects() {
	for _, o := range slices.Concat(rs.found.Objects, rs.quotedSibling()) {
		if b := rs.bind(o); b != nil && rs.err == nil {
			rs.routes.Bindings = append(rs.routes.Bindings, b)
			rs.rename(b)
		}
	}
}

func (rs *resolver) notice(format string, args ...any) {
	rs.routes.Notices = append(rs.routes.Notices, fmt.Sprintf(format, args...))
}

func (rs *resolver) fail(err error) {
	if rs.err == nil {
		rs.err = err
	}
}

// mayConsult reports whether the ledger and the target may be asked.
func (rs *resolver) mayConsult() bool {
	if rs.stable {
		rs.fail(errUnstable)
	}
	return rs.err == nil
}

// bind returns an object with its target, or nil if there is nothing to route.
func (rs *resolver) bind(o *find.Object) *Binding {
	if b, ok := rs.bound[o]; ok || rs.left[o] {
		return b
	}
	if o.Name.Schema == "" {
		rs.withoutSchema(o)
		return nil
	}
	b := &Binding{Object: o}
	rs.bound[o] = b
	var err error
	switch {
	case o.IsSchema():
		b.Target.Schema, err = rs.schemaTarget(o)
	case o.Kind == routing.KindTable:
		b.Target, b.Rule, err = rs.conn.Router().Route(o.Name)
		if err == nil && rs.readsSeries(b) {
			b.Target.Table, b.series = o.Name.Table, true
		}
	case o.Kind == routing.KindTrigger:
		b.Target, err = rs.triggerTarget(o)
	default:
		b.Target, b.Guarded, err = rs.routineTarget(o)
	}
	rs.fail(err)
	b.Untracked = o.IsSchema() || rs.conn.Router().IsExempt(b.Target.Schema)
	if b.Rule != 0 && !slices.Contains(rs.routes.Rules, b.Rule) {
		rs.routes.Rules = append(rs.routes.Rules, b.Rule)
	}
	return b
}

// readsSeries reports whether a name such as seq_1_to_9 is read, and no real table has been routed under it.
func (rs *resolver) readsSeries(b *Binding) bool {
	if !b.Series || b.Role != find.Read || !rs.mayConsult() {
		return false
	}
	if _, known := rs.conn.Rules().Owners.Find(b.Kind, b.Name); known || rs.conn.Temporaries.Has(b.Kind, b.Target) {
		return false
	}
	if b.Target.Table == b.Name.Table {
		return true
	}
	existing, err := rs.server.List(b.Kind, b.Target)
	rs.fail(err)
	return len(existing) == 0
}

// withoutSchema deals with a bare name when the source has no default schema.
func (rs *resolver) withoutSchema(o *find.Object) {
	switch {
	case o.Role == find.Mention, o.Invalid:
	case rs.conn.TargetSchema != "": // else the target says this itself
		rs.fail(refusal.NoSchema())
	case rs.server.Offline() && !o.IsSchema() && rs.mayConsult():
		rs.notice("%s has no schema and there is no default one, so it stays as it is", o.Name.Table)
	}
	rs.bound[o] = nil
}

// realBase returns the schema in which the target will look for a bare name.
func (rs *resolver) realBase(within *find.Object) string {
	if within == nil {
		return rs.conn.TargetSchema
	}
	if b := rs.bind(within); b != nil {
		return b.Target.Schema
	}
	return ""
}

// rename adds the edits that make an object's name mean its target.
func (rs *resolver) rename(b *Binding) {
	source, target := b.Name, b.Target
	isSibling := b.Table != nil && b.Role == find.Read // FOLLOWS takes no schema
	isRoutedTable := b.Kind == routing.KindTable && source != target
	switch {
	case b.IsSchema() && b.SchemaSpan.Empty():
	case b.Role == find.Mention && !rs.needsSchema(b):
	case b.NoSchema && target.Schema != rs.realBase(b.Within):
		rs.fail(fmt.Errorf("%w: %s routes to another schema than %s, and the statement cannot move a table; "+
			"use a name that routes to %s, and rename the table afterwards",
			routing.ErrTableRoutingFailed, source, b.Within.Name, rs.realBase(b.Within)))
	case b.NoSchema:
		rs.replaceName(b.NameSpan, source.Table, target.Table)
	case isRoutedTable && !b.SchemaSpan.Empty() && !b.IsSchema():
		rs.replace(b.SchemaSpan, sqltext.Identifier(target.Schema))
		rs.replace(b.NameSpan, sqltext.Identifier(target.Table))
	case !b.SchemaSpan.Empty() || isSibling:
		rs.replaceName(b.SchemaSpan, source.Schema, target.Schema)
		rs.replaceName(b.NameSpan, source.Table, target.Table)
	case isRoutedTable || target.Schema != rs.realBase(b.Within):
		qualified := sqltext.Name(target)
		rs.replace(b.NameSpan, qualified)
		for _, call := range b.Repeats {
			rs.replace(call, qualified)
		}
	default:
		rs.replaceName(b.NameSpan, source.Table, target.Table)
	}
	if b.AliasAt != 0 && source.Table != target.Table {
		rs.insert(b.AliasAt, " AS "+sqltext.Identifier(source.Table))
	}
}

func (rs *resolver) replaceName(span lex.Span, source, target string) {
	if source != target && !span.Empty() {
		rs.replace(span, sqltext.Identifier(target))
	}
}

// checkDistinct refuses two sources of one target in a statement, even if the ledger knows neither.
func (rs *resolver) checkDistinct() {
	sources := map[routing.Name]routing.Name{}
	for _, b := range rs.routes.Bindings {
		if b.Kind != routing.KindTable || b.IsSchema() || b.series || b.Role == find.RenameFrom ||
			b.Role == find.RenameTo {
			continue
		}
		if other, ok := sources[b.Target]; ok && other != b.Name {
			rs.fail(refusal.SameTarget(other, b.Name, b.Target))
		}
		sources[b.Target] = b.Name
	}
}

// schemaCalls makes DATABASE() return the source's name.
func (rs *resolver) schemaCalls() {
	for _, call := range rs.found.SchemaCalls {
		source := rs.conn.Schema
		if call.Within != nil {
			source = call.Within.Name.Schema
		}
		switch {
		case source == rs.realBase(call.Within):
		case source == "":
			rs.replace(call.Span, "CONVERT(NULL USING utf8mb4)")
		default: // the call stays, to give the value its collation
			rs.replace(call.Span, "IF(TRUE, "+sqltext.String(source)+", DATABASE())")
		}
	}
}
