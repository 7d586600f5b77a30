package verify

import (
	"slices"
	"time"
)

// maxChanges is how often a suspect may change without agreeing, before it counts as unsettled.
const maxChanges = 12

// suspect is a key under which the two servers were seen to differ.
type suspect struct {
	key   digest
	place []string // the raw values of the ranged fields

	seen       sighting
	lastLook   time.Time
	stillSince time.Time  // neither side has changed since
	past       [2][]state // what each side was seen to have
	changes    int
}

type state struct {
	rows  rowSet
	since time.Time
}

func newSuspect(key digest, place []string, seen sighting, now time.Time) *suspect {
	s := &suspect{key: key, place: place, seen: seen, lastLook: now, stillSince: now}
	for at, rows := range seen {
		s.past[at] = []state{{rows, now}}
	}
	return s
}

// observe takes in another look. The two servers agree if one has what the other was ever seen to have: as they are
// read at different moments, either may be ahead. The target took at least lag to get there.
func (s *suspect) observe(seen sighting, now time.Time) (agree bool, lag time.Duration) {
	previousLook := s.lastLook
	s.lastLook = now
	changed := false
	for at, rows := range seen {
		if !slices.Equal(rows, s.seen[at]) {
			s.past[at], changed = append(s.past[at], state{rows, now}), true
		}
	}
	if !changed {
		return false, 0
	}
	s.seen, s.stillSince = seen, now
	s.changes++
	for _, earlier := range slices.Backward(s.past[source]) {
		if slices.Equal(earlier.rows, seen[target]) {
			return true, max(previousLook.Sub(earlier.since), 0)
		}
	}
	isSources := func(earlier state) bool { return slices.Equal(earlier.rows, seen[source]) }
	return slices.ContainsFunc(s.past[target], isSources), 0
}
