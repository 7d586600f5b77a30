package binlog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// timeline is a value in the journal that changes as the source's history goes on.
// A stream reads it as of its own place, so it does not matter how far others have got.
type timeline[V any] struct {
	journal *Journal
	bucket  []byte
	subject string
}

// key sorts a subject's values by place, and then by the statement within the transaction.
func (t timeline[V]) key(at place, statement uint64) (prefix, key []byte) {
	prefix = []byte(t.subject + "\x00" + at.Origin + "\x00")
	key = binary.BigEndian.AppendUint64(slices.Clip(prefix), at.Sequence)
	return prefix, binary.BigEndian.AppendUint64(key, statement)
}

// get returns the value last set at or before a statement, or else the zero value.
func (t timeline[V]) get(at place, statement uint64) (value V, err error) {
	prefix, key := t.key(at, statement)
	err = t.journal.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(t.bucket).Cursor()
		found, stored := cursor.Seek(key)
		if found == nil {
			found, stored = cursor.Last()
		} else if !bytes.Equal(found, key) {
			found, stored = cursor.Prev()
		}
		if !bytes.HasPrefix(found, prefix) {
			return nil
		}
		return json.Unmarshal(stored, &value)
	})
	return value, t.journal.failure(err)
}

// set gives the value from a statement on.
func (t timeline[V]) set(at place, statement uint64, value V) error {
	_, key := t.key(at, statement)
	return t.journal.failure(t.journal.db.Update(func(tx *bolt.Tx) error { return putJSON(tx.Bucket(t.bucket), key, value) }))
}
