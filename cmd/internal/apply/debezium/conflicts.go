package debezium

import (
	"slices"

	"github.com/tableroute/tableroute/internal/changeevent"
)

// obstacle returns why a late event cannot be applied, or "" if it can.
func (r *recall) obstacle(e *entry) string {
	if r.conflicts == nil {
		r.conflicts = &conflicts{latest: map[uint64]place{}, alike: map[uint64]place{}, taken: map[slot]bool{}}
		r.each(r.conflicts.add)
	}
	return r.conflicts.obstacle(e)
}

// conflicts tells which late events would undo a later one.
type conflicts struct {
	latest map[uint64]place // by key
	alike  map[uint64]place // by key without its letters
	last   place            // of all
	taken  map[slot]bool
}

// slot is the place of one event in the binary log.
type slot struct {
	place place
	order uint32
	op    changeevent.Op
}

func (c *conflicts) add(e *entry) {
	for _, key := range e.keys {
		if key != noKey && e.place.compare(c.latest[key]) >= 0 {
			c.latest[key] = e.place
		}
		if coarse := withoutLetters(key); coarse != noKey && e.place.compare(c.alike[coarse]) >= 0 {
			c.alike[coarse] = e.place
		}
	}
	if e.place.compare(c.last) > 0 {
		c.last = e.place
	}
	if e.op != changeevent.Read {
		c.taken[slot{e.place, e.order, e.op}] = true
	}
}

func (c *conflicts) obstacle(e *entry) string {
	isBefore := func(other place) bool { return e.place.compare(other) < 0 }
	switch {
	case c.taken[slot{e.place, e.order, e.op}]:
		return "an event with other values is applied at its position"
	case isBefore(c.latest[everyKey]):
		return "a later truncate, snapshot or change that may be to the same row is applied"
	case slices.Contains(e.keys[:], everyKey) && isBefore(c.last):
		return "later changes that it may undo are applied"
	case isBefore(c.latest[e.keys[0]]) || isBefore(c.latest[e.keys[1]]):
		return "a later change to the same row is applied"
	}
	for _, key := range e.keys {
		// Each lookup finds something only if one of the two keys has no letters in its digest.
		if isBefore(c.latest[withoutLetters(key)]) || isBefore(c.alike[key]) {
			return "a later change is applied to a row whose key a collation may make the same"
		}
	}
	return ""
}
