// Package ownership checks who owns the objects that a statement names, and records what the statement changes.
// It is the only part of the rewriter that writes the ledger.
package ownership

import (
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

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
	client *routing.Connection // nil offline, where the caller keeps its statements in order

	// What the present step has begun.
	pending   *routing.Pending
	onSuccess []func()
}

// New returns the Ownership of a connection.
func New(ledger *routing.Ledger, conn *state.Conn, server *lookup.Server) *Ownership {
	o := &Ownership{ledger: ledger, conn: conn, server: server}
	if !server.Offline() {
		o.client = routing.NewConnection(lookup.LedgerTarget{Server: server})
	}
	return o
}

// SetLedger switches to another ledger, between steps.
func (o *Ownership) SetLedger(ledger *routing.Ledger) { o.ledger = ledger }

// Cleared reports whether a plan with routes can run with no claim and no look-up.
// It never waits. While the ledger stands still it is one comparison.
func (o *Ownership) Cleared(p *plan.Plan) bool {
	if len(p.Routes.Bindings) == 0 {
		return true
	}
	o.client.Announce(o.ledger, p.Routes)
	cleared := o.needsNothing(p)
	if !cleared {
		o.client.Retract()
	}
	return cleared
}

func (o *Ownership) needsNothing(p *plan.Plan) bool {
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
	o.client.Announce(o.ledger, st.Routes)
	return o.reserve(func() (*change, error) {
		c, err := o.changeFor(st.Plan.Found, st.Routes)
		if err == nil && !st.Plan.Found.Body.Empty() && !c.keepsBody {
			o.keepBody(c, st)
		}
		return c, err
	})
}

// ClaimWrites is Claim for tables whose rows change without SQL.
func (o *Ownership) ClaimWrites(writes []*plan.Binding) error {
	routes := &plan.Routes{Bindings: writes}
	o.client.Announce(o.ledger, routes)
	return o.reserve(func() (*change, error) { return o.changeFor(&find.Statement{}, routes) })
}

// LockSchema keeps other connections from creating, dropping or renaming anything in a source schema until
// the step ends, once those that are doing so have finished.
func (o *Ownership) LockSchema(source string) error {
	if o.client == nil {
		return nil
	}
	return o.ledger.LockSchema(o.client, source)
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
	ended := outcome == nil || hasEnded(outcome)
	switch {
	case pending == nil:
	case outcome == nil:
		err = pending.Commit()
	case ended:
		err = pending.Rollback()
	default:
		pending.Abandon()
	}
	if ended {
		o.client.Finish()
	} else {
		o.client.Abandon()
	}
	if outcome == nil {
		for _, effect := range onSuccess {
			effect()
		}
	}
	return err
}

// hasEnded reports whether an error says that a statement has failed, or was refused here and never sent.
// A server that is closing the connection may say so whatever became of the statement.
func hasEnded(outcome error) bool {
	const connectionKilled = 1927 // MariaDB's
	if _, refused := errors.AsType[routing.Cause](outcome); refused {
		return true
	}
	return mysqlerr.IsServerError(outcome) && !mysqlerr.HasCode(outcome, connectionKilled, mysql.ER_SERVER_SHUTDOWN)
}

// Discard ends a step of which nothing was sent.
func (o *Ownership) Discard() error {
	defer o.client.Finish()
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
	var planned *change
	pending, err := o.ledger.Reserve(o.client, func() (*routing.Change, error) {
		planned = nil
		c, err := workOut()
		if err == nil && c.isEmpty() {
			planned = c
			return nil, nil
		}
		if _, isConflict := errors.AsType[*routing.ConflictError](err); err != nil && !isConflict {
			return nil, err
		}
		// The target will pass over a statement whose GTID it has executed.
		if _, executed, failure := o.server.GTID(); executed || failure != nil {
			return nil, failure
		}
		if err != nil {
			return nil, err
		}
		planned, c.Exists = c, o.server.MayExist
		return new(c.net(o.conn.Dialect.FoldCase)), nil
	})
	if err != nil || planned == nil {
		return err
	}
	o.onSuccess = append(o.onSuccess, planned.after...)
	if pending == nil {
		return nil
	}
	o.pending = pending
	// A view or program may have come to name one of the tables while the ledger waited for its statement.
	for _, b := range planned.claimed {
		if err := o.checkUnreferenced(b); err != nil {
			return err
		}
	}
	return nil
}
