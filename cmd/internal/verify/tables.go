package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/inspect"
	"github.com/tableroute/tableroute/internal/merged"
	"github.com/tableroute/tableroute/internal/sqlconn"
	"github.com/tableroute/tableroute/routing"
)

// listing is the tables to compare.
type listing struct {
	tables []*Result

	// EstimatedRows is the source's own guess of how many rows there are.
	EstimatedRows int64
	// Unrouted counts the tables left out because, on a single server, they would be compared with themselves.
	Unrouted int
	// Notes are about tables that the source does not have.
	Notes []string
}

// lister matches the tables of two servers.
type lister struct {
	options    Options
	objects    [2][]inspect.Object
	foldsCase  bool // on the target
	sameServer bool
	listing
}

func listTables(ctx context.Context, conns *pair, options Options) (listing, error) {
	from, to := conns[source].Server(), conns[target].Server()
	l := &lister{options: options, foldsCase: to.FoldsCase, sameServer: from.Same(to)}
	err := conns.each(func(s side, conn *sqlconn.Conn) (err error) {
		l.objects[s], err = inspect.Tables(conn.Bind(ctx))
		return err
	})
	if err != nil {
		return listing{}, err
	}
	l.route()
	unseen := l.unseen()
	if l.sameServer {
		l.keepMovedTables()
	}
	l.markConflicts()
	l.tables = slices.DeleteFunc(l.tables, func(r *Result) bool { return !options.Include(r.Source) })
	for _, table := range l.tables {
		l.EstimatedRows += table.estimate
	}
	if err := l.reportUnseen(conns[source].Bind(ctx), unseen); err != nil {
		return listing{}, source.blame(err)
	}
	slices.SortFunc(l.tables, func(a, b *Result) int { return inspect.CompareNames(a.Source, b.Source) })
	return l.listing, nil
}

// onTarget returns a name as the target compares it.
func (l *lister) onTarget(name routing.Name) routing.Name {
	if l.foldsCase {
		return name.Fold()
	}
	return name
}

func (l *lister) covers(name routing.Name) bool {
	return !l.options.Router.IsExempt(name.Schema) && l.options.Router.InScope(name)
}

func (l *lister) route() {
	types := map[routing.Name]string{}
	for _, table := range l.objects[target] {
		types[l.onTarget(table.Name)] = table.Type
	}
	for _, table := range l.objects[source] {
		if !l.covers(table.Name) || table.Type == "SEQUENCE" { // A sequence's row shows its cache, not its value.
			continue
		}
		result := &Result{Source: table.Name, View: table.IsView(), estimate: table.Rows}
		l.tables = append(l.tables, result)
		var err error
		if result.Target, _, err = l.options.Router.Route(table.Name); err == nil {
			result.policy, err = l.options.Router.Policy(table.Name)
		}
		result.tag = merged.Tag(l.options.Router.Origin(), l.onTarget(table.Name))
		result.allowExtra = l.options.AllowExtraRows || result.policy.Sharing() == routing.ByKey
		switch there, listed := types[l.onTarget(result.Target)]; {
		case err != nil:
			result.Problem = err.Error()
		case listed && result.View && there != "VIEW":
			result.Problem = "a view on the source, but a table on the target"
		case !result.View && there == "VIEW":
			result.Problem = "a table on the source, but a view on the target"
		}
	}
}

// keepMovedTables is for a source that is its own target. There, the routed
// copies are no source tables, and an unrouted table has no copy.
func (l *lister) keepMovedTables() {
	moved := func(r *Result) bool { return l.onTarget(r.Target) != l.onTarget(r.Source) }
	copies := map[routing.Name]bool{}
	for _, table := range l.tables {
		if moved(table) {
			copies[l.onTarget(table.Target)] = true
		}
		copies[l.onTarget(table.policy.History)] = true
	}
	l.tables = slices.DeleteFunc(l.tables, func(r *Result) bool {
		if copies[l.onTarget(r.Source)] {
			return true
		}
		if !moved(r) && l.options.Include(r.Source) {
			l.Unrouted++
		}
		return !moved(r)
	})
}

func (l *lister) markConflicts() {
	owners := map[routing.Name]*Result{}
	for _, table := range l.tables {
		if table.Target == (routing.Name{}) {
			continue
		}
		owner, taken := owners[l.onTarget(table.Target)]
		if !taken {
			owners[l.onTarget(table.Target)] = table
			continue
		}
		if sharing := table.policy.Sharing(); sharing != routing.Exclusive && sharing == owner.policy.Sharing() {
			continue
		}
		table.Problem = fmt.Sprintf("%v: %s and %s both route to %s; add {schema} to target-table",
			routing.ErrTableRouteConflict, owner.Source, table.Source, table.Target)
		owner.Problem = table.Problem
	}
}
