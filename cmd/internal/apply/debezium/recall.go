package debezium

import (
	"slices"

	"github.com/tableroute/tableroute/internal/changeevent"
)

// recall is a window that has been read into memory.
type recall struct {
	chunks     []chunk // the oldest first
	byIdentity map[uint64][]*entry
	// elsewhere lists, for an identity, the places in other logs at which it has come again.
	elsewhere map[uint64][]place
	// twoLogs is set once positions show that two logs with one file name are in play.
	twoLogs bool
	// conflicts is nil until an event is late.
	conflicts *conflicts
	// sample is nil until an event is from before the chunks.
	sample *sample
}

func newRecall(chunks []chunk) *recall {
	r := &recall{chunks: chunks, byIdentity: map[uint64][]*entry{}, elsewhere: map[uint64][]place{}}
	r.each(r.index)
	return r
}

func (r *recall) each(visit func(*entry)) {
	for _, c := range r.chunks {
		for i := range c.entries {
			visit(&c.entries[i])
		}
	}
}

func (r *recall) index(e *entry) {
	r.byIdentity[e.identity] = append(r.byIdentity[e.identity], e)
	if r.conflicts != nil {
		r.conflicts.add(e)
	}
}

// extend takes in the last entry of the window's newest chunk.
func (r *recall) extend(newest chunk) {
	if last := &r.chunks[len(r.chunks)-1]; last.number == newest.number {
		*last = newest
	} else {
		r.chunks = append(r.chunks, newest)
	}
	r.index(&newest.entries[len(newest.entries)-1])
	if len(r.chunks) == 2*windowChunks {
		*r = *newRecall(slices.Clone(r.chunks[windowChunks:]))
	}
}

// covers reports whether an event would be in the window if it had been applied.
func (r *recall) covers(s stamp) bool {
	oldest := r.chunks[0]
	return s.compare(oldest.floor) > 0 || oldest.number == 0
}

// match is how an event relates to those in a window.
type match uint8

const (
	unseen match = iota
	seen
	// alike means that an equal change in the same transaction is applied, which this one may or may not be.
	alike
)

func (r *recall) find(e *entry) match {
	var here, sameFile, otherFile []*entry
	for _, known := range r.byIdentity[e.identity] {
		switch {
		case known.place == e.place && (known.order == e.order || e.op == changeevent.Read):
			return seen
		case known.place == e.place:
			here = append(here, known)
		case known.place.logFile == e.place.logFile:
			sameFile = append(sameFile, known)
		default:
			otherFile = append(otherFile, known)
		}
	}
	switch {
	case len(here) > 0:
		return findRenumbered(e, here)
	case len(sameFile) > 0 && !r.showsTwoLogs(e.place):
		return alike
	}
	return r.findElsewhere(e, len(sameFile)+len(otherFile))
}

// hasCopy reports whether a snapshot's row is there with the very same time, as only a copy of its message is.
func (r *recall) hasCopy(e entry) bool {
	return slices.ContainsFunc(r.byIdentity[e.identity], func(known *entry) bool { return known.order == e.order })
}

// findRenumbered is for an event that differs from applied ones only by its number in the transaction.
// Counting anew can only lower that, while an equal change in a compressed transaction has a higher one.
func findRenumbered(e *entry, equal []*entry) match {
	switch {
	case !slices.ContainsFunc(equal, func(known *entry) bool { return known.order == 0 || known.order > e.order }):
		return unseen
	case len(equal) == 1:
		return seen
	default:
		return alike
	}
}

// findElsewhere is for a transaction that comes again from another server. It may hold equal changes,
// of which only some are applied, so they are counted.
func (r *recall) findElsewhere(e *entry, applied int) match {
	places := r.elsewhere[e.identity]
	switch {
	case slices.Contains(places, e.place):
		return seen
	case len(places) < applied:
		r.elsewhere[e.identity] = append(places, e.place)
		return seen
	default:
		return unseen
	}
}

// showsTwoLogs reports whether a transaction's place contradicts the order of those around it.
func (r *recall) showsTwoLogs(p place) bool {
	if !r.twoLogs {
		r.each(func(known *entry) {
			order := p.gtid.compare(known.place.gtid)
			r.twoLogs = r.twoLogs || order != 0 && known.op != changeevent.Read && order != p.compareInLog(known.place)
		})
	}
	return r.twoLogs
}
