package routing

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/routing/internal/store"
)

const (
	defaultLease = 10 * time.Second
	minimumLease = time.Second
	pollInterval = 100 * time.Millisecond
	peerInterval = 10 * time.Millisecond // between looks while a statement waits for other proxies
	tidyInterval = time.Second
	pruneEvery   = 1000 // versions
)

// lease is a proxy's right to answer from its copy of a shared ledger.
//
// A proxy renews its lease and then reads, and trusts what it read for a little less than the term.
// Before a target passes to another source, the proxy that passes it waits until every proxy with a lease has
// seen the old claim end. One without a lease must read again before it answers, so none acts on the old claim.
type lease struct {
	store *store.MySQL
	term  time.Duration
	start time.Time    // the origin of until
	until atomic.Int64 // when trust ends, on the monotonic clock

	mu        sync.Mutex // held during a refresh
	attempted time.Time  // when the last refresh began
	failure   error      // and how it ended
	renewed   time.Time
	published uint64 // the version that other proxies know us to have seen
}

func (s *lease) valid() bool { return int64(time.Since(s.start)) < s.until.Load() }

func (l *Ledger) startLease(shared *store.MySQL, term time.Duration) error {
	l.lease = &lease{store: shared, term: max(cmp.Or(term, defaultLease), minimumLease), start: time.Now()}
	// A first read without a lease, so that nothing is written to a ledger that turns out to be corrupt.
	if err := l.read(); err != nil {
		return l.unavailable(err)
	}
	if err := l.Refresh(); err != nil {
		return err
	}
	// Failures here show when the lease runs out, in Epoch.
	l.every(pollInterval, func() { _ = l.poll() })
	l.every(tidyInterval, func() { _ = l.tidy() })
	return nil
}

func (l *Ledger) every(interval time.Duration, work func()) {
	l.background.Go(func() {
		for l.pause(interval) {
			work()
		}
	})
}

func (l *Ledger) endLease() {
	if s := l.lease; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.until.Swap(0) != 0 && s.failure == nil {
			_ = s.store.Leave(l.id) // Otherwise it runs out.
		}
	}
}

// Refresh makes a shared ledger catch up with what other proxies have done so far. Others need not.
func (l *Ledger) Refresh() error {
	s, called := l.lease, time.Now()
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.isClosed() {
		return l.unavailable(errClosed)
	}
	if !s.attempted.After(called) { // Callers that queued up share one attempt.
		s.attempted = time.Now()
		s.failure = l.unavailable(l.renewAndRead())
	}
	return s.failure
}

func (l *Ledger) renewAndRead() error {
	s := l.lease
	if time.Since(s.renewed) > s.term/10 {
		if err := l.renew(); err != nil {
			return err
		}
	}
	if err := l.read(); err != nil {
		return err
	}
	// A tenth is held back in case the server's clock runs faster than ours.
	s.until.Store(int64(s.renewed.Sub(s.start) + s.term - s.term/10))
	if !s.valid() {
		return fmt.Errorf("it took more than the lease of %s to answer; raise state.lease", s.term)
	}
	return nil
}

func (l *Ledger) renew() error {
	s, sent, seen := l.lease, time.Now(), view(l, func(b *book) uint64 { return b.version })
	if err := s.store.Renew(l.id, seen, s.term); err != nil {
		return err
	}
	s.renewed, s.published = sent, seen
	return nil
}

// poll catches up and tells the other proxies, which may be waiting for that.
func (l *Ledger) poll() error {
	if err := l.Refresh(); err != nil {
		return err
	}
	l.lease.mu.Lock()
	defer l.lease.mu.Unlock()
	if view(l, func(b *book) uint64 { return b.version }) == l.lease.published {
		return nil
	}
	return l.renew()
}

// awaitPeers returns once every other proxy has seen a version or lost its lease.
func (l *Ledger) awaitPeers(version uint64) error {
	if l.lease == nil || version == 0 {
		return nil
	}
	for deadline := time.Now().Add(patience + l.lease.term); time.Now().Before(deadline); l.pause(peerInterval) {
		if err := l.Refresh(); err != nil {
			return err
		}
		if view(l, func(b *book) uint64 { return b.seenByPeers(l.id) }) >= version {
			return nil
		}
	}
	return l.unavailable(errors.New("another proxy holds a lease but does not catch up; check its log, and that all have the same state.lease"))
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
func (l *Ledger) tidy() error {
	if err := l.recoverOrphans(); err != nil {
		return err
	}
	l.mu.RLock()
	horizon, seen := l.book.horizon, l.book.seenByPeers(l.id)
	l.mu.RUnlock()
	if seen >= horizon+pruneEvery {
		return l.lease.store.Prune(horizon, seen)
	}
	return l.lease.store.KeepAlive()
}
