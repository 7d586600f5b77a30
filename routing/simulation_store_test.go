package routing_test

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/tableroute/tableroute/routing/internal/store"
)

// disk is what outlives a simulated proxy: a ledger's file, or its tables in a server.
type disk struct {
	mu sync.Mutex
	diskState
}

type diskState struct {
	version uint64
	records map[store.Key]store.Record
	leases  map[string]diskLease
}

type diskLease struct {
	seen    uint64
	expires time.Time
}

func newDisk() *disk {
	return &disk{diskState: diskState{1, map[store.Key]store.Record{}, map[string]diskLease{}}}
}

func (d *disk) backUp() diskState {
	d.mu.Lock()
	defer d.mu.Unlock()
	return diskState{d.version, maps.Clone(d.records), maps.Clone(d.leases)}
}

func (d *disk) restore(backup diskState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.diskState = backup
}

// link is one proxy's way to a disk.
type link struct {
	*disk
	shared     bool
	cut        bool // guarded by the disk's lock, like the rest
	losesReply bool // of the next write
	unwritten  []store.Record
}

var errCut = errors.New("the link is cut")

func (l *link) set(flag *bool, value bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*flag = value
}

func (l *link) use(work func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		return errCut
	}
	return work()
}

func (l *link) Read(since store.Position) (update store.Update, err error) {
	err = l.use(func() error {
		update = store.Update{Version: l.version, Complete: since.Version == 0}
		_, update.HasStamp = l.records[since.Stamp]
		if l.version > since.Version {
			update.Records = l.after(since.Version)
		}
		update.Peers, update.Lapsed = map[string]uint64{}, map[string]uint64{}
		for process, lease := range l.leases {
			if time.Now().Before(lease.expires) {
				update.Peers[process] = lease.seen
			} else {
				update.Lapsed[process] = lease.seen
			}
		}
		return nil
	})
	return update, err
}

func (l *link) after(version uint64) (records []store.Record) {
	for _, record := range l.records {
		if record.Version > version && (l.shared || !record.Deleted) {
			records = append(records, record)
		}
	}
	return records
}

func (l *link) Write(batch store.Batch) error {
	return l.use(func() error {
		_, hasStamp := l.records[batch.Base.Stamp]
		if l.shared && (batch.Base.Version != l.version || !hasStamp && batch.Base.Stamp != store.Key{}) {
			return store.ErrStale
		}
		if l.unwritten = append(l.unwritten, batch.Records...); batch.Lazy && !l.shared {
			return nil
		}
		l.version++
		for _, record := range l.unwritten {
			record.Version = l.version
			l.records[record.Key] = record
		}
		if l.unwritten = nil; l.losesReply {
			l.losesReply = false
			return errCut
		}
		return nil
	})
}

func (l *link) Renew(process string, seen uint64, term time.Duration) error {
	return l.use(func() error { l.leases[process] = diskLease{seen, time.Now().Add(term)}; return nil })
}

func (l *link) Leave(process string) error {
	return l.use(func() error { delete(l.leases, process); return nil })
}

func (*link) Prune(_, _ uint64) error { return nil }
func (*link) KeepAlive() error        { return nil }
func (*link) Close() error            { return nil }
