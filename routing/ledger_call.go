package routing

import (
	"fmt"
	"sync"
	"time"

	"github.com/tableroute/tableroute/routing/internal/store"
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
	if c.running == nil && l.spawn(c.run) {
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

func (c *sharedCall) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running != nil {
		c.mu.Unlock()
		began := time.Now()
		err := c.work()
		c.mu.Lock()
		c.running.err = err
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
func (s *lease) call(c *sharedCall) error { return s.ledger.unavailable(s.await(c.request(s.ledger))) }

// write is the store's Write, which may still go through after it has been given up.
func (s *lease) write(batch store.Batch) error {
	r := &round{done: make(chan struct{})}
	s.ledger.spawn(func() {
		r.err = s.store.Write(batch)
		close(r.done)
	})
	return s.await(r)
}

// await returns a round's result. Once the server has been silent for about a lease, it gives up after a moment.
func (s *lease) await(r *round) error {
	limit := answerWithin(s.term)
	for {
		select {
		case <-r.done:
			return r.err
		case <-s.ledger.closed:
			return errClosed
		case <-time.After(2 * pollInterval):
			if max(s.read.silence(), s.renewal.silence()) >= limit {
				return fmt.Errorf("its server has not answered for %s; if it is only slow, raise state.lease", limit)
			}
		}
	}
}
