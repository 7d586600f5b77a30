package rewrite

import (
	"fmt"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// qualifiers makes each column qualifier follow its table.
func (pl *planner) qualifiers() {
	crowded := pl.crowdedNames()
	for _, q := range pl.found.Qualifiers {
		b := pl.bind(q.Tables[0])
		if b == nil {
			continue
		}
		name := b.target.Table
		if !b.InScope { // schema.alias.column
			name = b.Name.Table
		}
		if !pl.agrees(q, b, name) {
			continue
		}
		switch {
		case !q.SchemaSpan.Empty():
			pl.replaceName(q.SchemaSpan, b.Name.Schema, b.target.Schema)
			pl.replaceName(q.NameSpan, b.Name.Table, name)
		case crowded[name] && len(q.Tables) == 1 && !q.Alias && !q.InHint:
			pl.replace(q.NameSpan, sqltext.Qualified(b.target.Schema, name))
		default:
			pl.replaceName(q.NameSpan, b.Name.Table, name)
		}
	}
}

// agrees reports whether all that a qualifier may mean ends up with the same name.
func (pl *planner) agrees(q find.Qualifier, first *binding, name string) bool {
	agree := !q.Alias || name == first.Name.Table
	for _, o := range q.Tables[1:] {
		if b := pl.bind(o); b != nil && o.InScope {
			agree = agree && b.target.Table == name
		}
	}
	if !agree && !q.InHint {
		pl.fail(fmt.Errorf("%w: the qualifier %s could mean more than one table, and they get different names; "+
			"add its schema, or give the tables aliases", routing.ErrTableRoutingFailed, first.Name.Table))
	}
	return agree
}

// crowdedNames returns the table names that stand for more after routing than
// they did before. A qualifier with such a name needs its schema.
func (pl *planner) crowdedNames() map[string]bool {
	sources, crowded := map[string]string{}, map[string]bool{}
	for _, b := range pl.routes.bindings {
		if !b.InScope {
			continue
		}
		source, target := b.Name.Table, b.target.Table
		if other, ok := sources[target]; ok && other != source {
			crowded[target] = true
		}
		sources[target] = source
		if source != target && pl.found.Aliases[target] {
			pl.fail(fmt.Errorf("%w: %s routes to %s, which is also an alias in the statement; choose another alias",
				routing.ErrTableRoutingFailed, b.Name, b.target))
		}
	}
	return crowded
}
