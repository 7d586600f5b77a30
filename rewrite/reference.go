package rewrite

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/internal/sqltext"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/routing"
)

// references returns the tables that the target will go on naming in an object's definition.
func (r *routes) references(owner *binding) (list []routing.Reference) {
	for _, b := range r.bindings {
		isParent := b.Within != nil && (b.Within == owner.Object || b.Within == owner.To)
		if b != owner && b.Kind == routing.KindTable && !b.IsSchema() && !b.Temporary && (isParent || b.Deferred || owner.View) {
			list = append(list, routing.Reference{Source: b.Name, Target: b.target})
		}
	}
	return list
}

// checkUnreferenced refuses to give a source a target that a view, program or
// foreign key still names as another source's table.
func (s *Session) checkUnreferenced(b *binding) error {
	if b.Kind != routing.KindTable {
		return nil
	}
	for referrer, source := range s.rewriter.ledger.Referrers(routing.Reference{Source: b.Name, Target: b.target}) {
		what := referrer.Kind.String()
		if referrer.View {
			what = "view"
		} else if referrer.Kind == routing.KindTable {
			what = "a foreign key of"
			if refers, err := s.hasForeignKey(referrer.Target, b.target); err != nil {
				return err
			} else if !refers { // it has been dropped, or has followed a RENAME
				continue
			}
		}
		return fmt.Errorf("%w: %s and %s both route to %s, and %s %s still names %[3]s; drop or change that first",
			routing.ErrTableRouteConflict, b.Name, source, b.target, what, referrer.Source)
	}
	return nil
}

func (s *Session) hasForeignKey(child, parent routing.Name) (bool, error) {
	keys, err := s.foreignKeysInto(parent.Schema)
	return slices.Contains(keys, foreignKey{child, parent}), err
}

type foreignKey struct{ child, parent routing.Name }

// foreignKeysInto lists the foreign keys whose parent is in a target schema. Offline there are none.
func (s *Session) foreignKeysInto(schema string) (keys []foreignKey, err error) {
	if s.offline() {
		return nil, nil
	}
	rows, err := s.lookUp("FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = "+sqltext.String(schema),
		"CONSTRAINT_SCHEMA", "TABLE_NAME", "UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME")
	for _, row := range rows {
		keys = append(keys, foreignKey{s.fold(routing.Name{Schema: row[0], Table: row[1]}), s.fold(routing.Name{Schema: row[2], Table: row[3]})})
	}
	return keys, err
}

// redefines reports whether a statement changes what an existing object refers to.
func (r *routes) redefines(found *find.Statement, b *binding) bool {
	return b.Role == find.Write && found.Kind == find.Definition && (replacesDefinition(found, b) || len(r.references(b)) > 0)
}

// replacesDefinition reports whether an ALTER leaves nothing of what a view or an event referred to.
func replacesDefinition(found *find.Statement, b *binding) bool { return b.View || !found.Body.Empty() }

// followParents makes foreign keys name their parents as a RENAME leaves them, as the target does.
// The old name may stay in the list, since [Session.checkUnreferenced] asks the target.
func (s *Session) followParents(c *change) {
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
		for _, child := range s.rewriter.ledger.TablesNaming(parent.origin) {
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
