package binlog

import (
	"bytes"
	"slices"

	event "github.com/tableroute/tableroute/internal/binlogevent"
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
	s.opening = slices.DeleteFunc(s.opening, func(held event.Event) bool {
		return held.Type().Class() != event.ClassGTID
	})
	return e.Replaced("BEGIN", "COMMIT"), nil
}

func (s *Stream) endsEmptiedXA(sql []byte) (bool, error) {
	for _, verb := range []string{"XA COMMIT ", "XA ROLLBACK "} {
		if xid, ok := bytes.CutPrefix(sql, []byte(verb)); ok && !s.options.ByPosition {
			return s.options.Journal.emptiedXA(string(xid)).get(s.place(), 0)
		}
	}
	return false, nil
}

// emptiedXA says whether the last transaction with an XID was emptied.
func (j *Journal) emptiedXA(xid string) timeline[bool] { return timeline[bool]{j, xaBucket, xid} }

// noteXA writes only if emptiedXA would otherwise be wrong, so unfiltered transactions cost no write.
func (j *Journal) noteXA(xid string, at place, emptied bool) error {
	if known, err := j.emptiedXA(xid).get(at, 0); err != nil || known == emptied {
		return err
	}
	return j.emptiedXA(xid).set(at, 0, emptied)
}
