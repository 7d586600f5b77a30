package routing

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// witness is a table whose definition differs from that of the one which a handover puts in its place.
type witness struct {
	table       Name
	fingerprint string   // before the handover
	all         []string // of all its tables; an account that sees yet another cannot judge
}

// leavesNoTrace reports whether tables change places and owners at once, so that the same names exist afterwards.
func (c *Change) leavesNoTrace() bool {
	return len(tablesNotIn(c.Release, c.Claim)) == 0 && len(tablesNotIn(c.handovers(), nil)) > 1
}

// findWitness returns a table of the handover that is like none of the others, if there is one.
// It is sure to be replaced if it goes to another source.
func (c *Change) findWitness(target Target) (witness, error) {
	fingerprints, counts := map[Name]string{}, map[string]int{}
	for _, e := range tablesNotIn(c.Release, nil) {
		fingerprint, err := target.Fingerprint(e.Target)
		if err != nil || fingerprint == "" {
			return witness{}, err
		}
		fingerprints[e.Target] = fingerprint
		counts[fingerprint]++
	}
	for _, e := range tablesNotIn(c.handovers(), nil) {
		if fingerprint := fingerprints[e.Target]; counts[fingerprint] == 1 {
			return witness{e.Target, fingerprint, slices.Sorted(maps.Keys(counts))}, nil
		}
	}
	return witness{}, nil
}

// settle ends a handover that is in doubt, if the target's tables tell how it went. RENAME is atomic:
// it happened if the names that it removes are gone and those that it adds are there.
// A statement that was cut off at a given time gets a chance to show first.
func (r resolver) settle(in *intent, cutOff time.Time) (settled bool, err error) {
	removed, added := tablesNotIn(in.Release, in.Claim), tablesNotIn(in.Claim, in.Release)
	var happened bool
	switch {
	case in.noEffect:
	case in.partial:
		return false, nil
	case in.witness.fingerprint != "" && r.connection != nil:
		var now string
		if now, err = r.connection.target.Fingerprint(in.witness.table); !slices.Contains(in.witness.all, now) {
			return false, err
		}
		happened = now != in.witness.fingerprint
	case in.leavesNoTrace():
		return false, nil
	case len(removed) > 0:
		happened, err = r.confirm(cutOff, func() (bool, error) {
			if err := awaitLock(in.firstLock(), r.exists); err != nil {
				return false, err
			}
			if gone, err := allAre(false, removed, r.exists); !gone {
				return false, err
			}
			return allAre(true, added, r.exists)
		})
	}
	if err == nil {
		err = r.ledger.end(in, happened)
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
func (c *Change) possible(exists func(Entry) (bool, error)) (bool, error) {
	if found, err := allAre(true, tablesNotIn(c.Release, nil), exists); !found {
		return false, err
	}
	return allAre(false, tablesNotIn(c.Claim, c.Release), exists)
}

func tablesNotIn(entries, others []Entry) []Entry {
	excluded := byTarget(others)
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return e.Kind != KindTable || excluded[e.target()] != nil
	})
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
	for _, in := range view(l, (*book).abandonedIntents) {
		settled, failure := resolver{ledger: l, exists: exists}.conclude(in)
		if !settled && failure == nil {
			disowning := &intent{id: in.id, version: in.version, Change: Change{Release: in.Release}}
			failure = l.end(disowning, true)
			for _, e := range tablesNotIn(in.Release, nil) {
				disowned = append(disowned, e.Target)
			}
		}
		err = errors.Join(err, failure)
	}
	return disowned, err
}
