package routing

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/routing/internal/store"
)

// Ledger records which source owns each target. It is safe for concurrent use, and answers from memory.
//
// It errs on one side only. After a crash it may hold a claim on something that does not exist, which
// [Ledger.Resolve] voids when the name is next wanted; it never lacks the claim on something that was created.
type Ledger struct {
	*contents
	router *Router // nil unless it came from For
}

// contents is what a ledger has in common with those that [Ledger.For] returns.
type contents struct {
	id    string // this process, among those that share the store
	place string // where the store is, for messages
	store store.Store
	lease *lease // nil unless the store is shared
	eager bool   // no write may be lazy, as a lost commit would be judged by a journal that has moved on

	writing     chan struct{}      // full from planning a write until its result is in the book
	rules       map[string]*Router // see Enforce; by origin, guarded by mu
	rulesSince  time.Time          // the start or the latest Enforce; guarded by mu
	connections registry

	mu      sync.RWMutex
	book    *book
	changed chan struct{} // closed and replaced whenever the book changes
	epoch   atomic.Uint64

	closeOnce  sync.Once
	closed     chan struct{}
	background sync.WaitGroup
}

// LedgerOptions says where a ledger lives.
type LedgerOptions struct {
	Dir   string        // a folder for an embedded ledger, which one process holds at a time
	URL   string        // mysql://user:password@host:port/database, for a shared one; it wins over Dir
	Lease time.Duration // how long a shared ledger's copy outlives contact with its server; 0 means 10 seconds

	// Happened is for the holder of an embedded ledger that keeps its own journal. If set, it decides on
	// opening whether the changes that were pending at a crash are committed or rolled back.
	Happened func() bool
}

// NewLedger returns a ledger that lives in memory only.
func NewLedger() *Ledger {
	l := &Ledger{contents: &contents{
		id: rand.Text(), place: "memory", store: store.Memory{},
		book: newBook(), changed: make(chan struct{}), closed: make(chan struct{}),
		writing: make(chan struct{}, 1), rules: map[string]*Router{}, rulesSince: time.Now(),
	}}
	l.epoch.Store(1)
	return l
}

// OpenLedger opens a durable ledger, and creates it if there is none. One that is locked, corrupt or
// from a newer version is left as it is, and the error wraps [ErrLedgerUnavailable].
func OpenLedger(ctx context.Context, options LedgerOptions) (*Ledger, error) {
	l := NewLedger()
	var err error
	switch {
	case options.URL != "":
		err = l.openShared(ctx, options)
	case options.Dir != "":
		err = l.openEmbedded(options.Dir, options.Happened)
	default:
		return nil, fmt.Errorf("%w: it needs a folder or a URL", ErrLedgerUnavailable)
	}
	if err == nil {
		err = l.recoverOrphans()
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Ledger) openEmbedded(dir string, happened func() bool) error {
	l.place = store.Path(dir)
	file, err := store.OpenFile(dir)
	if err != nil {
		return l.unavailable(err)
	}
	l.store, l.eager = file, happened != nil
	if err := l.read(); err != nil || happened == nil || len(l.book.intents) == 0 {
		return l.unavailable(err)
	}
	return l.endAll(happened())
}

func (l *Ledger) openShared(ctx context.Context, options LedgerOptions) error {
	url, err := dburl.Parse(options.URL)
	if err != nil {
		return fmt.Errorf("%w: its URL is not valid: %w", ErrLedgerUnavailable, err)
	}
	l.place = url.String()
	term := max(cmp.Or(options.Lease, defaultLease), minimumLease)
	shared, err := store.OpenMySQL(ctx, url, answerWithin(term))
	if err != nil {
		return l.unavailable(err)
	}
	return l.startLease(shared, term)
}

// Close releases the store. A change that is still pending is left as a crash would leave it.
func (l *Ledger) Close() (err error) {
	l.closeOnce.Do(func() {
		l.mu.Lock()
		close(l.closed)
		l.mu.Unlock()
		l.lease.end()
		l.background.Wait()
		l.writing <- struct{}{}
		err = l.unavailable(l.store.Close())
		<-l.writing
	})
	return err
}

func (l *Ledger) isClosed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

// ended returns an error if the ledger will never work again.
func (l *Ledger) ended() error {
	switch {
	case l.isClosed():
		return l.unavailable(errClosed)
	case l.lease != nil && l.lease.rewound.Load():
		return l.unavailable(errRewound)
	}
	return nil
}

var errClosed = errors.New("it is closed")

// unavailable flattens its cause, so that the ledger's server's errors cannot be taken for the target's.
func (l *Ledger) unavailable(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: the ledger at %s: %s", ErrLedgerUnavailable, l.place, cause.Error())
}

// Epoch returns a number, never 0, that changes whenever an answer of the ledger may have. It is cheap enough
// for every statement. If a shared ledger's copy is too old to trust, Epoch first refreshes it, or fails.
func (l *Ledger) Epoch() (uint64, error) {
	if l.lease != nil && !l.lease.valid() {
		if err := l.Refresh(); err != nil {
			return 0, err
		}
	}
	return l.epoch.Load(), nil
}

// TryEpoch is [Ledger.Epoch] for a caller that must not wait. It reports false if the lease has run out.
func (l *Ledger) TryEpoch() (uint64, bool) {
	if l.lease != nil && !l.lease.valid() {
		return 0, false
	}
	return l.epoch.Load(), true
}

// edit changes the book and tells those who wait or cache.
func (l *Ledger) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.epoch.Add(1)
	close(l.changed)
	l.changed = make(chan struct{})
}

// view returns what look finds in the book.
func view[T any](l *Ledger, look func(*book) T) T {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return look(l.book)
}

// read brings the book up to date with the store. Calls must not overlap.
func (l *Ledger) read() error {
	l.mu.RLock()
	since, stamp, horizon := l.book.position(), l.book.stamp, l.book.horizon
	l.mu.RUnlock()
	update, err := l.store.Read(since)
	if err != nil {
		return err
	}
	lostStamp := stamp.version != 0 && !update.HasStamp
	if update.Version < since.Version || update.Horizon < horizon || lostStamp && stamp.version > update.Horizon {
		return errRewound
	}
	if lostStamp && !update.Complete { // It was pruned, so nothing shows that the copy is of this history.
		if update, err = l.store.Read(store.Position{}); err != nil {
			return err
		}
	}
	records, err := decodeRecords(update.Records)
	if err != nil {
		return store.Corrupt(err)
	}
	peers := l.lease.peersIn(update)
	if update.Version > since.Version || lostStamp {
		l.edit(func() {
			if update.Complete && update.Version >= l.book.version {
				l.book = newBook()
			}
			l.book.apply(records, update.Version)
			l.book.peers = peers // In the same step, or a newcomer's changes would seem orphaned.
		})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.book.peers = peers
	l.book.forgetReleases(update.Horizon)
	return nil
}

var errRewound = errors.New("it went back to an earlier state, as after a restore or failover; " +
	"run tableroute check --adopt and restart the proxy")

// write is what a plan decides to do.
type write struct {
	records []record
	lazy    bool  // losing it in a crash does no harm
	caveat  error // to report once it is made
}

// update writes what plan decides from the book, and plans again whenever another proxy wrote first.
func (l *Ledger) update(plan func(*book) (write, error)) error {
	if err := l.lockWrites(); err != nil {
		return err
	}
	defer func() { <-l.writing }()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err := l.attempt(plan); !errors.Is(err, store.ErrStale) {
			return err
		}
		if err := l.Refresh(); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: other proxies kept changing the ledger for %s; try again", ErrLedgerBusy, patience)
}

// lockWrites waits for the turn to write, unless the store's server has stopped answering.
func (l *Ledger) lockWrites() error {
	if l.lease == nil {
		l.writing <- struct{}{}
		return nil
	}
	for {
		select {
		case l.writing <- struct{}{}:
			return nil
		case <-time.After(pollInterval):
			if _, err := l.Epoch(); err != nil {
				return err
			}
		}
	}
}

func (l *Ledger) attempt(plan func(*book) (write, error)) error {
	if err := l.ended(); err != nil {
		return err
	}
	l.mu.RLock()
	base := l.book.position()
	w, err := plan(l.book)
	l.mu.RUnlock()
	if err != nil || len(w.records) == 0 {
		return err
	}
	send := l.store.Write
	if l.lease != nil {
		send, w.records = l.lease.write, append(w.records, newStamp())
	}
	encoded, err := encodeRecords(w.records)
	if err == nil {
		lazy := w.lazy && !l.eager
		err = send(store.Batch{Base: base, Records: encoded, Format: formatOf(w.records), Lazy: lazy})
	}
	if errors.Is(err, store.ErrStale) {
		return err
	} else if err != nil {
		return l.unavailable(err)
	}
	for i := range w.records {
		w.records[i].version = base.Version + 1
	}
	l.edit(func() {
		l.book.apply(w.records, base.Version+1)
		if l.lease == nil {
			l.book.forgetReleases(base.Version + 1)
		}
	})
	return w.caveat
}
