package ownership

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// references returns the tables that the target will go on naming in an object's definition.
func references(r *plan.Routes, owner *plan.Binding) (list []routing.Reference) {
	for _, b := range r.Bindings {
		isParent := b.Within != nil && (b.Within == owner.Object || b.Within == owner.To)
		if b != owner && b.Kind == routing.KindTable && !b.IsSchema() && !b.Temporary &&
			(isParent || b.Deferred || owner.View) {
			list = append(list, routing.Reference{Source: b.Name, Target: b.Target})
		}
	}
	return list
}

// checkUnreferenced refuses to give a source a target that a view, program or
// foreign key still names as another source's table.
func (o *Ownership) checkUnreferenced(b *plan.Binding) error {
	if b.Kind != routing.KindTable {
		return nil
	}
	for referrer, source := range o.ledger.Referrers(routing.Reference{Source: b.Name, Target: b.Target}) {
		what := referrer.Kind.String()
		if referrer.View {
			what = "view"
		} else if referrer.Kind == routing.KindTable {
			what = "a foreign key of"
			key := lookup.ForeignKey{Child: referrer.Target, Parent: b.Target}
			if refers, err := o.server.HasForeignKey(key); err != nil {
				return err
			} else if !refers { // it has been dropped, or has followed a RENAME
				continue
			}
		}
		return fmt.Errorf("%w: %s and %s both route to %s, and %s %s still names %[3]s; drop or change that first",
			routing.ErrTableRouteConflict, b.Name, source, b.Target, what, referrer.Source)
	}
	return nil
}

// redefines reports whether a statement changes what an existing object refers to.
func redefines(r *plan.Routes, found *find.Statement, b *plan.Binding) bool {
	return b.Role == find.Write && found.Kind == find.Definition &&
		(replacesDefinition(found, b) || len(references(r, b)) > 0)
}

// replacesDefinition reports whether an ALTER leaves nothing of what a view or an event referred to.
func replacesDefinition(found *find.Statement, b *plan.Binding) bool {
	return b.View || !found.Body.Empty()
}

// followParents makes foreign keys name their parents as a RENAME leaves them, as the target does.
// The old name may stay in the list, since [Ownership.checkUnreferenced] asks the target.
func (o *Ownership) followParents(c *change) {
	byOrigin := map[routing.Name]*moved{}
	for _, m := range c.renamed {
		if m != nil {
			byOrigin[m.origin.Target] = m
		}
	}
	for _, target := range slices.Clone(c.order) {
		parent := c.renamed[target]
		if parent == nil || parent.entry.Kind != routing.KindTable {
			continue
		}
		for _, child := range o.ledger.TablesNaming(parent.origin) {
			if _, seen := c.renamed[child.Target]; !seen { // it moves to where it is
				byOrigin[child.Target] = &moved{entry: child}
				c.Release = append(c.Release, child)
				c.put(child.Target, byOrigin[child.Target])
			}
			if m := byOrigin[child.Target]; m != nil {
				m.entry.Refer(routing.Reference{Source: parent.entry.Source, Target: target})
			}
		}
	}
}
