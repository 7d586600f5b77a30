package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// bufferSize is shared among the partitions, each of which gets between leastFetch and mostFetch at a time.
	bufferSize = 8 << 20
	leastFetch = 32 << 10
	mostFetch  = 1 << 20
	// Those are sizes in memory. A broker counts compressed bytes, so it is asked for a fraction, which is
	// guessed at first and then follows the partition's records.
	firstExpansion, mostExpansion = 16, 256
	// listPause is the longest time between two looks for new topics.
	listPause = 2 * time.Second
)

// supply keeps a session's partitions filled, and its picture of all others fresh. It works in rounds: the
// requests of one run in the background, and all else happens on the session's goroutine.
type supply struct {
	reader  *reader
	offsets *offsets
	merge   *merge
	topics  []string // the session's own

	partitions map[partitionID]*partition
	listedAt   time.Time // zero if a list is due
	// trouble is why the latest round failed for some partition, or nil.
	trouble error

	running chan *round // nil between rounds
	nextAt  time.Time
}

// round is one exchange with the cluster.
type round struct {
	began, ended time.Time
	questions    []*question

	lists     bool
	locations []location
	err       error
}

// pause is between rounds while nothing comes. It adds little to the shortest wait.
func (s *supply) pause() time.Duration {
	return min(max(s.merge.delay/briefly/5, tick), 200*time.Millisecond)
}

// start begins a round if none is running and one is due. It is at once if a partition runs low that has more.
func (s *supply) start(ctx context.Context) {
	if s.running != nil {
		return
	}
	size := min(max(bufferSize/max(len(s.merge.heads)+len(s.merge.headless), 1), leastFetch), mostFetch)
	hasRoom := func(p *partition) bool { return p.isOwn() && p.size < size }
	r := &round{began: time.Now()}
	runsLow := func(p *partition) bool { return hasRoom(p) && p.next < p.end }
	due := !r.began.Before(s.nextAt)
	if !due && (s.trouble != nil || !slices.ContainsFunc(s.merge.all, runsLow)) {
		return
	}
	for _, p := range s.merge.all {
		q := &question{location: location{p.partitionID, p.topicID, p.leader}, offset: p.next}
		if hasRoom(p) {
			q.size = max(size/p.expansion, p.fetchSize)
		}
		if q.size > 0 || due {
			r.questions = append(r.questions, q)
		}
	}
	if due {
		s.nextAt = r.began.Add(s.pause())
	}
	r.lists = r.began.Sub(s.listedAt) > min(10*s.pause(), listPause)
	done := make(chan *round, 1)
	s.running = done
	go func() {
		r.run(ctx, s.reader.fetcher)
		done <- r
	}()
}

func (r *round) run(ctx context.Context, f *fetcher) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	f.ask(ctx, r.questions)
	r.ended = time.Now()
	if r.lists {
		r.locations, r.err = f.list(ctx)
	}
}

// finish takes in a round's answers.
func (s *supply) finish(r *round) error {
	s.running, s.trouble = nil, r.err
	if r.lists && r.err == nil {
		s.listedAt = r.began
		if err := s.relocate(r.locations); err != nil {
			return err
		}
	}
	var marks map[partitionID]mark
	for _, q := range r.questions {
		p := s.partitions[q.partitionID]
		var err error
		if !p.isOwn() && marks == nil {
			marks, err = s.offsets.all()
		}
		switch {
		case err != nil:
		case q.err != nil:
			err = s.failed(q)
		case p.isOwn():
			s.takeOwn(p, q, r)
		default:
			p.mark, p.end = marks[p.partitionID], q.end
			if p.offset >= p.end {
				p.caughtUpAt = r.began
			}
		}
		if err != nil {
			return err
		}
	}
	s.merge.findGuards()
	return nil
}

func (s *supply) takeOwn(p *partition, q *question, r *round) {
	if q.size > 0 && q.offset == p.next && q.offset < q.end {
		p.fetchSize = min(2*q.size, 64*mostFetch) // Its next batch did not fit.
	}
	before := p.size
	p.add(q.records)
	if len(q.records) > 0 {
		p.expansion = min(1+(p.size-before)/q.wireSize, mostExpansion)
	}
	p.next, p.end = q.offset, q.end
	p.sightings.note(max(p.end, p.next), r.ended, r.ended.Add(-s.reader.options.Delay))
	if p.next >= p.end {
		p.caughtUpAt = r.began
	}
}

// failed returns an error if asking again cannot help.
func (s *supply) failed(q *question) error {
	refusal, refused := errors.AsType[*kerr.Error](q.err)
	switch {
	case errors.Is(q.err, kerr.OffsetOutOfRange):
		return s.offsets.gone(q.partitionID, fmt.Sprintf("offset %d is outside what Kafka keeps", q.offset))
	case refused && !refusal.Retriable:
		return fmt.Errorf("%w: reading %s: %w", ErrKafka, q.partitionID, q.err)
	}
	s.trouble, s.listedAt = fmt.Errorf("%s: %w", q.partitionID, q.err), time.Time{}
	return nil
}

// relocate takes in a list of all partitions.
func (s *supply) relocate(locations []location) error {
	listed := 0
	for _, l := range locations {
		p := s.partitions[l.partitionID]
		if p == nil {
			var err error
			p, err = s.discover(l)
			if err != nil {
				return err
			}
		}
		if p.topicID == l.topicID {
			p.leader = l.leader
			listed++
		}
	}
	if listed < len(s.partitions) {
		return errReassigned // A topic is gone.
	}
	return nil
}

func (s *supply) discover(l location) (*partition, error) {
	p := &partition{partitionID: l.partitionID, topicID: l.topicID, expansion: firstExpansion}
	if slices.Contains(s.topics, p.topic) {
		if err := s.offsets.claim(p); err != nil {
			return nil, err
		}
		// Those of an earlier session may have been dropped up to a later offset, which only errs toward waiting.
		if s.reader.sightings[p.partitionID] == nil {
			s.reader.sightings[p.partitionID] = &sightings{}
		}
		p.sightings = s.reader.sightings[p.partitionID]
	} else {
		s.reader.group.client.ForceMetadataRefresh() // in case nobody has the topic yet
	}
	s.partitions[p.partitionID], s.nextAt = p, time.Time{}
	s.merge.add(p)
	return p, nil
}
