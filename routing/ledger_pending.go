package routing

import (
	"crypto/rand"
	"errors"
	"time"
)

const (
	// patience bounds a change's wait for other statements and proxies.
	patience = 30 * time.Second
	// retryInterval is the pause between attempts to record an outcome in a store that fails.
	retryInterval = 500 * time.Millisecond
)

// Pending is a change whose statement is at the target. Exactly one of its methods must be called.
// If the store fails then, the error is returned, and the ledger keeps trying until it is closed.
type Pending struct {
	ledger *Ledger
	intent *intent
	ended  bool
}

// Begin reserves what a statement is about to change, durably. If another source holds one of the
// targets, the error is a [*ConflictError]; see [Ledger.Resolve].
func (l *Ledger) Begin(change Change) (*Pending, error) {
	p := &Pending{ledger: l, intent: newIntent(rand.Text(), l.id, change)}
	l.stampAll(p.intent)
	if p.intent.handsOver && change.Exists != nil {
		possible, err := change.possible()
		if err != nil && !errors.Is(err, ErrHidden) {
			return nil, err
		}
		p.intent.futile = !possible && err == nil
	}
	timeout := time.After(patience)
	for {
		l.mu.RLock()
		changed := l.changed
		l.mu.RUnlock()
		err := p.begin()
		if err == nil {
			return p, nil
		}
		if !errors.Is(err, ErrLedgerBusy) {
			return nil, err
		}
		select {
		case <-changed:
		case <-l.closed:
		case <-timeout:
			return nil, err
		}
	}
}

func (p *Pending) begin() error {
	l, in := p.ledger, p.intent
	// A write notices an outdated copy by itself, but a refusal would not.
	if err := l.Refresh(); err != nil {
		return err
	}
	var fence uint64
	var attempted bool
	err := l.update(func(b *book) (write, error) {
		if b.intents[in.id] != nil { // The write went through, though its answer was lost.
			return write{}, nil
		}
		if err := b.admit(in); err != nil {
			return write{}, err
		}
		in.version, fence, attempted = b.version+1, b.fence(in), true
		return write{records: []record{{intent: in}}}, nil
	})
	if err == nil {
		err = l.awaitPeers(fence)
	}
	if attempted && l.lease != nil && errors.Is(err, ErrLedgerUnavailable) {
		l.keepTrying(p.rollback) // The intent may be in the store.
	}
	return err
}

// Commit records that the target acknowledged the statement.
func (p *Pending) Commit() error {
	return p.end(func(b *book) (write, error) {
		records, lost := b.succeeded(p.intent)
		return write{records: records, lazy: b.onlyAddsTables(p.intent), caveat: lost}, nil
	})
}

// Rollback records that the target refused the statement.
func (p *Pending) Rollback() error { return p.end(p.rollback) }

func (p *Pending) rollback(*book) (write, error) {
	return write{records: []record{p.intent.ending()}}, nil
}

// Abandon records that the outcome is unknown, as after a lost connection. It has the effect of a crash.
func (p *Pending) Abandon() {
	_ = p.end(func(b *book) (write, error) { // The ledger keeps trying, and a crash would do the same.
		if b.intents[p.intent.id] == nil {
			return write{}, nil
		}
		return write{records: b.orphaned(p.intent), lazy: true}, nil
	})
}

func (p *Pending) end(plan func(*book) (write, error)) error {
	if p.ended {
		return nil
	}
	p.ended = true
	err := p.ledger.update(plan)
	if errors.Is(err, ErrLedgerUnavailable) || errors.Is(err, ErrLedgerBusy) {
		p.ledger.keepTrying(plan)
	}
	return err
}

// keepTrying makes a write in the background. Until then its intent stays in flight, which is safe.
func (l *Ledger) keepTrying(plan func(*book) (write, error)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.isClosed() {
		return
	}
	l.background.Go(func() {
		for l.pause(retryInterval) {
			if err := l.update(plan); err == nil || errors.Is(err, ErrTableRouteConflict) {
				return
			}
		}
	})
}

// pause waits, and reports whether the ledger is still open.
func (l *Ledger) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-l.closed:
		return false
	}
}
