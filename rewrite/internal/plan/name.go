package plan

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// chosenName is a target name, as the server compares it.
type chosenName struct {
	kind routing.Kind
	key  routing.Name
}

// freeName returns a name for a trigger or constraint in a target schema: its
// own if no other source has that, else one with its schema in front. With
// askTarget, names that exist without an owner count as taken too.
func (rs *resolver) freeName(
	kind routing.Kind, source routing.Name, schema string, askTarget bool,
) (routing.Name, error) {
	const mostAttempts = 20
	for attempt := range mostAttempts {
		target := routing.Name{Schema: schema, Table: candidateName(source, attempt)}
		taken, err := rs.isTaken(kind, source, target, askTarget)
		if err != nil {
			return target, err
		}
		if !taken {
			rs.choose(kind, source, target)
			return target, nil
		}
	}
	return source, fmt.Errorf("%w: all %d names that were tried for the %s %s are taken in %s; give it another name",
		routing.ErrTableRouteConflict, mostAttempts, kind, source, schema)
}

// candidateName returns the name to try. Cutting makes long names equal, so a few numbers
// are followed by hashes, which spare the thousandth such name a thousand attempts.
func candidateName(source routing.Name, attempt int) string {
	const mostNumbered = 3
	suffix := ""
	switch {
	case attempt == 0:
		return source.Table
	case attempt > mostNumbered:
		suffix = fmt.Sprintf("_%08x", crc32.ChecksumIEEE(fmt.Append(nil, source, attempt)))
	case attempt > 1:
		suffix = fmt.Sprintf("_%d", attempt)
	}
	name := fmt.Sprintf("%.*s", routing.MaxNameLength-len(suffix), source.Schema+"_"+source.Table)
	return strings.TrimRight(name, " ") + suffix
}

func (rs *resolver) isTaken(kind routing.Kind, source, target routing.Name, askTarget bool) (bool, error) {
	if other, ok := rs.chosen[chosenName{kind, kind.Key(target)}]; ok {
		return kind.Key(other) != kind.Key(source), nil
	}
	if _, conflict := rs.conn.Rules().Owners.Check(kind, source, target); conflict != nil || !askTarget {
		return conflict != nil, nil
	}
	existing, err := rs.server.List(kind, target)
	return len(existing) > 0, err
}

// choose keeps a target name from the statement's other objects, which the ledger has not heard of yet.
func (rs *resolver) choose(kind routing.Kind, source, target routing.Name) {
	if rs.chosen == nil {
		rs.chosen = map[chosenName]routing.Name{}
	}
	rs.chosen[chosenName{kind, kind.Key(target)}] = source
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
