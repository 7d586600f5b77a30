// Package store keeps the ledger's records: in a file for one process, or in MySQL for several.
// It does not look inside them.
package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"
)

// The formats of a store. Add one when an older program would misread a record.
// A store starts in the first, and moves on with the first batch that needs a later one.
const (
	Format1 = 1
	Format2 = 2 // origins, shared tables and histories

	newestFormat = Format2
)

// ErrStale says that another process wrote first. Read and try again.
var ErrStale = errors.New("another proxy changed the ledger")

// ErrReadLocked says that a lock, such as a backup's, kept a write waiting for at least [ReadLockWait].
var ErrReadLocked = errors.New("a lock, such as a backup's, keeps everyone from writing to it")

// ReadLockWait is the shortest wait for a lock that every server can be told.
const ReadLockWait = time.Second

// Store is a set of records with a version that every write raises by one.
type Store interface {
	// Read returns what changed after a position, as of one moment. From the zero one it returns everything.
	Read(since Position) (Update, error)
	// Write applies all of a batch or none of it.
	Write(Batch) error
	Close() error
}

// Shared is a store for several processes, each of which holds a lease.
type Shared interface {
	Store
	// Renew extends a process's lease, by the store's clock, and publishes the version that it has seen.
	Renew(process string, seen uint64, term time.Duration) error
	// Leave ends a lease, so that nobody waits for it to run out.
	Leave(process string) error
	// Prune forgets the records deleted after one version and up to another, and leases that ran out long ago.
	Prune(after, upTo uint64) error
	// KeepAlive is to be called every few seconds.
	KeepAlive() error
}

// Position is how far a process has read. A store that is restored uses its versions again for other content,
// so a position also names a stamp: a record that a recent write added, and that no other write ever will.
type Position struct {
	Version uint64
	Stamp   Key // zero if there is none
}

// Key identifies a record.
type Key [sha256.Size]byte

// KeyOf returns the key for a name of any length.
func KeyOf(name string) Key { return sha256.Sum256([]byte(name)) }

// Record is a value under a key. A shared store keeps deleted ones until every proxy has seen them.
type Record struct {
	Key     Key // set only for writing
	Value   []byte
	Deleted bool
	Version uint64 // set only by reading
}

// Batch is one write.
type Batch struct {
	Base    Position // what the writer has seen; if the store is elsewhere, the write fails with ErrStale
	Records []Record
	Format  uint64 // the oldest that can hold the records
	Lazy    bool   // a crash may lose the batch, as long as it loses every later one too
}

// Update is the answer to a read.
type Update struct {
	Version  uint64
	Records  []Record
	Complete bool              // Records is the whole store, and replaces what the reader has
	Horizon  uint64            // deleted records up to this version are forgotten
	Peers    map[string]uint64 // the processes that hold a lease, and the version that each has seen
	Lapsed   map[string]uint64 // the same for leases that have run out
	HasStamp bool              // the store holds the stamp of the position that was read from
}

// Memory is a store that keeps nothing.
type Memory struct{}

// Read returns an empty update.
func (Memory) Read(Position) (Update, error) { return Update{}, nil }

// Write succeeds.
func (Memory) Write(Batch) error { return nil }

// Close succeeds.
func (Memory) Close() error { return nil }

func checkFormat(found uint64) error {
	if found > newestFormat {
		return fmt.Errorf("it has format %d and comes from a newer tableroute; this one reads format %d, "+
			"so upgrade it", found, newestFormat)
	}
	if found < Format1 {
		return Corrupt(errors.New("it has no format version"))
	}
	return nil
}

// Corrupt describes a store whose content cannot be trusted, and the way out.
func Corrupt(reason error) error {
	return fmt.Errorf("it is corrupt (%w) and was left as it is; restore it from a backup, "+
		"or move it away and rebuild it with tableroute check --adopt", reason)
}
