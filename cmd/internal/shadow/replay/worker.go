package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
)

const (
	// lockPatience is how long a task that holds locks waits for an earlier one, which may be waiting for those.
	lockPatience = 250 * time.Millisecond
	// maxAttempts bounds how often one task is cut short on a shadow that can be reached.
	maxAttempts = 20
	// maxTimeouts is the same for a write that the shadow does not finish.
	maxTimeouts = 2
)

var (
	errYield    = errors.New("it gave up its locks for an earlier transaction")
	errConflict = errors.New("it met another transaction's locks")
	errNoLink   = errors.New("cannot reach the shadow")
)

// worker runs one task.
type worker struct {
	*Replayer
	ctx  context.Context
	task *task

	// committing is set while the shadow may commit the task. lasting is set once a part of it cannot be undone.
	committing, lasting bool
	started             bool // this attempt has sent a statement
	interruptions       int  // how often a statement was killed
	readsOver           bool // task.read is closed
}

// work runs a task, and sends it to finished unless the replay has ended first.
func (r *Replayer) work(ctx context.Context, t *task, finished chan<- *task) {
	w := &worker{Replayer: r, ctx: ctx, task: t}
	if err := contain(w.run); err != nil {
		r.fail(err)
		if w.started { // its locks must not hold up the commits that are under way
			w.dropLink()
		}
		return
	}
	if t.unit.HangUp { // which rolls back, and also suits XA
		w.dropLink()
	}
	w.endReads()
	close(t.done)
	finished <- t
}

func (w *worker) run() error {
	t := w.task
	if err := w.await(t.start, nil); err != nil {
		return err
	}
	var err error
	switch w.options.Journal.stageOf(t.offset) {
	case committed:
		w.dropLink() // the next one gets the state that this task left
	case committing:
		w.dropLink()
		w.doubt("the proxy stopped")
	default:
		err = w.persist()
	}
	if err != nil {
		return err
	}
	// Later tasks count on this one to have waited for these, also for a step that did not run.
	return w.awaitAll()
}

// persist makes attempts until one ends the task.
func (w *worker) persist() error {
	for attempts, timeouts := 0, 0; ; attempts++ {
		err := w.attempt()
		isLost := errors.Is(err, errLost)
		if errors.Is(err, errTimeout) {
			timeouts++
		}
		switch {
		case err == nil:
			w.outage.end()
			return w.note(committed)
		case w.ctx.Err() != nil:
			return context.Cause(w.ctx)
		case errors.Is(err, errNoLink):
			w.outage.note(err)
			attempts = 0
		case !isLost && !errors.Is(err, errYield) && !errors.Is(err, errConflict):
			return fmt.Errorf("the shadow failed: %w", err)
		case w.lasting, isLost && w.committing && !errors.Is(err, errNotSent):
			w.dropLink()
			w.doubt(describe(err, w.options.Timeout))
			return w.note(committed)
		case attempts >= maxAttempts || timeouts >= maxTimeouts:
			return fmt.Errorf("the shadow failed %d times at one transaction: %s",
				attempts+1, describe(err, w.options.Timeout))
		}
		if err := w.startOver(err, attempts); err != nil {
			return err
		}
	}
}

func describe(err error, timeout time.Duration) string {
	switch {
	case errors.Is(err, errTimeout):
		return fmt.Sprintf("the shadow did not answer within shadow.timeout (%s)", timeout)
	case errors.Is(err, errLost):
		return errLost.Error()
	}
	return err.Error()
}

// doubt gives up on a task that the shadow may or may not have committed. To run it again could double it.
func (w *worker) doubt(why string) {
	w.task.inDoubt = true
	w.options.Missed(w.task.placed.Wall(), why+" during a write, which the shadow may or may not have")
}

// startOver undoes an attempt. The next one has nothing to wait for while it holds locks.
func (w *worker) startOver(cause error, attempts int) error {
	t, l := w.task, w.task.client.link
	keepsLink := l != nil && !errors.Is(cause, errLost) && (!t.changesState || len(t.before.Temporary) > 0)
	if !keepsLink || l.run(rollBackSQL) != nil || t.before.Open && l.run("BEGIN") != nil {
		w.dropLink()
	}
	w.committing, w.started = false, false
	if err := w.options.Journal.note(t.offset, notCommitted); err != nil {
		return err
	}
	pause := time.Duration(attempts*attempts) * 5 * time.Millisecond
	if errors.Is(cause, errNoLink) {
		pause = retryInterval
	}
	return errors.Join(w.awaitAll(), w.sleep(pause))
}

func (w *worker) attempt() error {
	t := w.task
	for i := range t.steps {
		s := &t.steps[i]
		if s.isRun() && !s.timedOut && (!s.answered || !s.isPlainRead()) {
			if err := w.prepareFor(s); err != nil {
				return err
			}
			if err := w.runStep(t.client.link, s); err != nil {
				return err
			}
		}
		if i == t.lastRead {
			w.endReads()
		}
	}
	return w.endTransaction()
}

// prepareFor waits until a step is due, and sees to it that there is a link.
func (w *worker) prepareFor(s *step) error {
	if err := w.sleep(w.task.shift.until(s.request.Sent)); err != nil {
		return err
	}
	var yield <-chan time.Time
	if w.started && len(s.waits) > 0 && w.task.client.link.inTransaction {
		yield = time.After(lockPatience)
	}
	if err := w.await(s.waits, yield); err != nil {
		return err
	}
	if err := w.connect(); err != nil {
		return err
	}
	w.started = true
	return nil
}

func (w *worker) endTransaction() error {
	l, ending := w.task.client.link, w.task.unit.Ending
	switch {
	case l == nil || !l.inTransaction || w.task.unit.HangUp:
		return nil
	case ending == record.RollBack || w.options.ReadsOnly:
		return l.run(rollBackSQL)
	case ending == record.Commit:
		if err := w.note(committing); err != nil {
			return err
		}
		return l.run(commitSQL)
	}
	return nil
}

// note records the stage of a task that writes.
func (w *worker) note(s stage) error {
	if !w.task.writes {
		return nil
	}
	w.committing = s == committing
	return w.options.Journal.note(w.task.offset, s)
}

func (w *worker) endReads() {
	if !w.readsOver {
		w.readsOver = true
		close(w.task.read)
	}
}

func (w *worker) await(gates []gate, yield <-chan time.Time) error {
	for _, g := range gates {
		select {
		case <-g:
		case <-yield:
			return errYield
		case <-w.ctx.Done():
		}
	}
	return context.Cause(w.ctx)
}

func (w *worker) awaitAll() error {
	for i := range w.task.steps {
		for _, g := range w.task.steps[i].waits {
			if g.isOpen() {
				continue
			}
			if err := w.await([]gate{g}, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *worker) sleep(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	return cmp.Or(clock.Sleep(w.ctx, d), context.Cause(w.ctx))
}

func (w *worker) dropLink() {
	if c := w.task.client; c.link != nil {
		c.link.close()
		c.link = nil
	}
}
