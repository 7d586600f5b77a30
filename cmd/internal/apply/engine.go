package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tableroute/tableroute/cmd/internal/clock"
	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/internal/mysqlerr"
	"github.com/tableroute/tableroute/routing"
)

// Options describe the target and the rules.
type Options struct {
	Target dburl.URL
	Router *routing.Router
	// Ledger may be nil, and then owners are kept in memory.
	Ledger *routing.Ledger
	// StatusSchema holds the checkpoints, the journal and the exceptions on the target.
	StatusSchema string
	// DryRun, if not nil, gets the statements in the target's place.
	DryRun io.Writer
	// Notice gets warnings, from any goroutine. They hold no values.
	Notice func(string)
}

// Engine is what the writers of one process share. It is safe for concurrent use.
type Engine struct {
	options Options
	// conflicts lets one writer at a time change tables that origins share by key, so that they do not deadlock.
	conflicts sync.Mutex
	meters    meters
	holds     sync.Map // a hold for each origin
}

// New returns an engine. It does not connect.
func New(options Options) *Engine {
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	if options.Ledger == nil {
		options.Ledger = routing.NewLedger()
	}
	options.Target.Database = ""
	return &Engine{options: options}
}

// The pauses between attempts to reach a lost target.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

// Run opens a writer, calls work with it and closes it. If the target is lost it does all that again, for as
// long as ctx lasts, so work must start from the checkpoints that the target holds.
// A target that cannot be reached at first is an error.
func (e *Engine) Run(ctx context.Context, options WriterOptions, work func(*Writer) error) error {
	meter := e.meterOf(options.Origin)
	w, err := e.Open(ctx, options)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err == nil {
			began := time.Now()
			err = finish(w, work)
			if time.Since(began) > longestPause {
				pause = firstPause
			}
		}
		if !errors.Is(err, ErrLost) || ctx.Err() != nil {
			meter.stopped(err)
			return err
		}
		meter.reconnecting(err)
		e.options.Notice(fmt.Sprintf("%v; connecting again in %s", err, pause))
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
		w, err = e.Open(ctx, options)
		err = lostIfUnreachable(err)
	}
}

// finish prefers the error of an earlier transaction, which was still being committed, to that of work.
func finish(w *Writer, work func(*Writer) error) error {
	err := work(w)
	earlier := w.Close()
	if earlier != nil && (err == nil || !errors.Is(earlier, ErrLost)) {
		return earlier
	}
	return err
}

// dialError is a failure to connect or to log in.
type dialError struct{ error }

func (e *dialError) Unwrap() error { return e.error }

// mayPass reports whether the server may only be starting, stopping or busy.
func (e *dialError) mayPass() bool {
	return !mysqlerr.IsServerError(e.error) ||
		mysqlerr.HasCode(e.error, mysql.ER_CON_COUNT_ERROR, mysql.ER_SERVER_SHUTDOWN,
			mysql.ER_TOO_MANY_USER_CONNECTIONS)
}

// lostIfUnreachable is for a further connection to a target that was reached before.
func lostIfUnreachable(err error) error {
	if unreachable, ok := errors.AsType[*dialError](err); ok && unreachable.mayPass() {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return err
}
