package plan

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/freename"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// namer gives out the names of one statement's new triggers and constraints.
type namer struct {
	conn   *state.Conn
	server *lookup.Server
	chosen map[chosenName]routing.Name // the sources of the names given out so far
}

// chosenName is a target name, as the server compares it.
type chosenName struct {
	kind routing.Kind
	key  routing.Name
}

// free returns a name for a trigger or constraint in a target schema: its
// own if no other source has that, else one with its schema in front. With
// askTarget, names that exist without an owner count as taken too.
func (n *namer) free(kind routing.Kind, source routing.Name, schema string, askTarget bool) (routing.Name, error) {
	const mostAttempts = 20
	for attempt := range mostAttempts {
		target := routing.Name{Schema: schema, Table: freename.Candidate(source, attempt)}
		taken, err := n.isTaken(kind, source, target, askTarget)
		if err != nil {
			return target, err
		}
		if !taken {
			n.choose(kind, source, target)
			return target, nil
		}
	}
	return source, fmt.Errorf("%w: all %d names that were tried for the %s %s are taken in %s; give it another name",
		routing.ErrTableRouteConflict, mostAttempts, kind, source, schema)
}

func (n *namer) isTaken(kind routing.Kind, source, target routing.Name, askTarget bool) (bool, error) {
	if other, ok := n.chosen[chosenName{kind, kind.Key(target)}]; ok {
		return kind.Key(other) != kind.Key(source), nil
	}
	if _, conflict := n.conn.Rules().Owners.Check(kind, source, target); conflict != nil || !askTarget {
		return conflict != nil, nil
	}
	existing, err := n.server.List(kind, target)
	return len(existing) > 0, err
}

// choose keeps a target name from the statement's other objects, which the ledger has not heard of yet.
func (n *namer) choose(kind routing.Kind, source, target routing.Name) {
	if n.chosen == nil {
		n.chosen = map[chosenName]routing.Name{}
	}
	n.chosen[chosenName{kind, kind.Key(target)}] = source
}

// ChoseName reports whether the statement gives a new trigger or constraint the name of an entry.
// If another connection took it first, resolving the statement again finds another.
func (r *Routes) ChoseName(e routing.Entry) bool {
	is := func(kind routing.Kind, target routing.Name) bool {
		return kind == e.Kind && kind.Key(target) == kind.Key(e.Target)
	}
	return slices.ContainsFunc(r.Constraints, func(c Constraint) bool {
		return c.Role == find.Create && is(c.Entry.Kind, c.Entry.Target)
	}) || slices.ContainsFunc(r.Bindings, func(b *Binding) bool {
		return b.Role == find.Create && b.Kind == routing.KindTrigger && is(b.Kind, b.Target)
	})
}
