package binlog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tableroute/tableroute/routing"
)

const (
	journalFile    = "relay-journal.db"
	journalVersion = 1
	lockTimeout    = time.Second
)

var (
	recordsBucket   = []byte("records")
	xaBucket        = []byte("xa")
	temporaryBucket = []byte("temporary")
	stateBucket     = []byte("state")
	stateKey        = []byte("state")
)

// Journal lets events pass more than once. A ledger describes only the furthest
// point of a stream, but a replica that reconnects, or a second one, asks for
// earlier events again. The journal holds what each DDL statement became, and
// the place that the ledger describes. It is safe for concurrent use.
type Journal struct {
	db     *bolt.DB
	ledger *routing.Ledger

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
}

type key [sha256.Size]byte

// record has no outcome if the rules alone give the same, which keeps the journal small and account statements out of it.
type record struct {
	Outcome *outcome `json:"outcome,omitempty"`
}

func recordOf(routed, byRules outcome) record {
	if routed.equal(byRules) {
		return record{}
	}
	return record{&routed}
}

func (r record) or(byRules outcome) outcome {
	if r.Outcome == nil {
		return byRules
	}
	return *r.Outcome
}

type entry struct {
	keys   []key
	record record
	// marks and log are set unless the statement is of the past.
	marks marks
	log   string
}

// OpenJournal opens or creates a journal and its embedded ledger in dir. A change
// to the ledger that a crash cut short is finished or undone, as the journal says.
func OpenJournal(ctx context.Context, dir string) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w: %w", routing.ErrLedgerUnavailable, err)
	}
	path := filepath.Join(dir, journalFile)
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("another relay holds it; give each relay its own state-dir")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: journal %s: %w", routing.ErrLedgerUnavailable, path, err)
	}
	j := &Journal{db: db, state: journalState{Version: journalVersion, Marks: marks{}}}
	if err := db.Update(j.load); err != nil {
		return nil, errors.Join(j.failure(err), db.Close())
	}
	j.ledger, err = routing.OpenLedger(ctx, routing.LedgerOptions{Dir: dir, Happened: func() bool { return j.state.Unsettled }})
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
	for _, name := range [][]byte{recordsBucket, xaBucket, temporaryBucket, stateBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	var err error
	if stored := tx.Bucket(stateBucket).Get(stateKey); stored != nil {
		err = json.Unmarshal(stored, &j.state)
	}
	if j.state.Version != journalVersion {
		return fmt.Errorf("it has format %d and this release reads %d; upgrade tableroute", j.state.Version, journalVersion)
	}
	return err
}

// read calls use, during which no DDL changes the ledger.
func (j *Journal) read(at, coordinates place, use func(past bool) error) error {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if j.broken != nil {
		return j.broken
	}
	return use(j.isPast(at, coordinates))
}

// refuse notes a conflict.
func (j *Journal) refuse(at, coordinates place) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isBehind(at, coordinates) || slices.Contains(j.state.Refused, at) {
		return nil
	}
	next := j.state
	next.Refused = append(slices.Clone(next.Refused), at)
	return j.store(next, entry{})
}

// The methods below need mu.

func (j *Journal) isPast(at, coordinates place) bool {
	return j.isBehind(at, coordinates) && !slices.Contains(j.state.Refused, at)
}

// isBehind reports whether an event came before the ledger's last change. A low GTID does not
// prove that, since Group Replication and gtid_next give out numbers in any order. Coordinates
// do, but only in the log that had the change.
func (j *Journal) isBehind(at, coordinates place) bool {
	return j.state.Marks.after(at) && (coordinates.Origin != j.state.Log || j.state.Marks.after(coordinates))
}

func (j *Journal) find(k key) (r record, found bool, err error) {
	if j.broken != nil {
		return r, false, j.broken
	}
	err = j.db.View(func(tx *bolt.Tx) error {
		stored := tx.Bucket(recordsBucket).Get(k[:])
		if found = stored != nil; !found {
			return nil
		}
		return json.Unmarshal(stored, &r)
	})
	return r, found, j.failure(err)
}

// add is the moment at which a statement happens. Its change to the ledger has begun, and settle must follow.
func (j *Journal) add(e entry) error {
	next := j.state
	next.Unsettled, next.Marks, next.Log = true, maps.Clone(next.Marks), cmp.Or(e.log, next.Log)
	for origin, sequence := range e.marks {
		next.Marks.raise(place{origin, sequence})
	}
	return j.store(next, e)
}

// settle takes the result of ending the ledger's change. After a failure the
// two may disagree, which only opening the journal again mends.
func (j *Journal) settle(err error) error {
	if err == nil {
		next := j.state
		next.Unsettled = false
		err = j.store(next, entry{})
	}
	if err != nil {
		j.broken = fmt.Errorf("%w; mend that and restart the relay", err)
	}
	return j.broken
}

func (j *Journal) store(next journalState, e entry) error {
	err := j.db.Update(func(tx *bolt.Tx) error {
		for _, k := range e.keys {
			if err := putJSON(tx.Bucket(recordsBucket), k[:], e.record); err != nil {
				return err
			}
		}
		return putJSON(tx.Bucket(stateBucket), stateKey, next)
	})
	if err == nil {
		j.state = next
	}
	return j.failure(err)
}

func putJSON(bucket *bolt.Bucket, key []byte, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, encoded)
}

func (j *Journal) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: journal %s: %w", routing.ErrLedgerUnavailable, j.db.Path(), err)
}
