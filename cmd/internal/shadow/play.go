package shadow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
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

// ErrNoCapture is a folder that cannot be played at all.
var ErrNoCapture = errors.New("cannot read the capture")

// PlayOptions say which capture is played, and where.
type PlayOptions struct {
	replay.Settings
	Dir    string
	Shadow replay.Side
	// Original is the server that the traffic was captured on. If it has an account, it is asked for plans.
	Original dburl.URL
	Logger   *zap.Logger
}

// playback is one run through a capture.
type playback struct {
	reader   *spool.Reader
	report   report.Report
	diverged atomic.Pointer[report.Divergence]
	// last is the latest entry that starts or ends a recording, and at the time of the latest of all.
	last record.Kind
	at   record.Time
}

// Play replays a capture. If it is cut short, the report says why; an error means that it could not start.
func Play(ctx context.Context, options PlayOptions) (*report.Document, error) {
	reader, err := spool.NewReader(options.Dir, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: %w; give the folder that serve --capture wrote", ErrNoCapture, err)
	}
	defer reader.Close()
	p := &playback{reader: reader, last: record.KindEnd}
	options.Shadow.URL.Database = ""
	objects := catalog.New(ctx, catalog.Options{
		URL: options.Shadow.URL, Timeout: options.Timeout, OnRiskyRestart: func() { p.report.Note(riskyRestartNote) },
	})
	defer objects.Close()
	rules, err := p.rules(&options, objects)
	if err != nil {
		return nil, err
	}
	if err := objects.Ping(); err != nil {
		return nil, err
	}
	replayer := replay.New(replay.Options{
		Settings: options.Settings, Catalog: objects, Report: &p.report, Logger: options.Logger,
		Rules: func(uint64) *replay.Rules { return rules }, Missed: p.missed,
	})
	if err := replayer.Run(ctx, p.next); err != nil {
		p.missed(replayer.Oldest(), "the replay ended early: "+err.Error())
	}
	if replayer.SameServer() {
		p.report.Note("This is the server that the traffic was captured on, so only statements that the rules " +
			"send to other tables were replayed. If it is a test server now, give --no-fence.")
	}
	document := p.report.Document(report.State{
		Diverged: p.diverged.Load(), SameServer: replayer.SameServer(), ShadowVersion: objects.Server().Version,
		CompareResults: options.CompareResults,
	})
	fillSkipped(document.Skipped)
	return document, nil
}

func (p *playback) rules(options *PlayOptions, objects *catalog.Catalog) (*replay.Rules, error) {
	routes, found, err := readRoutes(options.Dir)
	if err == nil && !found {
		err = fmt.Errorf("%s has no %s; copy the whole folder", options.Dir, routesFile)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoCapture, err)
	}
	router, err := routing.New(routing.Config{CaseSensitive: routes.CaseSensitive, Rules: routes.Rules})
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrNoCapture, routesFile, err)
	}
	if routes.Origin != "" {
		router = router.ForOrigin(routes.Origin)
	}
	primary := replay.Side{URL: options.Original, Router: router, Ledger: routing.NewLedger()}
	return replay.NewRules(primary, options.Shadow, objects)
}

func (p *playback) missed(since time.Time, why string) {
	p.diverged.CompareAndSwap(nil, &report.Divergence{Since: since, Reason: why})
}

// next is a [replay.Source] that also notes where the capture is not whole.
func (p *playback) next(context.Context) ([]byte, int64, error) {
	data, err := p.reader.Next()
	switch {
	case errors.Is(err, spool.ErrCut), errors.Is(err, io.EOF) && p.last == record.KindStart:
		p.report.Note("The capture is cut, or still being written. It was replayed up to the cut.")
		return nil, 0, io.EOF
	case errors.Is(err, io.EOF) && p.last == record.KindFull:
		p.report.Note("The capture ended at its size limit, while the traffic went on.")
	}
	if err != nil {
		return nil, 0, err
	}
	kind, at := record.Peek(data)
	if kind == record.KindStart && p.last != record.KindEnd {
		p.missed(p.at.Wall(), "the capture has a gap, where its proxy crashed or reached the size limit")
	}
	if kind != record.KindUnit && kind != record.KindMark {
		p.last = kind
	}
	p.at = at
	return data, p.reader.Offset(), nil
}
