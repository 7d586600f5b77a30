package routing

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/routing/internal/store"
)

const (
	defaultLease = 10 * time.Second
	minimumLease = time.Second
	pollInterval = 100 * time.Millisecond
	// After another proxy's change, more are likely and it may be waiting, so polls are quicker for a while.
	quickInterval = 5 * time.Millisecond
	quickPolls    = 10
	tidyInterval  = time.Second
	pruneEvery    = 1000 // versions
	// longPause is how long the process may stand still before it distrusts its copy, whatever its lease says.
	longPause = time.Second
	// lockGrace is how long leases hold after a backup's lock has kept them from being renewed.
	lockGrace = 2500 * time.Millisecond
)

// answerWithin returns how long a statement waits for the ledger's server.
func answerWithin(term time.Duration) time.Duration { return max(term, 2*store.ReadLockWait) }

// lease is a proxy's right to answer from its copy of a shared ledger.
//
// A proxy renews its lease and then reads, and trusts what it read for a little less than the term.
// Before a target passes to another source, the proxy that passes it waits until every proxy with a lease has
// seen that. One without a lease must read again before it answers, so none acts on the old claim.
type lease struct {
	ledger        *Ledger
	store         store.Shared
	term          time.Duration
	renewal, read sharedCall
	rewound       atomic.Bool // for good, since versions will be used again for other content

	start        time.Time    // the origin of the next two
	until, awake atomic.Int64 // when trust ends, and when the process was last seen running

	mu        sync.Mutex
	renewed   time.Time // when the last renewal that succeeded was sent
	expiry    time.Time // until when other proxies will wait for us
	resumed   time.Time // when the last long pause ended
	writable  time.Time // since when renewals have been prompt; zero if the last was not
	published uint64    // the version that other proxies know us to have seen

	// For tidy alone.
	tidied uint64 // what every proxy had seen at its last run
	pruned bool
}

func (s *lease) valid() bool {
	now := int64(time.Since(s.start))
	return now < s.until.Load() && now < s.awake.Load()+int64(longPause)
}

func (l *Ledger) startLease(shared store.Shared, term time.Duration) error {
	s := &lease{ledger: l, store: shared, term: term, start: time.Now()}
	s.renewal.work, s.read.work = s.renew, s.readAndTrust
	l.store, l.lease = shared, s
	// A first read without a lease, so that nothing is written to a ledger that turns out to be corrupt.
	if err := l.read(); err != nil {
		return l.unavailable(err)
	}
	// Failures here show when the lease runs out, in Epoch.
	s.every(pollInterval, s.notePause)
	if err := l.Refresh(); err != nil {
		return err
	}
	l.spawn(s.poll)
	s.every(tidyInterval, func() { _ = s.tidy() })
	return nil
}

func (s *lease) every(interval time.Duration, work func()) {
	s.ledger.spawn(func() {
		for s.ledger.pause(interval) {
			work()
		}
	})
}

// notePause ends the trust of a process that has stood still, as its store may have been restored meanwhile.
func (s *lease) notePause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.start)
	if now-time.Duration(s.awake.Load()) >= longPause {
		s.resumed = time.Now()
		s.until.Store(0)
	}
	s.awake.Store(int64(now))
}

// end gives the lease back if the server answers promptly, and interrupts whatever still waits for it.
func (s *lease) end() {
	if s == nil {
		return
	}
	interrupt := time.AfterFunc(answerWithin(minimumLease), func() { _ = s.store.Close() })
	defer interrupt.Stop()
	s.ledger.background.Wait()
	if s.until.Swap(0) != 0 {
		_ = s.store.Leave(s.ledger.id) // Otherwise it runs out.
	}
}

// Refresh makes a shared ledger catch up with what other proxies have done so far. Others need not.
func (l *Ledger) Refresh() error {
	s := l.lease
	if s == nil {
		return nil
	}
	// The second try is for a pause in the middle of the first.
	for range 2 {
		if err := l.ended(); err != nil {
			return err
		}
		s.notePause()
		if s.endsSoon() {
			if err := s.call(&s.renewal); err != nil {
				return err
			}
		}
		if err := s.call(&s.read); err != nil || s.valid() {
			return err
		}
	}
	return l.unavailable(fmt.Errorf("it took more than the lease of %s to answer; raise state.lease", s.term))
}

func (s *lease) endsSoon() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Until(s.expiry) < s.term/100
}

func (s *lease) readAndTrust() error {
	began := time.Now()
	s.mu.Lock()
	expiry := s.expiry
	s.mu.Unlock()
	err := s.ledger.read()
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, errRewound) {
		s.rewound.Store(true)
	}
	switch {
	case s.rewound.Load():
		s.until.Store(0)
		return errRewound
	case err == nil && !began.Before(s.resumed):
		s.until.Store(int64(expiry.Sub(s.start)))
	}
	return err
}

func (s *lease) renew() error {
	sent, seen := time.Now(), s.acknowledged()
	err := s.store.Renew(s.ledger.id, seen, s.term)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || time.Since(sent) > s.term/2 {
		s.writable = time.Time{}
	}
	switch {
	case errors.Is(err, store.ErrReadLocked):
		// The lock stops the other proxies too, and after it they wait a little for leases that have run out.
		if graceEnds := sent.Add(store.ReadLockWait + lockGrace - lockGrace/10); graceEnds.After(s.expiry) {
			s.expiry = graceEnds
		}
		return nil
	case err != nil:
		return err
	case s.writable.IsZero():
		s.writable = time.Now()
	}
	// A tenth is held back in case the server's clock runs faster than ours.
	s.renewed, s.expiry, s.published = sent, sent.Add(s.term-s.term/10), seen
	return nil
}

// peersIn returns the proxies that count as alive. Just after a lock may have ended, that is all of them.
func (s *lease) peersIn(update store.Update) map[string]uint64 {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writable.IsZero() || time.Since(s.writable) < lockGrace {
		maps.Copy(update.Peers, update.Lapsed)
	}
	return update.Peers
}

// poll keeps the copy and the lease fresh, and tells the other proxies, which may be waiting for that.
func (s *lease) poll() {
	l := s.ledger
	for quick, interval := 0, pollInterval; l.pause(interval) && l.ended() == nil; quick-- {
		before := l.epoch.Load()
		_ = s.call(&s.read)
		if l.epoch.Load() != before {
			quick = quickPolls
		}
		if interval = pollInterval; quick > 0 {
			interval = quickInterval
		}
		if s.needsRenewal(s.acknowledged()) {
			s.renewal.request(l)
		}
	}
}

func (s *lease) needsRenewal(seen uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.rewound.Load() && (seen != s.published || time.Since(s.renewed) > s.term/10)
}

// acknowledged returns the version that other proxies may take as seen here. It stops short of a claim
// on a target which a statement in flight here names as another source's.
func (s *lease) acknowledged() uint64 {
	l := s.ledger
	l.mu.RLock()
	version := l.book.version
	var claiming []*intent
	for _, in := range l.book.intents {
		if in.holder != l.id && !in.isAbandoned() && len(in.Claim) > 0 {
			claiming = append(claiming, in)
		}
	}
	l.mu.RUnlock()
	for _, in := range claiming {
		if _, found := l.connections.rivalUse(byTarget(in.Claim), nil); found {
			version = min(version, in.version-1)
		}
	}
	return version
}

// Peers returns how many other processes hold a lease on a shared ledger, or may still.
func (l *Ledger) Peers() (int, error) {
	err := l.Refresh()
	return view(l, func(b *book) int {
		if _, counted := b.peers[l.id]; counted {
			return len(b.peers) - 1
		}
		return len(b.peers)
	}), err
}

// seenByPeers returns the latest version that every live proxy has seen.
func (b *book) seenByPeers(self string) uint64 {
	version := b.version
	for peer, seen := range b.peers {
		if peer != self {
			version = min(version, seen)
		}
	}
	return version
}

// tidy does the work that no statement waits for.
func (s *lease) tidy() error {
	l := s.ledger
	if err := l.recoverOrphans(); err != nil {
		return err
	}
	l.mu.RLock()
	horizon, seen := l.book.horizon, l.book.seenByPeers(l.id)
	l.mu.RUnlock()
	// A run of changes that was pruned in its middle is pruned once more at its end.
	due, hasEnded := seen >= horizon+pruneEvery, s.pruned && seen == s.tidied
	s.tidied = seen
	if due || hasEnded {
		s.pruned = due
		return s.store.Prune(horizon, seen)
	}
	return s.store.KeepAlive()
}
