package shadow

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/shadow/internal/report"
	"github.com/tableroute/tableroute/internal/profile"
)

// What keeping things costs beyond their bytes, with a share of a profile.
const (
	requestOverhead = 640
	packetOverhead  = 48
	unitOverhead    = 128
)

// request is one statement or other command, and how the target answered it.
type request struct {
	statement *profile.Statement // nil for a command that runs no statement
	rules     *generation
	command   []byte
	longData  [][]byte // the commands that precede an execution
	upload    [][]byte
	// preparedID is the client's id for what a COM_STMT_PREPARE prepared.
	preparedID  uint32
	firstIsNull bool // of an execution's parameters

	sentAt   time.Time
	outcome  report.Outcome
	unknown  bool // the target's answer was lost
	noRows   bool // the rows were left in a cursor
	reserved int
}

// ending is what must be done if the shadow still has a transaction open after a unit.
type ending uint8

const (
	leaveOpen ending = iota
	commit
	rollBack
)

// closing is how a unit ended on the target.
type closing struct {
	ending ending
	// aborted is set if it was rolled back at a time that is not known, so its outcomes cannot be compared.
	aborted bool
	// selfCommitted is set if it was committed at some time between its request and the answer.
	selfCommitted bool
	hangUp        bool
}

// unit is what the replayer runs without a break: a whole transaction, or one request outside any.
type unit struct {
	client   *client // nil if the turn was given up
	requests []*request
	closing

	placedAt time.Time
	ready    bool
	next     *unit
}

// elapsed is how long the target took over the unit.
func (u *unit) elapsed() (total time.Duration) {
	for _, r := range u.requests {
		total += r.outcome.Elapsed
	}
	return total
}

// queue holds units in the order of their commits, for one reader. Its writers never wait for that reader.
type queue struct {
	limit int64
	bytes atomic.Int64 // also those of transactions that are still open
	wake  chan struct{}

	mu         sync.Mutex
	head, tail *unit // head stays while it is being replayed
	closed     bool
}

func newQueue(limit int) *queue { return &queue{limit: int64(limit), wake: make(chan struct{}, 1)} }

func (q *queue) reserve(bytes int) bool { return q.bytes.Add(int64(bytes)) <= q.limit }

func (q *queue) release(bytes int) { q.bytes.Add(-int64(bytes)) }

// place gives a unit its turn. Nothing behind it is replayed until it is published.
func (q *queue) place(u *unit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	u.placedAt = time.Now()
	switch {
	case q.closed:
		return
	case q.head == nil:
		q.head = u
	default:
		q.tail.next = u
	}
	q.tail = u
}

// publish hands a placed unit over to the reader.
func (q *queue) publish(u *unit) {
	q.mu.Lock()
	u.ready = true
	isHead := q.head == u
	q.mu.Unlock()
	if isHead {
		q.signal()
	}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// first waits for the first unit. It returns errDrained once the queue is closed and empty.
func (q *queue) first(ctx context.Context) (*unit, error) {
	for ctx.Err() == nil {
		q.mu.Lock()
		head, ready, closed := q.head, q.head != nil && q.head.ready, q.closed
		q.mu.Unlock()
		switch {
		case ready:
			return head, nil
		case head == nil && closed && ctx.Err() == nil:
			return nil, errDrained
		}
		select {
		case <-q.wake:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// pop removes the first unit.
func (q *queue) pop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	u := q.head
	if q.head, u.next = u.next, nil; q.head == nil {
		q.tail = nil
	}
	q.release(unitOverhead)
	for _, r := range u.requests {
		q.release(r.reserved)
	}
}

// oldest returns when the first unit was placed, or the present if there is none.
func (q *queue) oldest() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.head == nil {
		return time.Now()
	}
	return q.head.placedAt
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.signal()
}

// discard closes the queue and lets go of what is in it, also behind units that conversations still hold.
func (q *queue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.head != nil {
		u := q.head
		q.head, u.next = u.next, nil
	}
	q.tail, q.closed = nil, true
}
