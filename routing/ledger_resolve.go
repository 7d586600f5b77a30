package routing

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// lingering is how long a statement may take to show at the target after its connection was lost.
// Once it has arrived it holds or awaits locks on its names, so a look at them waits for it.
const lingering = 2 * time.Second

// ErrHidden is for the function that [Ledger.Resolve] asks, when grants keep it from telling whether an object exists.
var ErrHidden = errors.New("the account may not see it")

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

// Resolve is for a conflict with holder. It voids the claim if no statement about it is in flight, here or in
// another live proxy, and exists says that the object is gone. If a crash left the owner in doubt, it asks
// exists about the other names of that statement. It reports whether the conflict is worth checking again.
//
// exists must say false only if the target says that there is no such object; if grants hide it, it returns
// [ErrHidden]. For a table it should open the table, so that it waits for any statement that is still creating it.
func (l *Ledger) Resolve(holder Entry, exists func(Entry) (bool, error)) (changed bool, err error) {
	if changed, err = l.resolve(holder, exists); errors.Is(err, ErrHidden) {
		return false, nil
	}
	return changed, err
}

func (l *Ledger) resolve(holder Entry, exists func(Entry) (bool, error)) (changed bool, err error) {
	if err := l.catchUp(); err != nil {
		return false, err
	}
	l.mu.RLock()
	c, mentions := l.book.claims[holder.target()], slices.Clone(l.book.mentions[holder.target()])
	l.mu.RUnlock()
	for _, m := range mentions {
		if m.intent.inDoubt() {
			return l.settle(m.intent, exists)
		}
	}
	switch {
	case len(mentions) > 0:
		return false, nil
	case c == nil || c.source() != holder.source():
		return true, nil
	}
	present, err := l.confirm(c.unsure, func() (bool, error) {
		if c.firstLock != c.Target {
			if err := outwait(c.firstLock, exists); err != nil {
				return false, err
			}
		}
		return exists(c.Entry)
	})
	if err != nil || present {
		return false, err
	}
	return l.void(c)
}

// outwait opens the table that a statement locks first, and so waits for it if it has outlived its proxy.
// MySQL keeps such a statement queued, and until it has that lock it holds none on its other names.
func outwait(firstLock Name, exists func(Entry) (bool, error)) (err error) {
	if firstLock != (Name{}) {
		_, err = exists(Entry{Target: firstLock})
	}
	return err
}

func (l *Ledger) catchUp() error {
	if err := l.Refresh(); err != nil {
		return err
	}
	return l.recoverOrphans()
}

// confirm believes a no only once a statement that was cut off at a given time has had its chance to show.
func (l *Ledger) confirm(cutOff time.Time, ask func() (bool, error)) (bool, error) {
	wait := time.Until(cutOff.Add(lingering))
	if yes, err := ask(); yes || err != nil || wait <= 0 {
		return yes, err
	}
	if !l.pause(time.Until(cutOff.Add(lingering))) {
		return false, l.unavailable(errClosed)
	}
	return ask()
}

// void removes a claim, and those of a table's triggers and constraints, unless it was used since we looked.
func (l *Ledger) void(c *claim) (changed bool, err error) {
	err = l.update(func(b *book) (w write, _ error) {
		changed = len(b.mentions[c.target()]) == 0
		if now := b.claims[c.target()]; !changed || now == nil || now.version != c.version {
			return w, nil
		}
		w.records = []record{{entry: &c.Entry, deleted: true}}
		for _, child := range b.byParent[c.Source] {
			if c.Kind == KindTable && child.Target.Schema == c.Target.Schema && len(b.mentions[child.target()]) == 0 {
				w.records = append(w.records, record{entry: &child.Entry, deleted: true})
			}
		}
		return w, nil
	})
	return changed && err == nil, err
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
			failure = l.end(&intent{id: in.id, version: in.version, Change: Change{Release: in.Release}}, true)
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
