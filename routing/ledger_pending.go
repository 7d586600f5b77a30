package routing

import (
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

// Commit records that the target acknowledged the statement.
func (p *Pending) Commit() error {
	return p.end(func(b *book) (write, error) {
		if b.intents[p.intent.id] == nil {
			return b.succeededLate(p.intent)
		}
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
		if in := b.intents[p.intent.id]; in == nil || in.isAbandoned() {
			return write{}, nil
		}
		return write{records: b.abandoned(p.intent), lazy: true}, nil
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
	l.spawn(func() {
		for l.pause(retryInterval) {
			if err := l.update(plan); err == nil || errors.Is(err, ErrTableRouteConflict) || l.ended() != nil {
				return
			}
		}
	})
}

// spawn runs work in the background, and reports false instead if the ledger is closed.
func (l *Ledger) spawn(work func()) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.isClosed() {
		return false
	}
	l.background.Go(work)
	return true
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
