package binlog

import (
	"bytes"
	"encoding/binary"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tableroute/tableroute/rewrite/internal/event"
)

// A MySQL replica stops at an XA transaction without changes, so one that filters have
// emptied is sent as an ordinary empty transaction. Its XA COMMIT or XA ROLLBACK, which
// may come on another connection, then has nothing to end and must be skipped as well.

func (s *Stream) prepareXA(out []event.Event, e event.Event) ([]event.Event, error) {
	if s.transaction.xid == "" || s.options.ByPosition {
		return append(out, e), nil
	}
	emptied := len(s.opening) > 0 && len(out) == 0
	if err := s.options.Journal.noteXA(s.transaction.xid, s.place(), emptied); err != nil || !emptied {
		return append(out, e), err
	}
	s.opening = slices.DeleteFunc(s.opening, func(held event.Event) bool { return held.Type().Class() != event.ClassGTID })
	return e.Replaced("BEGIN", "COMMIT"), nil
}

func (s *Stream) endsEmptiedXA(sql []byte) (bool, error) {
	for _, verb := range []string{"XA COMMIT ", "XA ROLLBACK "} {
		if xid, ok := bytes.CutPrefix(sql, []byte(verb)); ok && !s.options.ByPosition {
			return s.options.Journal.lastXAEmptied(string(xid), s.place())
		}
	}
	return false, nil
}

// xaKey sorts the transactions that used one XID by their place.
func xaKey(xid string, at place) (prefix, key []byte) {
	prefix = []byte(xid + "\x00" + at.Origin + "\x00")
	return prefix, binary.BigEndian.AppendUint64(slices.Clip(prefix), at.Sequence)
}

// lastXAEmptied reports whether the last transaction with an XID, at or before a place, was emptied.
func (j *Journal) lastXAEmptied(xid string, at place) (emptied bool, err error) {
	prefix, key := xaKey(xid, at)
	err = j.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(xaBucket).Cursor()
		found, value := cursor.Seek(key)
		if found == nil {
			found, value = cursor.Last()
		} else if !bytes.Equal(found, key) {
			found, value = cursor.Prev()
		}
		emptied = bytes.HasPrefix(found, prefix) && string(value) == "true"
		return nil
	})
	return emptied, j.failure(err)
}

// noteXA writes only if lastXAEmptied would otherwise be wrong, so unfiltered transactions cost no write.
func (j *Journal) noteXA(xid string, at place, emptied bool) error {
	if known, err := j.lastXAEmptied(xid, at); err != nil || known == emptied {
		return err
	}
	_, key := xaKey(xid, at)
	return j.failure(j.db.Update(func(tx *bolt.Tx) error { return putJSON(tx.Bucket(xaBucket), key, emptied) }))
}
