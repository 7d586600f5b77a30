package routing

import (
	"crypto/rand"
	"errors"
	"fmt"
)

// errOutdated says that a change was planned from entries that have changed since.
var errOutdated = fmt.Errorf("%w: other statements kept changing the same tables; try again", ErrLedgerBusy)

// Begin reserves what a statement is about to change, durably. If another source holds one of the
// targets, the error is a [*ConflictError]; see [Ledger.Resolve]. A client of a proxy needs [Ledger.Reserve].
func (l *Ledger) Begin(change Change) (*Pending, error) {
	w := waitForStatements(l, nil)
	for {
		changed := l.snapshot().changed
		p, err := l.begin(nil, change, ^uint64(0))
		if err == nil {
			return p, nil
		}
		if _, busy := errors.AsType[*busyError](err); !busy {
			return nil, err
		}
		if err := newResolver(l, nil).prepareRetry(err, w, changed); err != nil {
			return nil, err
		}
	}
}

// Reserve is [Ledger.Begin] for a connection's announced statement. plan checks the owners of the statement's names
// and returns its change, if it has any; the result is nil if not. Reserve resolves the conflicts that it can,
// waits for other statements, and plans again whenever the plan may be outdated.
//
// When it returns, no statement can still run that names one of the claimed targets as another source's.
// With a nil connection there is no target to ask, and the caller must keep its own statements in order.
func (l *Ledger) Reserve(c *Connection, plan func() (*Change, error)) (*Pending, error) {
	var w *wait
	defer c.setWaiting(false)
	for {
		if _, err := l.Epoch(); err != nil {
			return nil, err
		}
		before := l.snapshot()
		c.setWaiting(false)
		change, err := plan()
		if err == nil && change == nil {
			return nil, nil
		}
		if err == nil {
			var p *Pending
			if p, err = l.begin(c, *change, before.version); err == nil {
				return p, nil
			}
		}
		if w == nil {
			w = waitForStatements(l, c)
		}
		c.setWaiting(true) // Or the statement that is in the way might wait for this one.
		if failure := newResolver(l, c).prepareRetry(err, w, before.changed); failure != nil {
			return nil, failure
		}
		if l.snapshot().version == before.version && errors.Is(err, ErrTableRouteConflict) {
			return nil, err // The change is at odds with itself.
		}
	}
}

// snapshot is a moment in a ledger's life.
type snapshot struct {
	version uint64
	changed <-chan struct{} // is closed when it has passed
}

func (l *Ledger) snapshot() snapshot {
	return view(l, func(b *book) snapshot { return snapshot{b.version, l.changed} })
}

// prepareRetry returns nil when it is worth trying again after an error.
func (r resolver) prepareRetry(obstacle error, w *wait, changed <-chan struct{}) (err error) {
	var retry bool
	conflict, isConflict := errors.AsType[*ConflictError](obstacle)
	busy, isBusy := errors.AsType[*busyError](obstacle)
	switch {
	case errors.Is(obstacle, errOutdated):
		retry = !w.isOver()
	case isConflict && !w.isOver():
		retry, err = r.resolve(conflict.Holder)
	case isBusy && busy.other.isAbandoned() && !w.isOver():
		retry, err = r.conclude(busy.other)
	case isBusy:
		retry = w.pauseUntil(changed)
	}
	if err != nil && !errors.Is(err, ErrHidden) {
		return err
	}
	if !retry {
		return obstacle
	}
	return nil
}

// begin makes one attempt at a change that was planned at a version.
func (l *Ledger) begin(c *Connection, change Change, planned uint64) (*Pending, error) {
	in := newIntent(rand.Text(), l.id, change)
	l.stampAll(in)
	switch {
	case c != nil:
		in.noEffect = in.handsOver // until it is about to be sent
	case in.handsOver && change.Exists != nil:
		if err := in.checkPossible(change.Exists); err != nil {
			return nil, err
		}
	}
	p := &Pending{ledger: l, intent: in}
	passing, err := p.store(c, planned)
	if err != nil {
		return nil, err
	}
	if err := p.awaitOldOwners(c, passing); err != nil {
		return nil, errors.Join(err, p.withdraw())
	}
	return p, nil
}

// checkPossible finds out whether a handover can succeed. Otherwise a crash could make a RENAME
// that was bound to fail look as if it had happened.
func (in *intent) checkPossible(exists func(Entry) (bool, error)) error {
	possible, err := in.possible(exists)
	blocked := !possible && err == nil
	in.noEffect, in.partial = blocked && !in.Conditional, blocked && in.Conditional
	if errors.Is(err, ErrHidden) {
		return nil
	}
	return err
}

// store admits the intent and writes it. It returns the claims that are new to their sources.
func (p *Pending) store(c *Connection, planned uint64) (passing []newClaim, err error) {
	l, in := p.ledger, p.intent
	// A write notices an outdated copy by itself, but a refusal would not.
	if err := l.Refresh(); err != nil {
		return nil, err
	}
	if c != nil {
		if err := p.bind(c); err != nil {
			return nil, err
		}
	}
	var attempted bool
	err = l.update(func(b *book) (write, error) {
		if b.intents[in.id] != nil { // The write went through, though its answer was lost.
			return write{}, nil
		}
		if b.changedSince(in, planned) {
			return write{}, errOutdated
		}
		err := b.admit(in)
		if err == nil && c != nil {
			err = p.checkPlaces(b)
		}
		if err != nil {
			return write{}, err
		}
		in.version, passing, attempted = b.version+1, b.newClaims(in), true
		return write{records: []record{{intent: in}}, lazy: in.locks != ""}, nil
	})
	if attempted && l.lease != nil && errors.Is(err, ErrLedgerUnavailable) {
		l.keepTrying(p.rollback) // The intent may be in the store.
	}
	return passing, err
}

// bind records which connection sends an intent's statement.
func (p *Pending) bind(c *Connection) (err error) {
	l, in := p.ledger, p.intent
	if in.connection, err = c.ownID(); err != nil {
		return err
	}
	if c.lock != nil {
		in.lockID = c.lock.intent.id
	}
	if in.WritesOnly {
		return nil
	}
	return newResolver(l, c).sweep()
}

// changedSince reports whether a claim on one of an intent's targets is newer than a version.
func (b *book) changedSince(in *intent, version uint64) bool {
	for _, m := range in.mentions() {
		if c := b.claimOf(m.Entry); c != nil && c.version > version {
			return true
		}
	}
	return false
}

// withdraw ends an intent whose statement will not be sent. It does not wait for a store that may be out of reach.
func (p *Pending) withdraw() error {
	if _, trusted := p.ledger.TryEpoch(); trusted {
		return p.Rollback()
	}
	p.ledger.keepTrying(p.rollback)
	return nil
}

// LockSchema waits until nothing in a source schema is being created, dropped or renamed, and keeps other
// connections from starting to until the connection's statement has ended. DROP DATABASE then finds all there is.
func (l *Ledger) LockSchema(c *Connection, source string) error {
	w := waitForStatements(l, c)
	for c.lock == nil {
		changed := l.snapshot().changed
		p := &Pending{ledger: l, intent: &intent{id: rand.Text(), holder: l.id, origin: l.Origin(), locks: source}}
		if _, err := p.store(c, ^uint64(0)); err == nil {
			c.lock = p
		} else if err := newResolver(l, c).prepareRetry(err, w, changed); err != nil {
			return err
		}
	}
	for {
		changed := l.snapshot().changed
		err := view(l, func(b *book) error { return b.checkQuiet(c.lock.intent) })
		if err == nil {
			return nil
		}
		if err := newResolver(l, c).prepareRetry(err, w, changed); err != nil {
			return err
		}
	}
}

// checkQuiet fails while another statement is changing the schema that an intent locks.
func (b *book) checkQuiet(lock *intent) error {
	for _, other := range b.intents {
		if other.id != lock.id && other.touches(sourceSchema{lock.origin, lock.locks}) {
			return &busyError{other, "changing the schema " + lock.locks}
		}
	}
	return nil
}
