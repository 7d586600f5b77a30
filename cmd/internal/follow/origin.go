package follow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/cmd/internal/apply/dialect"
	"github.com/tableroute/tableroute/cmd/internal/apply/snapshot"
	"github.com/tableroute/tableroute/cmd/internal/apply/sourcedef"
	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/internal/sqlconn"
)

// The pauses between attempts to reach a lost server.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 3 * time.Second
)

// checkTimeout bounds a statement that should be answered at once.
const checkTimeout = time.Minute

// origin runs one source.
type origin struct {
	options *Options
	engine  *apply.Engine
	source  Source
	log     *zap.Logger

	progress  snapshot.Progress
	copying   atomic.Bool
	committed atomic.Pointer[binlog.Position]
	caughtUp  bool
}

func newOrigin(options *Options, engine *apply.Engine, source Source) *origin {
	o := &origin{options: options, engine: engine, source: source, log: options.Log}
	if source.Origin != "" {
		o.log = o.log.With(zap.String("origin", source.Origin))
	}
	return o
}

func (o *origin) outcome() Outcome {
	outcome := Outcome{Origin: o.source.Origin, CaughtUp: o.caughtUp}
	if position := o.committed.Load(); position != nil {
		outcome.Position = position.String()
	}
	return outcome
}

// run starts over from the target's checkpoints after each error that may pass. It returns nil when ctx ends.
func (o *origin) run(ctx context.Context) error {
	options := apply.WriterOptions{
		Origin: o.source.Origin, Exclusive: true, RefuseTriggers: true, Committed: o.noteCommit,
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := o.engine.Run(ctx, options, func(w *apply.Writer) error { return o.attempt(ctx, w) })
		passing := isPassing(err)
		switch {
		case err == nil:
			o.caughtUp = true
			return nil
		case ctx.Err() != nil && (passing || errors.Is(err, context.Cause(ctx))):
			return nil
		case !passing:
			return o.withWayOn(err)
		case time.Since(began) > longestPause:
			pause = firstPause
		}
		o.engine.SetState(o.source.Origin, "reconnecting")
		o.log.Warn("connecting again", zap.Duration("in", pause), zap.Error(err))
		if clock.Sleep(ctx, pause) != nil {
			return nil
		}
	}
}

// isPassing reports whether an error may be gone on another try: a server was away, or a statement lost to another.
func isPassing(err error) bool {
	return sqlconn.IsTransient(err) || errors.Is(err, apply.ErrLost) || mysqlerr.IsContention(err)
}

func (o *origin) noteCommit(checkpoints []apply.Checkpoint) {
	if position, found := binlog.Committed(checkpoints); found {
		o.committed.Store(&position)
	}
}

// link is a connection to each server, and what they say about the origin.
type link struct {
	*sourcedef.Origin
	source, target *sqlconn.Conn
}

func (o *origin) connect(ctx context.Context) (*link, error) {
	source, err := sqlconn.Open(ctx, o.source.URL, sqlconn.Options{Timeout: checkTimeout})
	if err != nil {
		return nil, err
	}
	target, err := sqlconn.Open(ctx, o.options.Target, sqlconn.Options{Timeout: checkTimeout})
	if err != nil {
		source.Close()
		return nil, err
	}
	l := &link{source: source, target: target, Origin: &sourcedef.Origin{
		Name: o.source.Origin, Source: o.source.URL, Target: o.options.Target,
		Router: o.options.Router.ForOrigin(o.source.Origin), StatusSchema: o.options.StatusSchema,
		SpoolDir: o.options.SpoolDir, Notice: func(text string) { o.log.Warn(text) },
	}}
	if target.Server().FoldsCase {
		l.Router = l.Router.Folded()
	}
	if l.Pair, err = dialect.NewPair(ctx, source, target); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) close() {
	l.source.Close()
	l.target.Close()
}

// attempt returns nil only when it has caught up.
func (o *origin) attempt(ctx context.Context, w *apply.Writer) error {
	saved, err := w.Checkpoints()
	if err != nil {
		return err
	}
	progress, started, err := binlog.LoadProgress(saved)
	if err != nil {
		return err
	}
	if started {
		o.committed.Store(&progress.Position)
	}
	described, end, err := o.meet(ctx, progress, started)
	if err != nil {
		return err
	}
	if !started {
		if err := o.load(ctx, described, w); err != nil {
			return err
		}
		if done, err := o.isDoneAfterCopy(ctx); done || err != nil {
			return err
		}
		return o.attempt(ctx, w)
	}
	catalog, left, err := sourcedef.Load(described, saved)
	if err != nil {
		return err
	}
	if err := w.End(apply.Position{}, time.Time{}, catalog.Checkpoints(described, w, left)...); err != nil {
		return err
	}
	options := binlog.Options{From: progress, Catalog: catalog, Skip: o.skips()}
	if o.options.UntilCaughtUp {
		options.Until = &end
	}
	o.engine.SetState(o.source.Origin, "following")
	o.log.Info("following", zap.Stringer("from", progress.Position))
	return binlog.Follow(ctx, described, w, options)
}

// meet makes sure that the source, which may be another server after a failover, can go on from the checkpoint.
// It also returns where the source's log ends.
func (o *origin) meet(ctx context.Context, p binlog.Progress, started bool,
) (*sourcedef.Origin, binlog.Position, error) {
	l, err := o.connect(ctx)
	if err != nil {
		return nil, binlog.Position{}, err
	}
	defer l.close()
	err = errors.Join(l.checkSettings(ctx)...)
	if err == nil && started {
		err = binlog.Check(ctx, l.source, p.Position)
	}
	if err != nil {
		return nil, binlog.Position{}, err
	}
	end, err := binlog.End(ctx, l.source)
	return l.Origin, end, err
}

// load brings the origin to its first checkpoint.
func (o *origin) load(ctx context.Context, described *sourcedef.Origin, w *apply.Writer) error {
	if o.source.StartAt != nil {
		return snapshot.Adopt(ctx, described, w, *o.source.StartAt)
	}
	o.engine.SetState(o.source.Origin, "copying")
	o.log.Info("copying")
	o.copying.Store(true)
	defer o.copying.Store(false)
	defer o.reportBacklog()()
	began := time.Now()
	err := snapshot.Copy(ctx, described, w, snapshot.Options{Workers: o.options.CopyWorkers, Progress: &o.progress})
	if err == nil {
		copied, kept, _ := o.progress.Rows()
		o.log.Info("copied", zap.Int64("rows", copied), zap.Int64("kept", kept),
			zap.Duration("took", time.Since(began).Round(time.Millisecond)))
	}
	return err
}

// isDoneAfterCopy reports whether the run only has to catch up, and the source has logged nothing since the snapshot.
// That spares the source reading a whole file of its log, to find the snapshot's GTIDs.
func (o *origin) isDoneAfterCopy(ctx context.Context) (bool, error) {
	copied := o.committed.Load()
	if !o.options.UntilCaughtUp || o.source.StartAt != nil || copied == nil {
		return false, nil
	}
	source, err := sqlconn.Open(ctx, o.source.URL, sqlconn.Options{Timeout: checkTimeout})
	if err != nil {
		return false, err
	}
	defer source.Close()
	end, err := binlog.End(ctx, source)
	return err == nil && end.ServerID == copied.ServerID && end.File == copied.File && end.Offset == copied.Offset, err
}

// reportBacklog keeps the status up with the copy until stop is called.
func (o *origin) reportBacklog() (stop func()) {
	ticker, done := time.NewTicker(250*time.Millisecond), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				copied, kept, total := o.progress.Rows()
				o.engine.SetBacklog(o.source.Origin, total-copied-kept)
			case <-done:
				return
			}
		}
	}()
	return func() {
		done <- struct{}{}
		ticker.Stop()
		o.engine.SetBacklog(o.source.Origin, 0)
	}
}

func (o *origin) skipPrefix() string {
	if o.source.Origin == "" {
		return ""
	}
	return o.source.Origin + "/"
}

// skips returns this origin's. Without its name, a place could mean another transaction on each server.
func (o *origin) skips() (own []string) {
	for _, skip := range o.options.Skip {
		if id, isOwn := strings.CutPrefix(skip, o.skipPrefix()); isOwn || len(o.options.Sources) == 1 {
			own = append(own, id)
		}
	}
	return own
}

// withWayOn adds what can be done about an error that stops the origin.
func (o *origin) withWayOn(err error) error {
	at, placed := errors.AsType[*apply.PositionError](err)
	startOver := "to copy again, see \"Starting over\" in docs/follow.md"
	switch {
	case placed && o.committed.Load() != nil:
		return fmt.Errorf("%w. All before it is applied. Mend the cause and start again, "+
			"or make its changes on the target by hand and add --skip %s%s", err, o.skipPrefix(), at.At)
	case errors.Is(err, binlog.ErrPurged):
		return fmt.Errorf("%w. Follow a server that still has it; %s", err, startOver)
	case errors.Is(err, binlog.ErrOtherLog):
		return fmt.Errorf("%w. If this is a second source, give it a name with --origin; %s", err, startOver)
	case errors.Is(err, binlog.ErrBroken), binlog.IsUnreadable(err):
		return fmt.Errorf("%w. Follow a server whose log is sound; %s", err, startOver)
	}
	return err
}
