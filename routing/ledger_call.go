package routing

import (
	"fmt"
	"sync"
	"time"
)

// sharedCall is a call to a shared store that many may want at once. It runs in the background, one at a time,
// so that callers share it and can stop waiting for a server that has gone silent.
type sharedCall struct {
	work func() error

	mu            sync.Mutex
	running, next *round
	silentSince   time.Time // when the first call began that has had no good answer yet
}

// round is one run of a sharedCall.
type round struct {
	done chan struct{}
	err  error
}

// request returns a round that begins no earlier than now.
func (c *sharedCall) request(l *Ledger) *round {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.silentSince.IsZero() {
		c.silentSince = time.Now()
	}
	if c.next == nil {
		c.next = &round{done: make(chan struct{})}
	}
	r := c.next
	if c.running == nil && l.spawn(func() { c.run(l) }) {
		c.running, c.next = c.next, nil
	}
	return r
}

// silence returns how long the call has been waiting for a good answer.
func (c *sharedCall) silence() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.silentSince.IsZero() {
		return 0
	}
	return time.Since(c.silentSince)
}

func (c *sharedCall) run(l *Ledger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running != nil {
		c.mu.Unlock()
		began := time.Now()
		err := c.work()
		c.mu.Lock()
		c.running.err = l.unavailable(err)
		close(c.running.done)
		c.running, c.next = c.next, nil
		if err == nil || time.Since(began) < minimumLease { // A prompt failure is an answer too.
			c.silentSince = time.Time{}
		}
		if c.running != nil && c.silentSince.IsZero() {
			c.silentSince = time.Now()
		}
	}
}

// call runs a shared call and returns its result.
func (s *lease) call(c *sharedCall) error { return s.awaitRound(c.request(s.ledger)) }

// awaitRound returns a round's result. Once the server has been silent for about a lease, it gives up after a moment.
func (s *lease) awaitRound(r *round) error {
	limit := answerWithin(s.term)
	timeout := time.NewTimer(max(limit-max(s.read.silence(), s.renewal.silence()), 2*pollInterval))
	defer timeout.Stop()
	select {
	case <-r.done:
		return r.err
	case <-timeout.C:
		return s.ledger.unavailable(fmt.Errorf("its server has not answered for %s; if it is only slow, "+
			"raise state.lease", limit))
	case <-s.ledger.closed:
		return s.ledger.unavailable(errClosed)
	}
}
