package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// probeInterval keeps eager health checks from flooding the target.
	probeInterval = time.Second
	// readyTimeout is the longest that /readyz waits for the ledger, and again for the target.
	readyTimeout = 3 * time.Second
)

// ready returns why the proxy should get no clients. Ending alive cuts a probe of the target short.
func (p *Proxy) ready(alive context.Context) error {
	if p.shuttingDown.Load() {
		return errors.New("draining")
	}
	err := p.ledgerCheck.run("the ledger", 0, func() error {
		_, err := p.options.Ledger.Epoch()
		return err
	})
	if err != nil {
		return err
	}
	return p.targetCheck.run("the target", probeInterval, func() error {
		return p.sessionOptions().Target.Probe(alive)
	})
}

// sharedCheck runs one check at a time, in the background, so that one which hangs holds up no caller for long.
type sharedCheck struct {
	mu     sync.Mutex
	latest *checkRun
}

type checkRun struct {
	started  time.Time
	done     chan struct{}
	finished time.Time // it and err may be read once done is closed
	err      error
}

// run returns the result of check, or of an earlier one that is still running or ended less than reuse ago.
func (c *sharedCheck) run(subject string, reuse time.Duration, check func() error) error {
	run := c.join(reuse, check)
	select {
	case <-run.done:
	case <-time.After(readyTimeout - time.Since(run.started)):
	}
	if !run.isDone() {
		return fmt.Errorf("%s has not answered for %s", subject, time.Since(run.started).Round(time.Second))
	}
	return run.err
}

func (c *sharedCheck) join(reuse time.Duration, check func() error) *checkRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	if run := c.latest; run != nil && (!run.isDone() || time.Since(run.finished) < reuse) {
		return run
	}
	run := &checkRun{started: time.Now(), done: make(chan struct{})}
	c.latest = run
	go func() {
		defer close(run.done)
		run.err = check()
		run.finished = time.Now()
	}()
	return run
}

func (r *checkRun) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}
