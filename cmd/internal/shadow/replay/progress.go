package replay

import "github.com/tableroute/tableroute/cmd/internal/shadow/record"

// Progress is all that a replay needs in order to go on from an offset of its stream.
type Progress struct {
	// Offset is where the first entry starts that is not yet in the report.
	Offset int64 `json:"offset"`
	// Clients holds the state of those that have some, by record.Client.Opened.
	Clients map[record.Time]State `json:"clients"`
	// Written is when the last of the writes before Offset ended.
	Written record.Time `json:"written"`
	// Inexact holds the rows whose writes could not be repeated exactly. Stamped holds those that have
	// the time of a write in them, which the shadow has only to within a round trip.
	Inexact RowSet `json:"inexact"`
	Stamped RowSet `json:"stamped"`
}

// follow moves past a task.
func (p *Progress) follow(t *task) {
	p.Offset = t.end
	switch {
	case t.kind == record.KindStart:
		clear(p.Clients)
	case t.unit == nil:
		return
	case t.unit.HangUp:
		delete(p.Clients, t.unit.Client.Opened)
	default:
		p.Clients[t.unit.Client.Opened] = t.after
	}
	if t.writes {
		p.Written = max(p.Written, t.unit.Ended)
	}
}
