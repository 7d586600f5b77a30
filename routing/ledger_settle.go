package routing

import (
	"errors"
	"maps"
	"slices"
)

// recoverOrphans deals with the pending changes of processes that have died.
func (l *Ledger) recoverOrphans() error {
	return l.update(func(b *book) (write, error) {
		w := write{lazy: true}
		for _, in := range b.intents {
			if _, alive := b.peers[in.holder]; !alive && in.holder != l.id && !in.inDoubt() {
				w.records = append(w.records, b.orphaned(in)...)
			}
		}
		return w, nil
	})
}

// settle ends a handover that is in doubt, if the target's tables tell how it went. RENAME is atomic:
// it happened if the names that it removes are gone and those that it adds are there.
func (l *Ledger) settle(in *intent, exists func(Entry) (bool, error)) (settled bool, err error) {
	removed, added := tablesNotIn(in.Release, in.Claim), tablesNotIn(in.Claim, in.Release)
	if len(removed) == 0 && len(tablesNotIn(in.handovers(), nil)) > 1 {
		return false, nil // Tables changed places and owners at once, which leaves no trace.
	}
	var happened bool
	if len(removed) > 0 {
		happened, err = l.confirm(in.noticed, func() (bool, error) {
			if err := outwait(in.firstLock(), exists); err != nil {
				return false, err
			}
			if gone, err := allAre(false, removed, exists); !gone {
				return false, err
			}
			return allAre(true, added, exists)
		})
	}
	if err == nil {
		err = l.end(in, happened)
	}
	return err == nil, err
}

// end commits or rolls back an intent that nobody awaits.
func (l *Ledger) end(in *intent, happened bool) error {
	return l.update(func(b *book) (w write, _ error) {
		switch {
		case b.intents[in.id] == nil: // Somebody else was quicker.
		case happened:
			w.records, w.caveat = b.succeeded(in)
		default:
			w.records = []record{in.ending()}
		}
		return w, nil
	})
}

// endAll ends every intent of a ledger that has just been opened.
func (l *Ledger) endAll(happened bool) (err error) {
	for _, in := range slices.Collect(maps.Values(l.book.intents)) {
		err = errors.Join(err, l.end(in, happened))
	}
	return err
}

// possible reports whether the target holds the tables that a RENAME takes away, and none that it adds.
func (c *Change) possible() (bool, error) {
	if found, err := allAre(true, tablesNotIn(c.Release, nil), c.Exists); !found {
		return false, err
	}
	return allAre(false, tablesNotIn(c.Claim, c.Release), c.Exists)
}

func tablesNotIn(entries, others []Entry) []Entry {
	excluded := byTarget(others)
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Kind != KindTable || excluded[e.target()] != nil })
}

func allAre(present bool, entries []Entry, exists func(Entry) (bool, error)) (bool, error) {
	for _, e := range entries {
		if found, err := exists(e); err != nil || found != present {
			return false, err
		}
	}
	return true, nil
}

// Settle ends every doubt that crashes have left, asking exists as [Ledger.Resolve] does.
// Where the target cannot tell who owns a table, it is left without an owner, and returned.
func (l *Ledger) Settle(exists func(Entry) (bool, error)) (disowned []Name, err error) {
	if err := l.catchUp(); err != nil {
		return nil, err
	}
	for _, in := range view(l, (*book).doubts) {
		settled, failure := l.settle(in, exists)
		if !settled && failure == nil {
			failure = l.end(&intent{id: in.id, origin: in.origin, version: in.version, Change: Change{Release: in.Release}}, true)
			for _, e := range tablesNotIn(in.Release, nil) {
				disowned = append(disowned, e.Target)
			}
		}
		err = errors.Join(err, failure)
	}
	return disowned, err
}

func (b *book) doubts() (doubts []*intent) {
	for _, in := range b.intents {
		if in.inDoubt() {
			doubts = append(doubts, in)
		}
	}
	return doubts
}
