package routing

import (
	"errors"
	"slices"
	"time"
)

// lingering is how long a statement may take to show at the target after its connection was lost.
// Once it has arrived it holds or awaits locks on its names, so a look at them waits for it.
const lingering = 2 * time.Second

// ErrHidden is for the function that [Ledger.Resolve] asks, when grants keep it from telling whether an object exists.
var ErrHidden = errors.New("the account may not see it")

// Resolve is for a conflict with holder. It voids the claim if no statement about it is in flight, here or in
// another live proxy, and exists says that the object is gone. If a crash left the owner in doubt, it asks
// exists about the other names of that statement. It reports whether the conflict is worth checking again.
//
// exists must say false only if the target says that there is no such object; if grants hide it, it returns
// [ErrHidden]. For a table it should open the table, so that it waits for any statement that is still creating it.
func (l *Ledger) Resolve(holder Entry, exists func(Entry) (bool, error)) (changed bool, err error) {
	return resolver{ledger: l, exists: exists}.resolve(holder)
}

// resolver clears away what crashes and direct DDL have left in a ledger, by looking at the target.
type resolver struct {
	ledger     *Ledger
	exists     func(Entry) (bool, error)
	connection *Connection // nil if exists is all there is
}

// newResolver looks through a connection. Without one, everything may exist.
func newResolver(l *Ledger, c *Connection) resolver {
	if c == nil {
		return resolver{ledger: l, exists: func(Entry) (bool, error) { return true, nil }}
	}
	return resolver{l, c.target.Exists, c}
}

func (r resolver) resolve(holder Entry) (changed bool, err error) {
	l := r.ledger
	if err := l.catchUp(); err != nil {
		return false, err
	}
	l.mu.RLock()
	c, mentions := l.book.claimOf(&holder), slices.Clone(l.book.mentions[holder.target()])
	l.mu.RUnlock()
	abandoned := slices.IndexFunc(mentions, func(m mention) bool { return m.intent.isAbandoned() })
	switch {
	case abandoned >= 0:
		changed, err = r.conclude(mentions[abandoned].intent)
	case len(mentions) > 0:
	case c == nil:
		changed = true
	default:
		changed, err = r.voidIfAbsent(c)
	}
	if errors.Is(err, ErrHidden) {
		return false, nil
	}
	return changed, err
}

func (r resolver) voidIfAbsent(c *claim) (changed bool, err error) {
	cutOff := c.unsure
	if c.watched {
		cutOff = time.Time{}
	}
	present, err := r.confirm(cutOff, func() (bool, error) {
		if c.firstLock != c.Target {
			if err := awaitLock(c.firstLock, r.exists); err != nil {
				return false, err
			}
		}
		return r.exists(c.Entry)
	})
	if err != nil || present {
		return false, err
	}
	return r.void(c)
}

// awaitLock opens the table that a statement locks first, and so waits for it if it has outlived its proxy.
// MySQL keeps such a statement queued, and until it has that lock it holds none on its other names.
func awaitLock(firstLock Name, exists func(Entry) (bool, error)) (err error) {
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
func (r resolver) confirm(cutOff time.Time, ask func() (bool, error)) (bool, error) {
	wait := time.Until(cutOff.Add(lingering))
	if yes, err := ask(); yes || err != nil || wait <= 0 {
		return yes, err
	}
	if !r.ledger.pause(time.Until(cutOff.Add(lingering))) {
		return false, r.ledger.unavailable(errClosed)
	}
	return ask()
}

// void removes a claim, and those of a table's triggers and constraints, unless it was used since we looked.
func (r resolver) void(c *claim) (changed bool, err error) {
	err = r.ledger.update(func(b *book) (w write, _ error) {
		changed = len(b.mentions[c.target()]) == 0
		if now := b.claims[c.slot()]; !changed || now == nil || now.version != c.version {
			return w, nil
		}
		w.records = []record{{entry: &c.Entry, deleted: true}}
		for _, child := range b.byParent[c.source()] {
			if c.Kind == KindTable && child.Target.Schema == c.Target.Schema && len(b.mentions[child.target()]) == 0 {
				w.records = append(w.records, record{entry: &child.Entry, deleted: true})
			}
		}
		return w, nil
	})
	return changed && err == nil, err
}
