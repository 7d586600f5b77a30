package replay

import (
	"slices"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/routing"
)

// Past these bounds, old writes are forgotten, and whatever may have overlapped them counts as overlapped.
const (
	maxTableWrites = 1 << 15
	maxWrites      = 1 << 18
)

// anyTable stands in the history for DDL, and for what may have touched any table.
var anyTable routing.Name

// history remembers when rows were being written on the target.
//
// A statement is undisputed if no other client wrote its rows while its transaction ran. Then every isolation level
// shows it the same rows: those of the units before it in the stream. Only such a statement can differ.
type history struct {
	tables map[routing.Name]*tableHistory
	size   int
	// forgotten is when the last of the forgotten writes ended, and latest the same of all writes.
	forgotten, latest record.Time
}

type tableHistory struct {
	writes    []write // in the stream's order
	forgotten record.Time
}

type write struct {
	rows         footprint.Rows
	offset       int64       // of its unit
	client       record.Time // see record.Client.Opened
	wrote, ended record.Time
	latest       record.Time // when this and all earlier writes had ended
}

func (h *history) add(t *task, table routing.Name, rows footprint.Rows) {
	if h.tables == nil || h.size >= maxWrites {
		h.tables, h.size, h.forgotten = map[routing.Name]*tableHistory{}, 0, h.latest
	}
	past := h.tables[table]
	if past == nil {
		past = &tableHistory{}
		h.tables[table] = past
	}
	if len(past.writes) >= maxTableWrites {
		const dropped = maxTableWrites / 2
		past.forgotten = past.writes[dropped-1].latest
		past.writes, h.size = slices.Delete(past.writes, 0, dropped), h.size-dropped
	}
	u := t.unit
	h.latest = max(h.latest, u.Ended)
	past.writes = append(past.writes, write{rows, t.offset, u.Client.Opened, max(u.Began, u.Wrote), u.Ended, h.latest})
	h.size++
}

// disputes reports whether another client wrote some rows during a task: one whose unit comes before it in the
// stream, or one that comes later but had written by the time that a statement was answered.
func (h *history) disputes(t *task, answered record.Time, table routing.Name, rows footprint.Rows) bool {
	began, past := t.unit.Began, h.tables[table]
	if began < h.forgotten || past != nil && began < past.forgotten {
		return true
	}
	if past == nil {
		return false
	}
	for _, w := range slices.Backward(past.writes) {
		if w.latest < began {
			break
		}
		overlaps := w.ended >= began && (w.offset < t.offset || w.wrote <= answered)
		if overlaps && w.client != t.unit.Client.Opened && w.rows.Overlaps(rows) {
			return true
		}
	}
	return false
}

// disputesAny is disputes for those accesses of a step that pass a test.
func (h *history) disputesAny(t *task, s *step, counts func(footprint.Mode) bool) bool {
	return slices.ContainsFunc(s.Accesses, func(a footprint.Access) bool {
		return !a.UniqueKeys && counts(a.Mode) && h.disputes(t, s.request.Answered(), a.Table, a.Rows)
	})
}

// disputesSchema reports whether DDL overlapped a step.
func (h *history) disputesSchema(t *task, s *step) bool {
	return h.disputes(t, s.request.Answered(), anyTable, footprint.All)
}

// disputesStep reports whether anything overlapped a step that could change its outcome.
func (h *history) disputesStep(t *task, s *step) bool {
	return len(s.Accesses) > 0 && h.disputesSchema(t, s) || h.disputesAny(t, s, anyMode)
}

func anyMode(footprint.Mode) bool { return true }
