// Package ownership checks who owns the objects that a statement names, and records what the statement changes.
// It is the only part of the rewriter that writes the ledger.
package ownership

import (
	"errors"

	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/rewrite/internal/find"
	"github.com/tableroute/tableroute/rewrite/internal/lookup"
	"github.com/tableroute/tableroute/rewrite/internal/plan"
	"github.com/tableroute/tableroute/rewrite/internal/state"
	"github.com/tableroute/tableroute/routing"
)

// Ownership keeps the ledger for one connection, one step at a time.
// Each step ends with Done or Discard, whether or not anything was claimed for it.
type Ownership struct {
	ledger *routing.Ledger
	conn   *state.Conn
	server *lookup.Server

	// What the present step has begun.
	pending   *routing.Pending
	onSuccess []func()
}

// New returns the Ownership of a connection.
func New(ledger *routing.Ledger, conn *state.Conn, server *lookup.Server) *Ownership {
	return &Ownership{ledger: ledger, conn: conn, server: server}
}

// SetLedger switches to another ledger, between steps.
func (o *Ownership) SetLedger(ledger *routing.Ledger) { o.ledger = ledger }

// Cleared reports whether a plan with routes can run with no claim and no look-up.
// It never waits. While the ledger stands still it is one comparison.
func (o *Ownership) Cleared(p *plan.Plan) bool {
	if len(p.Routes.Bindings) == 0 {
		return true
	}
	epoch, current := o.ledger.TryEpoch()
	if !current {
		return false
	}
	shareable := o.conn.Temporaries.Len() == 0
	if shareable && p.ClearedAt.Load() == epoch {
		return true
	}
	for _, b := range p.Routes.Bindings {
		owned, err := o.owns(b)
		needsClaim := claims(b) && !o.conn.Temporaries.Has(b.Kind, b.Target)
		if err != nil || !owned && (needsClaim || b.Guarded && !o.isBuiltIn(b)) {
			return false
		}
		shareable = shareable && (owned || !b.Guarded)
	}
	if shareable {
		p.ClearedAt.Store(epoch)
	}
	return true
}

// Refresh reads what other proxies have written to the ledger, before a statement whose routes depend on it.
func (o *Ownership) Refresh() error { return o.ledger.Refresh() }

// Check checks the owner of every object in a statement that is not run yet.
func (o *Ownership) Check(st *plan.Statement) error {
	return o.reserve(func() (*change, error) {
		_, err := o.changeFor(st.Plan.Found, st.Routes)
		return &change{}, err
	})
}

// Claim checks the owner of every object in a statement, and begins the statement's change to the ledger.
func (o *Ownership) Claim(st *plan.Statement) error {
	return o.reserve(func() (*change, error) {
		c, err := o.changeFor(st.Plan.Found, st.Routes)
		if err == nil && !st.Plan.Found.Body.Empty() {
			o.keepBody(c, st)
		}
		return c, err
	})
}

// ClaimWrites is Claim for tables whose rows change without SQL.
func (o *Ownership) ClaimWrites(writes []*plan.Binding) error {
	return o.reserve(func() (*change, error) { return o.changeFor(&find.Statement{}, &plan.Routes{Bindings: writes}) })
}

// ClaimSchema begins the change that database DDL makes.
func (o *Ownership) ClaimSchema(c routing.Change) error {
	return o.reserve(func() (*change, error) { return &change{Change: c}, nil })
}

// Done ends the step. The outcome is nil for success, a *mysql.MyError if the
// target refused, and any other error if it is not known.
func (o *Ownership) Done(outcome error) (err error) {
	pending, onSuccess := o.pending, o.onSuccess
	o.pending, o.onSuccess = nil, nil
	switch {
	case pending == nil:
	case outcome == nil:
		err = pending.Commit()
	case mysqlerr.IsRefusal(outcome):
		err = pending.Rollback()
	default:
		pending.Abandon()
	}
	if outcome == nil {
		for _, effect := range onSuccess {
			effect()
		}
	}
	return err
}

// Discard ends a step of which nothing was sent.
func (o *Ownership) Discard() error {
	pending := o.pending
	o.pending, o.onSuccess = nil, nil
	if pending == nil {
		return nil
	}
	return pending.Rollback()
}

// claims reports whether the statement makes an object its source's, if nobody owns it.
func claims(b *plan.Binding) bool {
	return b.Role == find.Write && b.Kind == routing.KindTable && !b.Deferred
}

// owns reports whether an object's source holds its target, and fails if another source does.
func (o *Ownership) owns(b *plan.Binding) (bool, error) {
	if b.Untracked {
		return true, nil
	}
	if err := o.conn.Temporaries.Check(b.Kind, b.Name, b.Target); err != nil {
		return false, err
	}
	return o.ledger.Check(b.Kind, b.Name, b.Target)
}

// reserve works out what a statement changes in the ledger and begins that
// change, which Done ends. A claim that stands in the way is put to the
// target, since a crash or a direct DROP may have left it behind.
func (o *Ownership) reserve(workOut func() (*change, error)) error {
	ledger := o.ledger
	if _, err := ledger.Epoch(); err != nil {
		return err
	}
	for {
		c, err := workOut()
		if err == nil && c.isEmpty() {
			o.onSuccess = append(o.onSuccess, c.after...)
			return nil
		}
		conflict, isConflict := errors.AsType[*routing.ConflictError](err)
		if err != nil && !isConflict {
			return err
		}
		if _, executed, err := o.server.GTID(); executed || err != nil {
			return err
		}
		if err == nil {
			c.Exists = o.server.MayExist
			if o.pending, err = ledger.Begin(c.net(o.conn.Dialect.FoldCase)); err == nil {
				o.onSuccess = append(o.onSuccess, c.after...)
				return nil
			}
			if conflict, isConflict = errors.AsType[*routing.ConflictError](err); !isConflict {
				return err
			}
		}
		if changed, failure := ledger.Resolve(conflict.Holder, o.server.MayExist); failure != nil {
			return failure
		} else if !changed {
			return err
		}
	}
}
