package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
	"github.com/tableroute/tableroute/routing"
)

// filter decides whether the statement is skipped, loses members of a list, or must be refused.
func (rs *resolver) filter() {
	if !rs.conn.Router().Filters() {
		return
	}
	if rs.found.Account {
		rs.filterAccount()
		return
	}
	var ddl [][]byte // the forms that ignore-sql is tried on
	if rs.found.Kind != find.Plain {
		ddl = [][]byte{rs.st.Text(), rs.tidyText()}
	}
	var kept, dropped []*find.Object
	for _, o := range rs.found.Objects {
		isWrite := len(o.Events) > 0 || o.Role == find.Lock
		runsLater := o.Deferred && rs.found.Verb != "BLOCK"
		switch {
		case !isWrite || runsLater || o.Name.Schema == "":
		case rs.ignores(o, ddl):
			dropped = append(dropped, o)
			rs.routes.Filtered = append(rs.routes.Filtered, o.Name)
			rs.checkColumnsStay(o)
			if o.Role == find.Drop && rs.conn.Router().InScope(rs.filteredName(o)) {
				rs.routes.Undropped = append(rs.routes.Undropped, o)
			}
		default:
			kept = append(kept, o)
			rs.checkStaysProtected(o)
			rs.allowForSkippedTrigger(o)
		}
	}
	switch {
	case len(dropped) == 0:
	case dropped[0].Deferred:
		rs.fail(fmt.Errorf("%w: the block writes to %s, which is filtered; send its statements one by one",
			refusal.ErrCannotFilter, dropped[0].Name))
	case len(kept) == 0:
		rs.routes.Skip = true
	case dropped[0].Member.Empty():
		rs.fail(fmt.Errorf("%w: the statement may write to %s, which is kept, and %s, which is filtered; "+
			"write to them in separate statements, or qualify the columns that it sets",
			refusal.ErrCannotFilter, kept[0].Name, dropped[0].Name))
	default:
		rs.leaveOut(dropped)
	}
}

// tidyText returns the statement without its comments, and with at most one space between tokens.
func (rs *resolver) tidyText() (text []byte) {
	lexer, end := lex.NewLexer(rs.st.Shape.Text(), &rs.conn.Dialect), 0
	for token := lexer.At(0); token.Kind != lex.EOF; token = lexer.At(end) {
		if len(text) > 0 && token.Start > end {
			text = append(text, ' ')
		}
		text, end = append(text, rs.st.Shape.Source(token.Span)...), token.End
	}
	return text
}

// ignores reports whether filters drop what the statement does to one object.
func (rs *resolver) ignores(o *find.Object, ddl [][]byte) bool {
	router, name := rs.conn.Router(), rs.filteredName(o)
	if o.Temporary {
		return false
	}
	if o.To != nil && o.Kind == routing.KindTable && !router.InScope(o.Name) && router.InScope(o.To.Name) {
		rs.fail(fmt.Errorf("%w: renaming %s to %s would bring a table that was never copied into scope; "+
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
	if !whole && ignored == 0 || !rs.mayConsult() || rs.isTemporary(o) {
		return false
	}
	if !whole {
		rs.fail(fmt.Errorf("%w: only a part of this change to %s is filtered; make each part a statement of its own",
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
func (rs *resolver) checkStaysProtected(o *find.Object) {
	if o.To == nil || o.Kind != routing.KindTable {
		return
	}
	for _, event := range removals {
		router := rs.conn.Router()
		if router.Ignores(o.Name, event) && !router.Ignores(o.To.Name, event) && !rs.isTemporary(o) {
			rs.fail(fmt.Errorf("%w: renaming %s to %s would take its rows from under the filter that ignores %q; "+
				"add the new name to that filter's matcher", refusal.ErrCannotFilter, o.Name, o.To.Name, event))
		}
	}
}

// allowForSkippedTrigger lets DROP TRIGGER pass if the trigger may never have been created,
// its table being out of scope.
func (rs *resolver) allowForSkippedTrigger(o *find.Object) {
	if o.Kind != routing.KindTrigger || o.Role != find.Drop || o.Conditional ||
		rs.conn.Router().WhollyInScope(o.Name.Schema) || !rs.mayConsult() {
		return
	}
	if _, known := rs.conn.Rules().Owners.Find(o.Kind, o.Name); !known {
		rs.insert(cmp.Or(o.SchemaSpan, o.NameSpan).Start, " IF EXISTS ")
	}
}

// filteredName returns the name that filters see: a trigger's table, and a routine's or event's schema.
func (rs *resolver) filteredName(o *find.Object) routing.Name {
	switch {
	case o.Kind == routing.KindTable:
		return o.Name
	case o.Table != nil:
		return o.Table.Name
	}
	entry, _ := rs.conn.Rules().Owners.Find(o.Kind, o.Name)
	return routing.Name{Schema: o.Name.Schema, Table: entry.Parent}
}

// isTemporary reports whether a name means a temporary table. Those are the session's own, and never filtered.
func (rs *resolver) isTemporary(o *find.Object) bool {
	target, _, err := rs.conn.Router().Route(o.Name)
	if err != nil {
		return false
	}
	temporary, err := rs.server.MeansTemporary(rs.found.Verb, o, target)
	rs.fail(err)
	return temporary
}

// leaveOut removes members from the statement's list, each with one comma.
func (rs *resolver) leaveOut(dropped []*find.Object) {
	rs.left = map[*find.Object]bool{}
	for _, o := range dropped {
		rs.left[o], rs.left[o.To] = true, true
	}
	members := slices.DeleteFunc(slices.Clone(rs.found.Objects), func(o *find.Object) bool { return o.Member.Empty() })
	keptOne := false
	for i, o := range members {
		switch {
		case !rs.left[o]:
			keptOne = true
		case keptOne:
			rs.erase(lex.Span{Start: members[i-1].Member.End, End: o.Member.End})
		default:
			rs.erase(lex.Span{Start: o.Member.Start, End: members[i+1].Member.Start})
		}
	}
}
