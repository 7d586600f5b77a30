package ownership

import (
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/refusal"
)

// guard refuses an unowned program that exists in a schema whose tables are renamed in place.
func (o *Ownership) guard(found *find.Statement, b *plan.Binding) error {
	exists := b.Role != find.Create && b.Role != find.RenameTo || b.Conditional || found.Replace
	switch {
	case b.Role == find.Mention:
		if err := o.server.ListFunctions(b.Target.Schema); err != nil {
			return err
		}
		exists = !o.isBuiltIn(b)
	case !o.server.Offline():
		existing, err := o.server.List(b.Kind, b.Target)
		if err != nil {
			return err
		}
		exists = len(existing) > 0
	}
	if exists {
		return refusal.NotCreatedHere(b.Kind, b.Name)
	}
	return nil
}

// isBuiltIn reports whether a bare call in a guarded schema is known to name no stored function.
func (o *Ownership) isBuiltIn(b *plan.Binding) bool {
	return b.Role == find.Mention && o.server.IsBuiltIn(b.Target)
}
