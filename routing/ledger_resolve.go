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
	return l.resolve(holder, observer{exists: exists})
}

// observer is a way to look at the target.
type observer struct {
	exists     func(Entry) (bool, error)
	connection *Connection // nil if exists is all there is
}

func (l *Ledger) resolve(holder Entry, o observer) (changed bool, err error) {
	if err := l.catchUp(); err != nil {
		return false, err
	}
	l.mu.RLock()
	c, mentions := l.book.claimOf(&holder), slices.Clone(l.book.mentions[holder.target()])
	l.mu.RUnlock()
	abandoned := slices.IndexFunc(mentions, func(m mention) bool { return m.intent.isAbandoned() })
	switch {
	case abandoned >= 0:
		changed, err = l.conclude(mentions[abandoned].intent, o)
	case len(mentions) > 0:
	case c == nil:
		changed = true
	default:
		changed, err = l.voidIfAbsent(c, o.exists)
	}
	if errors.Is(err, ErrHidden) {
		return false, nil
	}
	return changed, err
}

func (l *Ledger) voidIfAbsent(c *claim, exists func(Entry) (bool, error)) (changed bool, err error) {
	cutOff := c.unsure
	if c.watched {
		cutOff = time.Time{}
	}
	present, err := l.confirm(cutOff, func() (bool, error) {
		if c.firstLock != c.Target {
			if err := awaitLock(c.firstLock, exists); err != nil {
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
