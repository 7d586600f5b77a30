package replay

import (
	"errors"
	"fmt"
	"time"
)

const (
	// slowness is how many times the target's time the shadow may take, on top of the timeout.
	slowness = 10
	// readOnlySQL has the server itself refuse a write that a statement's text does not show.
	readOnlySQL = "SET SESSION TRANSACTION READ ONLY"
)

var (
	errLoop    = errors.New("shadow.target is this proxy; give it the address of a server")
	errTimeout = errors.New("no answer in time")
)

// connect gives the task's client a link, with the state that it had before the task.
func (w *worker) connect() error {
	t := w.task
	if t.client.link == nil {
		l, err := dial(w.links, t.rules.shadow, t.unit.Client)
		if err != nil {
			return fmt.Errorf("%w: %w", errNoLink, err)
		}
		t.client.link = l
		if err := w.setUp(l); err != nil {
			w.dropLink()
			return err
		}
	}
	if !w.started {
		w.adopt(t.client.link)
	}
	return nil
}

// adopt makes a link follow the task's rules and its time limit.
func (w *worker) adopt(l *link) {
	t := w.task
	options := t.rules.shadow.options
	if l.fenced {
		options = t.rules.fenced
	}
	l.options.Store(options) // which its session takes as soon as it is outside a transaction
	var slowest time.Duration
	for i := range t.unit.Requests {
		slowest = max(slowest, min(t.unit.Requests[i].Outcome.Elapsed, 24*time.Hour))
	}
	l.watch = w.watchdog(l, w.options.Timeout+slowness*slowest)
}

func (w *worker) setUp(l *link) error {
	t := w.task
	w.adopt(l)
	server, err := l.identity()
	if err != nil {
		return err
	}
	if isRecorded := w.options.IsRecorded; isRecorded != nil && isRecorded(server, l.id) {
		return errLoop
	}
	l.fenced = w.isFenced(t.unit.Client, server)
	w.adopt(l)
	if w.options.ReadsOnly {
		if err := l.run(readOnlySQL); err != nil {
			return err
		}
	}
	return w.restore(l, t.before)
}

func (w *worker) restore(l *link, state State) error {
	failures := w.options.Catalog.Failures()
	for _, r := range state.Log {
		if _, err := l.replay(r, false); err != nil {
			return err
		}
	}
	if l.fenced && w.options.Catalog.Failures() != failures { // so the fence may have refused some
		return errLost
	}
	switch since := w.task.placed.Wall(); {
	case len(state.Temporary) > 0:
		w.options.Missed(since, "a client's temporary tables were lost with its connection to the shadow")
	case state.Overflowed:
		w.options.Missed(since, "a client had more settings than could be restored on its connection to the shadow")
	}
	if state.LastID != 0 {
		if err := l.try(fmt.Sprint("SET last_insert_id = ", state.LastID)); err != nil {
			return err
		}
	}
	if state.Open {
		return l.run("BEGIN")
	}
	return nil
}

// watchdog returns a link.watch that cuts the link if an exchange takes longer than limit.
// Time in which the whole server is silent does not count: it may only be frozen, and the answer may yet come.
func (r *Replayer) watchdog(l *link, limit time.Duration) func() func() {
	expire := func(answered <-chan struct{}) {
		for wasSilent := false; ; {
			err, pause := r.options.Catalog.Ping(), time.Second
			if err == nil && wasSilent {
				pause = limit
			}
			select {
			case <-answered:
				return
			case <-time.After(pause):
			}
			switch {
			case err != nil:
				r.outage.note(err)
			case !wasSilent:
				l.conn.Abort(errTimeout)
				r.options.Catalog.Kill(l.id)
				return
			}
			wasSilent = err != nil
		}
	}
	return func() func() {
		answered := make(chan struct{})
		timer := time.AfterFunc(limit, func() { expire(answered) })
		return func() {
			timer.Stop()
			close(answered)
		}
	}
}
