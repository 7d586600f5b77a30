package binlog

import event "github.com/tableroute/tableroute/internal/binlogevent"

// wholeStatements makes each rows event a statement of its own, by repeating the table maps. A MariaDB replica
// without GTIDs stops with error 1595 if it reconnects between two rows events of one statement.
type wholeStatements struct {
	maps  []event.Event // of the source's statement
	ended bool          // the replica has been told that the statement is over, and so has forgotten them
}

// split appends to out what some events become.
func (w *wholeStatements) split(out, events []event.Event) ([]event.Event, error) {
	for _, e := range events {
		class := e.Type().Class()
		if w.ended && (class == event.ClassTableMap || class == event.ClassRows) {
			out, w.ended = append(out, w.maps...), false
		}
		switch class {
		case event.ClassTableMap:
			w.maps = append(w.maps, e.Clone())
		case event.ClassRows:
			rows, err := e.Rows()
			if err != nil {
				return nil, err
			}
			if rows.EndsStatement {
				*w = wholeStatements{}
			} else {
				e, w.ended = e.Clone(), true
				e.EndStatement()
			}
		case event.ClassGTID:
			*w = wholeStatements{}
		}
		out = append(out, e)
	}
	return out, nil
}
