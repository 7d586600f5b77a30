package rewrite

import (
	"fmt"
	"slices"

	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/routing"
)

// guardUnowned warns of, or refuses, a statement that destroys a routed table which the ledger gives to nobody.
// It may be another source's, made through a proxy with another ledger.
func guardUnowned(d ddl) error {
	found := d.statement.Plan.Found
	for _, b := range d.statement.Routes.Bindings {
		if d.server.Offline() || !destroys(found, b) {
			continue
		}
		unowned, err := d.isUnowned(b)
		switch {
		case err != nil && !lookup.IsRefusal(err):
			return err
		case !unowned:
		case d.conn.Router().ProtectsUnowned():
			return fmt.Errorf(`%w: %s routes to %s, which exists without an owner and may be another source's; `+
				`record the owners with tableroute check --adopt, or set drop-unowned = "warn"`,
				ErrNotOwned, b.Name, b.Target)
		default:
			d.step.notice(`%s on %s destroys %s, which has no owner and may be another source's; `+
				`share one ledger between proxies, run tableroute check --adopt, or set drop-unowned = "refuse"`,
				found.Verb, b.Name, b.Target)
		}
	}
	return nil
}

func destroys(found *find.Statement, b *plan.Binding) bool {
	isRouted := b.Kind == routing.KindTable && b.Rule != 0 && !b.Untracked && !b.Deferred && !b.Temporary
	return isRouted && (b.Role == find.Drop || found.Verb == "TRUNCATE" || found.Replace && b.Role == find.Create)
}

func (d ddl) isUnowned(b *plan.Binding) (bool, error) {
	hasOwner := func() bool {
		_, owned := d.conn.Rules().Owners.Owner(b.Kind, b.Target)
		return owned
	}
	if hasOwner() || d.conn.Temporaries.Has(b.Kind, b.Target) {
		return false, nil
	}
	if _, executed, err := d.server.GTID(); executed || err != nil {
		return false, err
	}
	tables, err := d.server.List(b.Kind, b.Target)
	exists := slices.ContainsFunc(tables, func(t lookup.Object) bool { return t.Name == b.Target })
	return exists && !hasOwner(), err // Another client may have just created it.
}
