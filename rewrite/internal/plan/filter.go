package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// filter decides whether a statement is skipped, loses members of a list, or must be refused.
type filter struct {
	conn   *state.Conn
	server *lookup.Server
	st     *Statement
	found  *find.Statement
	routes *Routes
	out    filterOutput
	left   map[*find.Object]bool
}

// filterOutput is the part of the resolver that a filter uses.
type filterOutput interface {
	mayConsult() bool
	fail(error)
	notice(format string, args ...any)
	insert(at int, text string)
	erase(lex.Span)
}

// applyFilters returns the objects that are left out of the statement's list.
func applyFilters(rs *resolver) map[*find.Object]bool {
	f := filter{conn: rs.conn, server: rs.server, st: rs.st, found: rs.found, routes: rs.routes, out: rs}
	if f.found.Account {
		f.account()
	} else {
		f.objects()
	}
	return f.left
}

func (f *filter) objects() {
	var ddl [][]byte // the forms that ignore-sql is tried on
	if f.found.Kind != find.Plain {
		ddl = [][]byte{f.st.Text(), f.tidyText()}
	}
	var kept, dropped []*find.Object
	for _, o := range f.found.Objects {
		isWrite := len(o.Events) > 0 || o.Role == find.Lock
		runsLater := o.Deferred && f.found.Verb != "BLOCK"
		switch {
		case !isWrite || runsLater || o.Name.Schema == "":
		case f.ignores(o, ddl):
			dropped = append(dropped, o)
			f.routes.Filtered = append(f.routes.Filtered, o.Name)
			f.checkColumnsStay(o)
			if o.Role == find.Drop && f.conn.Router().InScope(f.filteredName(o)) {
				f.routes.Undropped = append(f.routes.Undropped, o)
			}
		default:
			kept = append(kept, o)
			f.checkStaysProtected(o)
			f.allowForSkippedTrigger(o)
		}
	}
	switch {
	case len(dropped) == 0:
	case dropped[0].Deferred:
		f.out.fail(fmt.Errorf("%w: the block writes to %s, which is filtered; send its statements one by one",
			refusal.ErrCannotFilter, dropped[0].Name))
	case len(kept) == 0:
		f.routes.Skip = true
	case dropped[0].Member.Empty():
		f.out.fail(fmt.Errorf("%w: the statement may write to %s, which is kept, and %s, which is filtered; "+
			"write to them in separate statements, or qualify the columns that it sets",
			refusal.ErrCannotFilter, kept[0].Name, dropped[0].Name))
	default:
		f.leaveOut(dropped)
	}
}

// tidyText returns the statement without its comments, and with at most one space between tokens.
func (f *filter) tidyText() (text []byte) {
	lexer, end := lex.NewLexer(f.st.Shape.Text(), &f.conn.Dialect), 0
	for token := lexer.At(0); token.Kind != lex.EOF; token = lexer.At(end) {
		if len(text) > 0 && token.Start > end {
			text = append(text, ' ')
		}
		text, end = append(text, f.st.Shape.Source(token.Span)...), token.End
	}
	return text
}

// ignores reports whether filters drop what the statement does to one object.
func (f *filter) ignores(o *find.Object, ddl [][]byte) bool {
	router, name := f.conn.Router(), f.filteredName(o)
	if o.Temporary {
		return false
	}
	if o.To != nil && o.Kind == routing.KindTable && !router.InScope(o.Name) && router.InScope(o.To.Name) {
		f.out.fail(fmt.Errorf("%w: renaming %s to %s would bring a table that was never copied into scope; "+
			"add it to [filter] rules", refusal.ErrCannotFilter, o.Name, o.To.Name))
	}
	ignored := 0
	for _, event := range o.Events {
		if router.Ignores(name, event) {
			ignored++
		}
	}
	byText := slices.ContainsFunc(ddl, func(text []byte) bool { return router.IgnoresSQL(name, text) })
	whole := !router.InScope(name) || ignored > 0 && ignored == len(o.Events) || byText ||
		o.Parts > 1 && router.Ignores(name, routing.EventMultiSchemaChange)
	if !whole && ignored == 0 || !f.out.mayConsult() || f.isTemporary(o) {
		return false
	}
	if !whole {
		f.out.fail(fmt.Errorf("%w: only a part of this change to %s is filtered; make each part a statement of its own",
			refusal.ErrCannotFilter, o.Name))
	}
	return true
}

// removals are the events that an archive ignores in order to keep rows.
var removals = []routing.Event{
	routing.EventDelete, routing.EventTruncateTable, routing.EventDropTable,
	routing.EventDropPartition, routing.EventTruncatePartition,
}

// checkStaysProtected refuses a rename after which the rows that a filter has kept could be removed.
func (f *filter) checkStaysProtected(o *find.Object) {
	if o.To == nil || o.Kind != routing.KindTable {
		return
	}
	for _, event := range removals {
		router := f.conn.Router()
		if router.Ignores(o.Name, event) && !router.Ignores(o.To.Name, event) && !f.isTemporary(o) {
			f.out.fail(fmt.Errorf("%w: renaming %s to %s would take its rows from under the filter that ignores %q; "+
				"add the new name to that filter's matcher", refusal.ErrCannotFilter, o.Name, o.To.Name, event))
		}
	}
}

// allowForSkippedTrigger lets DROP TRIGGER pass if the trigger may never have been created,
// its table being out of scope.
func (f *filter) allowForSkippedTrigger(o *find.Object) {
	if o.Kind != routing.KindTrigger || o.Role != find.Drop || o.Conditional ||
		f.conn.Router().WhollyInScope(o.Name.Schema) || !f.out.mayConsult() {
		return
	}
	if _, known := f.conn.Rules().Owners.Find(o.Kind, o.Name); !known {
		f.out.insert(cmp.Or(o.SchemaSpan, o.NameSpan).Start, " IF EXISTS ")
	}
}

// filteredName returns the name that filters see: a trigger's table, and a routine's or event's schema.
func (f *filter) filteredName(o *find.Object) routing.Name {
	switch {
	case o.Kind == routing.KindTable:
		return o.Name
	case o.Table != nil:
		return o.Table.Name
	}
	entry, _ := f.conn.Rules().Owners.Find(o.Kind, o.Name)
	return routing.Name{Schema: o.Name.Schema, Table: entry.Parent}
}

// isTemporary reports whether a name means a temporary table. Those are the session's own, and never filtered.
func (f *filter) isTemporary(o *find.Object) bool {
	target, _, err := f.conn.Router().Route(o.Name)
	if err != nil {
		return false
	}
	temporary, err := f.server.MeansTemporary(f.found.Verb, o, target)
	f.out.fail(err)
	return temporary
}

// leaveOut removes members from the statement's list, each with one comma.
func (f *filter) leaveOut(dropped []*find.Object) {
	f.left = map[*find.Object]bool{}
	for _, o := range dropped {
		f.left[o], f.left[o.To] = true, true
	}
	members := slices.DeleteFunc(slices.Clone(f.found.Objects), func(o *find.Object) bool { return o.Member.Empty() })
	keptOne := false
	for i, o := range members {
		switch {
		case !f.left[o]:
			keptOne = true
		case keptOne:
			f.out.erase(lex.Span{Start: members[i-1].Member.End, End: o.Member.End})
		default:
			f.out.erase(lex.Span{Start: o.Member.Start, End: members[i+1].Member.Start})
		}
	}
}
