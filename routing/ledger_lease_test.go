package routing_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tableroute/tableroute/routing"
	"github.com/tableroute/tableroute/routing/internal/store"
)

const testLease = 10 * time.Second

// slowLink is a link to a server that can freeze, or be under a backup's lock.
type slowLink struct {
	*link
	frozen, locked atomic.Bool
}

func (l *slowLink) awaitThaw() {
	for l.frozen.Load() {
		time.Sleep(time.Second)
	}
}

func (l *slowLink) Read(since store.Position) (store.Update, error) {
	l.awaitThaw()
	return l.link.Read(since)
}

func (l *slowLink) Renew(process string, seen uint64, term time.Duration) error {
	if l.awaitThaw(); l.locked.Load() {
		time.Sleep(store.ReadLockWait)
		return store.ErrReadLocked
	}
	return l.link.Renew(process, seen, term)
}

func openSlow(t *testing.T, d *disk) (*routing.Ledger, *slowLink) {
	slow := &slowLink{link: &link{disk: d, shared: true}}
	ledger, err := routing.OpenOn(slow, testLease)
	must(t, err)
	t.Cleanup(func() { slow.frozen.Store(false); must(t, ledger.Close()) })
	return ledger, slow
}

func TestAFrozenServerIsWaitedForAboutOneLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, server := openSlow(t, newDisk())
		server.frozen.Store(true)
		frozen := time.Now()
		_, err := ledger.Epoch()
		must(t, err)

		_, err = ledger.Begin(claim(table("s.t", "r.t")))
		wantError(t, err, routing.ErrLedgerUnavailable, "has not answered")
		for range 3 {
			_, err = ledger.Epoch()
			wantError(t, err, routing.ErrLedgerUnavailable, "has not answered")
		}
		equal(t, time.Since(frozen) < testLease+time.Second, true)

		server.frozen.Store(false)
		time.Sleep(2 * time.Second)
		commit(t, ledger, claim(table("s.t", "r.t")))
	})
}

func TestALeaseHoldsThroughABackupsLockAndIsThenWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		held, server := openSlow(t, d)
		sales, crm := table("sales.t", "r.t"), table("crm.t", "r.t")
		commit(t, held, claim(sales))
		server.locked.Store(true)
		for range 300 {
			time.Sleep(testLease / 100)
			_, trusted := held.TryEpoch()
			equal(t, trusted, true)
		}

		// The lock ends as the first proxy is cut off, and a second one hands the name over at once.
		server.set(&server.cut, true)
		server.locked.Store(false)
		other, _ := openSlow(t, d)
		commit(t, other, routing.Change{Release: []routing.Entry{sales}, Claim: []routing.Entry{crm}})
		_, trusted := held.TryEpoch()
		equal(t, trusted, false)
	})
}
