package routing

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// The rule of ownership: a target passes to a source only when no statement can still run that was routed
// to it for another. Once the intent is stored no new one is admitted, and this file waits for the rest:
//
//   - those of this process, which its connections announce;
//   - those of other proxies, which say that they have seen the intent only when they have none;
//   - those of lost connections and dead proxies, about which the target is asked. A dead proxy may have had
//     other rules, so a statement that is older than the present ones counts even where these have no rival.
//
// Statements with intents of their own never get that far; see ledger_abandoned.go.

// newClaim is a claim on a target that its source does not hold yet.
type newClaim struct {
	*Entry
	wasOthers bool // another source is known to have held it
}

func (b *book) newClaims(in *intent) (passing []newClaim) {
	for i := range in.Claim {
		e := &in.Claim[i]
		if held := b.claimOf(e); held == nil || !held.unsure.IsZero() {
			released := b.released[e.target()]
			passing = append(passing, newClaim{e, b.rival(e) != nil || released != nil && !released.tolerates(e)})
		}
	}
	return passing
}

// isContested asks the present rules too, as a transaction keeps its own across a reload.
func (l *Ledger) isContested(e *Entry) bool {
	current := view(l, func(*book) *Router { return l.rules[l.Origin()] })
	return l.router.isContested(e) || current != l.router && current.isContested(e)
}

// isContested reports whether the rules can route another source to an entry's target.
func (r *Router) isContested(e *Entry) bool {
	switch {
	case r == nil || e.Parent != "":
		return false
	case e.Kind != KindTable:
		return r.Shared(e.Source.Schema, e.Target.Schema)
	case e.Folded:
		r = r.Folded()
	}
	isOther := func(source Name) bool { return source != e.Source }
	return !r.Traceable(e.Target) || slices.ContainsFunc(r.Sources(e.Target), isOther) || r.RoutesForOthers(e.Target)
}

// awaitOldOwners returns when the statement of a stored intent may be sent.
func (p *Pending) awaitOldOwners(c *Connection, passing []newClaim) error {
	if len(passing) == 0 {
		return nil
	}
	l, in := p.ledger, p.intent
	claims := make(map[object]*Entry, len(passing))
	var contested bool
	var tables, uncontested []Name
	for _, claim := range passing {
		claims[claim.target()] = claim.Entry
		// A first write puts nothing new under the name, and a caller without a connection asks no target.
		hasRival := claim.wasOthers || c != nil && !in.WritesOnly && l.isContested(claim.Entry)
		contested = contested || hasRival
		switch {
		case claim.Kind != KindTable:
		case hasRival:
			tables = append(tables, claim.Target)
		default:
			uncontested = append(uncontested, claim.Target)
		}
	}
	w := waitForStatements(l, c)
	err := p.awaitConnections(c, claims, w)
	if err == nil && contested {
		err = l.lease.awaitPeers(c, in.version)
	}
	if err == nil && c != nil && !in.WritesOnly {
		err = p.awaitTarget(c, claims, tables, uncontested)
	}
	if err == nil && c != nil && in.handsOver {
		err = p.recordEvidence(c)
	}
	if err != nil {
		return err
	}
	return p.checkHeld()
}

func (p *Pending) awaitConnections(c *Connection, claims map[object]*Entry, w *wait) error {
	for {
		name, found := p.ledger.connections.rivalUse(claims, c)
		if !found {
			return nil
		}
		if !w.pause() {
			return fmt.Errorf("%w: a statement that names %s as another source's is still running; try again",
				ErrLedgerBusy, name)
		}
	}
}

// awaitPeers returns once every other proxy has acknowledged a version or lost its lease.
func (s *lease) awaitPeers(c *Connection, version uint64) error {
	if s == nil {
		return nil
	}
	l := s.ledger
	limit := patience
	if c != nil && c.target.InTransaction() {
		limit = transactionPatience
	}
	w := newWait(l, c, limit+s.term)
	for {
		if err := l.Refresh(); err != nil {
			return err
		}
		if view(l, func(b *book) uint64 { return b.seenByPeers(l.id) }) >= version {
			return nil
		}
		if !w.pause() {
			return fmt.Errorf("%w: another proxy still runs a statement under the name's old owner, "+
				"or does not catch up; "+
				"try again, or check its log and that all have the same state.lease", ErrLedgerBusy)
		}
	}
}

// awaitTarget waits for the statements that no live proxy answers for.
func (p *Pending) awaitTarget(c *Connection, claims map[object]*Entry, contested, uncontested []Name) error {
	l := p.ledger
	for _, lost := range l.connections.lostRivals(claims) {
		if err := newResolver(l, c).awaitEnd(lost.id, lost.when); err != nil {
			return err
		}
		l.connections.forget(lost)
	}
	if err := l.awaitRunning(c, contested, 0); err != nil {
		return err
	}
	return l.awaitOlderRules(c, uncontested)
}

// awaitOlderRules waits for the statements on some tables that may have been routed under other rules.
// Once a connection has seen that there are none on any table, it need not look again.
func (l *Ledger) awaitOlderRules(c *Connection, tables []Name) error {
	since := view(l, func(*book) time.Time { return l.rulesSince })
	if len(tables) == 0 || l.router == nil || !c.clearSince.Before(since) {
		return nil
	}
	age := time.Since(since) - lingering
	older, err := c.target.Running(nil, age)
	switch {
	case err != nil:
		return err
	case len(older) > 0:
		return l.awaitRunning(c, tables, age)
	}
	c.clearSince = since
	return nil
}

// awaitRunning waits for the statements of at least a given age that name one of the tables now.
func (l *Ledger) awaitRunning(c *Connection, tables []Name, age time.Duration) error {
	if len(tables) == 0 {
		return nil
	}
	// Whatever starts after this look has been checked against the intent.
	running, err := c.target.Running(tables, age)
	for w := waitForStatements(l, c); err == nil && len(running) > 0; {
		if !w.pause() {
			return fmt.Errorf("%w: connection %d of the target still runs a statement that names %s, "+
				"perhaps as another "+
				"source's; let it end, or KILL %[2]d", ErrLedgerBusy, running[0], tables[0])
		}
		var now []uint64
		now, err = c.target.Running(tables, age)
		running = slices.DeleteFunc(running, func(id uint64) bool { return !slices.Contains(now, id) })
	}
	return err
}

// recordEvidence stores how a handover's outcome can be told after a crash. By now nothing else can change its tables.
func (p *Pending) recordEvidence(c *Connection) (err error) {
	ready := *p.intent
	if err := ready.checkPossible(c.target.Exists); err != nil || ready.noEffect {
		return err
	}
	if ready.leavesNoTrace() {
		if ready.witness, err = ready.findWitness(c.target); err != nil {
			return err
		}
	}
	err = p.ledger.update(func(b *book) (write, error) {
		if err := p.heldIn(b); err != nil {
			return write{}, err
		}
		return write{records: []record{{intent: &ready}}}, nil
	})
	if err == nil {
		p.intent = &ready
	}
	return err
}

// checkHeld makes sure that no other proxy has taken this one for dead while it waited.
func (p *Pending) checkHeld() error {
	if _, err := p.ledger.Epoch(); err != nil {
		return err
	}
	return view(p.ledger, p.heldIn)
}

func (p *Pending) heldIn(b *book) error {
	if in := b.intents[p.intent.id]; in == nil || in.isAbandoned() {
		return p.ledger.unavailable(errors.New("this proxy lost its lease while the statement waited; try again"))
	}
	return nil
}
