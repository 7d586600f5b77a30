package binlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/routing"
)

// logRecord is all that decides the events of a routed log, besides the source's own log and the journal.
type logRecord struct {
	// Rules is the digest under which the journal has the rules.
	Rules []byte `json:"rules"`
	// Annotations is set if MariaDB was asked for Annotate_rows events.
	Annotations bool `json:"annotations,omitempty"`
	// FirstFile is the source's file in which the log starts. Every later one is routed from its beginning.
	FirstFile string `json:"first_file"`
}

// checkpoint is one point of a file, in the source's count and in a routed log's.
type checkpoint struct {
	file           string // the source's
	source, routed uint64
}

// rules are a router's config as the journal stores it.
type rules struct{ digest, encoded []byte }

func rulesOf(router *routing.Router) (rules, error) {
	encoded, err := json.Marshal(router.Config())
	digest := sha256.Sum256(encoded)
	return rules{digest[:], encoded}, err
}

func logKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

func checkpointKey(id uint64, file string, routed uint64) (prefix, key []byte) {
	prefix = append(append(logKey(id), file...), 0)
	return prefix, binary.BigEndian.AppendUint64(bytes.Clone(prefix), routed)
}

func putCheckpoint(tx *bolt.Tx, id uint64, c checkpoint) error {
	_, key := checkpointKey(id, c.file, c.routed)
	return putJSON(tx.Bucket(checkpointsBucket), key, c.source)
}

// addLog records a routed log and returns its id. Ids grow, as replicas expect of file names.
// They follow the clock, so that a folder that replaces a lost one does not give out the same again.
func (j *Journal) addLog(r rules, annotations bool, first checkpoint) (id uint64, err error) {
	err = j.update(func(tx *bolt.Tx) error {
		logs := tx.Bucket(logsBucket)
		id = uint64(time.Now().UnixMilli())
		if last, _ := logs.Cursor().Last(); last != nil {
			id = max(id, binary.BigEndian.Uint64(last)+1)
		}
		if err := tx.Bucket(rulesBucket).Put(r.digest, r.encoded); err != nil {
			return err
		}
		if err := putJSON(logs, logKey(id), logRecord{r.digest, annotations, first.file}); err != nil {
			return err
		}
		return putCheckpoint(tx, id, first)
	})
	return id, err
}

func (j *Journal) addCheckpoint(id uint64, c checkpoint) error {
	return j.update(func(tx *bolt.Tx) error { return putCheckpoint(tx, id, c) })
}

// findLog returns a routed log's record, which is zero if there is none, and its rules.
func (j *Journal) findLog(id uint64) (record logRecord, config routing.Config, err error) {
	err = j.view(func(tx *bolt.Tx) error {
		found, err := getJSON(tx.Bucket(logsBucket), logKey(id), &record)
		if found && err == nil {
			_, err = getJSON(tx.Bucket(rulesBucket), record.Rules, &config)
		}
		return err
	})
	return record, config, err
}

// findCheckpoint returns the last checkpoint of a file at or before a routed position.
func (j *Journal) findCheckpoint(id uint64, file string, routed uint64) (c checkpoint, found bool, err error) {
	prefix, key := checkpointKey(id, file, routed)
	err = j.view(func(tx *bolt.Tx) error {
		at, stored := seekBack(tx.Bucket(checkpointsBucket).Cursor(), key)
		found = bytes.HasPrefix(at, prefix)
		if !found {
			return nil
		}
		c = checkpoint{file: file, routed: binary.BigEndian.Uint64(at[len(prefix):])}
		return json.Unmarshal(stored, &c.source)
	})
	return c, found, err
}

// repeat returns what a statement became in a routed log before. If that is not known, it takes
// note of routed, unless the rules alone give the same.
func (j *Journal) repeat(k key, routed, byRules outcome) (outcome, error) {
	var known record
	var found bool
	err := j.view(func(tx *bolt.Tx) (err error) {
		found, err = getJSON(tx.Bucket(recordsBucket), k[:], &known)
		return err
	})
	if err != nil || found || routed.equal(byRules) {
		return known.outcome(byRules), err
	}
	return routed, j.update(func(tx *bolt.Tx) error {
		return putJSON(tx.Bucket(recordsBucket), k[:], recordOf(routed, byRules))
	})
}
