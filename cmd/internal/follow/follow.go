// Package follow copies servers into one target, and then applies their binary logs.
package follow

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/tableroute/tableroute/cmd/internal/apply"
	"github.com/tableroute/tableroute/cmd/internal/apply/binlog"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/routing"
)

// Source is a server to follow.
type Source struct {
	Origin string
	URL    dburl.URL
	// StartAt, if not nil, is where the target's tables already are. It counts only until there is a checkpoint.
	StartAt *binlog.Position
}

// Options describe a run.
type Options struct {
	Sources      []Source
	Target       dburl.URL
	Router       *routing.Router
	Ledger       *routing.Ledger
	StatusSchema string
	// SpoolDir takes transactions that are too large for memory. If it is empty, TMPDIR does.
	SpoolDir    string
	CopyWorkers int
	// UntilCaughtUp ends each origin when the target has all that its source had at the start.
	UntilCaughtUp bool
	// Skip names transactions to pass over, each with its origin and "/" before it if that has a name.
	Skip []string
	Log  *zap.Logger
}

// Follower runs the origins.
type Follower struct {
	options Options
	engine  *apply.Engine
	origins []*origin
}

// New returns a Follower. It does not connect.
func New(options Options) *Follower {
	options.Target.Database = ""
	f := &Follower{options: options}
	f.engine = apply.New(f.engineOptions())
	for _, source := range options.Sources {
		source.URL.Database = ""
		f.origins = append(f.origins, newOrigin(&f.options, f.engine, source))
	}
	return f
}

func (f *Follower) engineOptions() apply.Options {
	o := f.options
	return apply.Options{
		Target: o.Target, Router: o.Router, Ledger: o.Ledger, StatusSchema: o.StatusSchema,
		Notice: func(text string) { o.Log.Warn(text) },
	}
}

// Engine returns what has the status and the metrics.
func (f *Follower) Engine() *apply.Engine { return f.engine }

// Outcome is how far an origin has come.
type Outcome struct {
	Origin string
	// Position is the last one that is committed, or empty if the copy is not done.
	Position string
	CaughtUp bool
}

// Run checks every origin, and then runs them until ctx ends or all have ended by themselves.
// One that fails does not stop the others, and is in the error.
func (f *Follower) Run(ctx context.Context) ([]Outcome, error) {
	if err := f.check(ctx); err != nil {
		return nil, err
	}
	outcomes, failures := make([]Outcome, len(f.origins)), make([]error, len(f.origins))
	var running sync.WaitGroup
	for i, o := range f.origins {
		running.Go(func() {
			err := o.run(ctx)
			outcomes[i] = o.outcome()
			if err == nil {
				return
			}
			failures[i] = o.named(err)
			if len(f.origins) > 1 {
				o.log.Error("this origin has stopped, and the others go on", zap.Error(err))
			}
		})
	}
	running.Wait()
	return outcomes, errors.Join(failures...)
}

// Copying sums up the copies that are under way: the rows that this run has written, those that it has kept from
// an earlier one, and about how many there are.
func (f *Follower) Copying() (copied, kept, total int64, active bool) {
	for _, o := range f.origins {
		c, k, t := o.progress.Rows()
		copied, kept, total = copied+c, kept+k, total+t
		active = active || o.copying.Load()
	}
	return copied, kept, total, active
}

func (o *origin) named(err error) error {
	if o.source.Origin == "" {
		return err
	}
	return fmt.Errorf("origin %s: %w", o.source.Origin, err)
}
