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
func (t timeline[V]) get(at place, statement uint64) (last V, err error) {
	err = t.walkBack(at, statement, func(value V) bool {
		last = value
		return false
	})
	return last, err
}

// walkBack yields the values set at or before a statement, the latest first, until yield returns false.
func (t timeline[V]) walkBack(at place, statement uint64, yield func(V) bool) error {
	prefix, key := t.key(at, statement)
	return t.journal.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(t.bucket).Cursor()
		for found, stored := seekBack(cursor, key); bytes.HasPrefix(found, prefix); found, stored = cursor.Prev() {
			var value V
			if err := json.Unmarshal(stored, &value); err != nil {
				return err
			}
			if !yield(value) {
				break
			}
		}
		return nil
	})
}

// isSetAt reports whether a value was set at this very statement.
func (t timeline[V]) isSetAt(at place, statement uint64) (found bool, err error) {
	_, key := t.key(at, statement)
	err = t.journal.view(func(tx *bolt.Tx) error {
		found = tx.Bucket(t.bucket).Get(key) != nil
		return nil
	})
	return found, err
}

// set gives the value from a statement on.
func (t timeline[V]) set(at place, statement uint64, value V) error {
	_, key := t.key(at, statement)
	return t.journal.update(func(tx *bolt.Tx) error { return putJSON(tx.Bucket(t.bucket), key, value) })
}

// seekBack moves to the last key that is not above key.
func seekBack(cursor *bolt.Cursor, key []byte) (found, value []byte) {
	found, value = cursor.Seek(key)
	switch {
	case found == nil:
		return cursor.Last()
	case !bytes.Equal(found, key):
		return cursor.Prev()
	}
	return found, value
}
