package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/internal/changeevent"
	"github.com/tableroute/tableroute/routing"
)

// session applies one set of topics on one connection to the target.
type session struct {
	reader *reader
	writer *apply.Writer
	stream *debezium.Stream
	leases *leases
	supply *supply
	merge  *merge
	report *report

	source string // the connector's name, once an event has given it
	// touched is what the schema change at touchedBy would alter.
	touched   []routing.Name
	touchedBy apply.Position
	// ahead is why a row could not be applied at aheadAt, or "".
	ahead   string
	aheadAt time.Time
	// last is the latest event that was applied, and lastAt when.
	last   debezium.Order
	lastAt time.Time
}

func newSession(r *reader, w *apply.Writer, offsets *offsets) (*session, error) {
	options := r.options.Stream
	options.Carrier = xxhash.Sum64String(offsets.group) | 1
	stream, err := debezium.NewStream(w, options)
	m := &merge{delay: r.options.Delay}
	return &session{
		reader: r, writer: w, stream: stream, merge: m,
		supply: &supply{reader: r, offsets: offsets, merge: m, partitions: map[partitionID]*partition{}},
		leases: &leases{
			writer: w, scope: offsets.table.Name + offsets.group, notice: options.Notice,
			grace: 3 * r.options.SessionTimeout / heartbeats, held: map[string]bool{},
		},
		report: &report{engine: r.engine, notice: options.Notice, patience: r.options.Delay + r.options.SessionTimeout},
	}, err
}

const (
	// stride is how many events are applied between two looks at the group and at the supply.
	stride = 256
	// tick is between two looks while the session waits.
	tick = 25 * time.Millisecond
	// longestHold bounds the wait for the second half of a key change, during which other processes hear nothing.
	longestHold = time.Minute
)

func (s *session) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := s.takeTopics(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if !slices.Equal(s.reader.group.current.Load().topics, s.supply.topics) {
			return errReassigned
		}
		s.supply.start(ctx)
		reason, err := s.applySome()
		if err == nil && reason != "" {
			err = s.pause()
		}
		if err != nil {
			return err
		}
		s.report.update(s.merge, reason, s.supply.trouble)
		if s.reader.options.Drain && s.isDrained() {
			return s.stream.Flush()
		}
		if err := s.collect(ctx, reason != ""); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// takeTopics returns once the process has some topics and holds their locks.
func (s *session) takeTopics(ctx context.Context) error {
	g := s.reader.group
	if err := s.leases.enter(g.token); err != nil {
		return err
	}
	for {
		a := g.current.Load()
		if err := a.refusal(); err != nil {
			return err
		}
		if len(s.leases.held) > 0 && !slices.Equal(a.topics, s.supply.topics) {
			return errReassigned
		}
		s.supply.topics = a.topics
		missing, err := s.leases.take(a)
		switch {
		case err != nil:
			return err
		case a.members == nil:
			s.report.update(s.merge, "waiting for a topic that matches, and for the consumer group", a.failure)
		case missing != "":
			s.report.update(s.merge, "waiting for another process to hand over "+missing, nil)
		default:
			return nil
		}
		if clock.Sleep(ctx, tick) != nil {
			return context.Cause(ctx)
		}
	}
}

// collect takes in a round that has ended. With wait, it gives one a moment to.
func (s *session) collect(ctx context.Context, wait bool) error {
	if !wait && len(s.supply.running) == 0 {
		return nil
	}
	s.supply.start(ctx)
	select {
	case r := <-s.supply.running:
		if err := s.supply.finish(r); err != nil {
			return err
		}
	case <-time.After(tick):
	case <-ctx.Done():
	}
	for _, p := range s.merge.headless {
		if err := s.advance(p); err != nil {
			return err
		}
	}
	s.merge.admit()
	return nil
}

// idle is the reason for which a process waits that has applied all that it has.
const idle = "applying"

// applySome returns why it cannot go on, or "" if it can.
func (s *session) applySome() (reason string, err error) {
	for range stride {
		p := s.merge.first()
		if p == nil {
			return idle, nil
		}
		reason, err := s.applyHead(p)
		if reason != "" || err != nil {
			return reason, err
		}
		if err := s.advance(p); err != nil {
			return "", err
		}
		s.merge.moved()
	}
	return "", nil
}

func (s *session) applyHead(p *partition) (reason string, err error) {
	h := &p.head
	isSchemaChange := h.event.Kind == changeevent.SchemaChange
	if isSchemaChange && s.touchedBy != h.event.At {
		s.touched, err = s.stream.Touches(&h.event)
		if err != nil {
			return "", err
		}
		s.touchedBy = h.event.At
	}
	if other := s.merge.blocker(h, s.touched); other != nil {
		return "waiting to see whether " + other.String() + " has an earlier event", nil
	}
	now := time.Now()
	if s.ahead != "" && !isSchemaChange && now.Sub(s.aheadAt) < s.supply.pause() {
		return s.ahead, nil // Each try costs the target several look-ups.
	}
	s.ahead = ""
	h.event.AwaitSchema = now.Sub(h.seenAt) < s.merge.delay
	err = s.consume(p)
	if errors.Is(err, debezium.ErrAhead) || errors.Is(err, apply.ErrValue) && h.event.AwaitSchema {
		s.ahead, s.aheadAt = fmt.Sprintf("waiting for a schema change (%v)", err), now
		return s.ahead, errors.Join(s.writer.Rollback(), s.stream.Release())
	}
	if err != nil {
		return "", err
	}
	s.last, s.lastAt = h.order, now
	if isSchemaChange && len(s.merge.all) > len(s.merge.heads)+len(s.merge.headless) {
		err = s.stream.Release() // Its tables' rows may be another process's.
	}
	return "", err
}

func (s *session) consume(p *partition) error {
	after := p.after()
	if err := s.stream.Apply(&p.head.event, after); err != nil {
		return err
	}
	p.pop(after.mark)
	return nil
}

// advance gives a partition a head that has a place in the order, if it has such a record. Others need not wait.
func (s *session) advance(p *partition) error {
	h := &p.head
	for len(p.records) > 0 {
		if err := p.parse(); err != nil {
			return err
		}
		if h.ordered {
			return s.place(p)
		}
		if err := s.consume(p); err != nil {
			return err
		}
	}
	p.offset = p.next // past what is no event, such as the marker of a transaction
	return nil
}

// place moves a partition's frontier to its head.
func (s *session) place(p *partition) error {
	h := &p.head
	if s.source != "" && s.source != h.order.Source() {
		return fmt.Errorf("%s: %w: the topics hold events of the connectors %q and %q, which cannot be put in one "+
			"order; give each its own apply, with --topics that match only its own",
			h.event.At, debezium.ErrPosition, s.source, h.order.Source())
	}
	s.source = h.order.Source()
	order := h.order.Compare(&p.Order)
	p.rewound = h.order.InSnapshot() && (order < 0 || order == 0 && (p.rewound || h.order.IsMarked()))
	h.event.WentBack = p.rewound || h.order.ComparePositions(&p.Order) < 0
	if order >= 0 {
		p.Order = h.order
		if h.event.Kind == changeevent.RowChange {
			p.Table = s.stream.Table(&h.event)
		}
	}
	return nil
}

// pause tells the other processes how far this one is, and frees its tables if they have a schema change to run.
func (s *session) pause() error {
	if s.stream.Holding() && time.Since(s.lastAt) < longestHold && s.mayHavePair() {
		return nil
	}
	if s.stream.Holding() {
		if err := s.stream.Flush(); err != nil {
			return err
		}
	}
	var moved []apply.Checkpoint
	for _, p := range s.merge.all {
		if p.isOwn() && p.mark != p.saved {
			moved, p.saved = append(moved, &checkpoint{p.row, p.mark}), p.mark
		}
	}
	if len(moved) > 0 {
		if err := s.writer.End(apply.Position{}, time.Time{}, moved...); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.merge.guards, func(p *partition) bool { return p.offset < p.end }) {
		return s.stream.Release()
	}
	if s.isStarved() {
		return nil // More is about to come, and can share the transaction.
	}
	return s.stream.Flush() // which also brings a failure to light
}

// mayHavePair reports whether the second half of a key change may be yet to come.
func (s *session) mayHavePair() bool {
	first := s.merge.first()
	return s.isStarved() || first != nil && first.head.order.ComparePositions(&s.last) == 0
}

// isStarved reports whether a partition has run out of records that Kafka has.
func (s *session) isStarved() bool {
	return s.supply.trouble == nil &&
		slices.ContainsFunc(s.merge.headless, func(p *partition) bool { return p.next < p.end })
}

func (s *session) isDrained() bool {
	return s.merge.first() == nil && len(s.merge.all) > 0 &&
		!slices.ContainsFunc(s.merge.all, func(p *partition) bool { return p.caughtUpAt.IsZero() || p.offset < p.end })
}
