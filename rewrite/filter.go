package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lex"
	"github.com/tableroute/tableroute/routing"
)

// filter decides whether the statement is skipped, loses members of a list, or must be refused.
func (pl *planner) filter(sql []byte) {
	if !pl.router().Filters() {
		return
	}
	var kept, dropped []*find.Object
	for _, o := range pl.found.Objects {
		isWrite := len(o.Events) > 0 || o.Role == find.Lock
		runsLater := o.Deferred && pl.found.Verb != "BLOCK"
		switch {
		case !isWrite || runsLater || o.Name.Schema == "":
		case pl.ignores(o, sql):
			dropped = append(dropped, o)
			pl.routes.filtered = append(pl.routes.filtered, o.Name)
		default:
			kept = append(kept, o)
		}
	}
	switch {
	case len(dropped) == 0:
	case dropped[0].Deferred:
		pl.fail(fmt.Errorf("%w: the block writes to %s, which is filtered; send its statements one by one",
			ErrCannotFilter, dropped[0].Name))
	case len(kept) == 0:
		pl.routes.skip = true
	case dropped[0].Member.Empty():
		pl.fail(fmt.Errorf("%w: the statement may write to %s, which is kept, and %s, which is filtered; "+
			"write to them in separate statements, or qualify the columns that it sets", ErrCannotFilter, kept[0].Name, dropped[0].Name))
	default:
		pl.leaveOut(dropped)
	}
}

// ignores reports whether filters drop what the statement does to one object.
func (pl *planner) ignores(o *find.Object, sql []byte) bool {
	router, name := pl.router(), pl.filteredName(o)
	if o.Temporary {
		return false
	}
	if o.To != nil && o.Kind == routing.KindTable && !router.InScope(o.Name) && router.InScope(o.To.Name) {
		pl.fail(fmt.Errorf("%w: renaming %s to %s would bring a table that was never copied into scope; "+
			"add it to [filter] rules", ErrCannotFilter, o.Name, o.To.Name))
	}
	ignored := 0
	for _, event := range o.Events {
		if router.Ignores(name, event) {
			ignored++
		}
	}
	isDDL := pl.found.Kind != find.Plain
	whole := !router.InScope(name) || ignored > 0 && ignored == len(o.Events) || isDDL && router.IgnoresSQL(name, sql) ||
		len(o.Events) > 1 && pl.found.Verb == "ALTER" && router.Ignores(name, routing.EventMultiSchemaChange)
	if !whole && ignored == 0 || !pl.mayConsult() || pl.isTemporary(o) {
		return false
	}
	if !whole {
		pl.fail(fmt.Errorf("%w: only a part of this change to %s is filtered; make each part a statement of its own",
			ErrCannotFilter, o.Name))
	}
	return true
}

// filteredName returns the name that filters see: a trigger's table, and a routine's or event's schema.
func (pl *planner) filteredName(o *find.Object) routing.Name {
	switch {
	case o.Kind == routing.KindTable:
		return o.Name
	case o.Table != nil:
		return o.Table.Name
	}
	entry, _ := pl.rewriter.ledger.Find(o.Kind, o.Name)
	return routing.Name{Schema: o.Name.Schema, Table: entry.Parent}
}

// isTemporary reports whether a name means a temporary table. Those are the session's own, and never filtered.
func (pl *planner) isTemporary(o *find.Object) bool {
	target, _, err := pl.router().Route(o.Name)
	if err != nil {
		return false
	}
	temporary, err := pl.meansTemporary(pl.found, &binding{Object: o, target: target})
	pl.fail(err)
	return temporary
}

// leaveOut removes members from the statement's list, each with one comma.
func (pl *planner) leaveOut(dropped []*find.Object) {
	pl.left = map[*find.Object]bool{}
	for _, o := range dropped {
		pl.left[o], pl.left[o.To] = true, true
	}
	members := slices.DeleteFunc(slices.Clone(pl.found.Objects), func(o *find.Object) bool { return o.Member.Empty() })
	keptOne := false
	for i, o := range members {
		switch {
		case !pl.left[o]:
			keptOne = true
		case keptOne:
			pl.erase(lex.Span{Start: members[i-1].Member.End, End: o.Member.End})
		default:
			pl.erase(lex.Span{Start: o.Member.Start, End: members[i+1].Member.Start})
		}
	}
}

// noteFiltered counts a filtered write, and says so the first time for each table.
func (s *Session) noteFiltered(names []routing.Name) {
	if len(names) > 0 {
		s.rewriter.skipped.Add(1)
	}
	for _, name := range names {
		if _, again := s.rewriter.reported.LoadOrStore(name, true); !again {
			s.notice("a filter skips writes to %s; later ones are only counted", name)
		}
	}
}

// skipStatement has the target do what a filtered statement would have done besides writing.
func (s *Session) skipStatement(found *find.Statement) (Text, error) {
	s.step.Skipped = true
	if s.offline() {
		return nil, nil
	}
	var err error
	switch {
	case found.Begins:
		err = s.run("BEGIN")
	case found.Verb == "LOCK":
		err = cmp.Or(s.run("UNLOCK TABLES"), s.run(commit))
	case found.Kind != find.Plain || found.Objects[0].Role == find.Lock: // it commits, and so uses up its GTID
		err = s.run(commit)
	case s.gtidMayBeSet && !s.server.InTransaction():
		var row []string
		if row, err = s.values("@@session.autocommit + 0"); err == nil && row[0] == "1" {
			err = s.run(commit)
		}
	}
	return s.nothing(), err
}

// nothing returns a statement that does nothing, and has as many parameters as the one in s.shape.
func (s *Session) nothing() Text {
	return Text{[]byte("DO 0" + strings.Repeat(", ?", s.shape.Markers))}
}
