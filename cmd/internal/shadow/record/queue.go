package record

import (
	"slices"
	"sync"
	"time"
)

const (
	// unitOverhead is no less than what a unit takes in the spool beyond its requests.
	unitOverhead = 128
	// dirtyReadWindow is how long an open transaction holds back the marks. Others can see its writes only at
	// READ UNCOMMITTED or in a table without transactions, and one idle client must not hold up every verdict.
	dirtyReadWindow = Time(time.Second)
)

// turn is a unit's place in the stream.
type turn struct {
	// wrote is when its first write was sent. While visible is set, others may see that write at any moment.
	wrote   Time
	visible bool

	placed   Time
	ready    bool
	unit     *Unit  // nil if the turn was given up
	requests []byte // the unit's, encoded
}

// queue holds turns in the order of their commits, until they are written.
type queue struct {
	mu      sync.Mutex
	turns   []*turn
	writers map[*turn]struct{} // those with writes, also before they are placed
	closed  bool
}

// noteWrite tells of a write that is about to be sent.
func (q *queue) noteWrite(t *turn, at Time, visible bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.wrote == 0 && !q.closed {
		t.wrote, q.writers[t] = at, struct{}{}
	}
	t.visible = t.visible || visible
}

// place gives a unit its turn. Nothing behind it is written until it is published.
func (q *queue) place(t *turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.placed = Now()
	if !q.closed {
		q.turns = append(q.turns, t)
	}
}

// publish fills a placed turn. With a nil unit it gives the turn up.
func (q *queue) publish(t *turn, u *Unit, requests []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.unit, t.requests, t.ready = u, requests, true
}

// take removes the turns that can be written. No write that is still to come was visible before the horizon.
func (q *queue) take() (ready []*turn, horizon Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for count < len(q.turns) && q.turns[count].ready {
		delete(q.writers, q.turns[count])
		count++
	}
	ready = slices.Clone(q.turns[:count])
	q.turns = slices.Delete(q.turns, 0, count)
	now := Now()
	horizon = now
	for t := range q.writers {
		if t.visible {
			horizon = min(horizon, t.wrote)
		} else {
			horizon = min(horizon, max(t.wrote, now-dirtyReadWindow))
		}
	}
	return ready, horizon
}

func (q *queue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.turns, q.writers, q.closed = nil, nil, true
}
