// Package replay plays a recorded stream on a shadow, and compares the outcomes with the target's.
//
// Each client has a session of its own, in this process and under the shadow's rules. Transactions run at the same
// time unless they touch the same rows; then they keep the order of their commits on the target. An outcome counts
// as a difference only where nothing else can explain it: see [history].
package replay

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
)

// stopGrace is how long a commit that is under way may take when the replay is stopped.
const stopGrace = 2 * time.Second

// Settings are what a user chooses.
type Settings struct {
	// Timeout is how long the shadow may take over a statement, beyond a multiple of the target's time.
	Timeout        time.Duration
	CompareResults bool
	// ReadsOnly leaves out all that writes, for a shadow that gets its data in another way.
	ReadsOnly bool
	// SampleRate is the share of plain reads that are replayed, above 0 and up to 1.
	SampleRate float64
	// Samples puts statements with their values in the report.
	Samples bool
	// SameServer fences the shadow even if it says that it is not the target's server. NoFence never does.
	SameServer, NoFence bool
	// Speed is a multiple of the recorded pace. Zero is as fast as can be.
	Speed float64
	// Patience is how long the shadow may be out of reach. Zero is for ever.
	Patience time.Duration
}

// Options tie a Replayer to its surroundings. The functions after Missed may be nil.
type Options struct {
	Settings
	Catalog *catalog.Catalog
	Report  *report.Report
	Logger  *zap.Logger
	// Progress is where to start, and Journal what was committed beyond it. Both may be nil.
	Progress *Progress
	Journal  *Journal
	// Rules returns those for a record.Unit.Rules.
	Rules func(id uint64) *Rules
	// Missed is told when the shadow may lack something from a given time on, although the replay goes on.
	Missed func(since time.Time, why string)
	// Save is called now and then, and at the end. The report is in step with what it is given.
	Save func(*Progress) error
	// WantMark asks for a record.KindMark.
	WantMark func()
	// IsRecorded reports whether a connection is one of those that the stream comes from.
	IsRecorded func(record.ServerID, uint32) bool
}

// Source yields a stream's records, each with the offset of its end, and then io.EOF.
type Source func(context.Context) (data []byte, end int64, err error)

// Replayer plays one stream. Its methods may be called while it runs.
type Replayer struct {
	options   Options
	progress  *Progress
	explainer *explainer
	outage    outage
	workers   sync.WaitGroup
	// links ends a little after the replay, and cuts the connections. fail ends the replay.
	links context.Context
	fail  context.CancelCauseFunc

	offset, oldest atomic.Int64
	sameServer     atomic.Bool
}

// New returns a Replayer that is yet to be run.
func New(options Options) *Replayer {
	if options.Progress == nil {
		options.Progress = &Progress{}
	}
	if options.Progress.Clients == nil {
		options.Progress.Clients = map[record.Time]State{}
	}
	if options.Save == nil {
		options.Save = func(*Progress) error { return nil }
	}
	if options.WantMark == nil {
		options.WantMark = func() {}
	}
	r := &Replayer{options: options, progress: options.Progress}
	r.explainer = &explainer{replayer: r, examples: map[string]*example{}}
	r.outage.log, r.outage.patience = options.Logger, options.Patience
	r.offset.Store(r.progress.Offset)
	return r
}

// Offset returns where the first entry starts that is not yet in the report.
func (r *Replayer) Offset() int64 { return r.offset.Load() }

// Oldest returns when that entry took its place, or the present if there is none.
func (r *Replayer) Oldest() time.Time {
	if oldest := r.oldest.Load(); oldest != 0 {
		return record.Time(oldest).Wall()
	}
	return time.Now()
}

// Waiting returns why the shadow is out of reach, or "".
func (r *Replayer) Waiting() string { return r.outage.why() }

// SameServer reports whether the shadow has been found on the target's server.
func (r *Replayer) SameServer() bool { return r.sameServer.Load() }

// Run plays the stream to its end. If ctx ends first, the progress that it saves last is a place to go on from.
func (r *Replayer) Run(ctx context.Context, source Source) error {
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	links, cutLinks := context.WithCancel(context.WithoutCancel(ctx))
	defer cutLinks()
	r.links, r.outage.giveUp = links, r.fail
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	s := r.newScheduler(ticker.C)

	items := make(chan item, 16)
	var helpers sync.WaitGroup
	helpers.Go(func() { read(ctx, source, items) })
	helpers.Go(func() { r.explainer.run(ctx) })
	err := contain(func() error { return s.run(ctx, items) })
	if ctx.Err() == nil {
		s.retire(true)
		r.explainer.explainSlower(ctx)
	}
	r.fail(err)
	defer time.AfterFunc(stopGrace, cutLinks).Stop()
	r.workers.Wait()
	for len(s.finished) > 0 {
		t := <-s.finished
		t.finished = true
	}
	s.retire(true)
	s.hangUpAll()
	r.workers.Wait()
	helpers.Wait()
	return errors.Join(err, r.options.Save(r.progress))
}

func (r *Replayer) newScheduler(ticks <-chan time.Time) *scheduler {
	s := &scheduler{
		Replayer: r, planner: planner{options: &r.options}, claims: claims{}, clients: map[record.Time]*client{},
		finished: make(chan *task, maxRunning+1), ticks: ticks,
		judge: &judge{options: &r.options, progress: r.progress, explainer: r.explainer},
	}
	s.judge.history.forgotten, s.judge.history.latest = r.progress.Written, r.progress.Written
	for opened, state := range r.progress.Clients {
		c := &client{state: state, prepared: map[uint32]*prepared{}}
		for _, request := range state.Log {
			if isPrepare(request) {
				c.notePrepared(request)
			}
		}
		s.clients[opened] = c
	}
	return s
}

func read(ctx context.Context, source Source, items chan<- item) {
	var decoder record.Decoder
	for {
		var next item
		var data []byte
		data, next.end, next.err = source(ctx)
		if next.err == nil {
			next.entry, next.err = decoder.Decode(data)
		}
		select {
		case items <- next:
		case <-ctx.Done():
			return
		}
		if next.err != nil {
			return
		}
	}
}

// isFenced reports whether a server is the one that a client was on, or may be.
func (r *Replayer) isFenced(who record.Client, server record.ServerID) bool {
	fenced := !r.options.NoFence && (r.options.SameServer || server == who.Server || server == 0 || who.Server == 0)
	if fenced && !r.sameServer.Swap(true) {
		r.options.Logger.Info("the shadow is on the target's server; " +
			"only statements that stay within the shadow's names are replayed")
	}
	return fenced
}

// contain keeps a panic from ending more than the replay.
func contain(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return f()
}
