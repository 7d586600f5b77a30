package binlog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/internal/boltfile"
	"github.com/tableroute/tableroute/routing"
)

const (
	journalFile = "relay-journal.db"
	// journalVersion 2 added the owners' history, routed logs and the relay's own GTIDs. It reads all of version 1.
	journalVersion = 2
)

var (
	recordsBucket     = []byte("records")
	xaBucket          = []byte("xa")
	temporaryBucket   = []byte("temporary")
	historyBucket     = []byte("history")
	latestBucket      = []byte("latest")
	logsBucket        = []byte("logs")
	rulesBucket       = []byte("rules")
	checkpointsBucket = []byte("checkpoints")
	stateBucket       = []byte("state")
	stateKey          = []byte("state")

	buckets = [][]byte{
		recordsBucket, xaBucket, temporaryBucket, historyBucket, latestBucket,
		logsBucket, rulesBucket, checkpointsBucket, stateBucket,
	}
)

// Journal lets events pass more than once. A ledger describes only the furthest
// point of a stream, but a replica that reconnects, or a second one, asks for
// earlier events again. The journal holds what each DDL statement became, and
// the place that the ledger describes. It is safe for concurrent use.
type Journal struct {
	db     *bolt.DB
	ledger *routing.Ledger
	uuid   [16]byte // of the GTIDs that the relay gives to statements of its own

	// mu is held for writing while DDL changes the ledger, and for reading while anything else consults it.
	mu     sync.RWMutex
	state  journalState
	broken error
}

type journalState struct {
	Version int `json:"version"`
	// Marks has, for each origin, the first place that the ledger still describes.
	Marks marks `json:"marks"`
	// Log is the origin of the coordinates at which the ledger last changed.
	Log string `json:"log,omitempty"`
	// Refused lists the conflicts, which must not slip through as part of the past.
	Refused []place `json:"refused,omitempty"`
	// Unsettled is set between recording a statement and committing its change to the ledger.
	Unsettled bool `json:"unsettled,omitempty"`
	// UUID and Sequence are the last GTID that the relay gave to a statement of its own.
	UUID     [16]byte `json:"uuid"`
	Sequence uint64   `json:"sequence,omitempty"`
}

// OpenJournal opens or creates a journal and its embedded ledger in dir. A change
// to the ledger that a crash cut short is finished or undone, as the journal says.
func OpenJournal(ctx context.Context, dir string) (*Journal, error) {
	path := filepath.Join(dir, journalFile)
	db, err := boltfile.Open(path, func(*bolt.Tx) error { return nil })
	if err != nil {
		return nil, journalError(path, err)
	}
	j := &Journal{db: db, state: journalState{Version: journalVersion, Marks: marks{}}}
	if err := j.update(j.load); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	happened := func() bool { return j.state.Unsettled }
	j.ledger, err = routing.OpenLedger(ctx, routing.LedgerOptions{Dir: dir, Happened: happened})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := j.settle(nil); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// Ledger returns the ledger that the Rewriters of the journal's streams must have.
func (j *Journal) Ledger() *routing.Ledger { return j.ledger }

// Close closes the journal and its ledger. Its streams must have ended.
func (j *Journal) Close() error { return errors.Join(j.ledger.Close(), j.db.Close()) }

func (j *Journal) load(tx *bolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	_, err := getJSON(tx.Bucket(stateBucket), stateKey, &j.state)
	if j.state.Version > journalVersion {
		return fmt.Errorf("it has format %d and this release reads %d; upgrade tableroute",
			j.state.Version, journalVersion)
	}
	j.state.Version = journalVersion
	if j.state.UUID == [16]byte{} {
		_, _ = rand.Read(j.state.UUID[:]) // it never fails
	}
	j.uuid = j.state.UUID
	return err
}

// read calls use, during which no DDL changes the ledger.
func (j *Journal) read(now moment, use func(past bool) error) error {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if j.broken != nil {
		return j.broken
	}
	return use(j.isPast(now))
}

// refuse notes a conflict.
func (j *Journal) refuse(now moment) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isBehind(now) || slices.Contains(j.state.Refused, now.At) {
		return nil
	}
	next := j.state
	next.Refused = append(slices.Clone(next.Refused), now.At)
	return j.store(next, nil)
}

// isBlank reports whether neither a stream nor an operator has told the relay of any table.
func (j *Journal) isBlank() bool {
	j.mu.RLock()
	defer j.mu.RUnlock()
	return len(j.state.Marks) == 0 && len(j.ledger.Schemas()) == 0 && len(j.ledger.Entries()) == 0
}

// The methods below need mu.

func (j *Journal) isPast(now moment) bool {
	return j.isBehind(now) && !slices.Contains(j.state.Refused, now.At)
}

// isBehind reports whether an event came before the ledger's last change. A low GTID does not
// prove that, since Group Replication and gtid_next give out numbers in any order. Coordinates
// do, but only in the log that had the change.
func (j *Journal) isBehind(now moment) bool {
	marks := j.state.Marks
	return marks.after(now.At) && (now.Coordinates.Origin != j.state.Log || marks.after(now.Coordinates))
}

func (j *Journal) find(k key) (r record, found bool, err error) {
	if j.broken != nil {
		return r, false, j.broken
	}
	err = j.view(func(tx *bolt.Tx) (err error) {
		found, err = getJSON(tx.Bucket(recordsBucket), k[:], &r)
		return err
	})
	return r, found, err
}

// entry is all that the journal learns from one definition.
type entry struct {
	keys        []key
	record      record
	transitions []transition
	// marks and log are set unless the statement is of the past.
	marks marks
	log   string
}

// add is the moment at which a statement happens. Its change to the ledger has begun, and settle must follow.
func (j *Journal) add(e entry) error {
	next := j.state
	next.Unsettled, next.Marks = true, maps.Clone(next.Marks)
	if e.log != "" {
		next.Log = e.log
	}
	for origin, sequence := range e.marks {
		next.Marks.raise(place{origin, sequence})
	}
	next.Sequence = max(next.Sequence, e.record.LastSequence)
	return j.store(next, func(tx *bolt.Tx) error {
		for _, k := range e.keys {
			if err := putJSON(tx.Bucket(recordsBucket), k[:], e.record); err != nil {
				return err
			}
		}
		return putTransitions(tx, e.transitions)
	})
}

// settle takes the result of ending the ledger's change. After a failure the
// two may disagree, which only opening the journal again mends.
func (j *Journal) settle(err error) error {
	if err == nil {
		next := j.state
		next.Unsettled = false
		err = j.store(next, nil)
	}
	if err != nil {
		j.broken = fmt.Errorf("%w; mend that and restart the relay", err)
	}
	return j.broken
}

// store replaces the state, in one transaction with what also writes, if that is set.
func (j *Journal) store(next journalState, also func(*bolt.Tx) error) error {
	err := j.update(func(tx *bolt.Tx) error {
		if also != nil {
			if err := also(tx); err != nil {
				return err
			}
		}
		return putJSON(tx.Bucket(stateBucket), stateKey, next)
	})
	if err == nil {
		j.state = next
	}
	return err
}

// The methods below do not need mu.

func (j *Journal) view(read func(*bolt.Tx) error) error {
	return journalError(j.db.Path(), boltfile.Guard(func() error { return j.db.View(read) }))
}

func (j *Journal) update(write func(*bolt.Tx) error) error {
	return journalError(j.db.Path(), boltfile.Guard(func() error { return j.db.Update(write) }))
}

func journalError(path string, err error) error {
	advice := ""
	switch {
	case err == nil:
		return nil
	case errors.Is(err, boltfile.ErrLocked):
		advice = ": another relay holds it; give each relay its own state-dir"
	case errors.Is(err, boltfile.ErrDamaged):
		advice = "; restore the folder, or move it away and run tableroute check --adopt against a replica"
	}
	return fmt.Errorf("%w: journal %s: %w%s", routing.ErrLedgerUnavailable, path, err, advice)
}

func getJSON[V any](bucket *bolt.Bucket, key []byte, value *V) (found bool, err error) {
	stored := bucket.Get(key)
	if stored == nil {
		return false, nil
	}
	return true, json.Unmarshal(stored, value)
}

func putJSON[V any](bucket *bolt.Bucket, key []byte, value V) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, encoded)
}
