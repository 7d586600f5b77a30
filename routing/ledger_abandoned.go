package routing

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The target goes on with a statement whose connection or proxy is gone, and may keep it queued for hours.
// So its intent stays in the ledger, and keeps other sources off its names, until the target says that it has ended.

const (
	// abandonedPatience bounds the wait for an abandoned statement, which may never end by itself.
	abandonedPatience = lingering + time.Second
	// sweptAtOnce bounds the look-ups that one statement makes for intents that are not in its way.
	sweptAtOnce = 8
)

// recoverOrphans abandons the pending changes of processes that have died.
func (l *Ledger) recoverOrphans() error {
	plan := func(b *book) (records []record) {
		for _, in := range b.intents {
			if _, alive := b.peers[in.holder]; !alive && in.holder != l.id && !in.isAbandoned() {
				records = append(records, b.abandoned(in)...)
			}
		}
		return records
	}
	// Most often there are none, and then there is no need to wait for the turn to write.
	if len(view(l, plan)) == 0 {
		return nil
	}
	return l.update(func(b *book) (write, error) { return write{records: plan(b), lazy: true}, nil })
}

// abandoned returns the records for an intent whose outcome nobody will learn. Whichever it is, it is safe
// to make the new claims and keep the old ones. That cannot be done for a handover, which stays in doubt.
func (b *book) abandoned(in *intent) []record {
	kept := *in
	kept.holder = ""
	switch watched := in.connection != 0; {
	case in.locks != "", in.noEffect && !watched:
		return []record{in.ending()}
	case in.handsOver:
		return []record{{intent: &kept}}
	case watched:
		return append(b.unsureClaims(in), record{intent: &kept})
	}
	return append(b.unsureClaims(in), in.ending())
}

func (b *book) unsureClaims(in *intent) (records []record) {
	unsure := record{unsure: true, watched: in.connection != 0}
	if !unsure.watched {
		unsure.firstLock = in.firstLock()
	}
	for _, e := range bySlot(in.Claim) {
		held := b.claimOf(e)
		switch {
		case held == nil && b.rival(e) == nil:
			unsure.entry = e
		case held != nil && len(b.mentions[e.target()]) > 1:
			// A DROP in flight may run first, and spares only a claim that is newer than itself.
			unsure.entry = &held.Entry
		default:
			continue
		}
		records = append(records, unsure)
	}
	return records
}

// succeededLate is for a success whose intent has ended: another proxy took this one for dead, or the commit
// went through and its answer was lost. Anything may have happened since, so it only adds what is in nobody's way.
func (b *book) succeededLate(in *intent) (w write, lost error) {
	for _, e := range bySlot(in.Claim) {
		if c := b.rival(e); c != nil {
			w.caveat = conflict(&c.Entry, e)
		} else if b.claimOf(e) == nil && len(b.mentions[e.target()]) == 0 {
			w.records = append(w.records, record{entry: e, unsure: true, watched: true})
		}
	}
	if schema := in.PutSchema; schema != nil && b.schemas[schema.key()].Source == "" {
		w.records = append(w.records, record{schema: schema})
	}
	if len(w.records) == 0 {
		return write{}, w.caveat
	}
	return w, nil
}

func (b *book) abandonedIntents() (intents []*intent) {
	for _, in := range b.intents {
		if in.isAbandoned() {
			intents = append(intents, in)
		}
	}
	slices.SortFunc(intents, func(a, b *intent) int {
		return cmp.Or(cmp.Compare(a.version, b.version), cmp.Compare(a.connection, b.connection))
	})
	return intents
}

// conclude waits a little for an abandoned statement to end, and then ends its intent, if its outcome can be told.
func (r resolver) conclude(in *intent) (concluded bool, err error) {
	cutOff := in.noticed
	if r.connection != nil && in.connection != 0 {
		if err := r.awaitEnd(in.connection, in.noticed); err != nil {
			return false, err
		}
		cutOff = time.Time{}
	}
	if in.handsOver {
		return r.settle(in, cutOff)
	}
	if r.connection == nil { // It has arrived by now, so the next best sign is that its first lock can be had.
		if err := awaitLock(in.firstLock(), r.exists); err != nil {
			return false, err
		}
	}
	err = r.ledger.update(func(b *book) (w write, _ error) {
		if b.intents[in.id] != nil {
			// Its claims again, as its own source may have dropped the names while it waited.
			w.records = append(b.unsureClaims(in), in.ending())
		}
		return w, nil
	})
	return err == nil, err
}

// awaitEnd waits a little for a connection that was lost at a given time to run nothing any more.
func (r resolver) awaitEnd(lost uint64, when time.Time) error {
	w := newWait(r.ledger, r.connection, abandonedPatience)
	for {
		if ended, err := r.connection.sawEnd(lost, when); ended || err != nil {
			return err
		}
		if !w.pause() {
			return fmt.Errorf("%w: a statement that has lost its client or its proxy may still run on these names, "+
				"as connection %d of the target; let it end, or KILL %[2]d", ErrLedgerBusy, lost)
		}
	}
}

// sawEnd reports whether a lost connection has ended its last statement. An idle one may be half open
// or, after a restart of the target, somebody else's.
func (c *Connection) sawEnd(lost uint64, when time.Time) (bool, error) {
	if lost == cmp.Or(c.target.KnownID(), c.id) {
		return true, nil
	}
	hadArrived := time.Since(when) >= lingering
	activity, err := c.target.Activity(lost)
	return err == nil && (activity == Closed || activity == Idle && hadArrived), err
}

// sweep ends the intents of some abandoned statements that are over, so that they do not pile up.
func (r resolver) sweep() error {
	intents := slices.DeleteFunc(view(r.ledger, (*book).abandonedIntents), (*intent).inDoubt)
	for _, in := range intents[:min(len(intents), sweptAtOnce)] {
		ended, err := r.connection.sawEnd(in.connection, in.noticed)
		if ended {
			_, err = r.conclude(in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
