package routing

import (
	"fmt"
	"sync"
	"time"
)

// errand is a call to a shared store that many may want at once. It runs in the background, one at a time,
// so that callers share it and can stop waiting for a server that has gone silent.
type errand struct {
	work func() error

	mu            sync.Mutex
	running, next *round
	silentSince   time.Time // when the first call began that has had no good answer yet
}

// round is one run of an errand.
type round struct {
	done chan struct{}
	err  error
}

// request returns a round that begins no earlier than now.
func (e *errand) request(l *Ledger) *round {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.silentSince.IsZero() {
		e.silentSince = time.Now()
	}
	if e.next == nil {
		e.next = &round{done: make(chan struct{})}
	}
	r := e.next
	if e.running == nil && l.spawn(e.run) {
		e.running, e.next = e.next, nil
	}
	return r
}

// silence returns how long the errand has been waiting for a good answer.
func (e *errand) silence() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.silentSince.IsZero() {
		return 0
	}
	return time.Since(e.silentSince)
}

func (e *errand) run() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.running != nil {
		e.mu.Unlock()
		began := time.Now()
		err := e.work()
		e.mu.Lock()
		e.running.err = err
		close(e.running.done)
		e.running, e.next = e.next, nil
		if err == nil || time.Since(began) < minimumLease { // A prompt failure is an answer too.
			e.silentSince = time.Time{}
		}
		if e.running != nil && e.silentSince.IsZero() {
			e.silentSince = time.Now()
		}
	}
}

// await runs an errand and returns its result. Once the server has been silent for about a lease,
// every caller gives up after a moment.
func (l *Ledger) await(e *errand) error {
	r, s := e.request(l), l.lease
	limit := answerWithin(s.term)
	timeout := time.NewTimer(max(limit-max(s.read.silence(), s.renewal.silence()), 2*pollInterval))
	defer timeout.Stop()
	select {
	case <-r.done:
		return l.unavailable(r.err)
	case <-timeout.C:
		return l.unavailable(fmt.Errorf("its server has not answered for %s; if it is only slow, raise state.lease", limit))
	case <-l.closed:
		return l.unavailable(errClosed)
	}
}
