// Package kafka reads a Debezium connector's topics, and gives their events to the applier in the source's order.
//
// A consumer group hands out whole topics (group.go). A session locks its topics on the target (lease.go), pulls
// from each partition only what it has room for (fetch.go), and merges them by position (merge.go). Offsets commit
// with the rows (offsets.go), and also tell other processes how far this one is, so that schema changes wait for all.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/debezium"
	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/routing"
)

// ErrKafka is a cluster that cannot be reached or refuses, or a topic that no longer has what is needed.
const ErrKafka routing.Cause = "ErrKafka"

// Options say what to read.
type Options struct {
	Cluster Cluster
	// Topics matches whole names; see [ParseTopics].
	Topics *regexp.Regexp
	// Group is the consumer group. If it is empty, the target keeps a name for these topics.
	Group          string
	SessionTimeout time.Duration
	// Delay is how long after a later event an earlier one may still reach Kafka.
	Delay time.Duration
	// Drain ends the run once every topic is applied to its end.
	Drain  bool
	Stream debezium.Options
}

// ParseTopics compiles a regular expression that must match the whole of a topic's name.
func ParseTopics(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile("^(?:" + pattern + ")$")
}

// reader is what lasts from one session to the next.
type reader struct {
	options Options
	engine  *apply.Engine
	fetcher *fetcher
	group   *group // nil until the target has told its name
	// sightings keeps a new session from waiting again for what an earlier one has waited for.
	sightings map[partitionID]*sightings
}

var errReassigned = errors.New("the process has other topics now")

// Run applies events until ctx is done, which is no error, or until one fails. It outlasts the loss of either side.
func Run(ctx context.Context, engine *apply.Engine, o Options) error {
	err := run(ctx, engine, o)
	if ctx.Err() != nil && (errors.Is(err, context.Cause(ctx)) || errors.Is(err, ctx.Err())) {
		return nil
	}
	return err
}

func run(ctx context.Context, engine *apply.Engine, o Options) error {
	fetcher, err := newFetcher(ctx, o)
	if err != nil {
		return err
	}
	defer fetcher.client.Close()
	r := &reader{options: o, engine: engine, fetcher: fetcher, sightings: map[partitionID]*sightings{}}
	defer func() { r.group.leave() }()

	var refusal retry
	for {
		err := engine.Run(ctx, apply.WriterOptions{Committed: o.Stream.Counts.Committed}, func(w *apply.Writer) error {
			return r.work(ctx, w)
		})
		switch {
		case errors.Is(err, errReassigned):
		case errors.Is(err, apply.ErrBusy):
			// It may be a member that has frozen since, whose connection the next session can end.
			o.Stream.Notice(fmt.Sprintf("%v; trying again", err))
		case refusal.allows(err, o.Delay):
			o.Stream.Notice(fmt.Sprintf("%v; trying again, in case an earlier event has yet to reach Kafka", err))
			if clock.Sleep(ctx, o.Delay/5) != nil {
				return err
			}
		default:
			return err
		}
	}
}

// work runs one session, whose locks end with the connection.
func (r *reader) work(ctx context.Context, w *apply.Writer) error {
	offsets, err := openOffsets(w, r.options)
	if err != nil {
		return err
	}
	if r.group == nil {
		r.group, err = joinGroup(r.options, offsets.group)
		if err != nil {
			return err
		}
	}
	s, err := newSession(r, w, offsets)
	if err != nil {
		return err
	}
	return s.run(ctx)
}

// retry tells for how long the target has been refusing one row.
type retry struct {
	at    apply.Position
	since time.Time
}

func (r *retry) allows(err error, patience time.Duration) bool {
	placed, ok := errors.AsType[*apply.PositionError](err)
	if !ok || !errors.Is(err, apply.ErrRow) {
		return false
	}
	if placed.At != r.at {
		*r = retry{placed.At, time.Now()}
	}
	return time.Since(r.since) < patience
}
