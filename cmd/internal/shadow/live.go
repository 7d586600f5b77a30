package shadow

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/shadow/catalog"
	"github.com/tableroute/tableroute/cmd/internal/shadow/record"
	"github.com/tableroute/tableroute/cmd/internal/shadow/replay"
	"github.com/tableroute/tableroute/cmd/internal/shadow/report"
	"github.com/tableroute/tableroute/cmd/internal/shadow/spool"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/routing"
)

const (
	queueSegmentBytes = 8 << 20
	riskyRestartNote  = "The shadow restarted, and its innodb_flush_log_at_trx_commit is not 1. " +
		"If that was a crash, it may have lost its last commits."
)

var errPaused = errors.New("the proxy is stopping")

// Options are what is fixed for a live shadow's life.
type Options struct {
	replay.Settings
	URL dburl.URL
	// Dir holds the shadow's ledger, queue and report.
	Dir string
	// QueueBytes bounds all that is recorded and not yet replayed.
	QueueBytes int
	Logger     *zap.Logger
}

// Live is a shadow that follows the traffic as it runs. It is safe for concurrent use.
type Live struct {
	options Options
	log     *zap.Logger
	store   *store
	ledger  *routing.Ledger
	catalog *catalog.Catalog
	rules   generations

	queue    *spool.Writer
	reader   *spool.Reader
	recorder *record.Recorder // nil before Start
	replayer *replay.Replayer

	ctx      context.Context // ends, with the reason, when the replay must
	cancel   context.CancelCauseFunc
	hangUp   context.CancelFunc // ends the catalog's queries
	ended    chan struct{}
	stopping sync.Once
}

// Open takes over what an earlier run has left. Nothing is recorded or replayed before [Live.Start].
func Open(ctx context.Context, options Options) (_ *Live, err error) {
	options.URL.Database = ""
	l := &Live{options: options, log: options.Logger, ended: make(chan struct{})}
	l.ledger, err = routing.OpenLedger(ctx, routing.LedgerOptions{Dir: options.Dir})
	if err != nil {
		return nil, fmt.Errorf("the shadow: %w", err)
	}
	if err := l.openQueue(); err != nil {
		return nil, errors.Join(fmt.Errorf("the shadow: %w", err), l.ledger.Close())
	}
	ctx = context.WithoutCancel(ctx)
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	ctx, l.hangUp = context.WithCancel(ctx)
	l.catalog = catalog.New(ctx, catalog.Options{
		URL: options.URL, Timeout: options.Timeout, OnRiskyRestart: func() { l.store.report.Note(riskyRestartNote) },
	})
	l.replayer = replay.New(replay.Options{
		Settings: options.Settings, Catalog: l.catalog, Report: l.store.report, Logger: l.log,
		Progress: l.store.progress, Journal: l.store.journal, Rules: l.rules.byID, Missed: l.missed, Save: l.save,
		WantMark:   func() { l.recorder.Mark() },
		IsRecorded: func(server record.ServerID, id uint32) bool { return l.recorder.IsRecording(server, id) },
	})
	return l, nil
}

func (l *Live) openQueue() (err error) {
	l.store, err = openStore(l.options.Dir, l.options.URL.Address, l.log)
	if err != nil {
		return fmt.Errorf("%w; check the shadow with tableroute verify, and delete %s",
			err, filepath.Join(l.options.Dir, statusFile))
	}
	if !l.options.Samples {
		l.store.report.DropExamples()
	}
	err = l.openSpool()
	// A shadow's trouble must not keep the proxy from starting.
	if errors.Is(err, spool.ErrDamaged) || errors.Is(err, spool.ErrFormat) {
		l.store.diverge(time.Now(), fmt.Sprintf("the queue of an earlier run was dropped: %v", err))
		err = l.store.dropQueue()
		if err == nil {
			err = l.openSpool()
		}
	}
	if err != nil {
		return errors.Join(err, l.store.journal.Close())
	}
	return nil
}

func (l *Live) openSpool() (err error) {
	dir, offset := filepath.Join(l.options.Dir, queueFolder), l.store.progress.Offset
	l.queue, err = spool.OpenWriter(dir, min(queueSegmentBytes, int64(l.options.QueueBytes)/4+1))
	if err != nil {
		return err
	}
	l.reader, err = spool.NewReader(dir, offset)
	if err == nil && l.queue.End() < offset {
		l.reader.Close()
		err = fmt.Errorf("%s: %w: its end is missing", dir, spool.ErrDamaged)
	}
	if err != nil {
		return errors.Join(err, l.queue.Close())
	}
	return nil
}

// prepareRules checks a set of rules, which takes effect once adopt is called: for each client when its statements
// are first routed by primary. Both must have the same filters: the target never saw a filtered statement,
// so it has not checked the client's right to run it.
func (l *Live) prepareRules(primary replay.Side, shadow *routing.Router) (adopt func(), err error) {
	if err := l.ledger.Validate(shadow); err != nil {
		return nil, fmt.Errorf("the shadow: %w", err)
	}
	rules, err := replay.NewRules(primary, replay.Side{URL: l.options.URL, Router: shadow, Ledger: l.ledger}, l.catalog)
	if err != nil {
		return nil, fmt.Errorf("the shadow: %w", err)
	}
	return func() { l.rules.add(primary.Router, rules) }, nil
}

// Start starts recording and replaying, once there are rules. It needs no answer from the shadow.
func (l *Live) Start() {
	l.log.Info("replaying traffic on the shadow", zap.Stringer("shadow", l.options.URL),
		zap.Int64("queued_bytes", l.queue.End()-l.replayer.Offset()))
	l.recorder = record.Start(record.Options{
		Spool: l.queue, Limit: int64(l.options.QueueBytes), Consumed: l.replayer.Offset,
		HashRows: l.options.CompareResults, RulesID: l.rules.idOf,
	})
	if err := l.store.saveStatus(true); err != nil {
		l.Stop(fmt.Errorf("cannot record the shadow's state: %w", err))
	}
	go l.watchRecorder()
	go l.run()
}

// watchRecorder waits for the recorder to end, and stops the replay if it has failed.
func (l *Live) watchRecorder() {
	<-l.recorder.Done()
	switch err := l.recorder.Err(); {
	case errors.Is(err, record.ErrFull):
		l.Stop(fmt.Errorf("the queue overflowed its %d bytes: the shadow is too slow or out of reach, "+
			"or a transaction is larger than shadow.queue-bytes", l.options.QueueBytes))
	case err != nil:
		l.Stop(fmt.Errorf("the queue failed: %w", err))
	}
}

func (l *Live) run() {
	defer close(l.ended)
	err := l.replayer.Run(l.ctx, l.next)
	if err != nil && !errors.Is(err, errPaused) {
		l.Stop(err)
	}
	l.recorder.Close()
	l.watchRecorder() // whose end may be what ended the replay
	l.reader.Close()
	l.hangUp()
	l.catalog.Close()
	err = nil
	if cause := context.Cause(l.ctx); cause != nil && !errors.Is(cause, errPaused) {
		err = l.store.dropQueue()
		l.log.Error("the shadow has diverged; mirroring has stopped",
			zap.Time("since", l.store.divergence().Since), zap.Error(cause))
	}
	err = errors.Join(err, l.store.journal.Close(), l.store.saveStatus(false), l.ledger.Close())
	if err != nil {
		l.log.Error("cannot record the shadow's state", zap.Error(err))
	}
}

func (l *Live) next(ctx context.Context) ([]byte, int64, error) {
	if err := l.queue.Await(ctx, l.reader.Offset()); err != nil {
		return nil, 0, err
	}
	data, err := l.reader.Next()
	return data, l.reader.Offset(), err
}

func (l *Live) save(progress *replay.Progress) error {
	if err := l.store.save(); err != nil {
		return fmt.Errorf("cannot record the shadow's progress: %w", err)
	}
	return errors.Join(l.store.journal.Trim(progress.Offset), l.queue.Trim(progress.Offset))
}

func (l *Live) missed(since time.Time, why string) {
	if !l.store.diverge(since, why) {
		return
	}
	l.log.Error("the shadow may have diverged; the replay goes on", zap.Time("since", since), zap.String("reason", why))
	if err := l.store.saveStatus(true); err != nil {
		l.log.Error("cannot record the shadow's state", zap.Error(err))
	}
}

// Stop ends the replay for good, and drops its queue. It does not block.
func (l *Live) Stop(why error) {
	l.stopping.Do(func() {
		l.store.diverge(l.replayer.Oldest(), why.Error())
		l.cancel(why)
		l.hangUp()
	})
}

// Close must follow the end of every conversation. It gives the shadow some time to catch up,
// unless it is out of reach. What is left stays in the queue for the next run.
func (l *Live) Close(patience time.Duration) {
	if l.recorder == nil {
		l.hangUp()
		l.reader.Close()
		_ = errors.Join(l.queue.Close(), l.store.journal.Close(), l.ledger.Close()) // nothing was written
		return
	}
	l.recorder.Close()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && l.replayer.Waiting() == ""; {
		select {
		case <-l.ended:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
	l.stopping.Do(func() {
		l.log.Info("the shadow has not caught up; its queue is kept for the next start",
			zap.Int64("queued_bytes", l.recorder.Backlog()))
		l.cancel(errPaused)
		l.hangUp()
	})
	<-l.ended
}

// Document returns the report as it stands.
func (l *Live) Document() *report.Document {
	d := l.store.report.Document(l.state())
	fillSkipped(d.Skipped)
	return d
}

// state must be read before the report, so that an empty queue means that all is in there.
func (l *Live) state() report.State {
	s := report.State{Mirroring: l.ctx.Err() == nil, CompareResults: l.options.CompareResults}
	if s.Mirroring {
		s.QueueBytes, s.Waiting = l.recorder.Backlog(), l.replayer.Waiting()
		s.LagSeconds = time.Since(l.replayer.Oldest()).Round(time.Millisecond).Seconds()
	}
	s.Diverged, s.SameServer, s.ShadowVersion = l.store.divergence(), l.replayer.SameServer(),
		l.catalog.Server().Version
	return s
}

func fillSkipped(counts map[string]uint64) {
	for _, reason := range record.SkipNames() {
		if _, counted := counts[reason]; !counted {
			counts[reason] = 0
		}
	}
}
