package binlog

import event "github.com/tableroute/tableroute/internal/binlogevent"

// One statement of the source can become several, as DROP DATABASE does in a shared target. The source's GTID is
// used up last, so after a break at any point a replica asks again, and gets the same statements from the journal.
//
// A MySQL GTID holds one DDL statement, so each of the earlier ones has a GTID of the relay's own, by which
// a replica skips those that it has. MariaDB runs them all in one group, and resumes inside it by count.

// addStatementsBefore sends the statements that must precede q's.
func (s *Stream) addStatementsBefore(out []event.Event, q event.Query, routed outcome) ([]event.Event, error) {
	holdsGTID := len(routed.before) > 0 && !s.transaction.start.IsZero()
	for i, sql := range routed.before {
		e, err := q.Beside(routed.schema, []byte(sql))
		if err != nil {
			return nil, err
		}
		if !holdsGTID || s.transaction.gtid.MariaDB {
			out = append(out, e)
			continue
		}
		gtid := s.transaction.start.Isolated(s.options.Journal.uuid, routed.firstSequence+uint64(i))
		s.ahead = append(s.ahead, gtid, s.format.Framed(e).At(gtid.End()))
	}
	if holdsGTID && s.transaction.gtid.MariaDB && s.transaction.standalone {
		s.opening[len(s.opening)-1], s.transaction.needsCommit = s.transaction.start.Opening(), true
	}
	return out, nil
}
