package replay

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/shadow/footprint"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
)

// The window holds the tasks from the oldest that is not yet in the report.
const (
	maxRunning     = 512
	maxWindowBytes = 16 << 20 // as they are in the stream
	tickInterval   = 100 * time.Millisecond
	saveInterval   = 2 * time.Second
)

// scheduler starts tasks in the stream's order, and retires them in that order. It is one goroutine.
type scheduler struct {
	*Replayer
	planner planner
	judge   *judge
	claims  claims
	clients map[record.Time]*client
	// leaving holds the last tasks of clients, whose connections new clients may need.
	leaving []*task
	pacing  pacing

	window   []*task
	running  int
	finished chan *task
	ticks    <-chan time.Time
	saved    time.Time
	unsaved  bool
	// horizon is the time before which all writes have been read from the stream.
	horizon record.Time
}

// item is an entry, or why there are no more.
type item struct {
	entry record.Entry
	end   int64
	err   error
}

func (s *scheduler) run(ctx context.Context, items <-chan item) error {
	offset := s.progress.Offset
	for {
		incoming := items
		if s.running >= maxRunning || s.windowIsFull() {
			incoming = nil
		}
		next, err := s.wait(ctx, incoming)
		switch {
		case err != nil:
			return err
		case next == nil:
		case next.err != nil:
			return s.drain(ctx, next.err)
		default:
			t := &task{offset: offset, end: next.end, kind: next.entry.Kind, placed: next.entry.At,
				unit: next.entry.Unit}
			offset = next.end
			if err := s.admit(ctx, t); err != nil {
				return err
			}
		}
	}
}

// wait handles one event, and returns it if it is an item.
func (s *scheduler) wait(ctx context.Context, items <-chan item) (*item, error) {
	select {
	case next := <-items:
		return &next, nil
	case t := <-s.finished:
		t.finished = true
		s.running--
		s.retire(false)
	case <-s.ticks:
		return nil, s.tick()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return nil, nil
}

func (s *scheduler) waitUntilIdle(ctx context.Context) (err error) {
	for s.running > 0 && err == nil {
		_, err = s.wait(ctx, nil)
	}
	return err
}

// drain finishes what has been read of a stream that has ended.
func (s *scheduler) drain(ctx context.Context, end error) error {
	if err := s.waitUntilIdle(ctx); err != nil || errors.Is(end, io.EOF) {
		return err
	}
	return end
}

func (s *scheduler) tick() error {
	s.claims.sweep()
	s.leaving = slices.DeleteFunc(s.leaving, func(t *task) bool { return t.finished })
	if len(s.window) > 0 && s.window[0].finished {
		s.options.WantMark()
	}
	if !s.unsaved || time.Since(s.saved) < saveInterval {
		return nil
	}
	s.saved, s.unsaved = time.Now(), false
	return s.options.Save(s.progress)
}

func (s *scheduler) windowIsFull() bool {
	return len(s.window) > 0 && s.window[len(s.window)-1].end-s.window[0].offset > maxWindowBytes
}

// retire moves finished tasks into the report. One with a finding waits for the writes that might explain it,
// unless the window is full or hurry is set.
func (s *scheduler) retire(hurry bool) {
	for len(s.window) > 0 && s.window[0].finished {
		t := s.window[0]
		isSettled := s.horizon >= s.judge.needs(t)
		if !isSettled && !hurry && !s.windowIsFull() {
			break
		}
		s.judge.report(t, isSettled)
		s.progress.follow(t)
		s.window[0], s.window, s.unsaved = nil, s.window[1:], true
		s.offset.Store(t.end)
		t.release()
	}
	s.oldest.Store(0)
	if len(s.window) > 0 {
		s.oldest.Store(int64(s.window[0].placed))
	}
}

func (s *scheduler) admit(ctx context.Context, t *task) error {
	s.window = append(s.window, t)
	s.oldest.CompareAndSwap(0, int64(t.placed))
	switch t.kind {
	case record.KindUnit:
		return s.start(ctx, t)
	case record.KindMark:
		s.horizon = max(s.horizon, t.placed)
	case record.KindEnd:
		s.horizon = math.MaxInt64
	case record.KindStart:
		if err := s.waitUntilIdle(ctx); err != nil {
			return err
		}
		s.retire(true)
		s.hangUpAll()
		s.horizon, s.pacing = 0, pacing{}
	}
	t.finished = true
	s.retire(false)
	return nil
}

func (s *scheduler) start(ctx context.Context, t *task) error {
	t.read, t.done, t.rules = make(chan struct{}), make(chan struct{}), s.options.Rules(t.unit.Rules)
	t.client = s.clientOf(t)
	if err := s.plan(ctx, t); err != nil {
		return err
	}
	if s.pacing.isZero() {
		s.pacing = newPacing(t.unit.Began, s.options.Speed)
	}
	t.shift, t.resumed = s.pacing, s.options.Journal.isResumed(t.offset)
	s.judge.foresee(t)
	s.order(t)
	t.client.forgetPrepared(t)
	t.client.state, t.client.last = t.after, t
	if t.unit.HangUp {
		delete(s.clients, t.unit.Client.Opened)
		s.leaving = append(s.leaving, t)
	}
	if t.barrier {
		if err := s.waitUntilIdle(ctx); err != nil {
			return err
		}
	}
	s.running++
	s.workers.Go(func() { s.work(ctx, t, s.finished) })
	if !t.barrier {
		return nil
	}
	defer s.options.Catalog.Forget()
	return s.waitUntilIdle(ctx)
}

func (s *scheduler) clientOf(t *task) *client {
	opened := t.unit.Client.Opened
	if c := s.clients[opened]; c != nil {
		return c
	}
	c := &client{prepared: map[uint32]*prepared{}}
	s.clients[opened] = c
	// A client that came after another had left waits for that, so the shadow needs no more connections.
	for len(s.leaving) > 0 && s.leaving[0].finished {
		s.leaving = s.leaving[1:]
	}
	if len(s.leaving) > 0 && s.leaving[0].unit.Ended < opened {
		t.start, s.leaving = append(t.start, s.leaving[0].done), s.leaving[1:]
	}
	return c
}

// plan waits for the shadow if need be, since it reads the shadow's definitions.
func (s *scheduler) plan(ctx context.Context, t *task) error {
	objects := s.options.Catalog
	for {
		var asOf time.Time
		if s.sameServer.Load() { // where others change definitions too
			asOf = t.placed.Wall()
		}
		err := objects.Refresh(asOf)
		if err == nil {
			err = s.planner.plan(t, s.isFenced(t.unit.Client, record.ServerIDOf(objects.Server().Identity())))
		}
		if err == nil {
			return nil
		}
		s.outage.note(err)
		for retry := time.Now().Add(retryInterval); time.Now().Before(retry); {
			if _, err := s.wait(ctx, nil); err != nil {
				return err
			}
		}
	}
}

// order makes a task wait for the earlier ones that touch its rows. A statement waits only where it did on the
// target: a write for the commit of the last one, and an undisputed read for what ended before its transaction.
func (s *scheduler) order(t *task) {
	if last := t.client.last; last != nil {
		t.start = append(t.start, last.done)
	}
	t.lastRead = -1
	if s.options.ReadsOnly {
		return
	}
	for i := range t.steps {
		step := &t.steps[i]
		if step.isRun() {
			s.orderStep(t, step, i)
		}
	}
}

func (s *scheduler) orderStep(t *task, step *step, index int) {
	// A read that cannot be judged needs no order, unless what it finds is kept.
	isIdle := step.isPlainRead() && (step.disputed || !s.options.CompareResults)
	for _, access := range step.Accesses {
		if t.cautious {
			access.Rows = footprint.All
		}
		switch {
		case access.Mode == footprint.Look && isIdle:
		case access.Mode == footprint.Look: // its snapshot may date from the transaction's first statement
			t.start, t.lastRead = s.claims.add(t.start, t, access), index
		case t.cautious:
			t.start = s.claims.add(t.start, t, access)
		default:
			step.waits = s.claims.add(step.waits, t, access)
		}
	}
}

// hangUpAll closes every link. No task may be running.
func (s *scheduler) hangUpAll() {
	for _, c := range s.clients {
		if l := c.link; l != nil {
			s.workers.Go(l.close)
		}
	}
	clear(s.clients)
}
